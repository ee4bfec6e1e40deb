#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/advice.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "jobs/jobs.h"
#include "support/file.h"
#include "trace/account.h"
#include "trace/chrome.h"

namespace tilewright::cli {
namespace {

Json account_json(const trace::Trace& trace) {
  const trace::Provenance& from = trace.provenance;
  const trace::Account account = trace::account_of(trace);
  Json object{{"ok", true}, {"device", from.device}, {"date", from.date}};
  object.update(to_json(from.sizes));
  object.update({{"summary", trace::summary(trace)},
                 {"span_us", trace.span()},
                 {"untraced_us", from.untraced_us},
                 {"slowdown", trace.slowdown()},
                 {"consumers", Json::array()},
                 {"waves", account.waves},
                 {"last_wave_idle", account.idle_in_last_wave},
                 {"idle_tail", account.idle_tail},
                 {"other_kernels", account.side_kernels},
                 {"notes", trace.notes}});
  for (const trace::Account::Share& share : account.consumers) {
    const trace::Label& label = trace.labels[share.label];
    object["consumers"].push_back(
        {{"activity", trace::name_of(label.activity)}, {"text", label.text}, {"share", share.of_time}});
  }
  return object;
}

std::string account_text(const trace::Trace& trace) {
  const trace::Provenance& from = trace.provenance;
  std::string text = fmt::format(
      "{} on {}\n\n{}\n\nThe trace spans {:.1f} us. Without time stamps a call takes {:.1f} us; they change "
      "that "
      "by {:+.1f}%.\n",
      sizes_text(from.sizes), from.device, trace::summary(trace), trace.span(), from.untraced_us,
      100 * trace.slowdown());
  for (const std::string& note : trace.notes) text += fmt::format("Note: {}.\n", note);
  return text;
}

}  // namespace

int run_trace(const Options& options) {
  const Input input = single_input(options);
  spare_inputs(options.output, options);
  warn_of_slow_compile(input, options);
  TraceOptions how;
  how.most_blocks = options.most_blocks.value_or(how.most_blocks);
  how.detailed_blocks = options.detailed_blocks.value_or(how.detailed_blocks);
  how.most_stamps = options.most_stamps.value_or(how.most_stamps);
  const std::unique_ptr<Runner> runner = open_runner(options);
  const auto [trace, warnings] =
      must(jobs::trace_schedule(*runner, request_of(input, options), how, interruptible()), input.source);
  print_diagnostics(warnings, input.source);
  const Result<void> saved =
      options.output.empty() ? Result<void>() : save_file(options.output, trace::to_chrome_json(trace));
  if (!options.json) print(account_text(trace));
  must(saved);

  const CardSpec card = card_of(options, *runner);
  const Kernel kernel = must(lower_input(input, card), input.source);
  const std::vector<analyze::Advice> advice = options.no_advice
                                                  ? std::vector<analyze::Advice>()
                                                  : advice_on(input, kernel, card, options, &trace).advice;
  if (options.json) {
    Json object = account_json(trace);
    object["advice"] = advice_json(advice, kernel.schedule);
    print_json(object);
  } else if (!advice.empty()) {
    print("\nAdvice, which `analyze --trace` can apply:" + advice_text(advice, kernel.schedule));
  }
  return 0;
}

}  // namespace tilewright::cli
