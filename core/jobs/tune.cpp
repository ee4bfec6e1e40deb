#include "jobs/tune.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

#include "analyze/analyze.h"
#include "cuda/emit.h"
#include "jobs/search_plan.h"
#include "language/edit.h"
#include "language/text.h"
#include "lower/lower.h"
#include "support/cores.h"
#include "support/hash.h"
#include "support/interruption.h"

namespace tilewright::jobs {
namespace {

using explore::Config;
using explore::Evaluation;
using explore::StoredResult;
using Clock = std::chrono::steady_clock;

/// For finding out, after a search in vain, what is wrong with the knobs as they are written.
constexpr double kExplanationSeconds = 1;

/// No knob can make up for a type that the card lacks.
void require_types(const std::vector<Tensor>& tensors, const Target& target) {
  for (const Tensor& tensor : tensors) {
    if (info(tensor.type).least_sm <= target.sm) continue;
    throw Refusal({},
                  fmt::format("{} is {}, which needs sm_{} or later, and this search is for {}", tensor.name,
                              name_of(tensor.type), info(tensor.type).least_sm, target.name));
  }
}

/// Evaluates candidates on every shape of a search, and keeps what it measures.
class ScheduleEvaluator : public explore::Evaluator {
 public:
  ScheduleEvaluator(const SearchPlan& plan, const TuneMachine& machine, const TuneOptions& options,
                    const CardSpec& card)
      : plan_(plan),
        machine_(machine),
        options_(options),
        target_(*card.target),
        model_{.card = card, .quick = true} {}

  std::optional<std::uint64_t> identify(const Config& config) override {
    const SearchedSchedule& searched = plan_.schedules[config.space];
    bool wanted = false;
    for (std::size_t shape = 0; shape < shapes() && !wanted; ++shape) {
      wanted = read_schedule(searched.written, plan_.overrides(config, shape), 0).has_value();
    }
    if (!wanted) return std::nullopt;
    std::string first;
    for (std::size_t shape = 0; shape < shapes(); ++shape) {
      const Result<Schedule> schedule = read_schedule(searched.text, plan_.overrides(config, shape));
      if (!schedule) return std::nullopt;
      std::string steps;
      for (const AppliedStep& step : schedule->steps) steps += step.text + '\n';
      // Steps that depend on the sample size would make each shape another kernel.
      if (shape > 0 && steps != first) return std::nullopt;
      first = std::move(steps);
    }
    return stable_hash(first);
  }

  std::optional<double> estimate(const Config& config, const std::stop_token& stop) override {
    std::vector<double> times;
    for (std::size_t shape = 0; shape < shapes(); ++shape) {
      Result<double> us = fail(FailureKind::Cancelled, "interrupted");
      const bool finished = run_until(stop, [&] {
        us = lowered(config, shape)
                 .and_then([&](const Lowered& kernel) { return analyze::analyze(kernel.program, model_); })
                 .map(&analyze::Analysis::estimated_us);
      });
      if (!finished) cut_short_ = true;
      if (!us && us.error().kind == FailureKind::Internal) note_fault(row_of(config, shape), us.error());
      if (!us) return std::nullopt;
      times.push_back(*us);
    }
    return std::max(weighted_mean(times), 1e-3);
  }

  std::optional<Evaluation> recall(const Config& config) override {
    const std::string kernel = kernel_hash(config);
    std::vector<Measurement> measurements;
    double seconds = 0;
    for (const std::optional<StoredResult>& stored : stored_.at(config)) {
      if (!stored || stored->kernel != kernel) return std::nullopt;
      measurements.push_back(stored->measurement);
      seconds += stored->search_seconds;
      if (!stored->measurement.ok) break;
    }
    Evaluation evaluation = conclude(config, kernel, std::move(measurements));
    evaluation.seconds_spent = seconds;
    return evaluation;
  }

  Result<Evaluation> measure(const Config& config, double enough_us, const std::stop_token& stop) override {
    return run(config,
               {.method = options_.method, .quick = true, .give_up_above_us = shapes() == 1 ? enough_us : 0},
               stop);
  }

  Result<Evaluation> confirm(const Config& config, const std::stop_token& stop) override {
    if (options_.survey)
      return Evaluation{.ok = true, .us = weighted_mean(latest_.at(config), &Measurement::us)};
    return run(config, {.method = options_.method}, stop);
  }

