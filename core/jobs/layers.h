#pragma once

// A model's layers at several counts of tokens: finds their kernels, adds up their times and exports them.

#include <functional>
#include <string>
#include <vector>

#include "jobs/export.h"
#include "jobs/tune.h"

namespace tilewright::jobs {

/// One row of a shape list.
struct Layer {
  std::vector<explore::Shape> shapes;  ///< At each count of tokens.
  /// For each of those, once it is known. An estimate has a time, and is not `ok`.
  std::vector<ResultRow> rows;
  std::vector<std::string> kernels;  ///< The schedules that one launcher chooses from.
};

/// Every variable of the list takes each of the counts.
Result<std::vector<Layer>> layers_of(const explore::ShapeList& list, const std::vector<std::int64_t>& tokens);

/// How many searches serve_layer makes, each of TuneOptions::seconds.
int searches_for(const Layer& layer);

enum class Serving : std::uint8_t {
  Tuned,    ///< A kernel for each count.
  Covered,  ///< A few that serve every count from the least to the greatest, where only m follows it.
};

/// Finds a layer's kernels among the built-in schedules, and times them at each count. `on_seconds` is told
/// how much of its time has passed. It fails only if the search is stopped: a refusal costs a row.
Result<Layer> serve_layer(const TuneMachine& machine, Layer layer, Serving serving,
                          const TuneOptions& options, const std::function<void(double)>& on_seconds);

/// A launcher for each layer that has kernels, and their schedules; nothing is written.
Result<std::vector<ExportedFile>> export_layers(const std::vector<Layer>& layers, const CardSpec& card,
                                                const std::string& folder);

}  // namespace tilewright::jobs
