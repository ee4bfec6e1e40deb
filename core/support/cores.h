#pragma once

#include <optional>
#include <string>

namespace tilewright {

/// How many threads this process can keep busy: its CPU affinity, within its container's CPU quota.
int usable_cores();

/// The tightest CPU quota on a control group or its ancestors, in cores, rounded up. `membership` is the text
/// of /proc/self/cgroup, and `root` is where the groups are mounted.
std::optional<int> cpu_quota(const std::string& membership, const std::string& root);

}  // namespace tilewright
