#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/origin.h"

namespace tilewright::check {

enum class FaultKind : std::uint8_t {
  WrongResult,
  OutOfBounds,  ///< Also a changed guard byte, row padding or input.
  Misaligned,
  Uninitialised,
  Race,      ///< Two accesses, one a write, that nothing orders.
  InFlight,  ///< Memory or registers touched between an asynchronous instruction and its wait.
  MissingFence,
  DivergentBarrier,
  Deadlock,        ///< Also a hang on a GPU.
  OutOfRange,      ///< A variable broke the promise on which indices were simplified.
  EarlyExit,       ///< A block ended while its shared memory was still needed.
  DirtyWorkspace,  ///< The workspace's zeroed bytes were not zero after a call.
  Illegal,         ///< An instruction, a tensor map or a launch that the hardware rejects.
  Inconclusive,    ///< No fault was found, but the check compared nothing, or ran out of time.
};

/// "wrong result", "out of bounds", ...
std::string_view name_of(FaultKind kind);

struct Fault {
  FaultKind kind = FaultKind::WrongResult;
  std::string message;  ///< One sentence, complete without the kind.
  ir::Origin origin;    ///< Of the statement at fault, where that is known.
};

struct CheckReport {
  std::string ran_on;          ///< "sim" or "gpu".
  std::optional<Fault> fault;  ///< The first; a check stops there.
  double relative_error = 0;   ///< The largest |error| / Σ|a·b| over finite elements.
  std::int64_t compared = 0;   ///< Elements of C compared in a call.
  std::int64_t elements = 0;   ///< Elements that C has.
  std::string coverage;        ///< What was sampled, in a sentence; empty if nothing was left out.
  std::uint64_t seed = 0;
  std::vector<std::string> warnings;  ///< Of the formula: an overflow, or a product that never shows.

  [[nodiscard]] bool ok() const { return !fault; }
  [[nodiscard]] bool is_inconclusive() const { return fault && fault->kind == FaultKind::Inconclusive; }
};

}  // namespace tilewright::check
