#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "cli/commands.h"
#include "cli/cover_report.h"
#include "cli/inputs.h"
#include "cli/results_report.h"
#include "cli/search_report.h"
#include "explore/shapes/cells.h"
#include "export/export.h"
#include "jobs/tune_list.h"
#include "support/file.h"

namespace tilewright::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kLeastCheckSeconds = 0.5;

PerAxis<bool> dynamic_axes(const Options& options) {
  PerAxis<bool> dynamic;
  for (const std::string& list : options.dynamic) {
    for (const std::string_view name : explore::split_at(list, ',')) {
      const std::optional<Axis> axis = parse_axis(name);
      if (!axis) throw refusal(fmt::format("--dynamic has '{}'; it takes b, m, n and k", name));
      dynamic[*axis] = true;
    }
  }
  return dynamic;
}

std::string best_text(const std::string& source, const explore::Settings& knobs, double us,
                      double cublas_us) {
  return fmt::format("{:.2f} us{}, {} {}", us,
                     cublas_us > 0 ? fmt::format(", {:.3f}x cuBLAS", cublas_us / us) : "", stem_of(source),
                     explore::knobs_text(knobs));
}

Json search_json(const jobs::Tuned& tuned) {
  const bool estimate = tuned.evidence == jobs::Evidence::Estimate;
  Json object{{"estimate", estimate},
              {"confirmed", tuned.evidence == jobs::Evidence::Confirmed},
              {"search", to_json(tuned.counts)},
              {"ranking", Json::array()},
              {"faults", faults_json(tuned.faults)}};
  for (const jobs::RankedSchedule& ranked : tuned.ranking) {
    object["ranking"].push_back(
        {{"source", ranked.source}, {"knobs", ranked.knobs}, {estimate ? "estimated_us" : "us", ranked.us}});
  }
  return object;
}

std::string estimate_text(const jobs::Tuned& tuned) {
  Table table("rll");
  table.add({"estimated us", "schedule", "knobs"});
  for (const jobs::RankedSchedule& ranked : tuned.ranking) {
    table.add({fmt::format("{:.1f}", ranked.us), stem_of(ranked.source), explore::knobs_text(ranked.knobs)});
  }
  const std::string others =
      tuned.rows.size() == 1 ? "" : fmt::format(" and {} more, as a weighted mean", tuned.rows.size() - 1);
  return fmt::format("\n{}{}: the best of {} legal points\n{}", problem_text(tuned.rows[tuned.heaviest]),
                     others, with_commas(tuned.counts.legal), table.text());
}

/// Tunes the whole list on one kind of card, and tells of it.
class ListReport {
 public:
  ListReport(const Options& options, const std::vector<Source>& sources,
             const std::vector<explore::Shape>& shapes, jobs::Results blank, std::string folder)
      : options_(options),
        sources_(sources),
        shapes_(shapes),
        results_(std::move(blank)),
        folder_(std::move(folder)) {}

  void run(const jobs::TuneMachine& machine, jobs::TuneOptions how, Clock::time_point start) {
    estimated_ = !machine.bench;
    std::string place;
    how.progress = [&](const jobs::TuneProgress& now) {
      show_progress(fmt::format(
          "{} {:.1f}/{:.1f} s, {} legal of {}, {} timed{}", place, now.counts.seconds, now.budget_seconds,
          now.counts.legal, now.counts.visited, now.counts.measured + now.counts.recalled,
          now.us > 0 ? "; best " + best_text(now.source, now.knobs, now.us, now.cublas_us) : ""));
    };
    const jobs::ListOptions list{
        .folder = folder_,
        .set_up_seconds = std::chrono::duration<double>(Clock::now() - start).count(),
        .on_start =
            [&](const jobs::ListedSearch& search) {
              place = fmt::format("[{}/{}]", search.number + 1, search.searches);
            },
        .on_result = [&](const jobs::ListedSearch& search,
                         const jobs::Tuned& tuned) { take(tuned, search.shapes, place); }};
    must(jobs::tune_list(machine, tune_sources(sources_), shapes_, how, list));
    for (auto& [index, row] : rows_) results_.rows.push_back(std::move(row));
  }

