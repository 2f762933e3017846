#pragma once

#include "objective.hpp"

namespace backflow {

/// Either a lower point to go on from; or, if none can be found, whether this one is a minimum and why.
struct Verdict {
  std::optional<Sample> lower{};
  bool is_minimum = false;
  std::string reason{};
};

/// A small gradient proves nothing: it is small on a saddle, on a plateau and along a narrow valley too. So this looks
/// at the second derivatives, and tries points wherever those leave room for a way down.
Verdict judge(Objective& objective, const Sample& point);
/// The same for a point that is known to be stationary. It is a minimum unless the loss only has an asymptote there.
Verdict check_for_asymptote(Objective& objective, const Sample& point);

}  // namespace backflow
