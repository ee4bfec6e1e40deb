#include "gpu/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>
#include <memory>
#include <span>
#include <tuple>

#include "gpu/toolkit/bench.h"
#include "gpu/toolkit/cupti.h"
#include "gpu/toolkit/module.h"

namespace tilewright::gpu {
namespace {

constexpr std::size_t kKeptProblems = 8;

/// The same for two scripts that compute the same thing on the same sizes.
std::string problem_key(const Script& script) {
  std::string key =
      computes_text(script.workload) + (is_fast_accumulation(script.promotion_depth) ? " fast" : "");
  for (const std::int64_t size : script.arguments.sizes.values) key += fmt::format(" {}", size);
  for (const std::int32_t end : script.arguments.ends) key += fmt::format(" <{}", end);
  for (const Scalar& scalar : script.workload.scalars) key += " " + scalar.name;
  for (const float scalar : script.arguments.scalars) key += fmt::format(" {}", scalar);
  for (std::size_t i = 0; i < script.workload.tensors.size(); ++i) {
    const Tensor& tensor = script.workload.tensors[i];
    key += fmt::format(" {} {} {}", tensor.name, name_of(tensor.type), tensor.constant);
    for (std::size_t axis = 0; axis < tensor.axes.size(); ++axis) {
      key += fmt::format(" {}:{}", tensor.index_text(tensor.axes[axis]), script.arguments.strides[i][axis]);
    }
  }
  return key;
}

struct Problem {
  std::string key;
  std::tuple<std::uint64_t, bool, std::int64_t> checker_options;
  std::optional<Checker> checker;
  std::unique_ptr<Bench> bench;
};

class CardSession final : public Session {
 public:
  explicit CardSession(const Card& card) : context_(card) {}

  Result<std::vector<std::int64_t>> load(const std::string& cubin,
                                         const std::vector<KernelShape>& kernels) override {
    return capture_error([&] {
      context_.make_current();
      return module_.emplace(context_.card(), cubin, kernels).residency();
    });
  }

  Result<check::CheckReport> check(const Script& script, const check::CheckOptions& options) override {
    return on_problem(script, [&](Problem& problem, const Candidate& candidate) {
      const std::tuple wanted(options.seed, options.infinities, script.promotion_depth);
      if (!problem.checker || problem.checker_options != wanted) {
        problem.checker.emplace(
            context_, check::plan_trials(script.workload, script.arguments, script.promotion_depth, options));
        problem.checker_options = wanted;
      }
      check::CheckReport report = problem.checker->check(candidate);
      report.seed = options.seed;
      // A kernel that is wrong may have written anywhere.
      if (!report.ok()) problems_.clear();
      return report;
    });
  }

  Result<std::vector<std::byte>> output(const Script& script, const check::Trial& trial) override {
    return on_problem(script, [&](Problem&, const Candidate& candidate) {
      std::vector<Memory> tensors;
      Buffers buffers{{}, candidate.workspace->address(), trial.arguments().scalars};
      for (int tensor = 0; tensor < std::ssize(script.workload.tensors); ++tensor) {
        std::vector<std::byte> bytes(bytes_in(trial, tensor));
        trial.fill(tensor, 0, bytes);
        buffers.tensors.push_back(tensors.emplace_back(context_.guarded(std::ssize(bytes))).address());
        context_.upload(buffers.tensors.back(), bytes.data(), bytes.size());
      }
      std::vector<Memory> packed;
      if (candidate.reads_packed) use_packed(context_, trial, packed, buffers.tensors);
      candidate.call(buffers);
      context_.wait(script.timeout_seconds);
      std::vector<std::byte> c(bytes_in(trial, kTensorC));
      context_.download(c.data(), buffers.tensors[kTensorC], c.size());
      return c;
    });
  }

  Result<Comparison> time(const Script& script, const TimingOptions& options) override {
    if (script.launches.empty()) return Comparison{.why_no_cublas = "C is empty, so nothing is launched"};
    return on_problem(script, [&](Problem& problem, const Candidate& candidate) {
      return bench_of(problem, script).time(candidate, options);
    });
  }

