// Generates the interpreter's instructions from a formula: a struct F with a function `compute_value(x...)`.
#if defined(BACKFLOW_ELEMENTWISE_INL) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef BACKFLOW_ELEMENTWISE_INL
#undef BACKFLOW_ELEMENTWISE_INL
#else
#define BACKFLOW_ELEMENTWISE_INL
#endif

#include "instruction.hpp"
#include "pack-inl.hpp"

/// A kernel's parameters: `remaining_count` elements remain from `offset` on, and v0 to v7 are the block.
#define BACKFLOW_KERNEL_PARAMETERS(T)                                                                           \
  const Instruction *instruction, const Instruction *list, Index offset, Index remaining_count, Register<T> v0, \
      Register<T> v1, Register<T> v2, Register<T> v3, Register<T> v4, Register<T> v5, Register<T> v6, Register<T> v7
#define BACKFLOW_BLOCK v0, v1, v2, v3, v4, v5, v6, v7
#define BACKFLOW_CALL_KERNEL(T, next)                                                                      \
  BACKFLOW_TAIL_CALL reinterpret_cast<TypedKernel<T>>((next)->kernel)(next, list, offset, remaining_count, \
                                                                      BACKFLOW_BLOCK)

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {

/// Highway's vector without its wrapper struct, for which GCC would set up a stack frame in every kernel.
template <class T>
struct RawVector {
#if HWY_TARGET == HWY_SCALAR
  using Type = T;
#elif HWY_ARCH_X86 && HWY_COMPILER_CLANG  // Clang passes wide vectors on the stack, but not wide matrices.
  using Type = T __attribute__((matrix_type(lane_count<T>, 1)));
#else
  using Type [[gnu::vector_size(sizeof(Vector<T>))]] = T;
#endif
};
template <class T>
using Register = RawVector<T>::Type;

template <class T>
Vector<T> to_vector(const Register<T>& v) {
  Vector<T> x;
  __builtin_memcpy(&x.raw, &v, sizeof x);
  return x;
}
template <class T, class... Registers>
Pack<T> pack_registers(const Registers&... v) {
  return {{to_vector<T>(v)...}};
}
template <class T, class... Registers>
void unpack_registers(const Pack<T>& x, Registers&... v) {
  int i = 0;
  (__builtin_memcpy(&v, &x.v[i++], sizeof v), ...);
}

template <class T>
using TypedKernel = void (*)(BACKFLOW_KERNEL_PARAMETERS(T));

template <class T>
T* get_operand_address(const Operand& operand, Index offset) {
  return static_cast<T*>(operand.start) + (offset & operand.mask);
}

template <OperandSource source, class T>
Pack<T> fetch_operand(const Pack<T>& registers, const Operand& operand, Index offset) {
  if constexpr (source == OperandSource::registers) return registers;
  if constexpr (source == OperandSource::memory) return load(get_operand_address<T>(operand, offset));
  if constexpr (source == OperandSource::scalar) return broadcast_scalar(*static_cast<T*>(operand.start));
}

/// Packs spilled for scalar code. On the stack, they would require a stack frame in every call.
template <class T>
constinit inline thread_local std::array<std::array<T, block_size<T>>, 4> spilled_blocks{};

/// Whether the formula takes packs. Otherwise it takes only doubles.
template <class F, int... i>
constexpr bool is_vectorized = requires(Pack<double> x) { F::compute_value((static_cast<void>(i), x)...); };

/// Replaces the first `count` elements of the first spilled block with the formula's results.
template <class F, class T, int... i>
HWY_NOINLINE void apply_to_spilled_lanes(Index count) {
  auto& x = spilled_blocks<T>;
  for (Index lane = 0; lane < count; ++lane) x[0][lane] = static_cast<T>(F::compute_value(double{x[i][lane]}...));
}

template <class F, class T, int variant, int... i>
HWY_FLATTEN void apply_to_block(BACKFLOW_KERNEL_PARAMETERS(T)) {
  {
    const Pack<T> x = pack_registers<T>(BACKFLOW_BLOCK);
    // The C++ compiler eliminates the subexpressions common to F and its Companion.
    if constexpr (variant == paired_variant) {
      store(F::Companion::compute_value(x), get_operand_address<T>(instruction->operands[1], offset));
    }
    if constexpr (is_vectorized<F, i...>) {
      unpack_registers(
          F::compute_value(fetch_operand<decode_source(variant, i)>(x, instruction->operands[i], offset)...),
          BACKFLOW_BLOCK);
    } else {
      (store(fetch_operand<decode_source(variant, i)>(x, instruction->operands[i], offset),
             spilled_blocks<T>[i].data()),
       ...);
      apply_to_spilled_lanes<F, T, i...>(remaining_count < block_size<T> ? remaining_count : block_size<T>);
      unpack_registers(load(spilled_blocks<T>[0].data()), BACKFLOW_BLOCK);
    }
  }
  BACKFLOW_CALL_KERNEL(T, instruction + 1);
}

/// A kernel for an op that processes a block's rows in memory. It zeroes the registers.
template <class T, void (*process_rows)(const Instruction& instruction, Index first_row, Index row_count)>
HWY_FLATTEN void call_on_block(BACKFLOW_KERNEL_PARAMETERS(T)) {
  process_rows(*instruction, offset, remaining_count < block_size<T> ? remaining_count : block_size<T>);
  unpack_registers(make_zero_pack<T>(), BACKFLOW_BLOCK);
  BACKFLOW_CALL_KERNEL(T, instruction + 1);
}

template <class F, class Inputs = std::make_integer_sequence<int, F::arity>>
struct FormulaKernels;

template <class F, int... i>
struct FormulaKernels<F, std::integer_sequence<int, i...>> {
  static constexpr bool has_vector_formula = is_vectorized<F, i...>;

  template <class T>
  static void run_scalar(const ScalarInstruction* instruction) {
    *static_cast<T*>(instruction->operands[0]) =
        static_cast<T>(F::compute_value(double{*static_cast<T*>(instruction->operands[i + 1])}...));
    BACKFLOW_TAIL_CALL instruction[1].run(instruction + 1);
  }

  static Kernel get_kernel(Dtype dtype, int variant) {
    constexpr std::make_integer_sequence<int, paired_variant + 1> variants;
    return dtype == Dtype::f64 ? select_kernel<double>(variant, variants) : select_kernel<float>(variant, variants);
  }

 private:
  template <class T, int variant>
  static constexpr TypedKernel<T> get_typed_kernel() {
    constexpr int register_operand_count = ((decode_source(variant, i) == OperandSource::registers) + ...);
    constexpr bool all_scalar = ((decode_source(variant, i) == OperandSource::scalar) && ...);
    constexpr bool is_valid = variant < std::array{1, 3, 9, 27}[F::arity] && register_operand_count <= 1 && !all_scalar;
    constexpr bool is_generated = is_valid && (F::is_cheap || decode_source(variant, 0) == OperandSource::registers);
    if constexpr (is_generated || (variant == paired_variant && requires { typename F::Companion; })) {
      return apply_to_block<F, T, variant, i...>;
    } else {
      return nullptr;
    }
  }

  template <class T, int... variant>
  static Kernel select_kernel(int requested_variant, std::integer_sequence<int, variant...> /*variants*/) {
    static constexpr std::array kernels{get_typed_kernel<T, variant>()...};
    return reinterpret_cast<Kernel>(kernels[requested_variant]);
  }
};

}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
