// Highway compiles a kernel file once for each instruction set, and the best supported one is selected at run time.
// Include this after <hwy/foreach_target.h>.
#pragma once

#include <hwy/targets.h>

#include <array>
#include <cstddef>

namespace backflow {

inline std::size_t get_target_index() {
  hwy::ChosenTarget& chosen = hwy::GetChosenTarget();
  if (!chosen.IsInitialized()) chosen.Update(hwy::SupportedTargets());
  return chosen.GetIndex();
}

}  // namespace backflow

/// HWY_DYNAMIC_DISPATCH for any name that exists in each target's namespace, with no HWY_EXPORT.
#ifdef HWY_COMPILE_ONLY_STATIC
#define BACKFLOW_DISPATCH(name) (&HWY_STATIC_DISPATCH(name))
#else
#define BACKFLOW_DISPATCH(name)                                                                           \
  [] {                                                                                                    \
    static constexpr std::array<decltype(&HWY_STATIC_DISPATCH(name)), HWY_MAX_DYNAMIC_TARGETS + 2> table{ \
        nullptr, HWY_CHOOSE_TARGET_LIST(name), HWY_CHOOSE_FALLBACK(name)};                                \
    return table[::backflow::get_target_index()];                                                         \
  }()
#endif

/// The same for a template on the element type, chosen by `dtype`.
#define BACKFLOW_TYPED(name, dtype) \
  ((dtype) == Dtype::f64 ? BACKFLOW_DISPATCH(name<double>) : BACKFLOW_DISPATCH(name<float>))