  Result<std::vector<std::uint32_t>> stamps(const Script& script) override {
    return on_problem(script, [&](Problem& problem, const Candidate& candidate) {
      const CUdeviceptr address = candidate.workspace->address() + script.stamps_offset;
      std::vector<std::uint32_t> words(script.stamp_words);
      const std::span bytes = std::as_bytes(std::span(words));
      bench_of(problem, script).call_once(candidate, [&] {
        context_.set_bytes(address, std::ssize(bytes), 0);
      });
      context_.download(words.data(), address, bytes.size());
      return words;
    });
  }

  Result<Profile> profile(const Script& script, bool with_cublas) override {
    if (script.launches.empty())
      return fail(FailureKind::Refused, "C is empty, so there is no kernel to profile");
    return on_problem(script, [&](Problem& problem, const Candidate& candidate) {
      Bench& bench = bench_of(problem, script);
      Profile profile;
      // The rival is chosen by timing, so before CUPTI attaches.
      if (with_cublas)
        profile.cublas_note = bench.rival() ? bench.rival()->baseline.omits : bench.rival().error().message();
      profile.ours = profile_call(bench.binder_of(candidate)(0), profile.why_no_counters);
      if (with_cublas && bench.rival()) {
        profile.cublas = profile_call(bench.rival()->bind(0), profile.why_no_counters);
      }
      return profile;
    });
  }

 private:
  CallProfile profile_call(const Work& call, std::string& why_no_counters) {
    CallProfile profile{trace_launches(context_, call), {}};
    if (!why_no_counters.empty()) return profile;
    try {
      profile.counters = read_counters(context_, call, static_cast<int>(profile.launches.size()));
    } catch (const Error& error) {
      if (error.kind != FailureKind::Missing) throw;
      why_no_counters = error.what();
    }
    return profile;
  }

  Bench& bench_of(Problem& problem, const Script& script) {
    if (!instruments_) instruments_.emplace(context_);
    if (!problem.bench)
      problem.bench =
          std::make_unique<Bench>(*instruments_, script.workload, script.arguments, script.promotion_depth);
    return *problem.bench;
  }

  Problem& recall(const Script& script) {
    const std::string key = problem_key(script);
    if (const auto found = std::ranges::find(problems_, key, &Problem::key); found != problems_.end()) {
      problems_.splice(problems_.begin(), problems_, found);
      return problems_.front();
    }
    while (problems_.size() >= kKeptProblems ||
           (!problems_.empty() && free_memory() < context_.card().memory_bytes * 3 / 4)) {
      problems_.pop_back();
    }
    return problems_.emplace_front(Problem{key});
  }

  template <typename Use>
  auto on_problem(const Script& script, const Use& use)
      -> Result<std::invoke_result_t<Use, Problem&, Candidate>> {
    const auto attempt = [&] {
      context_.make_current();
      ensure(module_.has_value(), "no kernels are loaded");
      // Freeing memory waits for the card, so after a hang the workspace must outlive the error.
      workspace_ = make_workspace(context_, script);
      const Call call = [&](const Buffers& buffers) { module_->enqueue(script, buffers, context_.stream()); };
      return use(recall(script), Candidate{call, &workspace_, script.zeroed_bytes, script.timeout_seconds,
                                           script.reads_packed});
    };
    auto result = capture_error(attempt);
    if (result || result.error().kind != FailureKind::Refused) return result;
    problems_.clear();  // Memory ran out: try once more with none kept.
    return capture_error(attempt);
  }

  Context context_;
  std::optional<Instruments> instruments_;
  std::optional<Module> module_;
  Memory workspace_;
  std::list<Problem> problems_;  ///< The latest first.
};

}  // namespace

Result<std::unique_ptr<Session>> Session::open(int card) {
  const Result<std::vector<Card>>& cards = find_cards();
  if (!cards) return tl::unexpected(cards.error());
  if (card < 0 || card >= std::ssize(*cards))
    return fail(FailureKind::Missing, fmt::format("there is no GPU {}", card));
  return capture_error(
      [&]() -> std::unique_ptr<Session> { return std::make_unique<CardSession>((*cards)[card]); });
}

}  // namespace tilewright::gpu
