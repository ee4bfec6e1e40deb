#include "jobs/cards.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "jobs/jobs.h"
#include "runner/encoding.h"
#include "support/file.h"

namespace tilewright::jobs {
namespace {

constexpr std::size_t kLargestRecord = 1 << 16;

std::string first_line_of(const char* path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

/// All that decides which cards a process sees.
std::string circumstances() {
  std::string text = "version 2\n" + first_line_of("/proc/sys/kernel/random/boot_id") + " " +
                     first_line_of("/proc/sys/kernel/hostname") + "\n";
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES", "SLURM_JOB_ID"}) {
    if (const char* value = std::getenv(name)) text += std::string(name) + "=" + value + "\n";
  }
  return text + "cards:";
}

}  // namespace

Result<gpu::Inventory> remembered_devices(Runner& runner, const std::string& path) {
  const std::string key = circumstances();
  if (const std::string old = read_file(path, kLargestRecord).value_or(""); old.starts_with(key)) {
    if (Result<gpu::Inventory> kept = decode<gpu::Inventory>(old.substr(key.size()))) return kept;
  }
  Result<gpu::Inventory> inventory = devices(runner);
  // The lack of a card may be mended at any time.
  if (!inventory || inventory->cards.empty()) return inventory;
  // Without the record, the next command only takes longer.
  std::ignore = make_folders(std::filesystem::path(path).parent_path()).and_then([&] {
    return save_file(path, key + encode(*inventory));
  });
  return inventory;
}

}  // namespace tilewright::jobs
