#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analyze/compile_time.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "schedule/way_out.h"

namespace tilewright::cli {

int run_lower(const Options& options) {
  const Input input = single_input(options);
  const CardSpec card = card_of(with_arch_of(input.source, options));
  const Schedule schedule =
      must(read_or_suggest(input.source.text, on_card(input.overrides, card), options.step), input.source);
  if (options.step > std::ssize(schedule.steps)) {
    warn(fmt::format("the schedule has only {} steps", schedule.steps.size()));
  }
  print_diagnostics(schedule.warnings, input.source);
  Json object{{"ok", true}, {"steps", Json::array()}};
  for (const AppliedStep& step : schedule.steps) object["steps"].push_back(step.text);

  std::string text;
  if (options.step) {
    text = print_nest(schedule).text;
  } else {
    const Result<Lowered> lowered = lower(schedule, *card.target);
    for (const PassListing& pass :
         options.passes ? trace_passes(schedule, *card.target) : std::vector<PassListing>()) {
      text += fmt::format("# after: {}\n{}\n", pass.name, pass.listing.text);
    }
    // A schedule that cannot launch yet still shows its loops, above the reason.
    if (!options.passes) text = lowered ? lowered->nest.text : print_nest(schedule).text;
    if (!lowered && !options.json) print(text);
    print_diagnostics(must(lowered, input.source).warnings, input.source);
    print_diagnostics(analyze::slow_compile_warnings(schedule, lowered->program), input.source);
  }
  object["nest"] = text;
  options.json ? print_json(object) : print(text);
  return 0;
}

}  // namespace tilewright::cli
