#include <backflow/backflow.hpp>

#if defined(__OPTIMIZE__) || defined(NDEBUG) || defined(HWY_DISABLED_TARGETS)
#error "backflow's flags have leaked"
#endif

double slope() {
  const backflow::Parameter k(3.0);
  const backflow::Value x = backflow::ones({1000});
  backflow::compile([&] { sum(square(k * x)).backward(); })();
  return k.grad().item();
}
