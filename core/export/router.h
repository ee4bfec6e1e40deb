#pragma once

// Which kernel a launcher of several runs for which sizes, worked out on the host.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "export/export.h"
#include "language/ranges.h"

namespace tilewright {

/// What a schedule says after `serves`.
struct ServedRanges {
  Axis axis = Axis::M;
  std::vector<language::Range> ranges;
};

std::optional<ServedRanges> served_ranges(const std::string& schedule);

/// The program's sample sizes, with each end of each range that it serves in turn. None without ranges.
std::vector<Sizes> range_ends(const ScheduledProgram& entry);

namespace exporting {

/// A row of the launcher's table. Of the rows that take a call, it runs one of the lowest rank, and of those
/// the one whose tuned sizes lie nearest.
struct Choice {
  const ScheduledProgram* entry = nullptr;
  int rank = 0;  ///< The fewer sizes it takes, the lower.
  /// Its sample, the sizes that its schedule lists after `tuned`, and the ends of its ranges.
  std::vector<Sizes> tuned_for;
  /// A program has a row for each range that it serves, and one without for all that it takes.
  std::optional<language::Range> range;
  Axis axis = Axis::M;  ///< Of the range.
};

/// By rank, then by the volume of the sample.
std::vector<Choice> rank_programs(std::span<const ScheduledProgram> programs);

}  // namespace exporting

class Router {
 public:
  /// The programs must outlive it.
  explicit Router(std::span<const ScheduledProgram> programs);

  /// The indices of the programs that allow these sizes, in the order in which the launcher tries them on a
  /// GPU of their architecture. A call must still meet a program's requirements and alignments.
  [[nodiscard]] std::vector<std::size_t> choose(const Sizes& sizes) const;

 private:
  std::span<const ScheduledProgram> programs_;
  std::vector<exporting::Choice> choices_;
};

/// What a user should know of a launcher, in phrases.
struct Routing {
  std::vector<std::string> served;    ///< "m = 1..16 at n = 64, k = 64: small"
  std::vector<std::string> warnings;  ///< Of ranges that overlap, or leave a gap.
  /// The calls that none of the user's kernels takes: "m = 257 and up at n = 64, k = 64".
  std::vector<std::string> left_over;
};

Routing describe_routing(std::span<const ScheduledProgram> programs);

}  // namespace tilewright