  /// The candidates of which the store has a quick measurement.
  std::vector<Config> load_stored() {
    if (options_.recorder == nullptr || options_.fresh || !machine_.bench) return {};
    for (int space = 0; space < std::ssize(plan_.spaces); ++space) {
      for (std::size_t shape = 0; shape < shapes(); ++shape) {
        StoredResult pattern =
            to_store(space, plan_.rows[shape].measurement, {.method = options_.method, .quick = true});
        pattern.measurement.device = machine_.card.name;
        for (StoredResult& result : options_.recorder->find_like(pattern)) {
          const std::optional<explore::Point> point = plan_.spaces[space].find(result.measurement.knobs);
          if (point) stored_.try_emplace({space, *point}, shapes()).first->second[shape] = std::move(result);
        }
      }
    }
    std::vector<Config> known;
    known.reserve(stored_.size());
    for (const auto& [config, results] : stored_) known.push_back(config);
    return known;
  }

  TuneProgress progress(const explore::SearchCounts& counts, const explore::Candidate* best) {
    TuneProgress now{counts, options_.seconds * static_cast<double>(shapes())};
    if (best == nullptr) return now;
    now.source = plan_.schedules[best->config.space].name;
    now.knobs = plan_.overrides(best->config, 0).knobs;
    now.us = best->us;
    const std::scoped_lock lock(mutex_);
    now.cublas_us = weighted_mean(latest_.at(best->config), &Measurement::cublas_us);
    return now;
  }

  Tuned report(const explore::SearchOutcome& outcome) {
    Tuned tuned{.evidence = outcome.confirmed ? Evidence::Confirmed : Evidence::Quick,
                .rows = plan_.rows,
                .heaviest = plan_.heaviest,
                .faults = faults_,
                .counts = outcome.counts,
                .stopped = outcome.stopped,
                .warnings = plan_.warnings};
    if (std::string warning = options_.recorder != nullptr ? options_.recorder->take_warning() : "";
        !warning.empty())
      tuned.warnings.push_back(std::move(warning));
    if (!machine_.bench) tuned.evidence = Evidence::Estimate;
    for (const explore::Candidate& candidate : outcome.ranking)
      tuned.ranking.push_back(
          written_out(candidate.config, machine_.bench ? candidate.us : candidate.estimate_us));
    for (const auto& [config, measurements] : latest_) {
      if (options_.survey) tuned.timed.push_back({written_out(config, 0), measurements});
    }
    for (std::size_t shape = 0; shape < shapes(); ++shape) {
      ResultRow& row = tuned.rows[shape];
      if (outcome.ranking.empty()) {
        explain_failure(tuned, row);
        continue;
      }
      row = row_of(outcome.ranking[0].config, shape);
      if (machine_.bench) {
        row.measurement = latest_.at(outcome.ranking[0].config)[shape];
      } else {
        row.not_run = FailureKind::Missing;
        row.measurement.failure = "not measured: this is the cost model's choice";
      }
    }
    return tuned;
  }

 private:
  [[nodiscard]] std::size_t shapes() const { return plan_.rows.size(); }

  template <typename PerShape, typename Figure = std::identity>
  [[nodiscard]] double weighted_mean(const std::vector<PerShape>& times, Figure figure = {}) const {
    double total = 0;
    double weights = 0;
    for (std::size_t shape = 0; shape < times.size(); ++shape) {
      // A list whose counts are all 0 must still rank.
      const double weight = std::max(static_cast<double>(plan_.rows[shape].count), 1e-9);
      total += weight * std::invoke(figure, times[shape]);
      weights += weight;
    }
    return total / weights;
  }

  [[nodiscard]] Result<Lowered> lowered(const Config& config, std::size_t shape) const {
    return read_schedule(plan_.schedules[config.space].text, plan_.overrides(config, shape))
        .and_then([&](const Schedule& schedule) { return lower(schedule, target_); });
  }

  /// A hash of the CUDA text without its comments, which quote the knobs. A stored result counts only while
  /// the compiler still makes the same kernel.
  [[nodiscard]] std::string kernel_hash(const Config& config) const {
    const std::string text =
        lowered(config, 0)
            .and_then([](const Lowered& kernel) {
              return capture_failure([&] { return emit_cuda(kernel.program).listing.text; });
            })
            .value_or("");
    std::string code;
    for (const std::string_view line : language::lines_of(text)) code += line.substr(0, line.find("//"));
    return fmt::format("{}:{:016x}", target_.name, stable_hash(code));
  }

