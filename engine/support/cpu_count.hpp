#pragma once

#include <filesystem>

namespace backflow {

/// The number of processors that this process may use: those of its affinity mask, or fewer if a cgroup sets a quota.
/// `root` is where /proc and /sys are mounted.
int count_usable_cpus(const std::filesystem::path& root = "/");

}  // namespace backflow
