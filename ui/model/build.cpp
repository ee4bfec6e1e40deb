#include "ui/model/build.h"

#include <algorithm>

#include "analyze/compile_time.h"
#include "schedule/way_out.h"
#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

void add_new(Diagnostics& to, const Diagnostics& more) {
  for (const Diagnostic& diagnostic : more) {
    const auto repeats = [&](const Diagnostic& old) {
      return old.span == diagnostic.span && old.message == diagnostic.message;
    };
    if (std::ranges::none_of(to, repeats)) to.push_back(diagnostic);
  }
}

/// Fills `built` in stage by stage, so that what came before a refusal stays.
void run_stages(Build& built) {
  Draft draft = read_draft(built.text, {.sm_count = built.card.sm_count});
  if (draft.declared || !draft.schedule.knobs.empty()) built.knobs = draft.schedule.knobs;
  if (draft.declared) built.workload = draft.schedule.workload;
  if (!draft.errors.empty()) throw Refusal(draft.errors);
  built.diagnostics = draft.schedule.warnings;
  auto lowered = lower(draft.schedule, *built.card.target);
  built.nest = lowered ? std::move(lowered->nest) : print_nest(draft.schedule);
  built.schedule = std::move(draft.schedule);
  if (!lowered) throw Refusal(lowered.error().diagnostics);
  add_new(built.diagnostics, lowered->warnings);
  add_new(built.diagnostics, analyze::slow_compile_warnings(*built.schedule, lowered->program));
  built.cuda = emit_cuda(lowered->program);
  built.program = std::move(lowered->program);
}

}  // namespace

BuildPtr build(std::string text, const CardSpec& card) {
  auto built = std::make_shared<Build>(Build{.text = std::move(text), .card = card});
  const auto outcome = capture_failure([&] {
    run_stages(*built);
    return true;
  });
  if (!outcome) add_new(built->diagnostics, outcome.error().diagnostics);
  std::ranges::stable_sort(built->diagnostics, {}, &Diagnostic::severity);
  return built;
}

std::optional<std::string> refusal_of(const std::string& text, Overrides overrides, const CardSpec& card) {
  overrides.sm_count = card.sm_count;
  const auto schedule = read_or_suggest(text, overrides);
  if (!schedule) return schedule.error().message();
  const auto lowered = lower(*schedule, *card.target);
  if (!lowered) return lowered.error().message();
  return std::nullopt;
}

std::vector<Frame> replay(const Build& built, const std::stop_token& stop) {
  const auto& steps = built.schedule->steps;
  const int count = static_cast<int>(steps.size());
  std::vector<Frame> frames;
  for (int done = 0; done <= count && !stop.stop_requested(); ++done) {
    const auto partial = read_schedule(built.text, {.sm_count = built.card.sm_count}, done);
    frames.push_back({done == 0 ? "The plain nest"
                                : QString("Step %1 of %2: ").arg(done).arg(count) + qt(steps[done - 1].text),
                      partial ? print_nest(*partial) : ir::Listing{"# " + partial.error().message()}});
  }
  frames.push_back({"The whole schedule", built.nest});
  if (stop.stop_requested()) return frames;
  auto passes = trace_passes(*built.schedule, *built.card.target);
  for (int number = 0; PassListing& pass : passes) {
    frames.push_back({QString("Pass %1 of %2: ").arg(++number).arg(passes.size()) + qt(pass.name),
                      std::move(pass.listing)});
  }
  return frames;
}

}  // namespace tilewright::ui
