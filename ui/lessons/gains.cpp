#include "ui/lessons/gains.h"

#include <algorithm>
#include <utility>

#include "schedule/schedule.h"
#include "ui/common/text.h"
#include "ui/lessons/course.h"
#include "ui/model/runs.h"
#include "ui/model/samples.h"

namespace tilewright::ui {
namespace {

QString method_remark(gpu::Method method) {
  return method == gpu::kDefaultMethod ? "" : ", " + method_text(method);
}

/// The recording of a sample at its own sizes, as a gain over nothing.
std::optional<Gain> recorded_alone(const Sample& sample) {
  const std::string text = sample.text.toStdString();
  const auto results = recorded_results(sample.name);
  const auto schedule = read_schedule(text);
  if (!results || !schedule) return std::nullopt;
  const auto own = std::ranges::find_if(results->rows, [&](const jobs::ResultRow& row) {
    return row.measurement.ok && row.measurement.sizes == schedule->workload.sample_sizes() &&
           is_schedule_of(row, text);
  });
  if (own == results->rows.end()) return std::nullopt;
  return Gain{.after = own->measurement,
              .method = results->method,
              .provenance = Curve{.source = Curve::Source::Sample, .results = *results}.provenance() +
                            method_remark(results->method)};
}

}  // namespace

QString Gain::factor() const {
  if (!before) return {};
  return is_tie(*before, after) ? "tie" : ratio_text(before->us() / after.us());
}

std::optional<Gain> recorded_gain(const Lesson& lesson) {
  auto gain = recorded_alone(*find_sample(lesson.file));
  const Sample* baseline = baseline_of(lesson.file);
  if (!gain || baseline == nullptr) return gain;
  const auto before = recorded_alone(*baseline);
  if (!before || before->after.device != gain->after.device || before->method != gain->method)
    return std::nullopt;
  gain->before = before->after;
  return gain;
}

LiveGains::LiveGains(Session& session, Runs& runs) : session_(session), runs_(runs) {
  connect(&runs, &Runs::version_changed, this, [this] { collect(); });
}

void LiveGains::collect() {
  const Document& document = session_.document();
  const Measurement* measurement = runs_.measurement();
  if (measurement == nullptr || !measurement->ok || lesson_for(document.name()) == nullptr ||
      document.text() != find_sample(document.name())->text) {
    return;
  }
  timed_[document.name()] = {*measurement, session_.machine().spec().name, session_.machine().method()};
  emit changed();
}

void LiveGains::measure(const Lesson& lesson) {
  if (!runs_.require_gpu()) return;
  const Machine& machine = session_.machine();
  std::map<QString, Request> requests;
  for (const Sample* sample : {baseline_of(lesson.file), find_sample(lesson.file)}) {
    if (sample != nullptr) requests[sample->name] = machine.request(sample->text.toStdString());
  }
  const auto keep = [this, card = machine.spec().name, method = machine.method()](
                        const QString& name, const Result<Measurement>& result) {
    if (!result) return session_.report(result.error());
    if (!result->ok) return session_.report(name + " failed: " + qt(result->failure));
    timed_[name] = {*result, card, method};
    emit changed();
  };
  runs_.single().start(
      "Measuring", 0,
      [keep, requests, method = machine.method(), backend = machine.backend()](const JobThread::Job& job,
                                                                               const Control& control) {
        for (const auto& request : requests) {
          if (control.stop.stop_requested()) return;
          job.post([keep, name = request.first, result = backend->bench(request.second, method, control)] {
            keep(name, result);
          });
        }
      });
}

std::optional<Gain> LiveGains::of(const Lesson& lesson) const {
  const auto after = timed_.find(lesson.file);
  if (after == timed_.end()) return std::nullopt;
  Gain gain{.after = after->second.measurement,
            .method = after->second.method,
            .provenance = "Measured live on " + qt(after->second.measurement.device) +
                          method_remark(after->second.method)};
  if (const Sample* baseline = baseline_of(lesson.file)) {
    const auto before = timed_.find(baseline->name);
    if (before == timed_.end() || before->second.made_for != after->second.made_for ||
        before->second.method != after->second.method ||
        before->second.measurement.device != gain.after.device) {
      return std::nullopt;
    }
    gain.before = before->second.measurement;
  }
  return gain;
}

}  // namespace tilewright::ui
