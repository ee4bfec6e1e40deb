#include "cli/advice.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace tilewright::cli {

int line_of(const Schedule& schedule, int step) {
  return step >= 0 && step < std::ssize(schedule.steps) ? schedule.steps[step].span.line : 0;
}

analyze::AdviceList advice_on(const Input& input, const Kernel& kernel, const CardSpec& card,
                              const Options& options, const trace::Trace* trace) {
  const analyze::AdviceLimits limits{
      options.advice_seconds.value_or(analyze::kAdviceSeconds), interruptible().stop,
      [](int tried, int proposed) { show_progress(fmt::format("tried {} of {} edits", tried, proposed)); }};
  const Overrides overrides = on_card(input.overrides, card);
  analyze::AdviceList list =
      must(analyze::advise({input.source.text, overrides, kernel.schedule, kernel.lowered.program, trace},
                           {card}, limits),
           input.source);
  if (!list.is_complete)
    warn(fmt::format("not every edit could be tried in {:g} s; --seconds allows longer", limits.seconds));
  return list;
}

std::string advice_text(const std::vector<analyze::Advice>& advice, const Schedule& schedule) {
  std::string text = advice.empty() ? "" : "\n";
  for (std::size_t i = 0, first = 0; i < advice.size(); ++i) {
    const auto& [finding, remedy] = advice[i];
    const int line = line_of(schedule, finding.step);
    text += fmt::format("{}. {}{}\n", i + 1, line > 0 ? fmt::format("line {}: ", line) : "", finding.text);
    if (analyze::shares_remedy_with_next(advice, i)) continue;
    if (remedy) {
      text += fmt::format("   --apply {}: {} (estimated {:.2f}x)\n", first + 1, remedy->title,
                          remedy->estimated_speedup);
    }
    first = i + 1;
  }
  return text;
}

Json advice_json(const std::vector<analyze::Advice>& advice, const Schedule& schedule) {
  Json list = Json::array();
  for (const auto& [finding, remedy] : advice) {
    list.push_back({{"finding", finding.text},
                    {"trouble", name_of(finding.kind)},
                    {"measured", finding.is_measured},
                    {"line", line_of(schedule, finding.step)},
                    {"edit", remedy ? Json(remedy->title) : Json()},
                    {"estimated_speedup", remedy ? Json(remedy->estimated_speedup) : Json()}});
  }
  return list;
}

}  // namespace tilewright::cli
