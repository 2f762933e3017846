// This file is compiled with the kernels' flags, so that Highway lists the instruction sets that the library has.
#include <doctest/doctest.h>
#include <hwy/targets.h>

#include <functional>
#include <string>

void on_each_instruction_set(const std::function<void()>& f) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    INFO(std::string(hwy::TargetName(target)));
    hwy::SetSupportedTargetsForTest(target);
    f();
  }
  hwy::SetSupportedTargetsForTest(0);
}