  [[nodiscard]] ResultRow row_of(const Config& config, std::size_t shape) const {
    ResultRow row = plan_.rows[shape];
    row.source = plan_.schedules[config.space].name;
    row.text = plan_.schedules[config.space].text;
    row.measurement.knobs = plan_.overrides(config, shape).knobs;
    return row;
  }

  [[nodiscard]] RankedSchedule written_out(const Config& config, double us) const {
    const SearchedSchedule& searched = plan_.schedules[config.space];
    const Overrides overrides = plan_.overrides(config, plan_.heaviest);
    const Result<std::string> text = write_overrides(searched.text, overrides);
    ensure(text.has_value(), "a candidate that lowered cannot be written");
    return {searched.name, plan_.with_tuned_sizes(*text), overrides.knobs, us};
  }

  /// `measurements` are those of all the shapes, unless there is a `failure`.
  void tell_trial(const Config& config, const std::vector<Measurement>& measurements, const BenchOptions& how,
                  const std::string& failure) const {
    if (!options_.on_trial) return;
    if (!failure.empty()) return options_.on_trial({.schedule = written_out(config, 0), .failure = failure});
    const double us = weighted_mean(measurements, &Measurement::us);
    options_.on_trial({written_out(config, us),
                       us > 0 ? weighted_mean(measurements, &Measurement::cublas_us) / us : 0, !how.quick,
                       ""});
  }

  [[nodiscard]] StoredResult to_store(int space, const Measurement& measurement,
                                      const BenchOptions& how) const {
    return {.source = plan_.schedules[space].name,
            .schedule = plan_.schedules[space].text,
            .libraries = machine_.libraries,
            .method = gpu::stored_name(how),
            .measurement = measurement};
  }

  void note_fault(ResultRow row, const Failure& failure) {
    row.not_run = failure.kind;
    row.measurement.failure = failure.message();
    const std::scoped_lock lock(mutex_);
    if (failure.kind == FailureKind::Internal) faults_.push_back(std::move(row));
    last_failure_ = failure;
  }

  void keep(const Config& config, std::size_t shape, const std::string& kernel,
            const Measurement& measurement, const BenchOptions& how) {
    if (options_.recorder == nullptr) return;
    StoredResult result = to_store(config.space, measurement, how);
    result.kernel = kernel;
    result.name = plan_.rows[shape].name;
    result.count = plan_.rows[shape].count;
    std::unique_lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    result.search_seconds = std::chrono::duration<double>(now - std::exchange(last_kept_, now)).count();
    lock.unlock();
    options_.recorder->add(result);
  }

  /// `measurements` has one for each shape, up to the first that failed.
  Evaluation conclude(const Config& config, const std::string& kernel,
                      std::vector<Measurement> measurements) {
    const std::scoped_lock lock(mutex_);
    if (!measurements.back().ok) {
      faults_.emplace_back(row_of(config, measurements.size() - 1)).measurement = measurements.back();
      last_failure_ = fail(FailureKind::Wrong, measurements.back().failure).value();
      return {};
    }
    const double us = weighted_mean(measurements, &Measurement::us);
    latest_[config] = std::move(measurements);
    return {.ok = true, .us = us, .kernel = stable_hash(kernel)};
  }

  Result<Evaluation> run(const Config& config, const BenchOptions& how, const std::stop_token& stop) {
    const std::string kernel = kernel_hash(config);
    std::vector<Measurement> measurements;
    for (std::size_t shape = 0; shape < shapes() && (shape == 0 || measurements.back().ok); ++shape) {
      const Request request{plan_.schedules[config.space].text, plan_.overrides(config, shape),
                            std::string(target_.name)};
      const Result<Measurement> measured = machine_.bench(request, how, {.stop = stop});
      if (!measured) {
        const FailureKind kind = measured.error().kind;
        if (kind == FailureKind::Cancelled || kind == FailureKind::Missing || machine_.is_lost())
          return tl::unexpected(measured.error());
        note_fault(row_of(config, shape), measured.error());
        tell_trial(config, {}, how, measured.error().message());
        return Evaluation{};
      }
      keep(config, shape, kernel, *measured, how);
      measurements.push_back(*measured);
    }
    tell_trial(config, measurements, how, measurements.back().failure);
    return conclude(config, kernel, std::move(measurements));
  }

