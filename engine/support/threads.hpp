#pragma once

namespace backflow {

/// Sets the maximum number of threads that large ops use. Results do not depend on it.
void set_threads(int count);

}  // namespace backflow
