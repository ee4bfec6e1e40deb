#include "simulate/simulate.h"

#include <algorithm>
#include <cmath>

#include "check/judge.h"
#include "simulate/cluster.h"
#include "simulate/legality.h"
#include "simulate/sampling.h"

namespace tilewright::simulate {
namespace {

using check::CheckReport;
using check::Fault;
using check::Trial;

constexpr std::int64_t kSmallResidency = 3;
/// A kernel that cannot run whole stops at this share of the budget: a longer sample would tell little more.
constexpr std::int64_t kSampleShare = 4;
/// A sample that finishes no element of C is taken again with this many times the budget.
constexpr std::int64_t kSecondEffort = 8;
constexpr std::size_t kBatchElements = 1 << 19;
constexpr int kStripWidth = 32;

Index3 clusters_of(const ir::Program& program, const ir::Launch& launch) {
  const int size = program.kernels[launch.kernel].cluster;
  ensure(launch.grid[0] % size == 0, "a grid is no whole number of clusters");
  return {launch.grid[0] / size, launch.grid[1], launch.grid[2]};
}

/// With few resident clusters, each would have more of a large problem than a sample has time for.
Result<ir::Call> plan(const ir::Program& program, const ir::Arguments& arguments, const Code& main,
                      const Options& options) {
  const auto plan_for = [&](std::int64_t residency) {
    return ir::plan_call(program, arguments, [=](int /*kernel*/) { return residency; });
  };
  double work = main.has(Opcode::Wgmma) || main.has(Opcode::Mma) ? 1 : 4;  // for one multiplication
  for (const std::int64_t size : arguments.sizes.values) work *= static_cast<double>(size);
  if (options.residency || work <= static_cast<double>(options.budget))
    return plan_for(options.residency.value_or(kSmallResidency));

  return plan_for(ir::kMaxGrid[0]).and_then([&](const ir::Call& widest) {
    const auto launch = std::ranges::find(widest.launches, program.main_kernel, &ir::Launch::kernel);
    if (launch == widest.launches.end()) return plan_for(kSmallResidency);
    const Index3 clusters = clusters_of(program, *launch);
    return plan_for(std::max(kSmallResidency, (std::ranges::max(clusters) + 1) / 2));
  });
}

/// One call of a program.
class Run {
 public:
  Run(const ir::Program& program, const ir::Call& call, const Trial& trial, const Options& options,
      std::stop_token stop)
      : program_(&program),
        call_(&call),
        trial_(&trial),
        options_(&options),
        stop_(std::move(stop)),
        memory_(program, call, trial) {}

  std::optional<Fault> launch_all(const std::vector<Code>& codes, bool backwards) {
    for (const ir::Launch& launch : call_->launches) {
      LaunchState state{program_, &launch, &codes[launch.kernel], &memory_, {}, {}, backwards, stop_};
      if (std::optional<Fault> fault = pass_arguments(state)) return fault;
      if (std::optional<Fault> fault = run(std::move(state))) return fault;
    }
    return coverage_.empty() ? check_workspace() : std::nullopt;
  }

  void judge(CheckReport& report) {
    check::Judge judge(*trial_);
    compare_written(judge);
    if (stop_.stop_requested()) return;
    CheckReport own;
    judge.conclude(own);
    if (coverage_.empty() && own.compared < own.elements) own.fault = describe_unwritten();
    report.fault = own.fault;
    report.relative_error = std::max(report.relative_error, own.relative_error);
    if (report.elements > 0 && own.compared >= report.compared) return;
    report.compared = own.compared;
    report.elements = own.elements;
    if (coverage_.empty()) return;
    report.coverage = fmt::format(
        "too large to simulate whole: ran {}, from the edges on, and compared {} of the {} elements",
        coverage_, with_commas(own.compared), with_commas(own.elements));
  }

 private:
  void compare_written(check::Judge& judge) {
    const DataType element = stored_as(program_->workload.tensors[kTensorC].type);
    const int width = bytes_of(element);
    std::vector<std::pair<check::Position, float>> batch;
    const auto compare_batch = [&] {
      // In narrow strips, so that the reference keeps the columns of B that it needs.
      std::ranges::stable_sort(batch, {}, [](const auto& result) {
        return std::pair(result.first[Axis::B], result.first[Axis::N] / kStripWidth);
      });
      for (const auto& [at, got] : batch) {
        if (!stop_.stop_requested()) judge.compare(at, got);
      }
      batch.clear();
    };
    for (const std::int64_t first : memory_.c().page_addresses()) {
      Allocation::Page& page = memory_.c().page(first);
      for (std::int64_t address = first; address < first + Allocation::kPageBytes; address += width) {
        if (!page.is_written(address, width)) continue;
        const float got = decode(element, page.at(address));
        if (fed_by_gaps_ && std::isnan(got)) continue;
        batch.emplace_back(trial_->position_of(kTensorC, address / width).value_or(check::Position{}), got);
      }
      if (batch.size() >= kBatchElements) compare_batch();
    }
    compare_batch();
  }

  std::optional<Fault> pass_arguments(LaunchState& state) const {
    const ir::Plan& plan = program_->plan;
    state.maps.resize(plan.tensor_maps.size());
    for (const ir::Parameter& parameter : program_->kernels[state.launch->kernel].parameters) {
      if (parameter.tensor_map < 0) continue;
      const auto map = encode(plan.tensor_maps[parameter.tensor_map], call_->bindings, memory_);
      if (!map) return Fault{FaultKind::Illegal, map.error()};
      state.maps[parameter.tensor_map] = *map;
    }
    state.reals = state.code->reals;
    for (const auto& [var, reg] : state.code->parameters) {
      const auto scalar = std::ranges::find(plan.scalars, var.get(), &ir::Expr::get);
      if (scalar != plan.scalars.end())
        state.reals[reg] = trial_->arguments().scalars[scalar - plan.scalars.begin()];
    }
    return std::nullopt;
  }

