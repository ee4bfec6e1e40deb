#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "analyze/analyze.h"
#include "schedule/schedule.h"

namespace tilewright::analyze {

enum class Trouble : std::uint8_t {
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
};

/// A stable word: "bank_conflicts".
std::string_view name_of(Trouble trouble);

struct Finding {
  Trouble trouble = Trouble::BankConflicts;
  std::string subject;  ///< Tells findings of one trouble apart: "reads of As".
  std::string text;     ///< "reads of As conflict 32 ways"
  int step = -1;        ///< To blame: into Schedule::steps, or -1.
  int access = -1;      ///< Into Analysis::accesses, or -1.
  double weight = 0;    ///< Roughly, the share of the work that it wastes.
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

/// "reads of As"
std::string subject_of(const Access& access);

std::vector<Finding> find_troubles(const Schedule& schedule, const Analysis& analysis);

/// The findings: first those with a remedy, by what it should gain. One whose best remedy adds steps comes
/// again if rewriting a step mends it too. It lowers some dozens of edits, on all cores. A remedy keeps the
/// overrides out of its text, and leaves the knobs that they set alone.
Result<std::vector<Advice>> advise(std::string_view text, const Overrides& overrides, const Target& target,
                                   const Options& options = {}, const std::stop_token& stop = {});

}  // namespace tilewright::analyze
