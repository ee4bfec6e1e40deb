#include "ui/model/runs.h"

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

Runs::Runs(Session& session) : session_(session) {
  for (const Task* task : {&single_, &batch_}) connect(task, &Task::crashed, &session, &Session::reported);
  connect(&session, &Session::switched, this, [this] {
    waiting_ = nullptr;
    load_recordings();
  });
  connect(&session, &Session::built, this, [this] {
    if (waiting_) when_built(std::exchange(waiting_, nullptr));
  });
  connect(&session.machine(), &Machine::changed, this, &Runs::version_changed);
  connect(&session, &Session::settled, this, [this] { follow_edit(); });
}

void Runs::check() {
  with_kernel([this] {
    run_single("Checking", &Backend::check,
               [](Version& version, const CheckOutcome& outcome) { version.check = outcome; });
  });
}

void Runs::measure() {
  if (!require_gpu()) return;
  with_kernel([this] {
    const gpu::Method method = session_.machine().method();
    run_single(
        "Measuring",
        [method](Backend& backend, const Request& request, const Control& control) {
          return backend.bench(request, method, control);
        },
        [method, card = session_.document().good()->card.name](Version& version,
                                                               const Measurement& measurement) {
          version.measurement = measurement;
          version.measured_for = card;
          version.measured_by = method;
        });
  });
}

void Runs::profile() {
  if (!require_gpu()) return;
  with_kernel([this] {
    run_single("Profiling", &Backend::profile,
               [](Version& version, const ProfileReport& report) { version.profile = report; });
  });
}

void Runs::trace() {
  if (!require_gpu()) return;
  with_kernel([this] {
    run_single("Tracing", &Backend::trace, [](Version& version, const TraceReport& report) {
      version.trace = std::make_shared<const trace::Trace>(report.trace);
      version.trace_is_live = true;
    });
  });
}

template <typename Job, typename Keep>
void Runs::run_single(const QString& title, const Job& job, const Keep& keep) {
  const QPointer document = &session_.document();
  const Version& version = document->history().visit(document->good()->text);
  const auto file = [this, document, keep, number = version.number](const auto& result) {
    if (!result) return session_.report(result.error());
    if (Version* known = document ? document->history().numbered(number) : nullptr) keep(*known, *result);
    emit version_changed();
  };
  single_.start(
      title, 0,
      [file, job, backend = session_.machine().backend(), request = session_.machine().request(version.text)](
          const JobThread::Job& running, const Control& control) {
        running.post([file, result = std::invoke(job, *backend, request, control)] { file(result); });
      });
}

void Runs::sweep() {
  if (!require_gpu()) return;
  with_points([this](const XAxis& x_axis, const Points& shapes) {
    with_kernel([=, this] { start_sweep(x_axis, shapes); });
  });
}

void Runs::start_sweep(const XAxis& x_axis, const Points& shapes) {
  Document& document = session_.document();
  const Machine& machine = session_.machine();
  std::vector<jobs::SweepPoint> points;
  for (const explore::Shape& shape : shapes) {
    points.push_back(
        jobs::sweep_point(machine.request(document.good()->text), document.name().toStdString(), shape));
  }
  batch_.start(
      "Sweeping", static_cast<int>(points.size()),
      [this, points, method = machine.method(), backend = machine.backend(),
       libraries = machine.inventory().libraries](const JobThread::Job& job, const Control& control) {
        jobs::Recorder recorder;
        const auto on_point = [&](std::size_t index, const jobs::ResultRow& row) {
          recorder.add(row, libraries, method);
          job.post([this, index, row, warning = qt(recorder.take_warning())] {
            if (!warning.isEmpty()) session_.report(warning);
            batch_.set_done(static_cast<int>(index) + 1);
            add_row(row);
          });
        };
        if (const auto stopped = backend->sweep(points, method, on_point, control).stopped) {
          job.post([this, stopped] { session_.report(*stopped); });
        }
      });
  begin_curve(curve_name(document), x_axis);
}

void Runs::with_points(const std::function<void(const XAxis&, const Points&)>& action) {
  reader_.start([this, action, plan = plan_](const JobThread::Job& job) {
    QString warnings;
    const auto points = plan.points(warnings);
    job.post([this, action, x_axis = plan.x_axis(), points, warnings] {
      if (!points) return session_.report("Cannot sweep: " + qt(points.error().message()));
      action(x_axis, *points);
      if (!warnings.isEmpty()) session_.report(warnings);
    });
  });
}

void Runs::begin_curve(const QString& name, const XAxis& x_axis) {
  const Machine& machine = session_.machine();
  std::erase_if(curves_, [&](const Curve& old) {
    const bool is_repeated =
        old.name == name && old.x_axis == x_axis && old.results.method == machine.method();
    return !old.recorded() && (old.results.rows.empty() || is_repeated);
  });
  for (Curve& old : curves_) old.shown = old.shown && !is_sample(old);
  add_curve({Curve::Source::Live, name, x_axis,
             jobs::begin_results(machine.inventory(), machine.card_index(), machine.method())});
  curve_batch_ = batch_.title();
  emit curves_changed();
}

