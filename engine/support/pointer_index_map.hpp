#pragma once

#include <bit>

#include "scratch_vector.hpp"

namespace backflow {

/// A map from objects' addresses to indices. std::unordered_map allocates for each entry, which would cost more than
/// the rest of a backward pass over scalars. This hashes only the address's page, which has a block with an index for
/// each 64 bytes, so objects that were allocated together are also looked up in the same cache lines.
template <class Key>
class PointerIndexMap {
 public:
  /// Inserts the index -1 if the key is absent.
  [[gnu::always_inline]] int& operator[](const Key& key) {
    const auto address = std::bit_cast<std::uintptr_t>(&key);
    const Page& page = find_page(address / page_bytes);
    const std::size_t first_index =
        __builtin_expect(page.number != 0, true) ? page.first_index : insert_page(address / page_bytes);
    return indices_[first_index + address / stride % block_size];
  }
  /// Returns -1 if the key is absent.
  int find(const Key& key) const {
    const auto address = std::bit_cast<std::uintptr_t>(&key);
    const Page& page = find_page(address / page_bytes);
    return page.number ? indices_[page.first_index + address / stride % block_size] : -1;
  }

 private:
  static constexpr std::size_t stride = 64, block_size = 64, page_bytes = stride * block_size;
  static_assert(sizeof(Key) >= stride, "two keys must not share an index");

  struct Page {
    std::uintptr_t number;
    std::size_t first_index;
  };
  static constexpr Page no_page{};

  /// Open addressing, with linear probing.
  const Page& find_page(std::uintptr_t number) const {
    for (std::size_t slot = number * 0x9E3779B97F4A7C15 >> 33;; ++slot) {
      const Page& page = table_[slot & mask_];
      if (page.number == number || page.number == 0) return page;
    }
  }

  [[gnu::noinline]] std::size_t insert_page(std::uintptr_t number) {
    const auto store_page = [&](const Page& page) { pages_[&find_page(page.number) - table_] = page; };
    const std::size_t first_index = indices_.size();
    if (4 * (first_index / block_size) >= mask_) {
      const ScratchVector<Page> old_pages = std::exchange(pages_, ScratchVector<Page>(std::max(4 * pages_.size(), 16)));
      table_ = pages_.begin();
      mask_ = pages_.size() - 1;
      for (const Page& page : old_pages) {
        if (page.number) store_page(page);
      }
    }
    std::fill_n(indices_.append_uninitialized(block_size), block_size, -1);
    store_page({number, first_index});
    return first_index;
  }

  const Page* table_ = &no_page;  // An empty map allocates nothing.
  std::size_t mask_ = 0;
  ScratchVector<Page> pages_;
  ScratchVector<int> indices_;
};

}  // namespace backflow
