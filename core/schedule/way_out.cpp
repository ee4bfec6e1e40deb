#include "schedule/way_out.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "language/syntax.h"

namespace tilewright {
namespace {

/// Bounds the readings by the text that they go through together.
constexpr std::size_t kMostBytesRead = 1 << 19;

struct KnobChange {
  const Knob* knob;
  std::string value;
  std::ptrdiff_t distance;  ///< In places among the knob's choices.
};

std::vector<KnobChange> nearest_first(const std::vector<Knob>& knobs) {
  std::vector<KnobChange> changes;
  for (const Knob& knob : knobs) {
    const auto own = std::ranges::find(knob.choices, knob.value);
    for (auto choice = knob.choices.begin(); choice != knob.choices.end(); ++choice) {
      if (choice != own) changes.push_back({&knob, *choice, std::abs(choice - own)});
    }
  }
  std::ranges::stable_sort(changes, {}, &KnobChange::distance);
  return changes;
}

}  // namespace

Result<Schedule> read_or_suggest(std::string_view text, const Overrides& overrides,
                                 std::optional<int> step_limit) {
  Result<Schedule> schedule = read_schedule(text, overrides, step_limit);
  if (schedule || schedule.error().kind != FailureKind::Refused) return schedule;
  Diagnostic& error = schedule.error().diagnostics.front();
  const auto is_broken = [&](const language::RequireStatement& each) {
    return each.condition.span == error.span;
  };
  if (std::ranges::none_of(language::parse(text).requirements, is_broken)) return schedule;

  const std::vector<Knob> knobs = read_draft(text, overrides, 0).schedule.knobs;
  for (std::size_t read = 0; const auto& [knob, value, distance] : nearest_first(knobs)) {
    read += text.size();
    if (read > kMostBytesRead) break;
    Overrides changed = overrides;
    changed.knobs[knob->name] = value;
    if (!read_schedule(text, changed, step_limit)) continue;
    error.message += fmt::format("; try {} = {}", knob->name, value);
    if (!overrides.knobs.contains(knob->name))
      error.fixes.push_back({fmt::format("Set {} to {}", knob->name, value), knob->value_span, value});
    break;
  }
  return schedule;
}

}  // namespace tilewright