  void explain_failure(Tuned& tuned, ResultRow& row) const {
    double points = 0;
    for (const explore::Space& space : plan_.spaces) points += space.size();
    const bool tried_all = static_cast<double>(tuned.counts.visited) >= points;
    Failure reason =
        fail(FailureKind::Refused,
             tried_all
                 ? "no setting of the knobs can run this problem"
                 : fmt::format(
                       "no setting of the knobs can run this problem, of the {} that there was time to try",
                       with_commas(tuned.counts.visited)))
            .value();
    if (tuned.stopped || last_failure_) {
      reason = tuned.stopped ? *tuned.stopped : *last_failure_;
    } else if (cut_short_) {
      reason.diagnostics[0].message = "the time ran out before any kernel was generated; raise --seconds";
    } else {
      run_until(options_.stop, deadline_in(kExplanationSeconds), [&] {
        const Result<Lowered> own = lowered({0, plan_.spaces[0].origin()}, &row - tuned.rows.data());
        if (own) return;
        tuned.refusal = own.error().diagnostics;
        row.source = plan_.schedules[0].name;
        row.text = plan_.schedules[0].text;
      });
    }
    row.not_run = reason.kind;
    row.measurement.failure = reason.message();
  }

  const SearchPlan& plan_;
  const TuneMachine& machine_;
  const TuneOptions& options_;
  const Target& target_;
  analyze::Options model_;
  std::map<Config, std::vector<std::optional<StoredResult>>> stored_;

  std::atomic<bool> cut_short_ = false;  ///< An estimate was abandoned.

  std::mutex mutex_;  ///< Guards all that follows.
  std::map<Config, std::vector<Measurement>> latest_;
  std::vector<ResultRow> faults_;
  std::optional<Failure> last_failure_;
  Clock::time_point last_kept_ = Clock::now();
};

}  // namespace

CardSpec card_for(const TuneMachine& machine, const TuneOptions& options) {
  if (options.card) return *options.card;
  const Target* target = find_target(options.arch.empty() ? machine.card.arch : options.arch);
  if (target == nullptr && !options.arch.empty())
    throw Refusal({}, fmt::format("there is no architecture '{}'", options.arch));
  return gpu::spec_for(target != nullptr ? *target : default_target(), &machine.card);
}

TuneMachine::TuneMachine() : threads(usable_cores()), is_lost([] { return false; }) {}

TuneMachine::TuneMachine(Pool& pool)
    : card(pool.card()),
      libraries(explore::library_versions(pool.inventory().libraries)),
      threads(pool.width()),
      bench(std::bind_front(&Pool::bench, &pool)),
      is_lost([&pool] { return pool.is_lost(); }) {}

Result<Tuned> tune(const TuneMachine& machine, const std::vector<TuneSource>& sources,
                   const std::vector<explore::Shape>& shapes, const TuneOptions& options) {
  return capture_failure([&] {
    ensure(!shapes.empty(), "a search has no problem");
    if (options.method == gpu::Method::Sustained)
      throw Refusal({}, "a search cannot time by the method sustained; choose after-kernel or back-to-back");
    const CardSpec card = card_for(machine, options);
    std::vector<explore::Shape> on_card = shapes;
    for (explore::Shape& shape : on_card) shape.overrides.sm_count = card.sm_count;
    SearchPlan plan = plan_search(sources, on_card, options.dynamic, options.survey);
    require_types(plan.tensors, *card.target);
    for (SearchedSchedule& searched : plan.schedules)
      searched.text = language::set_arch(searched.text, card.target->name);
    ScheduleEvaluator evaluator(plan, machine, options, card);
    explore::SearchOptions how{.seconds = options.seconds * static_cast<double>(shapes.size()),
                               .threads = machine.threads,
                               .problems = static_cast<int>(shapes.size()),
                               .estimate_only = !machine.bench,
                               .has_finals = !options.survey,
                               .known = evaluator.load_stored(),
                               .stop = options.stop};
    if (options.progress) {
      how.progress = [&](const auto& counts, const auto* best) {
        options.progress(evaluator.progress(counts, best));
      };
    }
    return evaluator.report(explore::search(plan.spaces, evaluator, how));
  });
}

}  // namespace tilewright::jobs
