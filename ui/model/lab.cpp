#include "ui/model/lab.h"

#include <QFileInfo>
#include <QPointer>
#include <algorithm>

#include "jobs/recorder.h"
#include "language/edit.h"
#include "support/file.h"
#include "trace/chrome.h"
#include "ui/common/text.h"
#include "ui/model/samples.h"

namespace tilewright::ui {
namespace {

bool is_sample(const Curve& curve) { return curve.source == Curve::Source::Sample; }

/// "hopper_persistent", and for a later version "hopper_persistent v3".
QString curve_name(Document& document) {
  const int number = document.history().visit(document.good()->text).number;
  const QString stem = QFileInfo(document.name()).completeBaseName();
  return number == 1 ? stem : QString("%1 v%2").arg(stem).arg(number);
}

}  // namespace

Lab::Lab(Workbench& bench) : bench_(bench) {
  for (const Task* task : {&probe_, &batch_}) connect(task, &Task::crashed, &bench, &Workbench::reported);
  connect(&bench, &Workbench::switched, this, [this] {
    waiting_ = nullptr;
    load_recordings();
  });
  connect(&bench, &Workbench::built, this, [this] {
    if (waiting_) when_built(std::exchange(waiting_, nullptr));
  });
  connect(&bench, &Workbench::settled, this, [this] { follow_edit(); });
}

void Lab::check() {
  with_kernel([this] {
    run_probe("Checking", &Backend::check,
              [](Version& version, const CheckOutcome& outcome) { version.check = outcome; });
  });
}

void Lab::measure() {
  if (!require_gpu()) return;
  with_kernel([this] {
    run_probe("Measuring", &Backend::bench,
              [card = bench_.document().good()->card.name](Version& version, const Measurement& measurement) {
                version.measurement = measurement;
                version.measured_for = card;
              });
  });
}

void Lab::profile() {
  if (!require_gpu()) return;
  with_kernel([this] {
    run_probe("Profiling", &Backend::profile,
              [](Version& version, const ProfileReport& report) { version.profile = report; });
  });
}

void Lab::trace() {
  if (!require_gpu()) return;
  with_kernel([this] {
    run_probe("Tracing", &Backend::trace, [](Version& version, const TraceReport& report) {
      version.trace = std::make_shared<const trace::Trace>(report.trace);
      version.trace_is_live = true;
    });
  });
}

template <typename Report, typename Keep>
void Lab::run_probe(const QString& title, Result<Report> (Backend::*job)(const Request&, const Control&),
                    Keep keep) {
  const QPointer document = &bench_.document();
  const Version& version = document->history().visit(document->good()->text);
  const auto file = [this, document, keep, number = version.number](const Result<Report>& result) {
    if (!result) return bench_.report(result.error());
    if (Version* known = document ? document->history().numbered(number) : nullptr) keep(*known, *result);
    emit version_changed();
  };
  probe_.start(
      title, 0,
      [file, job, backend = bench_.machine().backend(), request = bench_.machine().request(version.text)](
          const Lane::Job& lane, const Control& control) {
        lane.post([file, result = ((*backend).*job)(request, control)] { file(result); });
      });
}

void Lab::sweep() {
  if (!require_gpu()) return;
  with_points([this](const Abscissa& abscissa, const Points& shapes) {
    with_kernel([=, this] { start_sweep(abscissa, shapes); });
  });
}

void Lab::start_sweep(const Abscissa& abscissa, const Points& shapes) {
  Document& document = bench_.document();
  const Machine& machine = bench_.machine();
  std::vector<jobs::SweepPoint> points;
  for (const explore::Shape& shape : shapes) {
    points.push_back(
        jobs::sweep_point(machine.request(document.good()->text), document.name().toStdString(), shape));
  }
  batch_.start("Sweeping", static_cast<int>(points.size()),
               [this, points, backend = machine.backend(), libraries = machine.inventory().libraries](
                   const Lane::Job& job, const Control& control) {
                 jobs::Recorder recorder;
                 const auto on_point = [&](std::size_t index, const jobs::ResultRow& row) {
                   recorder.add(row, libraries, gpu::Method::Cold);
                   job.post([this, index, row, warning = qt(recorder.take_warning())] {
                     if (!warning.isEmpty()) bench_.report(warning);
                     batch_.set_done(static_cast<int>(index) + 1);
                     add_row(row);
                   });
                 };
                 if (const auto stopped = backend->sweep(points, on_point, control).stopped) {
                   job.post([this, stopped] { bench_.report(*stopped); });
                 }
               });
  begin_curve(curve_name(document), abscissa);
}

void Lab::with_points(const std::function<void(const Abscissa&, const Points&)>& action) {
  reader_.start([this, action, plan = plan_](const Lane::Job& job) {
    job.post([this, action, abscissa = plan.abscissa(), points = plan.points()] {
      if (!points) return bench_.report("Cannot sweep: " + qt(points.error().message()));
      action(abscissa, *points);
    });
  });
}

void Lab::begin_curve(const QString& name, const Abscissa& abscissa) {
  std::erase_if(curves_, [&](const Curve& old) {
    return !old.recorded() && (old.results.rows.empty() || (old.name == name && old.abscissa == abscissa));
  });
  for (Curve& old : curves_) old.shown = old.shown && !is_sample(old);
  const Machine& machine = bench_.machine();
  add_curve({Curve::Source::Live, name, abscissa,
             jobs::begin_results(machine.inventory(), machine.card_index(), gpu::Method::Cold)});
  filler_ = batch_.title();
  emit curves_changed();
}

/// Only clear_curves() and the next begin_curve() remove a live curve, and both end the batch that fills it.
void Lab::add_row(const jobs::ResultRow& row) {
  std::ranges::find(curves_.rbegin(), curves_.rend(), Curve::Source::Live, &Curve::source)
      ->results.rows.push_back(row);
  emit curves_changed();
}

void Lab::set_live(bool live) {
  live_ = live;
  follow_edit();
}

bool Lab::require_gpu() {
  const QString why = bench_.machine().why_no_timing();
  if (!why.isEmpty()) bench_.report("Nothing can be timed: " + why);
  return why.isEmpty();
}

void Lab::when_built(std::function<void()> action) {
  if (!bench_.document().building()) return action();
  waiting_ = std::move(action);
}

void Lab::with_kernel(std::function<void()> action) {
  when_built([this, run = std::move(action)] {
    if (bench_.document().has_kernel()) return run();
    bench_.report("There is no kernel yet: " + qt(bench_.document().latest()->diagnostics.front().message));
  });
}

void Lab::follow_edit() {
  if (!live_ || !bench_.document().has_kernel()) return;
  const Version* version = bench_.document().version();
  if (const gpu::Card* card = bench_.machine().card()) {
    if (measurement() == nullptr || measurement()->device != card->name) measure();
  } else if (version == nullptr || !version->check) {
    check();
  }
}

bool Lab::open_results(const QString& path) {
  const auto json = read_file(path.toStdString(), trace::kLargestFile);
  if (json &&
      (json->find("\"traceEvents\"") != std::string::npos || json->starts_with("{\"displayTimeUnit\"")))
    return open_trace(path, *json);
  const auto results = json.and_then(jobs::read_results);
  if (!results || results->rows.empty()) {
    bench_.report("Cannot show " + path + ": " +
                  (results ? "it holds no results" : qt(results.error().message())));
    return false;
  }
  for (Curve& old : curves_) old.shown = old.shown && !is_sample(old);
  for (Curve& curve : curves_of(*results, Curve::Source::File)) add_curve(std::move(curve));
  emit curves_changed();
  return true;
}

bool Lab::open_trace(const QString& path, std::string_view json) {
  auto trace = trace::from_chrome_json(json);
  if (!trace) {
    bench_.report("Cannot show " + path + ": " + qt(trace.error().message()));
    return false;
  }
  std::string text = trace->provenance.schedule;
  const Machine& machine = bench_.machine();
  if (const std::string& arch = trace->provenance.arch;
      machine.searching() || arch != machine.chosen_target().name)
    text = language::set_arch(text, arch);
  Document& document = bench_.add({QFileInfo(path).completeBaseName() + ".tw", {}, qt(text)}, qt(text));
  document.history().visit(text).trace = std::make_shared<const trace::Trace>(*std::move(trace));
  emit version_changed();
  emit trace_opened();
  return true;
}

void Lab::show_curve(std::size_t index, bool shown) {
  if (index >= curves_.size()) return;
  if (shown) make_room(curves_[index].abscissa);
  curves_[index].shown = shown;
  emit curves_changed();
}

void Lab::clear_curves() {
  if (batch_.title() == filler_) batch_.cancel();
  curves_.clear();
  load_recordings();
}

const Measurement* Lab::measurement() const {
  const Version* version = bench_.document().version();
  const bool is_current =
      version != nullptr && version->measurement && version->measured_for == bench_.machine().spec().name;
  return is_current ? &*version->measurement : nullptr;
}

const Measurement* Lab::recording(bool on_any_card) const {
  const Document& document = bench_.document();
  if (!document.has_kernel()) return nullptr;
  const Schedule& schedule = *document.good()->schedule;
  for (const Curve& curve : curves_) {
    const CardSpec& card = document.good()->card;
    const bool is_on_card = curve.results.card.arch == card.target->name &&
                            gpu::spec_for(*card.target, &curve.results.card).name == card.name;
    if (!is_sample(curve) || !(is_on_card || on_any_card)) continue;
    for (const jobs::ResultRow& row : curve.results.rows) {
      const Measurement& found = row.measurement;
      const auto as_written = [&](const Knob& knob) {
        return found.knobs.contains(knob.name) && found.knobs.at(knob.name) == knob.value;
      };
      if (found.ok && found.sizes == schedule.workload.sample_sizes() &&
          found.layout == schedule.workload.layout() &&
          found.dtype == name_of(schedule.workload.input_type()) &&
          std::ranges::all_of(schedule.knobs, as_written) && is_schedule_of(row, document.good()->text)) {
        return &found;
      }
    }
  }
  return nullptr;
}

void Lab::load_recordings() {
  std::erase_if(curves_, is_sample);
  if (const Sample* sample = sample_in(bench_.document())) {
    // The user's own curves keep the plot. Beside a lesson stands the one before, to show what its idea is
    // worth.
    const bool occupied = std::ranges::any_of(curves_, &Curve::shown);
    for (const Sample* measured : {sample, baseline_of(sample->name)}) {
      const auto results = measured != nullptr ? recorded_results(measured->name) : std::nullopt;
      if (!results) continue;
      for (Curve& curve : curves_of(*results, Curve::Source::Sample)) {
        const auto first = std::ranges::find_if(curves_, is_sample);
        curve.shown = !occupied && (first == curves_.end() || first->abscissa == curve.abscissa);
        add_curve(std::move(curve));
      }
    }
  }
  emit curves_changed();
}

void Lab::add_curve(Curve curve) {
  if (curve.shown) make_room(curve.abscissa);
  const auto taken = [&](const Curve& other) {
    return other.color == curve.color && (other.shown || !is_sample(other));
  };
  while (std::ranges::any_of(curves_, taken)) ++curve.color;
  curves_.push_back(std::move(curve));
}

void Lab::make_room(const Abscissa& abscissa) {
  for (Curve& curve : curves_) curve.shown = curve.shown && curve.abscissa == abscissa;
}

}  // namespace tilewright::ui
