#include "jobs/estimate.h"

#include "analyze/analyze.h"
#include "lower/lower.h"

namespace tilewright::jobs {

Result<double> estimate_us(const std::string& text, Overrides overrides, const CardSpec& card) {
  overrides.sm_count = card.sm_count;
  return read_schedule(text, overrides)
      .and_then([&](const Schedule& schedule) { return lower(schedule, *card.target); })
      .and_then([&](const Lowered& lowered) {
        return analyze::analyze(lowered.program, {.card = card, .quick = true});
      })
      .map([](const analyze::Analysis& analysis) { return analysis.estimated_us; });
}

ResultRow estimated_row(ResultRow row, const RankedSchedule& schedule) {
  row.source = schedule.source;
  row.text = schedule.text;
  row.not_run.reset();
  Measurement& figures = row.measurement;
  figures.knobs = schedule.knobs;
  figures.ok = false;
  figures.failure.clear();
  figures.times = {.ours = {schedule.us, schedule.us, schedule.us, {}}};
  return row;
}

}  // namespace tilewright::jobs