  [[nodiscard]] Json json() const {
    Json object = search_results_json(results_, estimated_);
    std::size_t row = 0;
    for (const auto& [index, details] : details_) object["results"][row++].update(details);
    add_outcome(object, failure());
    return object;
  }

  [[nodiscard]] std::string text() const {
    return estimated_ ? fmt::format("{}\n{}", kEstimateNote, estimates_)
                      : results_text(results_, Totals::Together);
  }

  [[nodiscard]] std::optional<Failure> failure() const {
    return estimated_ && !stopped_ ? refused_ : failure_of(results_, stopped_);
  }

  void save() const {
    if (!folder_.empty() && !estimated_ && !results_.rows.empty())
      must(save_file(folder_ + "/results.json", json_text(json())));
  }

  void tell_why_stopped() const {
    if (!stopped_) return;
    if (!estimated_ && !options_.no_store)
      print_error("The same command, without --fresh, resumes the search.\n");
    print_diagnostics(stopped_->diagnostics);
  }

 private:
  void take(const jobs::Tuned& tuned, const std::vector<std::size_t>& group, const std::string& place) {
    stopped_ = tuned.stopped;
    tell_faults(tuned.faults);
    const jobs::ResultRow& first = tuned.rows[tuned.heaviest];
    for (const std::string& warning : tuned.warnings) {
      if (told_.insert(warning).second) warn(warning);
    }
    if (tuned.ranking.empty()) {
      if (stopped_) return;
      refused_ =
          fail(FailureKind::Refused, fmt::format("{}: {}", problem_text(first), first.measurement.failure))
              .value();
      if (!sources_.empty()) print_diagnostics(tuned.refusal, {sources_[0].name, first.text});
      print_diagnostics(refused_->diagnostics);
    } else {
      if (estimated_) estimates_ += estimate_text(tuned);
      const jobs::RankedSchedule& best = tuned.ranking[0];
      if (!estimated_) {
        print_error(fmt::format(
            "{} {}: {} ({} timed{} in {:.1f} s{})\n", place, problem_text(first),
            best_text(best.source, best.knobs, first.measurement.us(), first.measurement.cublas_us()),
            tuned.counts.measured,
            tuned.counts.recalled > 0 ? fmt::format(", {} recalled", tuned.counts.recalled) : "",
            tuned.counts.seconds,
            tuned.evidence == jobs::Evidence::Quick ? "; a quick time, NOT confirmed" : ""));
        for (const Diagnostic& warning : first.measurement.warnings) {
          if (!told_.contains(warning.message)) print_diagnostics({warning}, {first.source, first.text});
        }
      }
    }
    for (std::size_t i = 0; i < group.size(); ++i) {
      rows_[group[i]] = tuned.rows[i];
      details_[group[i]] = search_json(tuned);
    }
  }

  const Options& options_;
  const std::vector<Source>& sources_;
  const std::vector<explore::Shape>& shapes_;
  jobs::Results results_;
  std::string folder_;
  bool estimated_ = false;
  std::map<std::size_t, jobs::ResultRow> rows_;  ///< By the index of their shape.
  std::map<std::size_t, Json> details_;
  std::set<std::string> told_;
  std::string estimates_;
  std::optional<Failure> refused_;  ///< Of a shape that no candidate suits.
  std::optional<Failure> stopped_;
};

/// A mistake in a file is shown against its text at once, rather than found by searching in vain.
void check_sources(const std::vector<Source>& sources, std::vector<explore::Shape> shapes, double seconds) {
  for (explore::Shape& shape : shapes) {
    if (sources.size() > 1) shape.overrides.knobs.clear();
  }
  for (const Source& source : sources) {
    const Source shown = input_of(source, shapes.back()).source;
    const auto is_declared = [&](const explore::Shape& shape) {
      return write_overrides(input_of(source, shape).source.text, shape.overrides).has_value();
    };
    if (std::ranges::none_of(shapes, is_declared))
      must(write_overrides(shown.text, shapes.back().overrides), shown);
    Diagnostics errors = jobs::lasting_errors(source.text, shapes, seconds, interruptible().stop);
    if (!errors.empty() && sources.size() == 1) throw Stop({FailureKind::Refused, errors}, shown);
    for (Diagnostic& error : errors) error.severity = Severity::Warning;
    print_diagnostics(errors, shown);
  }
}

