#include "watched.hpp"

namespace backflow {

constinit Index Watched::change_count = 0;

}  // namespace backflow
