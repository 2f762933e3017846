#include "cpu_count.hpp"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace backflow {
namespace {

/// The CPU quota of one cgroup, rounded up to whole processors, or 0 if it has none. Version 2 keeps the quota and its
/// period in one file, and version 1 in two.
long read_cpu_quota(const std::filesystem::path& cgroup) {
  long quota = 0;
  long period = 0;
  if (!(std::ifstream(cgroup / "cpu.max") >> quota >> period)) {
    std::ifstream(cgroup / "cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0;
}

}  // namespace

int count_usable_cpus(const std::filesystem::path& root) {
  cpu_set_t affinity;
  long count = sched_getaffinity(0, sizeof affinity, &affinity) == 0 ? CPU_COUNT(&affinity)
                                                                     : std::thread::hardware_concurrency();
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, path; getline(getline(getline(memberships, id, ':'), controllers, ':'), path);) {
    // The quota of each ancestor applies too. In a container, the mount point itself is the container's cgroup.
    for (std::filesystem::path group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      if (const long quota = read_cpu_quota(root / "sys/fs/cgroup" / controllers / group))
        count = std::min(count, quota);
      if (group.empty()) break;
    }
  }
  return static_cast<int>(std::max(count, 1L));
}

}  // namespace backflow
