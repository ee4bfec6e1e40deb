#pragma once

// Searches schedules' knobs for the fastest kernel of a problem. docs/tuning.md describes how.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "explore/search.h"
#include "explore/shapes.h"
#include "jobs/pool.h"
#include "jobs/recorder.h"
#include "jobs/results.h"

namespace tilewright::jobs {

struct TuneSource {
  std::string name;
  std::string text;
};

/// Where candidates run.
struct TuneMachine {
  /// Nowhere: the search ranks by the cost model alone, on this machine's cores.
  TuneMachine();
  /// The pool must outlive it.
  explicit TuneMachine(Pool& pool);

  gpu::Card card;
  std::string libraries;
  int threads = 1;
  std::function<Result<Measurement>(const Request&, const BenchOptions&, const Control&)> bench;
  /// Whether a failure means that no further candidate can run.
  std::function<bool()> is_lost;
};

struct TuneProgress {
  explore::SearchCounts counts;
  double budget_seconds = 0;
  /// The best so far, by its quick time; `us` is 0 until there is one.
  std::string source;
  explore::Settings knobs;
  double us = 0;
  double cublas_us = 0;
};

struct RankedSchedule {
  std::string source;
  std::string text;  ///< With its knobs, the problem and the architecture written in.
  explore::Settings knobs;
  double us = 0;  ///< Over several shapes, the mean weighted by count.
};

/// A candidate that was measured, or that failed.
struct Trial {
  RankedSchedule schedule;
  double speedup = 0;      ///< cuBLAS's time over its own, or 0.
  bool confirmed = false;  ///< A finalist, timed afresh and with care.
  std::string failure;
};

/// A search for the candidates of a cover. Their kernels take every value of one size, and none is confirmed.
struct Survey {
  Axis axis = Axis::M;
  std::optional<std::int64_t> max;
  std::optional<RankedSchedule> start;  ///< Searches only this one's source, beginning with its knobs.
};

struct TuneOptions {
  double seconds = 10;           ///< For each shape.
  std::string arch;              ///< Empty: the card's, else sm_90a.
  std::optional<CardSpec> card;  ///< To make kernels for, in place of the machine's and of `arch`.
  /// Sizes that become run-time arguments of the one kernel that serves all the shapes.
  PerAxis<bool> dynamic;
  Recorder* recorder = nullptr;              ///< Keeps every measurement, and resumes from those that it has.
  bool fresh = false;                        ///< Ignores what the store has.
  gpu::Method method = gpu::kDefaultMethod;  ///< Of every time in the search.
  std::stop_token stop;
  /// Told about ten times a second, on the calling thread.
  std::function<void(const TuneProgress&)> progress;
  /// Told of each measurement as it arrives, on any thread.
  std::function<void(const Trial&)> on_trial;
  std::optional<Survey> survey;
};

/// The card that a search makes kernels for. It throws a Refusal if there is no such architecture.
CardSpec card_for(const TuneMachine& machine, const TuneOptions& options);

enum class Evidence : std::uint8_t {
  Estimate,  ///< The cost model's figures: nothing was measured.
  Quick,     ///< The search was stopped before its finalists were timed afresh.
  Confirmed,
};

struct TimedSchedule {
  RankedSchedule schedule;
  std::vector<Measurement> measurements;  ///< For each shape.
};

struct Tuned {
  Evidence evidence = Evidence::Confirmed;
  std::vector<RankedSchedule> ranking;  ///< Best first; empty if nothing worked.
  /// The winner on each shape. A row is not `ok`, and says why, if there is no measured winner.
  std::vector<ResultRow> rows;
  std::size_t heaviest =
      0;  ///< The row with the most work, whose sizes are the samples in the ranking's texts.
  /// Candidates that were wrong, faulted, hung or broke the compiler. Each is a bug in Tilewright.
  std::vector<ResultRow> faults;
  explore::SearchCounts counts;
  std::optional<Failure> stopped;  ///< Cancelled, or the GPU was lost.
  /// Why the first of the sources cannot run this problem as written, if no point of any can.
  Diagnostics refusal;
  std::vector<std::string> warnings;  ///< Of what the search changed or held, and of the store.
  std::vector<TimedSchedule> timed;   ///< Of a survey: every candidate that worked.
};

/// Indices of the shapes that differ only in those sizes, in order of first appearance. With no such size,
/// each shape stands alone.
std::vector<std::vector<std::size_t>> group_shapes(const std::vector<explore::Shape>& shapes,
                                                   const PerAxis<bool>& dynamic);

/// Finds one kernel for one such group. With no sources it searches the built-in schedules, for the shapes'
/// problem or else a plain product. A knob in a shape's overrides is held fixed in the sources that have it.
/// It fails if a source's declarations are refused.
Result<Tuned> tune(const TuneMachine& machine, const std::vector<TuneSource>& sources,
                   const std::vector<explore::Shape>& shapes, const TuneOptions& options);

}  // namespace tilewright::jobs
