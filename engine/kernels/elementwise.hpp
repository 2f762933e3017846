// Include this to generate the kernels of a formula for each instruction set. The formula itself is plain C++.
#pragma once

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/activations-inl.hpp"
#include <hwy/foreach_target.h>

#include "activations-inl.hpp"
#include "scalar_math.hpp"

namespace backflow {

/// Whether F's `compute_value` takes SIMD vectors. Otherwise its kernels call it for one element at a time.
template <class F>
constexpr bool has_vector_formula = HWY_STATIC_DISPATCH(FormulaKernels<F>::has_vector_formula);

template <class F>
constexpr ElementwiseKernels elementwise_kernels{
    .run_scalar = {HWY_STATIC_DISPATCH(FormulaKernels<F>::template run_scalar<double>),
                   HWY_STATIC_DISPATCH(FormulaKernels<F>::template run_scalar<float>)},
    .kernel = [](Dtype dtype, int variant) { return BACKFLOW_DISPATCH(FormulaKernels<F>::get_kernel)(dtype, variant); },
    .companion = []() -> std::string_view {
      if constexpr (requires { F::Companion::name; }) return F::Companion::name;
      return {};
    }(),
    .work_per_element = has_vector_formula<F> ? 3.0 : 20.0};

}  // namespace backflow
