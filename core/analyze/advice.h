#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "analyze/analyze.h"
#include "schedule/schedule.h"
#include "trace/trace.h"

namespace tilewright::analyze {

enum class FindingKind : std::uint8_t {
  BankConflicts,
  Uncoalesced,
  NarrowCopy,
  Unstaged,
  LittleReuse,
  FewBlocks,
  UnevenWaves,
  Padding,
  Stalls,
  Spills,
  L1Bound,
  L2Bound,
  NoTensorCores,
  ZeroFill,
  LongEpilogue,
  LongReduction,
};

/// A stable word: "bank_conflicts".
std::string_view name_of(FindingKind kind);

/// What tells findings of one kind apart.
struct Subject {
  std::string buffer;
  bool writes = false;
  int wanted_reuse = 0;  ///< Of LittleReuse: the mark that it falls short of.

  bool operator==(const Subject&) const = default;
};

struct Finding {
  FindingKind kind = FindingKind::BankConflicts;
  Subject subject;
  std::string text;          ///< "reads of As conflict 32 ways"
  int step = -1;             ///< To blame: into Schedule::steps, or -1.
  int access = -1;           ///< Into Analysis::accesses, or -1.
  double weight = 0;         ///< Roughly, the share of the work that it wastes.
  bool is_measured = false;  ///< By a trace; otherwise it is the cost model's.
};

/// An edit that was lowered, and whose kernel lacks the finding.
struct Remedy {
  std::string title;  ///< "add `storage_align(As, 32, 1)`"
  std::string text;   ///< The whole schedule, edited.
  double estimated_speedup = 1;
};

struct Advice {
  Finding finding;
  std::optional<Remedy> remedy;
};

/// Whether the next entry of the list has the same remedy as this one, so that it need be shown only once.
bool shares_remedy_with_next(const std::vector<Advice>& advice, std::size_t index);

std::vector<Finding> diagnose(const Schedule& schedule, const Analysis& analysis);

/// A schedule, as text and as what that gives.
struct AdviceInput {
  std::string_view text;
  const Overrides& overrides;
  const Schedule& schedule;
  const ir::Program& program;
  /// Its measured shares replace the estimated ones, provided that it is a trace of this very schedule.
  const trace::Trace* trace = nullptr;
};

inline constexpr double kAdviceSeconds = 3;

struct AdviceLimits {
  double seconds = kAdviceSeconds;  ///< Edits that have not been tried by then are left out.
  std::stop_token stop;
  /// Told after each edit, on any thread but on one at a time.
  std::function<void(int tried, int proposed)> progress;
};

struct AdviceList {
  /// First those with a remedy, by what it should gain. A finding whose best remedy adds steps comes again if
  /// rewriting a step mends it too.
  std::vector<Advice> advice;
  bool is_complete = true;  ///< Otherwise time ran out, and remedies may be missing.
};

/// Lowers some dozens of edits, on all cores. A remedy keeps the overrides out of its text, and leaves the
/// knobs that they set alone.
Result<AdviceList> advise(const AdviceInput& input, const Options& options = {},
                          const AdviceLimits& limits = {});

}  // namespace tilewright::analyze
