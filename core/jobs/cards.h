#pragma once

#include <string>

#include "gpu/inventory.h"
#include "runner/runner.h"

namespace tilewright::jobs {

/// What `devices` gives for a runner on this machine. Starting NVIDIA's driver takes many times as long as
/// lowering a schedule, so an answer is kept in `path` until the machine restarts or other cards become
/// visible.
Result<gpu::Inventory> remembered_devices(Runner& runner, const std::string& path);

}  // namespace tilewright::jobs