/// Only clear_curves() and the next begin_curve() remove a live curve, and both end the batch that fills it.
void Runs::add_row(const jobs::ResultRow& row) {
  std::ranges::find(curves_.rbegin(), curves_.rend(), Curve::Source::Live, &Curve::source)
      ->results.rows.push_back(row);
  emit curves_changed();
}

void Runs::set_live(bool live) {
  live_ = live;
  follow_edit();
}

bool Runs::require_gpu() {
  const QString why = session_.machine().why_no_timing();
  if (!why.isEmpty()) session_.report("Nothing can be timed: " + why);
  return why.isEmpty();
}

void Runs::when_built(std::function<void()> action) {
  if (!session_.document().building()) return action();
  waiting_ = std::move(action);
}

void Runs::with_kernel(std::function<void()> action) {
  when_built([this, run = std::move(action)] {
    if (session_.document().has_kernel()) return run();
    session_.report("There is no kernel yet: " +
                    qt(session_.document().latest()->diagnostics.front().message));
  });
}

void Runs::follow_edit() {
  if (!live_ || !session_.document().has_kernel()) return;
  const Version* version = session_.document().version();
  if (const gpu::Card* card = session_.machine().card()) {
    if (measurement() == nullptr || measurement()->device != card->name) measure();
  } else if (version == nullptr || !version->check) {
    check();
  }
}

bool Runs::open_results(const QString& path) {
  const auto json = read_file(path.toStdString(), trace::kLargestFile);
  if (json &&
      (json->find("\"traceEvents\"") != std::string::npos || json->starts_with("{\"displayTimeUnit\"")))
    return open_trace(path, *json);
  const auto results = json.and_then(jobs::read_results);
  if (!results || results->rows.empty()) {
    session_.report("Cannot show " + path + ": " +
                    (results ? "it holds no results" : qt(results.error().message())));
    return false;
  }
  for (Curve& old : curves_) old.shown = old.shown && !is_sample(old);
  for (Curve& curve : curves_of(*results, Curve::Source::File)) add_curve(std::move(curve));
  emit curves_changed();
  emit results_opened(*results);
  return true;
}

bool Runs::open_trace(const QString& path, std::string_view json) {
  auto trace = trace::from_chrome_json(json);
  if (!trace) {
    session_.report("Cannot show " + path + ": " + qt(trace.error().message()));
    return false;
  }
  std::string text = trace->provenance.schedule;
  const Machine& machine = session_.machine();
  if (const std::string& arch = trace->provenance.arch;
      machine.searching() || arch != machine.chosen_target().name)
    text = language::set_arch(text, arch);
  Document& document = session_.add({QFileInfo(path).completeBaseName() + ".tw", {}, qt(text)}, qt(text));
  document.history().visit(text).trace = std::make_shared<const trace::Trace>(*std::move(trace));
  emit version_changed();
  emit trace_opened();
  return true;
}

void Runs::show_curve(std::size_t index, bool shown) {
  if (index >= curves_.size()) return;
  if (shown) make_room(curves_[index]);
  curves_[index].shown = shown;
  emit curves_changed();
}

void Runs::clear_curves() {
  if (batch_.title() == curve_batch_) batch_.cancel();
  curves_.clear();
  load_recordings();
}

const Measurement* Runs::measurement() const {
  const Version* version = session_.document().version();
  const bool is_current = version != nullptr && version->measurement &&
                          version->measured_for == session_.machine().spec().name &&
                          version->measured_by == session_.machine().method();
  return is_current ? &*version->measurement : nullptr;
}

const Measurement* Runs::recording(bool however_made) const {
  const Document& document = session_.document();
  if (!document.has_kernel()) return nullptr;
  const Schedule& schedule = *document.good()->schedule;
  for (const Curve& curve : curves_) {
    const CardSpec& card = document.good()->card;
    const bool is_on_card = curve.results.card.arch == card.target->name &&
                            gpu::spec_for(*card.target, &curve.results.card).name == card.name;
    if (!is_sample(curve) ||
        !((is_on_card && curve.results.method == session_.machine().method()) || however_made))
      continue;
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

void Runs::load_recordings() {
  std::erase_if(curves_, is_sample);
  if (const Sample* sample = sample_in(session_.document())) {
    // The user's own curves keep the plot. Beside a lesson stands the one before, to show what its idea is
    // worth.
    const bool occupied = std::ranges::any_of(curves_, &Curve::shown);
    for (const Sample* measured : {sample, baseline_of(sample->name)}) {
      const auto results = measured != nullptr ? recorded_results(measured->name) : std::nullopt;
      if (!results) continue;
      for (Curve& curve : curves_of(*results, Curve::Source::Sample)) {
        const auto first = std::ranges::find_if(curves_, is_sample);
        curve.shown = !occupied && (first == curves_.end() || first->can_share_plot(curve));
        add_curve(std::move(curve));
      }
    }
  }
  emit curves_changed();
}

void Runs::add_curve(Curve curve) {
  if (curve.shown) make_room(curve);
  const auto taken = [&](const Curve& other) {
    return other.color == curve.color && (other.shown || !is_sample(other));
  };
  while (std::ranges::any_of(curves_, taken)) ++curve.color;
  curves_.push_back(std::move(curve));
}

void Runs::make_room(const Curve& curve) {
  for (Curve& other : curves_) other.shown = other.shown && other.can_share_plot(curve);
}

}  // namespace tilewright::ui
