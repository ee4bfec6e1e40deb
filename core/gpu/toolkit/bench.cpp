#include "gpu/toolkit/bench.h"

#include <algorithm>
#include <memory>
#include <utility>

namespace tilewright::gpu {
namespace {

using timing_method::kTensorAlignment;
using timing_method::Side;

constexpr double kCublasTimeoutSeconds = 60;

Candidate as_candidate(Call call) { return {std::move(call), nullptr, 0, kCublasTimeoutSeconds}; }

}  // namespace

Bench::Bench(Instruments& instruments, Workload workload, ir::Arguments arguments,
             std::int64_t promotion_depth)
    : instruments_(&instruments),
      workload_(std::move(workload)),
      arguments_(std::move(arguments)),
      promotion_depth_(promotion_depth) {
  lay_out_sets(nullptr);
}

void Bench::lay_out_sets(const BaselineProblem* baseline) {
  const std::int64_t bytes_before = std::exchange(set_bytes_, 0);
  offsets_.clear();
  const auto place = [&](const Workload& workload, const ir::Arguments& arguments, int tensor) {
    const std::int64_t bytes =
        ir::span_of(workload, arguments, tensor) * bytes_of(workload.tensors[tensor].type);
    return std::exchange(set_bytes_,
                         set_bytes_ + ((bytes + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment));
  };
  for (int tensor = 0; tensor < std::ssize(workload_.tensors); ++tensor)
    offsets_.push_back(place(workload_, arguments_, tensor));
  const std::int64_t our_bytes = set_bytes_;
  baseline_ = baseline != nullptr ? std::optional(*baseline) : std::nullopt;
  for (int tensor = 0; baseline != nullptr && tensor < std::ssize(baseline->ours); ++tensor) {
    const std::optional<int> ours = baseline->ours[tensor];
    const std::int64_t offset =
        ours ? offsets_[*ours] : place(baseline->workload, baseline->arguments, tensor);
    offsets_.push_back(offset);
  }
  if (std::max(bytes_before, set_bytes_) > our_bytes) sets_.clear();
}

void Bench::add_set() {
  const check::TrialSettings random{check::Data::Random, sets_.size()};
  const Memory& set = sets_.emplace_back(set_bytes_ + kTensorAlignment);
  const check::Trial trial(workload_, arguments_, random);
  const auto count = static_cast<int>(workload_.tensors.size());
  for (int tensor = 0; tensor < count; ++tensor)
    fill(*instruments_->context, trial, tensor, set.address() + offsets_[tensor]);
  if (!baseline_) return;
  const check::Trial theirs(baseline_->workload, baseline_->arguments, random);
  for (int tensor = 0; tensor < std::ssize(baseline_->ours); ++tensor) {
    if (!baseline_->ours[tensor])
      fill(*instruments_->context, theirs, tensor, set.address() + offsets_[count + tensor]);
  }
}

Work Bench::work_of(const Candidate& candidate, int sets) {
  while (std::ssize(sets_) < sets) add_set();
  std::vector<Buffers> all(
      sets, {{}, candidate.workspace != nullptr ? candidate.workspace->address() : 0, arguments_.scalars});
  for (int i = 0; i < sets; ++i) {
    for (const std::int64_t offset : offsets_) all[i].tensors.push_back(sets_[i].address() + offset);
  }
  return [call = candidate.call, all = std::move(all)] { std::ranges::for_each(all, call); };
}

double Bench::estimate(const Candidate& candidate) {
  return timing_method::lone_call(
      instruments_->stopwatch.cold(work_of(candidate, 1), candidate.timeout_seconds));
}

std::int64_t Bench::most_sets() const {
  return timing_method::sets_that_fit(instruments_->context->card().memory_bytes, set_bytes_);
}

Replay Bench::capture(const Candidate& candidate, int calls) {
  Replay replay(*instruments_->context, work_of(candidate, calls), calls);
  replay.enqueue();
  instruments_->context->wait(candidate.timeout_seconds);
  return replay;
}

Side Bench::side_of(const Candidate& candidate, double call_us, const Work& observe) {
  Stopwatch* stopwatch = &instruments_->stopwatch;
  Candidate timed = candidate;
  if (after_kernel_) {
    timed.call = [stopwatch, call = candidate.call](const Buffers& buffers) {
      stopwatch->enqueue_neighbour();
      call(buffers);
    };
  }
  return {call_us, [this, stopwatch, timed, observe](int calls) {
            const double neighbour_us = after_kernel_ ? stopwatch->neighbour_us(calls) : 0;
            return [=, replay = std::make_shared<Replay>(capture(timed, calls))](int round) {
              const double us = stopwatch->cold([&] { replay->enqueue(); }, timed.timeout_seconds,
                                                round % 4 == 1 ? observe : Work());
              return timing_method::without_neighbour(us / calls, neighbour_us);
            };
          }};
}

void Bench::call_once(const Candidate& candidate, const Work& before) {
  const Replay replay = capture(candidate, 1);
  before();
  instruments_->stopwatch.cold([&] { replay.enqueue(); }, candidate.timeout_seconds);
}

std::vector<Bench::Rival> Bench::rank(const std::vector<BlasChoice>& choices) {
  std::vector<Rival> rivals;
  std::vector<Side> sides;
  for (const BlasChoice& choice : choices) {
    try {
      work_of(as_candidate(choice.call), 1)();  // loads its kernels, which cannot be done behind the gate
    } catch (const Error& error) {
      if (error.kind != FailureKind::Missing) throw;
      continue;
    }
    sides.push_back(side_of(as_candidate(choice.call), estimate(as_candidate(choice.call))));
    rivals.push_back({choice.call, {{}, choice.name}});
  }
  const std::vector<timing_method::Samples> samples = timing_method::sample_choices(sides, most_sets());
  for (std::size_t i = 0; i < rivals.size(); ++i) rivals[i].baseline.timing = summarise(samples[i]);
  std::ranges::stable_sort(rivals, {}, [](const Rival& rival) { return rival.baseline.timing.median; });
  return rivals;
}

Bench::Rival Bench::rival_on(const BaselineProblem& problem) {
  lay_out_sets(&problem);
  const auto ours = std::ssize(workload_.tensors);
  std::vector<BlasChoice> choices;
  for (const Gemm& gemm : gemms_of(problem)) {
    for (BlasChoice& choice : instruments_->blas->choices(gemm)) {
      if (gemm.batches != arguments_.sizes[Axis::B]) choice.name += ", with the batch as one product";
      choices.push_back({choice.name, [ours, call = std::move(choice.call)](const Buffers& set) {
                           call({{set.tensors.begin() + ours, set.tensors.end()}});
                         }});
    }
  }
  std::vector<Rival> rivals = rank(choices);
  if (rivals.empty()) throw Error(FailureKind::Missing, "cuBLAS does not support this problem");

  Checker checker(*instruments_->context, trials_for(problem));
  std::string fault;
  for (Rival& rival : rivals) {
    const check::CheckReport report = checker.check(as_candidate([&](Buffers theirs) {
      theirs.tensors.insert(theirs.tensors.begin(), ours, 0);
      rival.call(theirs);
    }));
    rival.baseline.omits = problem.differences;
    if (!report.fault) return rival;
    fault = report.fault->message;
  }
  throw Error(FailureKind::Missing, "cuBLAS fails the check that our kernels must pass: " + fault);
}

Bench::Rival Bench::choose_rival() {
  if (std::ranges::count(arguments_.sizes.values, 0) > 0)
    throw Error(FailureKind::Missing, "there is no product for cuBLAS to compute");
  if (!instruments_->blas) instruments_->blas.emplace(*instruments_->context);
  const std::vector<BaselineProblem> problems = baseline_problems(workload_, arguments_, promotion_depth_);
  for (std::size_t i = 0;; ++i) {
    try {
      return rival_on(problems[i]);
    } catch (const Error& error) {
      if (error.kind != FailureKind::Missing || i + 1 == problems.size()) throw;
    }
  }
}

const Result<Bench::Rival>& Bench::rival() {
  if (rival_) return *rival_;
  Result<Rival> chosen = capture_error([&] { return choose_rival(); });
  if (!chosen && chosen.error().kind != FailureKind::Missing) {
    const FailureKind kind = chosen.error().kind;
    throw Error(kind == FailureKind::Wrong ? FailureKind::Internal : kind,
                "while running cuBLAS, " + chosen.error().message());
  }
  return rival_.emplace(std::move(chosen));
}

Comparison Bench::time(const Candidate& candidate, const TimingOptions& options) {
  const bool after_kernel = options.method == Method::AfterKernel;
  if (std::exchange(after_kernel_, after_kernel) != after_kernel) rival_.reset();
  if (!options.quick) instruments_->stopwatch.forget_neighbours();
  Comparison comparison;
  const Work observe = [&] { instruments_->clock.observe(comparison); };
  std::vector<Side> sides{side_of(candidate, estimate(candidate), observe)};
  if (options.cublas) {
    if (rival()) {
      comparison.cublas = rival()->baseline;
    } else {
      comparison.why_no_cublas = rival().error().message();
    }
  }
  if (options.give_up_above_us > 0 && sides[0].call_us > options.give_up_above_us) {
    comparison.ours = summarise({sides[0].call_us});
    comparison.calls_per_sample = 1;
    return comparison;
  }
  if (comparison.cublas && !options.quick) {
    sides.push_back(side_of(as_candidate(rival()->call), comparison.cublas->timing.median, observe));
  }
  const auto calls_of = [&](const Side& side) {
    return timing_method::calls_beside(fastest_of(sides), side.call_us, most_sets());
  };
  std::vector<timing_method::Samples> samples(sides.size());
  if (options.method == Method::Sustained) {
    const auto run = [&](std::size_t side, const Candidate& which, int count) {
      const double us = sides[side].call_us;
      const std::vector<double> times = instruments_->stopwatch.sustained(
          capture(which, calls_of(sides[side])), us, timing_method::affordable(count, us),
          which.timeout_seconds, observe);
      samples[side].insert(samples[side].end(), times.begin(), times.end());
    };
    run(0, candidate, timing_method::kSamples / 2);
    if (sides.size() > 1) run(1, as_candidate(rival()->call), timing_method::kSamples);
    run(0, candidate, timing_method::kSamples / 2);
  } else {
    const int rounds = options.quick ? timing_method::kQuickSamples : timing_method::kSamples;
    samples = sample_in_turns(sides, rounds, most_sets());
  }
  comparison.ours = summarise(samples.front());
  comparison.calls_per_sample = calls_of(sides.front());
  if (sides.size() > 1) comparison.cublas->timing = summarise(samples.back());
  return comparison;
}

}  // namespace tilewright::gpu
