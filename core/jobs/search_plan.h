#pragma once

// The schedules of one search, each fitted to its problem.

#include <optional>
#include <string>
#include <vector>

#include "jobs/tune.h"

namespace tilewright::jobs {

struct SearchedSchedule {
  std::string name;
  std::string text;                 ///< What is compiled.
  std::string written;              ///< The text as given; its `require`s say which points are worth trying.
  std::vector<Overrides> problems;  ///< For each shape, without knobs.
};

struct SearchPlan {
  std::vector<SearchedSchedule> schedules;
  std::vector<explore::Space> spaces;  ///< As `schedules`.
  std::vector<ResultRow> rows;         ///< For each shape: its name, count, sizes, type and layout.
  std::size_t heaviest = 0;            ///< The shape with the most work: the sample of a dynamic kernel.
  std::vector<Tensor> tensors;         ///< Of the problem.
  PerAxis<Size> declared;              ///< The problem's sizes.
  std::vector<std::string> warnings;

  [[nodiscard]] Overrides overrides(const explore::Config& config, std::size_t shape) const;
  /// `text` with the shapes listed after each dynamic size, so that an export sends them to this kernel.
  [[nodiscard]] std::string with_tuned_sizes(std::string text) const;
};

/// Throws a Refusal if the sources cannot compete on these shapes.
SearchPlan plan_search(const std::vector<TuneSource>& sources, const std::vector<explore::Shape>& shapes,
                       const PerAxis<bool>& dynamic, const std::optional<Survey>& survey = {});

}  // namespace tilewright::jobs
