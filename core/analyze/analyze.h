#pragma once

// A program's figures, from the addresses that sampled warps compute. Nothing here is measured.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyze/occupancy.h"
#include "ir/call.h"
#include "ir/program.h"
#include "support/result.h"
#include "target/card.h"

namespace tilewright::analyze {

inline constexpr int kSectorBytes = 32;
inline constexpr int kBanks = 32;
inline constexpr int kBankBytes = 4;

enum class AccessMethod : std::uint8_t { Plain, AsyncCopy, Matrix, Tma, Wgmma };

/// "plain", "cp.async", "matrix" (ldmatrix or stmatrix), "tma" or "wgmma".
std::string_view name_of(AccessMethod method);

/// What the lanes of one warp ask of memory in one instruction.
struct Request {
  std::uint32_t lanes = 0;  ///< A bit for each that takes part. None for TMA and wgmma, which have no lanes.
  int bytes = 0;            ///< From each address on.
  /// In bytes, from the start of the tensor or of the block's shared memory.
  std::array<std::int64_t, kWarpSize> addresses{};
};

/// The reads or the writes of one buffer by one operation of the loop nest, at one width.
struct Access {
  std::string buffer;
  ir::Scope scope = ir::Scope::Global;  ///< Global or Shared.
  bool writes = false;
  AccessMethod method = AccessMethod::Plain;
  int kernel = 0;
  ir::Origin origin;

  // The worst request, as the kernel's text has it.
  Request worst;
  int sectors = 0;        ///< Global: that it touches.
  int least_sectors = 0;  ///< Global: that would hold its bytes.
  int bank_ways = 0;      ///< Shared: 1 is free of conflicts.
  int lanes_at_once =
      kWarpSize;  ///< Shared: wide accesses are served 8 or 16 lanes at a time; only those conflict.

  // Over the whole call, once the CUDA compiler has dropped repeated loads and joined neighbours.
  double requests = 0;
  double transactions = 0;        ///< Sectors, or passes through the banks (wavefronts).
  double least_transactions = 0;  ///< The same, if coalesced or free of conflicts.
  double bytes = 0;               ///< Summed over the lanes.
  double fetched = 0;             ///< Global reads: the bytes that come from L2, as L1 lacks them.

  /// How many times the least: 1 is perfect.
  [[nodiscard]] double excess() const {
    return least_transactions > 0 ? transactions / least_transactions : 1;
  }
};

/// What takes a kernel longest.
enum class Bound : std::uint8_t { Arithmetic, TensorCores, L1, L2, Requests, Dram, Latency, Launch };

/// "instruction issue", "tensor cores", "L1 and shared memory", "L2", "memory requests" (stores and TMA
/// boxes, by their number), "DRAM", "latency" or "the launch".
std::string_view name_of(Bound bound);

struct KernelFigures {
  int kernel = 0;  ///< Into Program::kernels.
  std::string name;
  std::int64_t blocks = 0;
  std::int64_t tiles = 0;  ///< The blocks, or all the tiles that persistent ones walk.
  int threads = 0;
  int registers = 0;         ///< A guess, unless Options::registers gave it.
  int wanted_registers = 0;  ///< More than `registers` where a spill is likely.
  std::int64_t shared_bytes = 0;
  Occupancy occupancy;
  int sm_count = 0;           ///< That its clusters can fill.
  double waves = 0;           ///< Tiles, over the blocks that the GPU holds at once.
  double last_wave_idle = 0;  ///< The share of the last wave's places that stay empty.
  double imbalance = 0;       ///< The share of all SMs' time spent idle while the busiest works on.
  double instructions = 0;    ///< Of warps; rough.
  double products = 0;        ///< Multiplications that warps issue, idle lanes and padding included.
  double refetched = 0;       ///< Bytes that DRAM gives again, as L2 has dropped them since an earlier wave.
  double stalls = 0;          ///< The times that a warp waits for global memory with nothing fetched ahead.
  double stalled_share = 0;   ///< Of the time, that other warps do not fill.
  Bound bound = Bound::Launch;
  double estimated_us = 0;
};

/// Bytes over the whole call.
struct Traffic {
  double dram = 0;    ///< At the least: each tensor once.
  double l2 = 0;      ///< Between L2 and the SMs.
  double l1 = 0;      ///< In the sectors that requests for global memory touch.
  double shared = 0;  ///< Read and written.
};

struct Analysis {
  CardSpec card;
  std::vector<Access> accesses;
  std::vector<KernelFigures> kernels;  ///< Those launched, in order; none for an empty C.
  Traffic traffic;
  double flops = 0;  ///< 2·b·m·n·k for each product
  bool tensor_cores = false;
  double peak_flops = 0;     ///< Of the units that the program multiplies on, per second.
  double padding_waste = 0;  ///< The share of the multiplications issued that fall on padding or idle lanes.
  double estimated_us = 0;
  int main = 0;  ///< Into `kernels`: the one that multiplies.

  /// Arithmetic intensity, in FLOP a byte, at a level of `traffic`.
  [[nodiscard]] double intensity(double bytes) const { return bytes > 0 ? flops / bytes : 0; }
};

struct KernelWork;

struct Options {
  std::optional<CardSpec> card;  ///< By default, the typical one of the program's architecture.
  int registers = 0;             ///< Of the multiplying kernel, if it has been compiled.
  /// Samples few warps and iterations: a millisecond or so, for ranking many candidates by `estimated_us`.
  bool quick = false;
  std::vector<KernelWork>* work = nullptr;  ///< If given, gets what each kernel's estimate came from.
};

/// Fails if the launcher would refuse the arguments. run_until can interrupt it.
Result<Analysis> analyze(const ir::Program& program, const ir::Arguments& arguments,
                         const Options& options = {});

/// At the workload's sample sizes.
Result<Analysis> analyze(const ir::Program& program, const Options& options = {});

}  // namespace tilewright::analyze
