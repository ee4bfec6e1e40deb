#include "jobs/cover_pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analyze/analyze.h"
#include "ir/call.h"
#include "language/edit.h"
#include "lower/lower.h"

namespace tilewright::jobs {
namespace {

/// What it costs stream-K to add up the tiles that it splits.
constexpr double kStreamKFixUpWaves = 0.35;
/// The same where a second consumer group multiplies meanwhile, which takes a wave of whole tiles to follow.
constexpr double kHiddenFixUpWaves = 0.12;

std::string steps_of(const Schedule& schedule) {
  std::string steps;
  for (const AppliedStep& step : schedule.steps) steps += step.text + '\n';
  return steps;
}

/// At the last size of each cell that the kernel takes.
std::vector<SmLoad> loads_of(const Schedule& schedule, Axis axis, const std::vector<language::Range>& cells,
                             const CardSpec& card) {
  const Nest& nest = schedule.nest;
  const bool shares_tiles = nest.persistence && nest.persistence->streamed != kNoLoop;
  std::vector<SmLoad> loads;
  for (const language::Range& cell : cells) {
    if (cell.last > schedule.workload.sizes[axis].max) break;
    ir::Bindings sizes;
    for (const Axis each : kAxes) {
      if (nest.sizes[each]->op == ir::Op::Var)
        sizes.emplace_back(nest.sizes[each], each == axis ? cell.last : schedule.workload.sizes[each].value);
    }
    if (nest.groups) {
      Sizes at = schedule.workload.sample_sizes();
      at[axis] = cell.last;
      const Ends ends = deal_rows(schedule.workload.groups.routing, at[Axis::B], at[Axis::M]);
      sizes.emplace_back(nest.groups->table.row_tiles,
                         count_row_tiles(ends, at[Axis::M], nest.groups->table.height));
    }
    double blocks = 1;
    double turns = 1;
    int cluster = 1;
    for (const LoopId id : nest.order) {
      const Loop& loop = nest.loops[id];
      const auto extent = static_cast<double>(std::max<std::int64_t>(ir::evaluate(loop.extent, sizes), 1));
      if (loop.binding == Binding::Cluster) cluster *= static_cast<int>(extent);
      if (is_block(loop.binding) || loop.binding == Binding::Cluster) {
        blocks *= extent;
      } else if (!loop.extent.constant()) {
        turns *= extent;
      }
    }
    const double mean = blocks / std::max(analyze::fillable_sms(card, cluster), 1);
    const double fix_up = nest.consumers.value > 1 && mean >= 2 ? kHiddenFixUpWaves : kStreamKFixUpWaves;
    const double shared_out = std::clamp(mean + fix_up, 1.0, std::ceil(mean));
    loads.push_back({turns * (shares_tiles ? shared_out : std::ceil(mean)), turns * mean});
  }
  return loads;
}

}  // namespace

KernelPool::KernelPool(const TuneMachine& machine, const TuneOptions& options, CardSpec card, Cover blank,
                       std::int64_t multiple)
    : machine_(machine),
      options_(options),
      card_(std::move(card)),
      axis_(blank.wanted.axis),
      multiple_(multiple),
      notes_(std::move(blank)),
      map_(notes_.wanted.range, multiple) {}

Overrides KernelPool::at(std::int64_t size) const {
  Overrides overrides;
  overrides.sizes[axis_] = size;
  return overrides;
}

std::size_t KernelPool::enter(const RankedSchedule& ranked) {
  Entry entry{ranked};
  entry.schedule.text = language::set_tuned_sizes(ranked.text, name_of(axis_), {});
  const Result<Schedule> schedule = read_schedule(entry.schedule.text);
  ensure(schedule.has_value(), "a candidate that was timed cannot be read");
  std::vector<SmLoad> loads = loads_of(*schedule, axis_, map_.cells(), card_);
  entry.steps = steps_of(*schedule);
  entry.made_for = schedule->workload.sizes[axis_].value;
  entry.reach = map_.cells()[loads.size() - 1].last;
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = numbers_.try_emplace({entry.steps, entry.reach}, kernels_.size());
  if (is_new) {
    kernels_.push_back(std::move(entry));
    map_.add_kernel(std::move(loads));
  }
  return known->second;
}

void KernelPool::add(const Tuned& survey, std::int64_t size) {
  for (const RankedSchedule& ranked : machine_.bench ? std::vector<RankedSchedule>() : survey.ranking)
    measure(enter(ranked), size, {.quick = true});
  for (const TimedSchedule& timed : survey.timed) {
    const std::size_t kernel = enter(timed.schedule);
    for (const Measurement& measurement : timed.measurements)
      note_time(kernel, measurement.sizes[axis_], {measurement});
  }
  const std::scoped_lock lock(mutex_);
  explore::SearchCounts& counts = notes_.counts;
  counts.visited += survey.counts.visited;
  counts.legal += survey.counts.legal;
  counts.measured += survey.counts.measured;
  counts.recalled += survey.counts.recalled;
  counts.failed += survey.counts.failed;
  notes_.faults.insert(notes_.faults.end(), survey.faults.begin(), survey.faults.end());
  for (const std::string& warning : survey.warnings) {
    if (std::ranges::count(notes_.warnings, warning) == 0) notes_.warnings.push_back(warning);
  }
  if (!notes_.stopped) notes_.stopped = survey.stopped;
  if (survey.ranking.empty() && !survey.stopped) {
    notes_.why_gaps =
        fmt::format("at {} = {}, {}", name_of(axis_), size, survey.rows.back().measurement.failure);
    if (!survey.refusal.empty()) notes_.why_gaps += ": " + survey.refusal.front().message;
  }
}

void KernelPool::note_time(std::size_t kernel, std::int64_t size, Timed timed) {
  const std::scoped_lock lock(mutex_);
  map_.add_time(kernel, size, machine_.bench ? timed.measurement.us() : timed.estimated_us);
  if (timed.measurement.cublas_us() > 0) map_.add_baseline(size, timed.measurement.cublas_us());
  Timed& kept = kernels_[kernel].times[size];
  if (!kept.confirmed) kept = std::move(timed);
}

ResultRow KernelPool::row_of(const RankedSchedule& schedule, std::int64_t size) const {
  ResultRow row = notes_.problem;
  row.source = schedule.source;
  row.text = schedule.text;
  row.measurement.sizes[axis_] = size;
  row.measurement.knobs = schedule.knobs;
  return row;
}

void KernelPool::drop(std::size_t kernel, std::int64_t size, const Failure& failure) {
  const std::scoped_lock lock(mutex_);
  if (failure.kind == FailureKind::Cancelled || failure.kind == FailureKind::Missing || machine_.is_lost()) {
    if (!notes_.stopped) notes_.stopped = failure;
    return;
  }
  map_.drop(kernel);
  ++notes_.counts.failed;
  notes_.why_gaps = failure.message();
  if (failure.kind == FailureKind::Refused) return;
  ResultRow& row = notes_.faults.emplace_back(row_of(kernels_[kernel].schedule, size));
  row.measurement.failure = failure.message();
  if (failure.kind != FailureKind::Wrong) row.not_run = failure.kind;
}

void KernelPool::measure(std::size_t kernel, std::int64_t size, BenchOptions how) {
  std::unique_lock lock(mutex_);
  const RankedSchedule schedule = kernels_[kernel].schedule;
  lock.unlock();
  if (!machine_.bench) {
    const Result<analyze::Analysis> analysis =
        read_schedule(schedule.text, at(size))
            .and_then([&](const Schedule& read) { return lower(read, *card_.target); })
            .and_then([&](const Lowered& lowered) {
              return analyze::analyze(lowered.program, {.card = card_, .quick = true});
            });
    if (!analysis) return drop(kernel, size, analysis.error());
    return note_time(kernel, size, {{}, analysis->estimated_us, !how.quick});
  }
  how.method = options_.method;
  const Result<Measurement> measured = machine_.bench(
      {schedule.text, at(size), std::string(card_.target->name)}, how, {.stop = options_.stop});
  if (!measured) return drop(kernel, size, measured.error());
  if (options_.recorder != nullptr) {
    options_.recorder->add({.source = schedule.source,
                            .schedule = schedule.text,
                            .libraries = machine_.libraries,
                            .method = gpu::stored_name(how),
                            .measurement = *measured});
  }
  if (!measured->ok) return drop(kernel, size, fail(FailureKind::Wrong, measured->failure).value());
  note_time(kernel, size, {*measured, 0, !how.quick});
  lock.lock();
  ++notes_.counts.measured;
}

/// A kernel may have been timed only at sizes that suit it, such as those that give aligned rows.
Result<void> KernelPool::vet(const Entry& entry) const {
  const std::int64_t first = map_.cells().front().first;
  for (const std::int64_t size : {first, std::min(first + multiple_, entry.reach), entry.reach}) {
    const Result<Schedule> schedule = read_schedule(entry.schedule.text, at(size));
    if (!schedule) return tl::unexpected(schedule.error());
    if (steps_of(*schedule) != entry.steps) {
      return fail(FailureKind::Refused,
                  fmt::format("the steps change with {0}; write size({0}) for its value", name_of(axis_)));
    }
    const Result<ir::Call> call = lower(*schedule, *card_.target).and_then([&](const Lowered& lowered) {
      const Workload& workload = lowered.program.workload;
      return ir::plan_call(lowered.program, ir::sample_arguments(workload, workload.sample_sizes()),
                           [](int) { return 1; });
    });
    if (!call) return tl::unexpected(call.error());
  }
  return {};
}

std::vector<Stretch> KernelPool::choose(bool cautious) {
  const std::scoped_lock lock(mutex_);
  for (;;) {
    std::vector<Stretch> stretches = map_.choose(kMostCoverKernels, cautious);
    bool sound = true;
    for (const Stretch& stretch : stretches) {
      if (!stretch.kernel || std::exchange(kernels_[*stretch.kernel].vetted, true)) continue;
      if (const Result<void> vetted = vet(kernels_[*stretch.kernel]); !vetted) {
        map_.drop(*stretch.kernel);
        notes_.why_gaps = vetted.error().message();
        sound = false;
      }
    }
    if (sound) return stretches;
  }
}

bool KernelPool::is_confirmed(std::size_t kernel, std::int64_t size) const {
  const auto timed = kernels_[kernel].times.find(size);
  return timed != kernels_[kernel].times.end() && timed->second.confirmed;
}

int KernelPool::measured() {
  const std::scoped_lock lock(mutex_);
  return notes_.counts.measured + notes_.counts.recalled;
}

bool KernelPool::is_stopped() {
  const std::scoped_lock lock(mutex_);
  if (!notes_.stopped && options_.stop.stop_requested())
    notes_.stopped = fail(FailureKind::Cancelled, "interrupted").value();
  return notes_.stopped.has_value();
}

Cover KernelPool::cover_of(const std::vector<Stretch>& stretches, bool confirmed) {
  const std::scoped_lock lock(mutex_);
  Cover cover = notes_;
  cover.evidence = confirmed ? Evidence::Confirmed : Evidence::Quick;
  if (!machine_.bench) cover.evidence = Evidence::Estimate;
  std::vector<std::size_t> numbers;
  for (const Stretch& stretch : stretches) {
    if (!stretch.kernel) {
      cover.gaps.push_back(stretch.range);
      continue;
    }
    const Entry& entry = kernels_[*stretch.kernel];
    const auto index =
        static_cast<std::size_t>(std::ranges::find(numbers, *stretch.kernel) - numbers.begin());
    if (index == numbers.size()) {
      numbers.push_back(*stretch.kernel);
      cover.kernels.push_back({entry.schedule.source, entry.schedule.text, entry.schedule.knobs});
    }
    cover.kernels[index].ranges.push_back(stretch.range);
    for (const auto& [size, timed] : entry.times) {
      if (!stretch.range.holds(size) || (confirmed && !timed.confirmed)) continue;
      ResultRow row = row_of(entry.schedule, size);
      if (machine_.bench) {
        row.measurement = timed.measurement;
      } else {
        row.not_run = FailureKind::Missing;
        row.measurement.failure = "not measured: this is the cost model's choice";
      }
      cover.points.push_back({index, std::move(row), timed.estimated_us});
    }
  }
  for (CoverKernel& kernel : cover.kernels) {
    kernel.text = language::set_served_ranges(
        language::set_size(kernel.text, name_of(axis_), kernel.ranges.front().last), name_of(axis_),
        kernel.ranges);
  }
  for (CoverPoint& point : cover.points) point.row.text = cover.kernels[point.kernel].text;
  if (cover.gaps.empty()) cover.why_gaps.clear();
  return cover;
}

}  // namespace tilewright::jobs
