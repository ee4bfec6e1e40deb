#include "gpu/toolkit/bench.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "check/bounds.h"
#include "check/plan.h"

namespace tilewright::gpu {
namespace {

constexpr double kReplayUs = 400;
constexpr int kMostCalls = 128;
constexpr double kEventPairUs = 2.4;
constexpr int kQuickSamples = 3;
constexpr int kSamples = 10;
/// A side whose samples would last longer than this in all takes fewer, down to two.
constexpr double kSamplingBudgetUs = 1e6;
constexpr double kCublasTimeoutSeconds = 60;
constexpr std::int64_t kTensorAlignment = 1024;

int affordable(int samples, double call_us) {
  return static_cast<int>(std::clamp<double>(kSamplingBudgetUs / call_us, 2, samples));
}

Candidate as_candidate(Call call) { return {std::move(call), nullptr, 0, kCublasTimeoutSeconds}; }

struct Side {
  Candidate candidate;
  double call_us = 0;
  std::optional<Replay> replay;
  std::vector<double> samples;
};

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
  return std::max(
      instruments_->stopwatch.cold(work_of(candidate, 1), candidate.timeout_seconds) - kEventPairUs, 1.0);
}

int Bench::calls_for(double call_us) const {
  // Rows far apart make a set much larger than what a call touches.
  const std::int64_t room =
      instruments_->context->card().memory_bytes / 8 / std::max<std::int64_t>(set_bytes_, 1);
  return static_cast<int>(std::clamp<std::int64_t>(
      std::min<std::int64_t>(std::lround(kReplayUs / call_us), room), 1, kMostCalls));
}

Replay Bench::capture(const Candidate& candidate, int calls) {
  Replay replay(*instruments_->context, work_of(candidate, calls), calls);
  replay.enqueue();
  instruments_->context->wait(candidate.timeout_seconds);
  return replay;
}

double Bench::sample(const Replay& replay, double timeout_seconds, const Work& at_end) {
  return instruments_->stopwatch.cold([&] { replay.enqueue(); }, timeout_seconds, at_end) / replay.calls();
}

std::vector<Bench::Rival> Bench::rank(const std::vector<BlasChoice>& choices) {
  std::vector<Rival> rivals;
  std::vector<double> estimates;
  for (const BlasChoice& choice : choices) {
    try {
      work_of(as_candidate(choice.call), 1)();  // loads its kernels, which cannot be done behind the gate
    } catch (const Error& error) {
      if (error.kind != FailureKind::Missing) throw;
      continue;
    }
    estimates.push_back(estimate(as_candidate(choice.call)));
    rivals.push_back({choice.call, {summarise({estimates.back()}), choice.name}});
  }
  if (rivals.empty()) return rivals;

  // Those far behind keep their estimate. The rest are sampled in turns, so that a drift touches all alike.
  const double best = std::ranges::min(estimates);
  std::vector<std::pair<Rival*, Replay>> contenders;
  for (Rival& rival : rivals) {
    if (rival.baseline.timing.median > (1.5 * best) + 5) continue;
    contenders.emplace_back(&rival, capture(as_candidate(rival.call), calls_for(best)));
    rival.baseline.timing.samples.clear();
  }
  for (int round = 0; round < affordable(kQuickSamples, best); ++round) {
    for (auto& [rival, replay] : contenders)
      rival->baseline.timing.samples.push_back(sample(replay, kCublasTimeoutSeconds));
  }
  for (Rival& rival : rivals) rival.baseline.timing = summarise(rival.baseline.timing.samples);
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

  // How often cuBLASLt promotes is not documented, so its FP8 is held only to the bound of never doing so.
  const bool adds_fewer_bits =
      check::reduced_sum_bits(problem.workload) < format_of(DataType::F32).fraction_bits;
  Checker checker(*instruments_->context,
                  check::plan_trials(problem.workload, problem.arguments,
                                     adds_fewer_bits ? problem.arguments.sizes[Axis::K] : 0, {}));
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
  Comparison comparison;
  const Work observe = [&] { instruments_->clock.observe(comparison); };
  std::vector<Side> sides;
  sides.push_back({candidate, estimate(candidate)});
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
  if (comparison.cublas && options.method != Method::Quick) {
    sides.push_back({as_candidate(rival()->call), comparison.cublas->timing.median});
  }
  // Both sides make the same calls, unless that would keep a far slower one much too long.
  const int calls = calls_for(std::min(sides.front().call_us, sides.back().call_us));
  for (Side& side : sides)
    side.replay = capture(side.candidate, std::min(calls, calls_for(side.call_us / 4)));

  if (options.method == Method::Sustained) {
    const auto run = [&](Side& side, int count) {
      const std::vector<double> times =
          instruments_->stopwatch.sustained(*side.replay, side.call_us, affordable(count, side.call_us),
                                            side.candidate.timeout_seconds, observe);
      side.samples.insert(side.samples.end(), times.begin(), times.end());
    };
    run(sides.front(), kSamples / 2);
    if (sides.size() > 1) run(sides.back(), kSamples);
    run(sides.front(), kSamples / 2);
  } else {
    const int rounds = options.method == Method::Quick ? kQuickSamples : kSamples;
    for (int round = 0; round < rounds; ++round) {
      for (std::size_t turn = 0; turn < sides.size(); ++turn) {
        Side& side = sides[(round + turn) % sides.size()];
        if (round >= affordable(rounds, side.call_us)) continue;
        side.samples.push_back(
            sample(*side.replay, side.candidate.timeout_seconds, round % 4 == 1 ? observe : Work()));
      }
    }
  }
  comparison.ours = summarise(sides.front().samples);
  comparison.calls_per_sample = sides.front().replay->calls();
  if (sides.size() > 1) comparison.cublas->timing = summarise(sides.back().samples);
  return comparison;
}

}  // namespace tilewright::gpu
