#include "gpu/toolkit/bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "gpu/compiler.h"
#include "gpu/elementwise.h"
#include "gpu/toolkit/blas.h"

namespace tilewright::gpu {
namespace {

using timing_method::kTensorAlignment;
using timing_method::Side;

constexpr double kCublasTimeoutSeconds = 60;
/// A lone call may take this much longer than one among others.
constexpr double kLoneCallSlackUs = 20;

baseline::Addresses as_pointers(const std::vector<CUdeviceptr>& addresses) {
  baseline::Addresses pointers;
  for (const CUdeviceptr address : addresses) pointers.push_back(reinterpret_cast<void*>(address));
  return pointers;
}

}  // namespace

const baseline::Cublas& Instruments::cublas() {
  if (cublas_) return *cublas_;
  cublas_workspace_ = Memory(baseline::kCublasWorkspaceBytes);
  return cublas_.emplace(cublas_function, context->stream(),
                         reinterpret_cast<void*>(cublas_workspace_.address()));
}

Bench::Bench(Instruments& instruments, Workload workload, ir::Arguments arguments,
             std::int64_t promotion_depth)
    : instruments_(&instruments),
      workload_(std::move(workload)),
      arguments_(std::move(arguments)),
      promotion_depth_(promotion_depth) {
  const check::Trial trial(workload_, arguments_, {});
  const auto place = [&](std::int64_t bytes) {
    return std::exchange(set_bytes_,
                         set_bytes_ + ((bytes + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment));
  };
  for (int tensor = 0; tensor < std::ssize(workload_.tensors); ++tensor) {
    offsets_.push_back(place(bytes_in(trial, tensor)));
    const std::optional<PackedTensor> copy = packed_copy(workload_, arguments_, tensor);
    packed_offsets_.push_back(copy ? place(copy->bytes) : offsets_.back());
  }
}

std::vector<CUdeviceptr> Bench::addresses_in(int set, bool packed) {
  while (std::ssize(sets_) <= set) {
    const check::Trial trial(workload_, arguments_, {check::Data::Random, sets_.size()});
    const Memory& memory = sets_.emplace_back(set_bytes_ + kTensorAlignment);
    for (int tensor = 0; tensor < std::ssize(offsets_); ++tensor) {
      const CUdeviceptr address = memory.address() + offsets_[tensor];
      fill(*instruments_->context, trial, tensor, address);
      if (const std::optional<PackedTensor> copy = packed_copy(workload_, arguments_, tensor))
        pack(*instruments_->context, *copy, address, memory.address() + packed_offsets_[tensor]);
    }
  }
  std::vector<CUdeviceptr> addresses;
  addresses.reserve(offsets_.size());
  for (const std::int64_t offset : packed ? packed_offsets_ : offsets_)
    addresses.push_back(sets_[set].address() + offset);
  return addresses;
}

baseline::Binder Bench::binder_of(const Candidate& candidate) {
  return [this, candidate](int set) {
    const CUdeviceptr workspace = candidate.workspace != nullptr ? candidate.workspace->address() : 0;
    return [call = candidate.call, buffers = Buffers{addresses_in(set, candidate.reads_packed), workspace,
                                                     arguments_.scalars}] { call(buffers); };
  };
}

double Bench::estimate(const Timed& timed) {
  return timing_method::lone_call(instruments_->stopwatch.cold(timed.bind(0), timed.timeout_seconds));
}

std::int64_t Bench::most_sets() const {
  return timing_method::sets_that_fit(instruments_->context->card().memory_bytes, set_bytes_);
}

Replay Bench::capture(const Timed& timed, int calls, bool after_kernel) {
  std::vector<Work> all;
  all.reserve(calls);
  for (int set = 0; set < calls; ++set) all.push_back(timed.bind(set));
  const Work work = [&] {
    for (const Work& call : all) {
      if (after_kernel) instruments_->stopwatch.enqueue_neighbour();
      call();
    }
  };
  Replay replay(*instruments_->context, work, calls);
  replay.enqueue();
  instruments_->context->wait(timed.timeout_seconds);
  return replay;
}

Side Bench::side_of(const Timed& timed, double call_us, const Work& observe) {
  return {call_us, [this, timed, observe](int calls) {
            Stopwatch* stopwatch = &instruments_->stopwatch;
            const auto replay = std::make_shared<Replay>(capture(timed, calls, after_kernel_));
            const double neighbour_us = after_kernel_ ? stopwatch->neighbour_us(calls) : 0;
            return [=](int round) {
              const double us = stopwatch->cold([&] { replay->enqueue(); }, timed.timeout_seconds,
                                                round % 4 == 1 ? observe : Work());
              return timing_method::without_neighbour(us / calls, neighbour_us);
            };
          }};
}

void Bench::call_once(const Candidate& candidate, const Work& before) {
  const Replay replay = capture({binder_of(candidate), candidate.timeout_seconds}, 1, false);
  before();
  instruments_->stopwatch.cold([&] { replay.enqueue(); }, candidate.timeout_seconds);
}

// ---- The baseline ----

std::shared_ptr<void> Bench::allocate(std::int64_t bytes) {
  const auto memory = std::make_shared<Memory>(bytes);
  return {memory, reinterpret_cast<void*>(memory->address())};
}

void Bench::launch(const baseline::Pass& pass, baseline::Addresses buffers) {
  std::vector<void*> arguments;
  for (void*& buffer : buffers) arguments.push_back(static_cast<void*>(&buffer));
  if (passes_.empty()) load_passes();
  TW_CU(cuLaunchKernel, passes_[pass.kernel], pass.blocks, 1, 1, baseline::kPassThreads, 1, 1, 0,
        instruments_->context->stream(), arguments.data(), nullptr);
}

void Bench::load_passes() {
  const Card& card = instruments_->context->card();
  const Result<Binary> binary = compile({std::string(elementwise_library()) + baselines_.source,
                                         fmt::format("sm_{}{}", card.major, card.minor)});
  if (!binary) throw Error(binary.error().kind, binary.error().message());
  CUmodule module = nullptr;
  TW_CU(cuModuleLoadData, &module, binary->cubin.data());
  pass_module_ = TW_OWN(driver, cuModuleUnload, module);
  for (const std::string& symbol : baselines_.symbols)
    TW_CU(cuModuleGetFunction, &passes_.emplace_back(), module, symbol.c_str());
}

baseline::Addresses Bench::tensors_of(int set) { return as_pointers(addresses_in(set, false)); }

Side Bench::side_of(const baseline::Binder& bind) {
  const Timed timed{bind, kCublasTimeoutSeconds};
  return side_of(timed, estimate(timed), {});
}

std::string Bench::fault_of(const std::function<void(const baseline::Addresses&)>& call) {
  if (!rival_checker_) rival_checker_.emplace(*instruments_->context, baselines_.trials, baselines_.slack);
  const check::CheckReport report =
      rival_checker_->check({[&](const Buffers& buffers) { call(as_pointers(buffers.tensors)); }, nullptr, 0,
                             kCublasTimeoutSeconds});
  return report.fault ? report.fault->message : "";
}

Bench::Rival Bench::choose_rival() {
  baselines_ = plan_baselines(workload_, arguments_, promotion_depth_);
  if (baselines_.plans.empty())
    throw Error(FailureKind::Missing, "there is no product for cuBLAS to compute");
  const baseline::Rival chosen = baseline::choose_rival(baselines_.plans, instruments_->cublas(), *this);
  rival_checker_.reset();
  if (!chosen.best) throw Error(FailureKind::Missing, chosen.why_not_whole);
  const baseline::Plan& plan = chosen.best->on_card->plan();
  return {chosen.best->binder(),
          {summarise(chosen.best->samples), chosen.best->choice.name, chosen.omits(), plan.kind,
           chosen.labelled_us},
          plan.label};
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

// ---- A comparison ----

void Bench::time_quickly(const Side& side, double give_up_above_us, Comparison& comparison) const {
  const double limit_us = give_up_above_us > 0 ? give_up_above_us : HUGE_VAL;
  timing_method::Samples samples{side.call_us};
  comparison.calls_per_sample = 1;
  if (side.call_us <= limit_us + kLoneCallSlackUs) {
    comparison.calls_per_sample = timing_method::calls_per_graph(side.call_us, most_sets());
    const timing_method::Sampler sampler = side.capture(comparison.calls_per_sample);
    samples = {sampler(0)};
    const int rounds =
        samples[0] > limit_us ? 1 : timing_method::affordable(timing_method::kQuickSamples, side.call_us);
    for (int round = 1; round < rounds; ++round) samples.push_back(sampler(round));
  }
  comparison.ours = summarise(std::move(samples));
}

Comparison Bench::time(const Candidate& candidate, const TimingOptions& options) {
  const bool after_kernel = options.method == Method::AfterKernel;
  if (std::exchange(after_kernel_, after_kernel) != after_kernel) rival_.reset();
  if (!options.quick) instruments_->stopwatch.forget_neighbours();
  Comparison comparison;
  const Work observe = [&] { instruments_->clock.observe(comparison); };
  std::vector<Timed> timed{{binder_of(candidate), candidate.timeout_seconds}};
  std::vector<Side> sides{side_of(timed[0], estimate(timed[0]), observe)};
  if (options.cublas) {
    if (rival()) {
      comparison.cublas = rival()->baseline;
    } else {
      comparison.why_no_cublas = rival().error().message();
    }
  }
  if (options.quick) {
    time_quickly(sides[0], options.give_up_above_us, comparison);
    return comparison;
  }
  if (comparison.cublas) {
    timed.push_back({rival()->bind, kCublasTimeoutSeconds});
    sides.push_back(side_of(timed[1], comparison.cublas->timing.median, observe));
  }
  const auto calls_of = [&](const Side& side) {
    return timing_method::calls_beside(fastest_of(sides), side.call_us, most_sets());
  };
  std::vector<timing_method::Samples> samples(sides.size());
  if (options.method == Method::Sustained) {
    const auto run = [&](std::size_t side, int count) {
      const double us = sides[side].call_us;
      const std::vector<double> times = instruments_->stopwatch.sustained(
          capture(timed[side], calls_of(sides[side]), false), us, timing_method::affordable(count, us),
          timed[side].timeout_seconds, observe);
      samples[side].insert(samples[side].end(), times.begin(), times.end());
    };
    run(0, timing_method::kSamples / 2);
    if (sides.size() > 1) run(1, timing_method::kSamples);
    run(0, timing_method::kSamples / 2);
  } else {
    samples = sample_in_turns(sides, timing_method::kSamples, most_sets());
  }
  comparison.ours = summarise(samples.front());
  comparison.calls_per_sample = calls_of(sides.front());
  if (sides.size() == 1) return comparison;
  Baseline& cublas = *comparison.cublas;
  cublas.timing = summarise(samples.back());
  if (!rival()->label.empty()) cublas.labelled_us[rival()->label] = cublas.timing.median;
  return comparison;
}

}  // namespace tilewright::gpu
