#pragma once

#include <cstdint>

namespace backflow {

/// The type of sizes and indices. It is signed, so that differences and negative axes need no casts.
using Index = std::int64_t;

}  // namespace backflow
