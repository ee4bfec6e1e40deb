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

ResultRow estimate_point(const std::string& source, const std::string& text, const explore::Shape& shape,
                         const CardSpec& card) {
  ResultRow row = row_for(shape);
  row.source = source;
  row.text = shape.schedule_from(text).value_or(text);
  const Draft draft = read_draft(row.text, shape.overrides, 0);
  RankedSchedule schedule{source, row.text, {}};
  for (const Knob& knob : draft.schedule.knobs) schedule.knobs[knob.name] = knob.value;
  if (draft.declared) {
    const Workload& workload = draft.schedule.workload;
    row.measurement.sizes = workload.sample_sizes();
    row.measurement.dtype = name_of(workload.input_type());
    row.measurement.layout = workload.layout();
    row.measurement.products = workload.products();
    row.measurement.routing = routing_text(workload);
  }
  const Result<double> us = estimate_us(row.text, shape.overrides, card);
  schedule.us = us.value_or(0);
  row = estimated_row(std::move(row), schedule);
  if (!us) row.measurement.failure = us.error().message();
  return row;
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