  [[nodiscard]] ClusterOrder::Kind order_for(const LaunchState& state) const {
    const int kernel = state.launch->kernel;
    if (kernel != program_->main_kernel || program_->kernels[kernel].resident_clusters.defined() ||
        memory_.has_gaps()) {
      return ClusterOrder::Kind::FromBothEnds;
    }
    const bool is_split = call_->launches.back().kernel != kernel || state.code->has(Opcode::AtomicIncrement);
    return is_split ? ClusterOrder::Kind::Lines : ClusterOrder::Kind::Scattered;
  }

  std::optional<Fault> run(LaunchState state) {
    const ir::Kernel& kernel = program_->kernels[state.launch->kernel];
    const ClusterOrder::Kind kind = order_for(state);
    ClusterOrder order(clusters_of(*program_, *state.launch), kind, state.backwards);
    // A grid past the hardware's limits is launched in slices, which share the kernel's budget.
    const std::int64_t budget =
        options_->budget / std::ranges::count(call_->launches, state.launch->kernel, &ir::Launch::kernel);
    const bool is_last = state.launch->kernel == call_->launches.back().kernel;
    // Blocks that share a tile give a result only together: two neighbours from each end, or all that feed
    // the next kernel.
    const std::int64_t fewest = state.code->has(Opcode::AtomicIncrement) ? 4 : 2;
    const std::int64_t sample_budget = is_last ? budget / kSampleShare : budget;
    fed_by_gaps_ = memory_.has_gaps();

    Cluster cluster(std::move(state));
    std::int64_t done = 0;
    bool finished = true;
    while (std::optional<Index3> index = order.next()) {
      (*index)[0] *= kernel.cluster;
      Cluster::Outcome outcome = cluster.run(*index, 2 * budget);
      if (outcome.fault) return outcome.fault;
      finished = outcome.finished;
      if (!finished) break;
      ++done;
      const double whole = static_cast<double>(cluster.work()) / static_cast<double>(done) *
                           static_cast<double>(order.count());
      const bool is_enough = done >= fewest && cluster.work() > sample_budget;
      if ((is_enough && whole > static_cast<double>(budget)) || stop_.stop_requested()) break;
    }
    if (done == order.count()) return std::nullopt;
    coverage_ += fmt::format("{}{}{} of {} blocks{}", coverage_.empty() ? "" : " and ",
                             with_commas(done * kernel.cluster), finished ? "" : " (and part of another)",
                             with_commas(order.count() * kernel.cluster),
                             program_->kernels.size() > 1 ? " of " + kernel.suffix : "");
    if (!is_last) memory_.allow_gaps();
    return std::nullopt;
  }

  std::optional<Fault> check_workspace() {
    for (std::int64_t address = 0; address < program_->plan.zeroed_bytes; ++address) {
      if (*memory_.workspace().page(address).at(address) == std::byte{0}) continue;
      return Fault{
          FaultKind::DirtyWorkspace,
          fmt::format("byte {} of the workspace is not zero after the call, as the next call needs it",
                      address)};
    }
    return std::nullopt;
  }

  Fault describe_unwritten() {
    const int width = bytes_of(program_->workload.tensors[kTensorC].type);
    for (std::int64_t offset = 0;; ++offset) {
      const std::optional<check::Position> at = trial_->position_of(kTensorC, offset);
      if (!at || memory_.c().page(offset * width).is_written(offset * width, width)) continue;
      return {FaultKind::WrongResult, check::name_element(*trial_, *at) + " was never written"};
    }
  }

  const ir::Program* program_;
  const ir::Call* call_;
  const Trial* trial_;
  const Options* options_;
  std::stop_token stop_;
  GlobalMemory memory_;
  std::string coverage_;      ///< The blocks that ran, of each kernel that did not run whole.
  bool fed_by_gaps_ = false;  ///< The last kernel read workspace that a sampled one left unwritten.
};

Result<CheckReport> run_trials(const ir::Program& program, const ir::Arguments& arguments,
                               const Options& options, const std::stop_token& stop) {
  CheckReport report{.ran_on = "sim", .seed = options.check.seed};
  std::vector<Code> codes;
  for (const ir::Kernel& kernel : program.kernels) {
    report.fault = find_illegality(kernel, program.target);
    if (report.fault) return report;
    codes.push_back(compile(kernel));
  }
  const Result<ir::Call> call = plan(program, arguments, codes.at(program.main_kernel), options);
  if (!call) return tl::unexpected(call.error());

  bool backwards = false;
  for (const Trial& trial : check::plan_trials(program.workload, arguments, options.check)) {
    Run run(program, *call, trial, options, stop);
    report.fault = run.launch_all(codes, backwards);
    if (!report.fault) run.judge(report);
    if (stop.stop_requested()) return fail(FailureKind::Cancelled, "the check was cancelled");
    if (report.fault) break;
    backwards = !backwards;
  }
  return report;
}

}  // namespace

Result<CheckReport> check(const ir::Program& program, const ir::Arguments& arguments, const Options& options,
                          const std::stop_token& stop) {
  const auto attempt = [&](const Options& effort) {
    return capture_failure([&] { return run_trials(program, arguments, effort, stop); })
        .and_then([](Result<CheckReport> result) { return result; });
  };
  Result<CheckReport> report = attempt(options);
  if (!report || !report->ok() || report->compared > 0 || report->elements == 0) return report;
  Options longer = options;
  longer.budget *= kSecondEffort;
  return attempt(longer);
}

}  // namespace tilewright::simulate
