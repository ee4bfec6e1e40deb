// One schedule: its listings, its check and its timings.

#include <fmt/core.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "cuda/emit.h"
#include "export/export.h"
#include "jobs/jobs.h"
#include "jobs/recorder.h"
#include "jobs/sweep.h"
#include "language/edit.h"
#include "language/text.h"
#include "lower/lower.h"
#include "python/bindings.h"
#include "schedule/groups.h"
#include "schedule/way_out.h"
#include "support/file.h"
#include "support/interruption.h"

namespace tilewright::python {
namespace {

class OpenSchedule {
 public:
  OpenSchedule(Job& job, Runner& runner, std::string name, const std::string& text, Settings settings)
      : name_(std::move(name)), written_(language::decode_text(text)), settings_(std::move(settings)) {
    shape_ = settings_.shape();
    text_ = must(shape_.schedule_from(written_, true), name_, written_);
    if (shape_.routing && !has_groups(text_)) refuse(kRoutingNeedsGroups);
    card_ = settings_.card_for(runner, declared_target(text_));
    shape_.overrides.sm_count = card_.sm_count;
    const bool finished = run_until(job.control().stop, [&] {
      schedule_ = must(read_or_suggest(text_, shape_.overrides), name_, text_);
      lowered_ = must(lower(schedule_, *card_.target), name_, text_);
    });
    if (!finished) must(Result<void>(fail(FailureKind::Cancelled, "cancelled")));
  }

  /// It reads alone as this one reads with its settings.
  [[nodiscard]] std::string settled_text() const {
    const std::string text = must(shape_.schedule_from(written_), name_, written_);
    return language::set_arch(must(write_overrides(text, shape_.overrides), name_, text), card_.target->name);
  }

  [[nodiscard]] std::map<std::string, std::int64_t> sizes() const {
    std::map<std::string, std::int64_t> all;
    for (const Axis axis : kAxes) all[std::string(name_of(axis))] = schedule_.workload.sizes[axis].value;
    return all;
  }

  [[nodiscard]] std::map<std::string, std::string> knobs() const {
    std::map<std::string, std::string> all;
    for (const Knob& knob : schedule_.knobs) all[knob.name] = knob.value;
    return all;
  }

  [[nodiscard]] nb::list warnings() const {
    Diagnostics all = schedule_.warnings;
    all.insert(all.end(), lowered_.warnings.begin(), lowered_.warnings.end());
    return to_python(all, name_, text_);
  }

  [[nodiscard]] std::string loop_nest() const { return lowered_.nest.text; }
  [[nodiscard]] std::string cuda() const { return emit_cuda(lowered_.program).listing.text; }

  [[nodiscard]] CheckOutcome check(Job& job, Runner& runner, const std::string& on,
                                   std::uint64_t seed) const {
    if (!on.empty() && on != "gpu" && on != "sim")
      refuse(fmt::format("on is '{}'; it must be gpu or sim", on));
    CheckSettings settings{.seed = seed};
    if (!on.empty()) settings.on = on == "gpu" ? CheckOn::Gpu : CheckOn::Simulator;
    Request request = request_for(text_);
    request.overrides = shape_.overrides;
    return must(jobs::check(runner, request, settings, job.control()), name_, text_);
  }

  /// A results file, with the points that were finished if it was stopped.
  [[nodiscard]] std::string sweep(Job& job, Runner& runner, const std::vector<Settings>& points) const {
    std::vector<jobs::SweepPoint> planned;
    planned.reserve(points.size());
    for (const Settings& point : points) {
      explore::Shape shape = point.shape();
      shape.overrides.sm_count = card_.sm_count;
      planned.push_back(jobs::sweep_point(request_for(written_), name_, shape));
    }
    const BenchOptions how;
    const gpu::Inventory inventory = must(jobs::devices(runner, job.control()));
    if (inventory.cards.empty()) must(Result<void>(fail(FailureKind::Missing, inventory.why_no_gpu)));
    jobs::Recorder recorder;
    const auto on_point = [&](std::size_t index, const jobs::ResultRow& row) {
      job.tell(fmt::format("{} of {} timed", index + 1, planned.size()));
      recorder.add(row, inventory.libraries, how.method);
    };
    const jobs::Sweep done = jobs::sweep(runner, planned, how, on_point, {.stop = job.control().stop});
    if (done.stopped && done.stopped->kind != FailureKind::Cancelled)
      must(Result<void>(tl::unexpected(*done.stopped)));
    return jobs::write_results(done.results);
  }

 private:
  /// Unless an architecture was asked for, the worker takes its GPU's.
  [[nodiscard]] Request request_for(const std::string& text) const {
    const bool is_named = !settings_.arch.empty() || !settings_.card.empty();
    return {.text = text, .arch = is_named ? std::string(card_.target->name) : ""};
  }

  std::string name_;
  std::string written_;
  std::string text_;  ///< With the problem written in, and each line where it was.
  Settings settings_;
  explore::Shape shape_;
  CardSpec card_;
  Schedule schedule_;
  Lowered lowered_;
};

/// Those of a .tw file or of an exported .cu, each with its architecture if the file names one.
std::vector<std::string> read_schedules(const std::string& path) {
  const std::string file = must(read_file(path, kLargestExport));
  std::vector<std::string> schedules = must(schedules_in(file), path, file);
  const std::vector<const Target*> targets = exported_targets(file);
  for (std::size_t i = 0; i < schedules.size(); ++i) {
    schedules[i] = language::decode_text(schedules[i]);
    if (i < targets.size() && targets[i] != nullptr && declared_target(schedules[i]) == nullptr)
      schedules[i] = language::set_arch(schedules[i], targets[i]->name);
  }
  return schedules;
}

}  // namespace

void bind_schedules(nb::module_& module) {
  module.def("read_schedules", &read_schedules);
  nb::class_<CheckOutcome>(module, "CheckOutcome")
      .def_ro("ok", &CheckOutcome::ok)
      .def_ro("ran_on", &CheckOutcome::ran_on)
      .def_ro("device", &CheckOutcome::device)
      .def_ro("seed", &CheckOutcome::seed)
      .def_ro("relative_error", &CheckOutcome::relative_error)
      .def_ro("bound", &CheckOutcome::bound)
      .def_ro("failure", &CheckOutcome::failure)
      .def_ro("notes", &CheckOutcome::notes)
      .def_ro("inconclusive", &CheckOutcome::inconclusive);
  nb::class_<OpenSchedule>(module, "Schedule")
      .def(nb::init<Job&, Runner&, std::string, const std::string&, Settings>(), Unlocked())
      .def("settled_text", &OpenSchedule::settled_text)
      .def("sizes", &OpenSchedule::sizes)
      .def("knobs", &OpenSchedule::knobs)
      .def("warnings", &OpenSchedule::warnings)
      .def("loop_nest", &OpenSchedule::loop_nest)
      .def("cuda", &OpenSchedule::cuda, Unlocked())
      .def("check", &OpenSchedule::check, Unlocked())
      .def("sweep", &OpenSchedule::sweep, Unlocked());
}

}  // namespace tilewright::python
