#include "ui/model/runs.h"

#include <QFileInfo>
#include <QPointer>
#include <algorithm>

#include "jobs/estimate.h"
#include "jobs/recorder.h"
#include "ui/common/text.h"
#include "ui/model/samples.h"

namespace tilewright::ui {
namespace {

bool is_sample(const Curve& curve) { return curve.source == Curve::Source::Sample; }

/// "hopper_persistent", and for a later version "hopper_persistent v3".
QString curve_name(Session& session) {
  Document& document = session.document();
  const int number = document.history().visit(document.good()->text).number;
  const QString stem =
      QFileInfo(document.name()).completeBaseName() + session.title_of(document).mid(document.name().size());
  return number == 1 ? stem : QString("%1 v%2").arg(stem).arg(number);
}

}  // namespace

Runs::Runs(Session& session) : session_(session) {
  for (const Task* task : {&single_, &batch_}) connect(task, &Task::crashed, &session, &Session::reported);
  connect(&library_, &Library::failed, &session, &Session::reported);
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
        [this, method, card = session_.document().good()->card.name, source = curve_name(session_) + ".tw",
         run = "Edits of " + session_.title_of(session_.document())](Version& version,
                                                                     const Measurement& measurement) {
          version.measurement = measurement;
          version.measured_for = card;
          version.measured_by = method;
          version.measured_on = jobs::date_now();
          version.recalled = false;
          library_.record(run,
                          {.source = source.toStdString(), .text = version.text, .measurement = measurement},
                          session_.machine().inventory().libraries, method);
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

void Runs::estimate() {
  with_points([this](const XAxis& x_axis, const Points& shapes) {
    with_kernel([=, this] { start_estimate(x_axis, shapes); });
  });
}

void Runs::start_estimate(const XAxis& x_axis, const Points& shapes) {
  const BuildPtr built = session_.document().good();
  batch_.start("Estimating", static_cast<int>(shapes.size()),
               [this, built, shapes, source = session_.document().name().toStdString()](
                   const JobThread::Job& job, const Control& /*control*/) {
                 for (int done = 0; const explore::Shape& shape : shapes) {
                   if (job.cancelled()) return;
                   job.post([this, row = jobs::estimate_point(source, built->text, shape, built->card),
                             count = ++done] {
                     batch_.set_done(count);
                     add_row(row);
                   });
                 }
               });
  begin_curve(curve_name(session_), x_axis, Curve::Source::Estimate);
}

void Runs::sweep() {
  if (session_.machine().card() == nullptr && !session_.machine().searching()) return estimate();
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
      [this, points, run = "Sweep of " + curve_name(session_) + " over " + qt(x_axis.label()),
       method = machine.method(), backend = machine.backend(),
       libraries = machine.inventory().libraries](const JobThread::Job& job, const Control& control) {
        const std::unique_ptr<jobs::Recorder> recorder = library_.begin_run(run);
        const auto on_point = [&](std::size_t index, const jobs::ResultRow& row) {
          recorder->add(row, libraries, method);
          job.post([this, index, row, warning = qt(recorder->take_warning())] {
            if (!warning.isEmpty()) session_.report(warning);
            batch_.set_done(static_cast<int>(index) + 1);
            add_row(row);
          });
        };
        if (const auto stopped = backend->sweep(points, method, on_point, control).stopped) {
          job.post([this, stopped] { session_.report(*stopped); });
        }
      });
  begin_curve(curve_name(session_), x_axis);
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

void Runs::begin_curve(const QString& name, const XAxis& x_axis, Curve::Source source) {
  const Machine& machine = session_.machine();
  std::erase_if(curves_, [&](const Curve& old) {
    const bool is_repeated = old.source == source && old.name == name && old.x_axis == x_axis &&
                             old.results.method == machine.method();
    return !old.recorded() && (old.results.rows.empty() || is_repeated);
  });
  Curve curve{source, name, x_axis,
              jobs::begin_results(machine.inventory(), machine.card_index(), machine.method())};
  if (curve.estimated()) {
    curve.results.card = {.name = machine.spec().name,
                          .memory_bytes_per_second = machine.spec().dram_bytes_per_second};
  } else {
    for (Curve& old : curves_) old.shown = old.shown && !is_sample(old);
  }
  add_curve(std::move(curve));
  curve_batch_ = batch_.title();
  emit curves_changed();
}

/// Only clear_curves() and the next begin_curve() remove a live curve, and both end the batch that fills it.
void Runs::add_row(const jobs::ResultRow& row) {
  std::ranges::find(curves_.rbegin(), curves_.rend(), false, &Curve::recorded)->results.rows.push_back(row);
  emit curves_changed();
}

void Runs::set_live(bool live) {
  live_ = live;
  follow_edit();
}

bool Runs::require_gpu() {
  const QString why = session_.machine().why_no_timing();
  if (!why.isEmpty()) emit gpu_wanted("Nothing can be timed: " + why);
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
  const bool is_current = version != nullptr && version->measurement && !version->recalled &&
                          version->measured_for == session_.machine().spec().name &&
                          version->measured_by == session_.machine().method();
  return is_current ? &*version->measurement : nullptr;
}

const Measurement* Runs::recording(bool however_made) const {
  const Document& document = session_.document();
  if (!document.has_kernel()) return nullptr;
  if (const Version* version = document.version();
      !however_made && version != nullptr && version->recalled && version->measurement->ok &&
      session_.machine().is_spec_of(version->measurement->device) &&
      version->measured_by == session_.machine().method())
    return &*version->measurement;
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
    const bool occupied =
        std::ranges::any_of(curves_, [](const Curve& curve) { return curve.shown && !curve.estimated(); });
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
  set_apart(curve, curves_);
  curves_.push_back(std::move(curve));
}

void Runs::make_room(const Curve& curve) {
  for (Curve& other : curves_) other.shown = other.shown && other.can_share_plot(curve);
}

}  // namespace tilewright::ui
