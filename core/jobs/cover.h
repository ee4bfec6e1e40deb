#pragma once

// Finds a few kernels that together serve a whole range of one size. docs/tuning.md describes how.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "export/export.h"
#include "jobs/tune.h"
#include "language/ranges.h"

namespace tilewright::jobs {

inline constexpr int kMostCoverKernels = 8;
inline constexpr double kUsualCoverSeconds = 60;

/// "m=1..4096"
struct CoverRange {
  Axis axis = Axis::M;
  language::Range range;
};

Result<CoverRange> parse_cover_range(std::string_view text);

struct CoverKernel {
  std::string source;
  std::string text;  ///< With its knobs, the problem, the architecture and its ranges written in.
  explore::Settings knobs;
  std::vector<language::Range> ranges;
  std::string path;  ///< Where save_cover put it, or empty.
};

/// One kernel at one size of its ranges.
struct CoverPoint {
  std::size_t kernel = 0;
  ResultRow row;
  double estimated_us = 0;  ///< Only under Evidence::Estimate, where the row has no time.
};

struct Cover {
  CoverRange wanted;
  ResultRow problem;  ///< Its name, type, layout and other sizes.
  /// Confirmed: every kernel was checked, and timed beside cuBLAS, at both ends of each of its ranges.
  Evidence evidence = Evidence::Quick;
  std::vector<CoverKernel> kernels;   ///< By their first size; empty if nothing worked.
  std::vector<CoverPoint> points;     ///< By size.
  std::vector<language::Range> gaps;  ///< What no kernel serves.
  std::string why_gaps;
  std::vector<ResultRow> faults;  ///< As Tuned::faults.
  explore::SearchCounts counts;
  std::optional<Failure> stopped;
  std::vector<std::string> warnings;
};

struct CoverProgress {
  std::string stage;  ///< "searching", "comparing", "confirming"
  double seconds = 0;
  double budget_seconds = 0;
  int measured = 0;
};

struct CoverOptions {
  CoverRange wanted;
  /// Its `seconds` are for the whole range. Its `dynamic`, `progress` and `on_trial` are not used.
  TuneOptions search{.seconds = kUsualCoverSeconds};
  /// Both are told on the calling thread: several times a second, and whenever the choice has been made anew.
  std::function<void(const CoverProgress&)> progress;
  std::function<void(const Cover&)> on_draft;
};

/// The sources and the shape are as for `tune`; the shape's own size along the range's axis is ignored. A
/// search that is stopped gives the best cover so far.
Result<Cover> cover(const TuneMachine& machine, const std::vector<TuneSource>& sources,
                    const explore::Shape& shape, const CoverOptions& options);

/// One shape for each group of those that differ only along that axis.
std::vector<explore::Shape> shapes_to_cover(const std::vector<explore::Shape>& shapes, Axis axis);

/// The covers whose kernels a results file has rows of, one for each problem.
std::vector<Cover> covers_in(const Results& results);

/// Its kernels, ready to be exported.
Result<std::vector<ScheduledProgram>> programs_of(const Cover& cover, const Target& target);

/// "qkv_m1-4096x6144x4096_bf16_nt_3.tw", for the kernel with the index 2.
std::string cover_file_name(const Cover& cover, std::size_t kernel);

/// Writes each kernel into the folder, and notes its path. An earlier cover of the same problem and range is
/// replaced whole.
Result<void> save_cover(Cover& cover, const std::string& folder);

}  // namespace tilewright::jobs
