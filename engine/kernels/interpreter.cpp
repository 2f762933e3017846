// Loads, stores, sums, and the loop that runs a list of instructions on each block.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/interpreter.cpp"
#include <hwy/foreach_target.h>

#include "../support/floating_point.hpp"
#include "../support/sanitizer.hpp"
#include "../support/thread_pool.hpp"
#include "elementwise-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {
namespace {

struct Load {
  template <class T>
  static T compute_value(const T& x) {
    return x;
  }
};

template <class T>
HWY_FLATTEN void store_block(BACKFLOW_KERNEL_PARAMETERS(T)) {
  store(pack_registers<T>(BACKFLOW_BLOCK), get_operand_address<T>(instruction->operands[0], offset));
  BACKFLOW_CALL_KERNEL(T, instruction + 1);
}

/// Restarts the list on the next block, if there is one.
template <class T>
void end_list(BACKFLOW_KERNEL_PARAMETERS(T)) {
  if (remaining_count <= block_size<T>) return;
  instruction = list;
  offset += block_size<T>;
  remaining_count -= block_size<T>;
  BACKFLOW_CALL_KERNEL(T, instruction);
}

template <class T>
void run_list(const Instruction* list, Index count) {
  Register<T> v;
  __builtin_memset(&v, 0, sizeof v);
  reinterpret_cast<TypedKernel<T>>(list->kernel)(list, list, 0, count, v, v, v, v, v, v, v, v);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  _mm256_zeroupper();  // Without this, the scalar code that follows would stall.
#endif
}

Vector<double> widen_to_f64(Vector<double> v) { return v; }
Vector<double> widen_to_f64(Vector<float> v) {
#if HWY_TARGET == HWY_SCALAR
  return hn::PromoteTo(Tag<double>(), v);
#else
  const hn::Half<Tag<float>> half;
  return hn::PromoteTo(Tag<double>(), hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
#endif
}

/// A block of lanes with all bits set, and then one with none.
template <class T>
constexpr auto tail_mask_table = [] {
  std::array<hwy::MakeSigned<T>, 2 * block_size<T>> bits{};
  for (Index i = 0; i < block_size<T>; ++i) bits[i] = -1;
  return bits;
}();

enum class SumKind { sum, dot, sum_of_squares };

/// Sums a block pairwise, and accumulates in f64, so that a long f32 sum loses no precision. With `is_last`, it masks
/// the lanes past the end, and stores the result.
template <class T, SumKind kind, bool is_last>
void accumulate_block(const Instruction* instruction, Index offset, Index remaining_count, const Pack<T>& x) {
  const T* second_operand = kind == SumKind::dot ? get_operand_address<T>(instruction->operands[1], offset) : nullptr;
  const auto get_factor = [&](Index i) HWY_ATTR {
    return kind == SumKind::dot ? hn::LoadU(Tag<T>(), second_operand + i * lane_count<T>) : x.v[i];
  };
  const auto get_term = [&](Index i) HWY_ATTR {
    const Vector<T> product = kind == SumKind::sum ? x.v[i] : hn::Mul(x.v[i], get_factor(i));
    if (!is_last) return product;
    const auto* mask = tail_mask_table<T>.data() + block_size<T> - remaining_count + i * lane_count<T>;
    return hn::And(product, hn::BitCast(Tag<T>(), hn::LoadU(hn::RebindToSigned<Tag<T>>(), mask)));
  };
  const auto sum_pair = [&](Index i) HWY_ATTR {
    if (is_last || kind == SumKind::sum) return hn::Add(get_term(i), get_term(i + 1));
    return hn::MulAdd(x.v[i + 1], get_factor(i + 1), get_term(i));
  };
  const Vector<T> sum = hn::Add(hn::Add(sum_pair(0), sum_pair(2)), hn::Add(sum_pair(4), sum_pair(6)));
  const Tag<double> f64;
  const Vector<double> total = hn::Add(hn::Load(f64, instruction->partial_sum.data()), widen_to_f64(sum));
  hn::Store(is_last ? hn::Zero(f64) : total, f64, instruction->partial_sum.data());
  if (is_last)
    *static_cast<T*>(instruction->operands[0].start) = static_cast<T>(hn::GetLane(hn::SumOfLanes(f64, total)));
}

/// The last block has a separate kernel, which keeps the common path short.
template <class T, SumKind kind, bool is_last = false>
HWY_FLATTEN HWY_NOINLINE void sum_block(BACKFLOW_KERNEL_PARAMETERS(T)) {
  if constexpr (!is_last) {
    if (HWY_UNLIKELY(remaining_count <= block_size<T>)) {
      BACKFLOW_TAIL_CALL sum_block<T, kind, true>(instruction, list, offset, remaining_count, BACKFLOW_BLOCK);
    }
  }
  accumulate_block<T, kind, is_last>(instruction, offset, remaining_count, pack_registers<T>(BACKFLOW_BLOCK));
  BACKFLOW_CALL_KERNEL(T, instruction + 1);
}

template <class T>
KernelTable make_kernel_table() {
  const auto erase_type = [](TypedKernel<T> kernel) { return reinterpret_cast<Kernel>(kernel); };
  return {.block_size = block_size<T>,
          .load = erase_type(apply_to_block<Load, T, std::to_underlying(OperandSource::memory), 0>),
          .load_scalar = erase_type(apply_to_block<Load, T, std::to_underlying(OperandSource::scalar), 0>),
          .store = erase_type(store_block<T>),
          .end = erase_type(end_list<T>),
          .sum = erase_type(sum_block<T, SumKind::sum>),
          .dot = erase_type(sum_block<T, SumKind::dot>),
          .sum_of_squares = erase_type(sum_block<T, SumKind::sum_of_squares>),
          .run = run_list<T>};
}

const KernelTable& get_target_kernel_table(Dtype dtype) {
  static const std::array tables{make_kernel_table<double>(), make_kernel_table<float>()};
  return tables[std::to_underlying(dtype)];
}

}  // namespace
}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace backflow {

const KernelTable& get_kernel_table(Dtype dtype) { return BACKFLOW_DISPATCH(get_target_kernel_table)(dtype); }

void run_elementwise(const ElementwiseKernels& op, const View& y, Views x) {
  const FloatingPointGuard floating_point;
  const std::array addresses{y.data, x.front().data, x[x.size() / 2].data, x.back().data};  // x has at most 3.
  const PaddingAccess padding_access(addresses);
  const KernelTable& kernel_table = get_kernel_table(y.dtype);
  std::array<OperandSource, 3> sources{};
  for (std::size_t i = 0; i < x.size(); ++i)
    sources[i] = x[i].size == 1 ? OperandSource::scalar : OperandSource::memory;
  const Kernel load = sources[0] == OperandSource::scalar ? kernel_table.load_scalar : kernel_table.load;
  Kernel kernel = op.kernel(y.dtype, encode_variant(sources));
  const bool has_fused_load = kernel != nullptr;
  sources[0] = OperandSource::registers;
  if (!has_fused_load) kernel = op.kernel(y.dtype, encode_variant(sources));

  constexpr Index chunk_size = 16384;
  parallel_for((y.size + chunk_size - 1) / chunk_size,
               choose_thread_count(op.work_per_element * static_cast<double>(y.size)), [&](Index c, int) {
                 const auto get_chunk_start = [&](const View& v) {
                   return v.elements<std::byte>() + (v.size == 1 ? 0 : c * chunk_size * get_element_size(v.dtype));
                 };
                 std::array<Instruction, 4> list{
                     {{load}, {kernel}, {kernel_table.store, {{{get_chunk_start(y)}}}}, {kernel_table.end}}};
                 list[0].operands[0].start = get_chunk_start(x[0]);
                 for (std::size_t i = 0; i < x.size(); ++i) list[1].operands[i].start = get_chunk_start(x[i]);
                 kernel_table.run(&list[has_fused_load ? 1 : 0], std::min(chunk_size, y.size - c * chunk_size));
               });
}

}  // namespace backflow
#endif
