#pragma once

// The results file: the object that `bench --json` prints and `bench -o` saves.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "explore/shapes.h"
#include "runner/messages.h"

namespace tilewright::jobs {

inline constexpr int kResultsVersion = 2;

struct ResultRow {
  std::string source;  ///< The schedule's file name, for a legend.
  std::string
      text;  ///< The schedule. With the measurement's sizes, type, layout and knobs, it gives the kernel.
  std::string name;  ///< The shape's, or empty.
  std::int64_t count = 1;
  std::string schedule_path;  ///< Where `tune -o` wrote the winner, or empty.
  /// Set if the schedule was refused at this point, or the worker failed; `measurement.failure` says why.
  std::optional<FailureKind> not_run;
  Measurement measurement;
  std::string problem;  ///< The name or path of the problem file that `text` has written in, or empty.
};

/// As much as a shape says of its row before anything is read or measured.
ResultRow row_for(const explore::Shape& shape);

struct Results {
  std::string date;  ///< "2026-03-01T09:30:00Z"
  std::string tilewright_version;
  gpu::Card card;
  std::vector<gpu::Library> libraries;  ///< Names and versions.
  gpu::Method method = gpu::kDefaultMethod;
  std::vector<ResultRow> rows;
};

/// As Results::date has it.
std::string date_now();

/// No rows yet; dated now, for that card of that machine.
Results begin_results(const gpu::Inventory& inventory, int gpu, gpu::Method method);

std::string write_results(const Results& results);

/// Refuses text that is damaged, of another kind or of a newer version.
Result<Results> read_results(std::string_view text);

}  // namespace tilewright::jobs
