#include "simulate/simulate.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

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
/// A sample that finishes no element of C is taken again with at least this many times the budget.
constexpr std::int64_t kSecondEffort = 8;
constexpr std::size_t kBatchElements = 1 << 19;
constexpr int kStripWidth = 32;

Index3 clusters_of(const ir::Program& program, const ir::Launch& launch) {
  const int size = program.kernels[launch.kernel].cluster;
  ensure(launch.grid[0] % size == 0, "a grid is no whole number of clusters");
  return {launch.grid[0] / size, launch.grid[1], launch.grid[2]};
}

/// A low estimate for the whole problem, as Options::budget counts.
double work_of_products(const Code& main, const Workload& workload, const Sizes& sizes) {
  const double each = main.has(Opcode::Wgmma) || main.has(Opcode::Mma) ? 1 : 4;
  return each * workload.multiplications(sizes);
}

/// With few resident clusters, each would have more of a large problem than a sample has time for.
Result<ir::Call> plan(const ir::Program& program, const ir::Arguments& arguments, const Code& main,
                      const Options& options) {
  const auto plan_for = [&](std::int64_t residency) {
    return ir::plan_call(program, arguments, [=](int /*kernel*/) { return residency; });
  };
  if (options.residency ||
      work_of_products(main, program.workload, arguments.sizes) <= static_cast<double>(options.budget))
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
  Run(const ir::Program& program, const ir::Call& call, const Trial& trial, std::int64_t budget, Pace& pace)
      : program_(&program),
        call_(&call),
        trial_(&trial),
        budget_(budget),
        pace_(&pace),
        memory_(program, call, trial) {}

  std::optional<Fault> launch_all(const std::vector<Code>& codes, bool backwards) {
    for (const ir::Launch& launch : call_->launches) {
      LaunchState state{program_, &launch, &codes[launch.kernel], &memory_, {}, {}, backwards, pace_};
      if (std::optional<Fault> fault = pass_arguments(state)) return fault;
      if (std::optional<Fault> fault = run(std::move(state))) return fault;
      if (!pace_->proceed()) return std::nullopt;
    }
    return coverage_.empty() ? check_workspace() : std::nullopt;
  }

  /// Returns how many elements it compared, of the result with the fewest.
  std::int64_t judge(check::Verdict& verdict) {
    std::int64_t fewest = trial_->results();
    for (const int result : trial_->result_tensors()) {
      check::Judge judge(*trial_, result);
      compare_written(judge, result);
      if (!pace_->proceed()) return 0;
      // Elements that must be left alone are right if nothing wrote them.
      const std::int64_t compared =
          std::min(judge.compared() + (coverage_.empty() ? results_in_no_group() : 0), trial_->results());
      verdict.add(*trial_, judge.findings(), compared, result);
      if (coverage_.empty() && compared < trial_->results() && !verdict.has_fault())
        verdict.add(describe_unwritten(result));
      fewest = std::min(fewest, compared);
    }
    return fewest;
  }

  /// 0 where nothing was written.
  std::vector<std::uint32_t> words_of(const ir::Buffer& scratch) {
    const GlobalBuffer& buffer = memory_.buffer(scratch.get());
    std::vector<std::uint32_t> words(buffer.bytes / 4);
    for (const std::int64_t first : memory_.workspace().page_addresses()) {
      Allocation::Page& page = memory_.workspace().page(first);
      const std::int64_t end = std::min(first + Allocation::kPageBytes, buffer.start + buffer.bytes);
      for (std::int64_t at = std::max(first, buffer.start); at < end; at += 4) {
        if (page.is_written(at, 4)) std::memcpy(&words[(at - buffer.start) / 4], page.at(at), 4);
      }
    }
    return words;
  }

  GlobalMemory& memory() { return memory_; }
  /// The blocks that ran, of each kernel that did not run whole.
  [[nodiscard]] const std::string& coverage() const { return coverage_; }
  /// An estimate of the main kernel's work for one tile of C.
  [[nodiscard]] double work_for_a_result() const { return work_for_a_result_; }

 private:
  [[nodiscard]] std::int64_t results_in_no_group() const {
    if (!program_->workload.grouped()) return 0;
    const ir::Arguments& arguments = trial_->arguments();
    const std::int64_t rows = arguments.sizes[Axis::M];
    return (rows - count_row_tiles(arguments.ends, rows, 1)) * arguments.sizes[Axis::N];
  }

  void compare_written(check::Judge& judge, int tensor) {
    const DataType type = program_->workload.tensors[tensor].type;
    const int width = bytes_of(type);
    std::vector<std::pair<check::Position, double>> batch;
    const auto compare_batch = [&] {
      // In narrow strips, so that the reference keeps the columns of B that it needs.
      std::ranges::stable_sort(batch, {}, [](const auto& result) {
        return std::pair(result.first[Axis::B], result.first[Axis::N] / kStripWidth);
      });
      for (const auto& [at, got] : batch) {
        pace_->count(judge.compared(), trial_->results(), "elements compared");
        if (!pace_->proceed()) break;
        judge.compare(at, got);
      }
      batch.clear();
    };
    for (const std::int64_t first : memory_.tensor(tensor).page_addresses()) {
      Allocation::Page& page = memory_.tensor(tensor).page(first);
      for (std::int64_t address = first; address < first + Allocation::kPageBytes; address += width) {
        if (!page.is_written(address, width)) continue;
        unsigned bits = 0;
        std::memcpy(&bits, page.at(address), width);
        const double got = check::value_of(format_of(type), bits);
        if (fed_by_gaps_ && std::isnan(got)) continue;
        const check::Position at = trial_->position_of(tensor, address / width).value_or(check::Position{});
        batch.emplace_back(trial_->in_group(at).value_or(at), got);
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
    const bool is_split = call_->launches.back().kernel != kernel ||
                          program_->kernels[kernel].scheduler == ir::TileScheduler::StreamK;
    return is_split ? ClusterOrder::Kind::Lines : ClusterOrder::Kind::Scattered;
  }

  std::optional<Fault> run(LaunchState state) {
    const ir::Kernel& kernel = program_->kernels[state.launch->kernel];
    const ClusterOrder::Kind kind = order_for(state);
    ClusterOrder order(clusters_of(*program_, *state.launch), kind, state.backwards);
    // A grid past the hardware's limits is launched in slices, which share the kernel's budget.
    const std::int64_t budget =
        budget_ / std::ranges::count(call_->launches, state.launch->kernel, &ir::Launch::kernel);
    const bool is_last = state.launch->kernel == call_->launches.back().kernel;
    // Blocks that share a tile give a result only together: two neighbours from each end, or all that feed
    // the next kernel.
    const std::int64_t fewest = kernel.scheduler == ir::TileScheduler::StreamK ? 4 : 2;
    const std::int64_t sample_budget = is_last ? budget / kSampleShare : budget;
    fed_by_gaps_ = memory_.has_gaps();

    const bool is_main = state.launch->kernel == program_->main_kernel;
    const double least_work = work_of_products(*state.code, program_->workload, trial_->arguments().sizes) /
                              static_cast<double>(order.count());
    const bool lanes_share = kernel.shared_bytes > 0 || state.code->has(Opcode::ShuffleAdd) ||
                             state.code->has(Opcode::Mma) || kernel.scheduler == ir::TileScheduler::StreamK;

    Cluster cluster(std::move(state));
    std::int64_t done = 0;
    bool finished = true;
    while (std::optional<Index3> index = order.next()) {
      (*index)[0] *= kernel.cluster;
      pace_->count(done * kernel.cluster, order.count() * kernel.cluster, "blocks");
      memory_.enter_cluster(lanes_share);
      Cluster::Outcome outcome = cluster.run(*index, 2 * budget);
      if (outcome.fault) return outcome.fault;
      finished = outcome.finished;
      if (!finished) break;
      ++done;
      const double whole = static_cast<double>(cluster.work()) / static_cast<double>(done) *
                           static_cast<double>(order.count());
      const bool is_enough = done >= fewest && cluster.work() > sample_budget;
      if ((is_enough && whole > static_cast<double>(budget)) || !pace_->proceed()) break;
    }
    if (done == order.count()) return std::nullopt;
    if (is_main) {
      // Each block that shares a tile leaves its own partial sums of it in the workspace.
      const std::int64_t sharers = is_last ? 1 : call_->workspace_bytes / 4 / trial_->results();
      const double each =
          static_cast<double>(cluster.work()) / static_cast<double>(std::max<std::int64_t>(done, 1));
      work_for_a_result_ = (done == 0 ? std::max(each, least_work) : each) *
                           static_cast<double>(std::clamp<std::int64_t>(sharers, 1, order.count()));
    }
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

  Fault describe_unwritten(int tensor) {
    const int width = bytes_of(program_->workload.tensors[tensor].type);
    for (std::int64_t offset = 0;; ++offset) {
      const std::optional<check::Position> at = trial_->position_of(tensor, offset);
      if (!at || !trial_->in_group(*at) ||
          memory_.tensor(tensor).page(offset * width).is_written(offset * width, width))
        continue;
      return {FaultKind::WrongResult, trial_->name_of_result(*at, tensor) + " was never written"};
    }
  }

  const ir::Program* program_;
  const ir::Call* call_;
  const Trial* trial_;
  std::int64_t budget_;
  Pace* pace_;
  GlobalMemory memory_;
  std::string coverage_;
  double work_for_a_result_ = 0;
  bool fed_by_gaps_ = false;  ///< The last kernel read workspace that a sampled one left unwritten.
};

struct Attempt {
  CheckReport report;
  double work_for_a_result = 0;  ///< If its sample finished none.
};

Attempt run_trials(const ir::Program& program, const ir::Arguments& arguments, const std::vector<Code>& codes,
                   const Options& options, Pace& pace) {
  const Result<ir::Call> call = plan(program, arguments, codes.at(program.main_kernel), options);
  if (!call) throw Refusal(call.error().diagnostics);
  const std::vector<Trial> trials =
      check::plan_trials(program.workload, arguments, program.promotion_depth, options.check);
  check::Verdict verdict("sim", options.check.seed);
  std::string coverage;
  double work_for_a_result = 0;
  for (std::int64_t i = 0;
       i < std::ssize(trials) && !verdict.has_fault() && !pace.is_late() && !pace.is_cancelled(); ++i) {
    pace.enter_call(i + 1, std::ssize(trials));
    Run run(program, *call, trials[i], options.budget, pace);
    if (std::optional<Fault> fault = run.launch_all(codes, i % 2 != 0)) {
      verdict.add(std::move(*fault));
      break;
    }
    const std::int64_t compared = run.judge(verdict);
    if (run.coverage().empty()) continue;
    coverage = run.coverage();
    if (compared > 0) continue;
    work_for_a_result = std::max(run.work_for_a_result(), 1.0);
    break;
  }
  if (pace.is_late() && !verdict.has_fault())
    verdict.add(
        {FaultKind::Inconclusive, fmt::format("the simulator reached its limit of {:g} s", options.seconds)});
  CheckReport report = verdict.report();
  report.elements = trials.front().results();
  if (!coverage.empty()) {
    report.coverage = fmt::format(
        "too large to simulate whole: ran {}, from the edges on, and compared {} of the {} elements",
        coverage, with_commas(report.compared), with_commas(report.elements));
  }
  return {report, work_for_a_result};
}

}  // namespace

Result<CheckReport> check(const ir::Program& program, const ir::Arguments& arguments, const Options& options,
                          const std::stop_token& stop) {
  Pace pace(stop, options.seconds, options.progress);
  Result<CheckReport> report = capture_failure([&] {
    std::vector<Code> codes;
    for (const ir::Kernel& kernel : program.kernels) {
      if (std::optional<Fault> fault = find_illegality(kernel, program.target))
        return CheckReport{.ran_on = "sim", .fault = std::move(fault), .seed = options.check.seed};
      codes.push_back(compile(kernel));
    }
    const Attempt first = run_trials(program, arguments, codes, options, pace);
    const std::int64_t most_work = options.most_work.value_or(kSecondEffort * options.budget);
    const bool more_would_tell =
        first.work_for_a_result > 0 && first.work_for_a_result <= static_cast<double>(most_work);
    if (!first.report.is_inconclusive() || !more_would_tell || !pace.proceed()) return first.report;
    Options longer = options;
    longer.budget =
        std::max(kSecondEffort * options.budget, static_cast<std::int64_t>(2 * first.work_for_a_result));
    return run_trials(program, arguments, codes, longer, pace).report;
  });
  if (pace.is_cancelled()) return fail(FailureKind::Cancelled, "the check was cancelled");
  return report;
}

Result<void> run(const ir::Program& program, const ir::Arguments& arguments,
                 const std::vector<std::span<std::byte>>& tensors, const std::stop_token& stop) {
  const Result<ir::Call> call = ir::plan_call(program, arguments, [](int) { return kSmallResidency; });
  if (!call) return tl::unexpected(call.error());
  std::vector<Code> codes;
  codes.reserve(program.kernels.size());
  for (const ir::Kernel& kernel : program.kernels) codes.push_back(compile(kernel));
  Pace pace(stop, 0, {});
  // It tells only where each tensor's elements lie, and which tensors the formula reads.
  const Trial trial(program.workload, arguments, {});
  Run whole(program, *call, trial, std::numeric_limits<std::int64_t>::max() / 4, pace);
  for (int i = 0; i < std::ssize(tensors); ++i) whole.memory().lend(i, tensors[i]);
  if (const std::optional<Fault> fault = whole.launch_all(codes, false))
    return fail(FailureKind::Wrong, fault->message);
  if (pace.is_cancelled()) return fail(FailureKind::Cancelled, "the call was cancelled");
  for (const int tensor : trial.result_tensors()) {
    Allocation& result = whole.memory().tensor(tensor);
    for (const std::int64_t first : result.page_addresses()) {
      Allocation::Page& page = result.page(first);
      for (std::int64_t at = first; at < first + Allocation::kPageBytes; ++at) {
        if (page.is_written(at, 1)) tensors[tensor][at] = *page.at(at);
      }
    }
  }
  return {};
}

Result<std::vector<std::uint32_t>> time_stamps(const ir::Program& program, const ir::Arguments& arguments) {
  const Result<ir::Call> call = ir::plan_call(program, arguments, [](int) { return kSmallResidency; });
  if (!call) return tl::unexpected(call.error());
  if (call->launches.empty())
    return std::vector<std::uint32_t>(program.trace.value().records * ir::TraceLayout::kWordsPerRecord);
  std::vector<Code> codes;
  codes.reserve(program.kernels.size());
  for (const ir::Kernel& kernel : program.kernels) codes.push_back(compile(kernel));
  const Options options;
  Pace pace({}, 0, options.progress);
  const std::vector<Trial> trials =
      check::plan_trials(program.workload, arguments, program.promotion_depth, options.check);
  Run run(program, *call, trials.front(), options.budget, pace);
  if (const std::optional<Fault> fault = run.launch_all(codes, false))
    return fail(FailureKind::Wrong, fault->message);
  return run.words_of(program.trace.value().buffer);
}

}  // namespace tilewright::simulate
