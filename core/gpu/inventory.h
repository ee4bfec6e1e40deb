#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/result.h"
#include "target/card.h"

namespace tilewright::gpu {

struct Card {
  int index = 0;
  std::string name;  ///< "NVIDIA H100 80GB HBM3"
  int major = 0;     ///< Of its compute capability.
  int minor = 0;
  std::string arch;  ///< The Target whose limits it has, or empty if there is none.
  int multiprocessors = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t l2_bytes = 0;
  int clock_mhz = 0;                   ///< The highest.
  double memory_bytes_per_second = 0;  ///< The peak, from the memory's clock and width.
};

/// The figures of `card`, if there is one and it is of that architecture; else those of the typical card.
CardSpec spec_for(const Target& target, const Card* card);

struct Library {
  std::string name;  ///< "driver", "NVRTC", "cuBLAS", "CUPTI", "NVML" or "nvdisasm".
  bool found = false;
  std::string version;
  std::string path;
  std::string problem;  ///< If not found: what is lost, and how to get it.
};

/// What one machine has.
struct Inventory {
  std::string host;
  int cores = 1;
  std::vector<Card> cards;
  std::vector<Library> libraries;
  std::string why_no_gpu;  ///< One line, if kernels cannot run here; else empty.
};

// These load NVIDIA's libraries into this process, so they are for the worker. Others call jobs::devices.
Inventory take_inventory();
/// At least one card, or the reason why kernels cannot run here.
const Result<std::vector<Card>>& find_cards();
std::vector<Library> find_libraries();
/// Whether the driver's library is there. This does not start it.
bool has_driver();

}  // namespace tilewright::gpu
