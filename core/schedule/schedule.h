#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/workload.h"
#include "schedule/nest.h"
#include "support/result.h"
#include "target/target.h"

namespace tilewright {

/// What the command line's --size, --set, --dtype and --layout, or a shape list's row, change in a schedule.
struct Overrides {
  PerAxis<std::optional<std::int64_t>>
      sizes;  ///< A b above 1 gives an unbatched schedule's tensors a batch axis.
  std::map<std::string, std::string> knobs;
  std::optional<DataType> type;
  std::string layout;  ///< "nn", "nt", "tn", "tt", or empty.
  int sm_count = 0;    ///< What sm_count() gives; write_overrides puts it in each call's place. 0: unknown.
};

struct Knob {
  std::string name;
  std::string value;                 ///< A number or a word, overrides applied.
  std::vector<std::string> choices;  ///< Empty without `in`.
  Span value_span;
};

/// A step that was applied; one whose `if` is false is not among them.
struct AppliedStep {
  std::string name;  ///< "split"
  std::string text;  ///< With knobs evaluated: "mo, mi = split(m, 64)".
  Span span;
};

/// A schedule's text, understood.
struct Schedule {
  Workload workload;
  std::vector<Knob> knobs;
  std::vector<AppliedStep> steps;
  Nest nest;
  Diagnostics warnings;
  const Target* target = nullptr;  ///< That of its `arch` statement, if it has one.
};

/// Parses `text` and applies its steps, or only the first `step_limit`. Each step checks what it can see on
/// its own; whatever depends on the final nest or on the target is judged by lowering.
Result<Schedule> read_schedule(std::string_view text, const Overrides& overrides = {},
                               std::optional<int> step_limit = std::nullopt);

/// As much of a schedule as could be read.
struct Draft {
  /// The knobs, declarations and steps that were accepted. Its workload is the text's only if `declared`.
  Schedule schedule;
  bool declared = false;
  Diagnostics errors;  ///< In the order of the text; none if read_schedule would succeed.
};

/// Like read_schedule, for whoever needs the knobs and declarations of a text that is refused.
Draft read_draft(std::string_view text, const Overrides& overrides = {},
                 std::optional<int> step_limit = std::nullopt);

/// `text` with the overrides written in, so that it reads alone as it read with them. Comments stay. It fails
/// if the declarations are refused; the steps are not judged.
Result<std::string> write_overrides(std::string_view text, const Overrides& overrides);

/// "b", "m", "n" or "k".
std::optional<Axis> parse_axis(std::string_view name);

}  // namespace tilewright
