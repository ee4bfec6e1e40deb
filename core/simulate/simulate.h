#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "check/plan.h"
#include "check/report.h"
#include "ir/call.h"
#include "ir/program.h"
#include "support/result.h"

namespace tilewright::simulate {

struct Options {
  check::CheckOptions check;
  /// The clusters (or lone blocks) that the simulated GPU holds at once. By default 3, so that persistent
  /// loops go round; on a problem too large to run whole, as many as leave two tiles to each.
  std::optional<std::int64_t> residency;
  /// The work allowed for each kernel of each call, in units of about a nanosecond. A kernel that needs more
  /// is sampled. Work is counted, not timed, so the outcome does not depend on the machine.
  std::int64_t budget = 2'000'000'000;
  /// If that sample finishes no element of C, a larger one is taken, provided that this much work looks
  /// enough for one. By default eight times the budget.
  std::optional<std::int64_t> most_work;
  double seconds = 0;  ///< After this long the check ends as inconclusive. 0 is no limit.
  /// Told twice a second how far the check has come, on its own thread.
  std::function<void(const std::string& progress)> progress;
};

/// The time limit of a check whose user names none.
inline constexpr double kUsualSeconds = 120;

/// Runs the program on the CPU and compares C with the reference. A wrong result, a fault or the lack of any
/// result is in the report; a Failure means that the arguments were refused, or that the check was cancelled.
Result<check::CheckReport> check(const ir::Program& program, const ir::Arguments& arguments,
                                 const Options& options = {}, const std::stop_token& stop = {});

/// Runs one whole call on the caller's own tensors, however long that takes, and writes C. A fault is a
/// FailureKind::Wrong.
Result<void> run(const ir::Program& program, const ir::Arguments& arguments,
                 const std::vector<std::span<std::byte>>& tensors, const std::stop_token& stop = {});

/// The words of a traced program's buffer after one whole call. Their order is true, but their times are made
/// up, and a block's SM is its rank in its cluster: they serve to test what reads them.
Result<std::vector<std::uint32_t>> time_stamps(const ir::Program& program, const ir::Arguments& arguments);

}  // namespace tilewright::simulate
