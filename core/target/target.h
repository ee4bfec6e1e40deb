#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tilewright {

/// The limits and instructions of one GPU architecture.
struct Target {
  std::string_view name;  ///< As NVRTC spells it: "sm_90a".
  int sm = 0;             ///< Compute capability times ten.
  std::int64_t shared_bytes_per_block = 0;
  std::int64_t shared_bytes_per_sm = 0;
  int threads_per_sm = 0;
  int blocks_per_sm = 0;
  int max_cluster = 1;
  bool has_tma = false;  ///< With it come stmatrix, elect and programmatic dependent launch.
  bool has_multicast = false;
  bool has_wgmma = false;  ///< With it comes setmaxnreg.
};

inline constexpr int kWarpSize = 32;
inline constexpr int kWarpgroupSize = 128;
inline constexpr int kMaxThreadsPerBlock = 1024;
inline constexpr int kRegistersPerSm = 65536;
inline constexpr int kMaxRegistersPerThread = 255;
inline constexpr int kReservedSharedBytesPerBlock = 1024;
inline constexpr int kLineBytes = 128;    ///< A cache line, and a row of all the banks of shared memory.
inline constexpr int kWidestAccess = 16;  ///< The bytes that a thread can load or store at once.

std::span<const Target> all_targets();

/// The target of that name, or null. "sm_90" finds sm_90a.
const Target* find_target(std::string_view name);

/// The target whose code runs on a GPU of that compute capability, or null.
const Target* target_for_device(int major, int minor);

/// sm_90a.
const Target& default_target();

}  // namespace tilewright