/// Each shape at sizes throughout the range, as a schedule may suit only a part of it.
std::vector<explore::Shape> across(const std::vector<explore::Shape>& shapes,
                                   const jobs::CoverRange& wanted) {
  std::vector<explore::Shape> spread;
  for (const explore::Shape& shape : shapes) {
    for (std::int64_t size = 1; size < wanted.range.last; size *= 4)
      spread.emplace_back(shape).overrides.sizes[wanted.axis] = size;
    spread.push_back(shape);
  }
  return spread;
}

std::vector<std::unique_ptr<jobs::Pool>> find_pools(const std::vector<std::unique_ptr<Runner>>& runners,
                                                    const Options& options) {
  if (options.estimate) return {};
  std::vector<Runner*> pointers;
  pointers.reserve(runners.size());
  for (const auto& runner : runners) pointers.push_back(runner.get());
  auto pools = jobs::Pool::gather(pointers, {interruptible().stop, warn});
  if (pools || pools.error().kind != FailureKind::Missing) return must(std::move(pools));
  warn(pools.error().message());
  return {};
}

}  // namespace

int run_tune(const Options& options) {
  Clock::time_point start = Clock::now();
  const std::vector<Source> sources = read_sources(options);
  const std::optional<jobs::CoverRange> wanted = range_to_cover(options);
  const std::vector<explore::Shape> shapes = shapes_of(options);
  const double seconds =
      options.seconds.value_or(wanted ? jobs::kUsualCoverSeconds : jobs::TuneOptions().seconds);
  check_sources(sources, wanted ? across(shapes, *wanted) : shapes,
                std::max(seconds / 4, kLeastCheckSeconds));
  jobs::TuneOptions how{.seconds = seconds,
                        .arch = request_of({}, options).arch,
                        .card = named_card(options),
                        .dynamic = dynamic_axes(options),
                        .fresh = options.fresh,
                        .method = options.method,
                        .stop = interruptible().stop};
  const std::vector<std::unique_ptr<Runner>> runners = open_runners(options);
  const std::vector<std::unique_ptr<jobs::Pool>> pools = find_pools(runners, options);
  const std::unique_ptr<jobs::Recorder> recorder = pools.empty() ? nullptr : open_recorder(options);
  if (recorder) recorder->name_run(options.cover.empty() ? "tune" : "tune --cover " + options.cover);
  how.recorder = recorder.get();
  if (pools.empty()) {
    const Options own = sources.empty() ? options : with_arch_of(sources[0], options);
    how.arch = request_of({}, own).arch;
    if (options.estimate) how.card = card_of(own, *runners[0]);
  }

  // Times of different kinds of card are never compared: each kind gets a search, and winners, of its own.
  Json object;
  std::optional<Failure> failure;
  for (std::size_t i = 0; i < std::max<std::size_t>(pools.size(), 1) && !how.stop.stop_requested(); ++i) {
    jobs::Pool* pool = pools.empty() ? nullptr : pools[i].get();
    const bool own_folder = pools.size() > 1 && !options.output.empty();
    const std::string folder = options.output + (own_folder ? "/" + launcher_name(pool->card().name) : "");
    if (!folder.empty()) must(make_folders(folder));
    const jobs::Results blank =
        pool != nullptr ? jobs::begin_results(pool->inventory(), pool->card().index, options.method)
                        : jobs::begin_results({}, 0, options.method);
    const auto conduct = [&](auto report) {
      report.run(pool != nullptr ? jobs::TuneMachine(*pool) : jobs::TuneMachine(), how, start);
      start = Clock::now();
      if (!options.json) print(report.text());
      (i == 0 ? object : object["other_devices"].emplace_back()) = report.json();
      report.save();
      report.tell_why_stopped();
      if (!failure) failure = report.failure();
    };
    wanted ? conduct(CoverReport(*wanted, sources, shapes, blank, folder))
           : conduct(ListReport(options, sources, shapes, blank, folder));
  }
  if (object.is_null()) throw Stop(interruption(), {});
  if (!failure && how.stop.stop_requested()) failure = interruption();
  add_outcome(object, failure);
  if (options.json) print_json(object);
  return failure ? static_cast<int>(failure->kind) : 0;
}

}  // namespace tilewright::cli
