// A separate executable, since it counts every allocation.
#include <doctest/doctest.h>
#include <sys/resource.h>

#include <atomic>
#include <backflow/backflow.hpp>
#include <cstdlib>

using namespace backflow;

namespace {

std::atomic<long> allocations = 0;

long get_peak_kilobytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

// The linker sends the library's calls of aligned_alloc, which tensors come from, here.
// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" void* __real_aligned_alloc(std::size_t alignment, std::size_t bytes);
extern "C" void* __wrap_aligned_alloc(std::size_t alignment, std::size_t bytes) {
  ++allocations;
  return __real_aligned_alloc(alignment, bytes);
}
// NOLINTEND(bugprone-reserved-identifier)

TEST_CASE("a tensor counts as an allocation") {
  const Shape shape{1'234'567};
  const Value first = zeros({3});
  const long before = allocations;
  const Value second = zeros(shape);
  CHECK(allocations - before >= 2);  // One is for its shape, and one for its elements.
}

TEST_CASE("accumulating a loss over a million steps uses constant memory") {
  const Parameter w(1.0);
  double total = 0;
  long before = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    if (i == 1000) before = get_peak_kilobytes();
    const Value loss = square(w);
    loss.backward();
    total += loss.item();
  }
  CHECK(total == 1e6);
  CHECK(get_peak_kilobytes() - before < 2000);
}

// Under AddressSanitizer the kernels' work buffers bypass the cache, so this would not hold.
#ifndef __SANITIZE_ADDRESS__
TEST_CASE("a compiled call allocates only if it traces the function again") {
  const Mlp net({20, 40, 3});
  const Adam adam(net.parameters());
  std::vector<std::string> column_names;
  for (int i = 0; i < 20; ++i)
    column_names.push_back(std::format("a name that is too long to be stored inline, {}", i));
  const Value x = with_columns(Random().normal({1000, 20}), column_names), labels = zeros({1000});
  int trace_count = 0;
  const auto step = compile([&](const Value& batch) {
    ++trace_count;
    Value logits = net(batch);
    adam.step(cross_entropy(logits, labels));
    return logits;
  });
  set_threads(1);  // A worker fills its own cache when it first gets a chunk, which may be on any call.
  Value result = step(x);
  result = step(x);  // The second call creates each output's second buffer.
  int allocating_call_count = 0;
  for (int call = 3; call <= 300; ++call) {
    const long allocations_before = allocations;
    const int traces_before = trace_count;
    result = step(x);
    allocating_call_count += allocations != allocations_before && trace_count == traces_before;
  }
  CHECK(allocating_call_count == 0);
  CHECK(trace_count == 10);  // It is traced to be compiled, and compared at calls 1, 2, 4 ... 256.
}
#endif

TEST_CASE("a compiled linear model allocates no buffer of its data's size") {
  const Value x = ones({10'000'000}), y = zeros({10'000'000});
  const Parameter k(2.0), b(1.0);
  const long before = get_peak_kilobytes();
  compile([&] { mean(square(k * x + b - y)).backward(); })();
  CHECK(k.grad().item() == doctest::Approx(6));
  CHECK(get_peak_kilobytes() - before < 10'000);
}
