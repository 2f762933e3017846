// The interpreter that runs elementwise ops, eager and compiled. A block of eight SIMD vectors stays in registers
// across a list of instructions; each combines it with its operands, and then tail-calls the next.
//   instruction.hpp                         the instruction lists, declared without any vector type
//   interpreter.cpp                         the instructions that are not ops: loads, stores and sums
//   elementwise.hpp, elementwise-inl.hpp    generate the instructions of a formula
//   pack-inl.hpp                            a block of vectors, with arithmetic operators
//   math-inl, activations-inl, scalar_math  the functions that formulas call, on packs and on doubles
//   targets.hpp                             selects the instruction set at run time
#pragma once

#include <array>

#include "../tensor/view.hpp"

/// The call reuses the caller's stack frame, in any build, so a list of any length needs only one.
#ifdef __clang__
#define BACKFLOW_TAIL_CALL [[clang::musttail]] return
#else
#define BACKFLOW_TAIL_CALL [[gnu::musttail]] return
#endif

namespace backflow {

enum class OperandSource { registers, memory, scalar };

/// The index of the kernel variant that reads its operands from `sources`: one base-3 digit per operand.
constexpr int encode_variant(std::span<const OperandSource> sources) {
  int variant = 0;
  for (std::size_t i = sources.size(); i > 0; --i) variant = 3 * variant + std::to_underlying(sources[i - 1]);
  return variant;
}
constexpr OperandSource decode_source(int variant, int operand) {
  return OperandSource(variant / std::array{1, 3, 9}[operand] % 3);
}

/// The kernel that takes x from the registers, and also stores its companion's result in operand 1.
constexpr int paired_variant = 27;

/// Its address is (offset & mask) elements after `start`: a column advances with the block; a spilled block does not.
struct Operand {
  void* start = nullptr;
  Index mask = -1;
};

using Kernel = void (*)();  // Type-erased: the actual signature depends on the instruction set.

struct Instruction {
  Kernel kernel = nullptr;
  std::array<Operand, 3> operands{};
  Index width = 0;                                                        // The row length of a matrix operand.
  alignas(buffer_alignment) mutable std::array<double, 8> partial_sum{};  // It is 0 between loops.
};

/// Ops outside loops form a list of scalar instructions, each of which also tail-calls the next.
struct ScalarInstruction {
  void (*run)(const ScalarInstruction* instruction);
  std::array<void*, 4> operands{};  // The result comes first.
};

/// The forms in which the interpreter can run an elementwise op.
struct ElementwiseKernels {
  /// The op on one element, indexed by Dtype.
  std::array<void (*)(const ScalarInstruction* instruction), 2> run_scalar;
  /// Returns null for a variant omitted to reduce code size. Those with operand 0 in registers always exist.
  Kernel (*kernel)(Dtype dtype, int variant);
  /// The name of an op that shares most of its computation with this one, as cos does with sin.
  std::string_view companion;
  double work_per_element;  // See choose_thread_count.
};

/// The instructions that are not ops, for one type on the chosen instruction set.
struct KernelTable {
  Index block_size;  // The number of elements in eight vectors.
  Kernel load, load_scalar, store, end;
  /// These sum the registers (times operand 1, for `dot`) into operand 0, and preserve the registers.
  Kernel sum, dot, sum_of_squares;
  /// Runs `list`, whose last instruction is `end`, on `count` elements.
  void (*run)(const Instruction* list, Index count);
};
const KernelTable& get_kernel_table(Dtype dtype);

/// Runs one op on whole tensors.
void run_elementwise(const ElementwiseKernels& op, const View& y, Views x);

}  // namespace backflow
