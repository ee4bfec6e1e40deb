#include "support/cores.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace tilewright {
namespace {

/// No quota reads "max" in version 2 of control groups, and -1 in version 1.
std::optional<int> quota_of_group(const std::filesystem::path& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream limit(folder / "cpu.max"); limit) {
    limit >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>((quota + period - 1) / period);
}

}  // namespace

std::optional<int> cpu_quota(const std::string& membership, const std::string& root) {
  std::optional<int> least;
  std::istringstream lines(membership);
  for (std::string number, controllers, group; std::getline(lines, number, ':') &&
                                               std::getline(lines, controllers, ':') &&
                                               std::getline(lines, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::filesystem::path mount = controllers.empty() ? root : root + "/cpu";
    // A container may see its own group as the root, under the name that it has outside.
    for (std::filesystem::path path = std::filesystem::path(group).relative_path();;
         path = path.parent_path()) {
      if (const std::optional<int> cores = quota_of_group(mount / path))
        least = std::min(*cores, least.value_or(*cores));
      if (path.empty()) break;
    }
  }
  return least;
}

int usable_cores() {
  cpu_set_t set;
  const int cores = ::sched_getaffinity(0, sizeof set, &set) == 0 ? std::max(1, CPU_COUNT(&set)) : 1;
  std::string membership;
  std::getline(std::ifstream("/proc/self/cgroup"), membership, '\0');
  return std::min(cores, cpu_quota(membership, "/sys/fs/cgroup").value_or(cores));
}

}  // namespace tilewright
