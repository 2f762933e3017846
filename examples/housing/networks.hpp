#pragma once

#include "report.hpp"

/// The last chapter: four models, judged on rows that none of them has seen.
void compare_models(const Setup& setup, Report& report);
