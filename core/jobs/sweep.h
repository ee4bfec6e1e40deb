#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "jobs/results.h"
#include "runner/runner.h"

namespace tilewright::jobs {

struct SweepPoint {
  Request request;
  std::string source;  ///< These pass into the point's ResultRow.
  std::string name;
  std::int64_t count = 1;
  std::string problem;
};

/// The point at which the schedule of `request` meets a shape. Its lines stay where they were.
SweepPoint sweep_point(Request request, std::string source, const explore::Shape& shape);

struct Sweep {
  Results results;                 ///< The points that finished, in the order given.
  std::optional<Failure> stopped;  ///< Why the rest did not: cancelled, no GPU, or no worker.
};

using OnPoint = std::function<void(std::size_t index, const ResultRow& row)>;

/// Measures each point, compiling ahead on the runner's cores. A point that is refused or wrong costs only
/// its row. `on_point` is told of each row in order, on the calling thread.
Sweep sweep(Runner& runner, const std::vector<SweepPoint>& points, const BenchOptions& options = {},
            const OnPoint& on_point = {}, const Control& control = {});

}  // namespace tilewright::jobs
