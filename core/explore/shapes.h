#pragma once

// Lists of problems, as users bring them. docs/shapes.md describes the formats.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schedule/problem.h"
#include "schedule/schedule.h"
#include "support/result.h"

namespace tilewright::explore {

/// A size as a list gives it: "4096", "tokens" or "8*tokens".
struct SizeTerm {
  std::int64_t factor = 1;
  std::string variable;  ///< Empty for a number.

  /// Nothing if `text` is none of those.
  static std::optional<SizeTerm> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

/// One row-major problem. What a row leaves out is the schedule's to say.
struct ShapeRow {
  std::string name;
  PerAxis<std::string> sizes;  ///< Each a SizeTerm's text, or (for b) empty.
  std::optional<DataType> type;
  std::string layout;
  std::int64_t count = 1;
  int line = 0;                                ///< Where it first appears.
  std::shared_ptr<const ProblemFile> problem;  ///< Null: the schedule's own.
};

struct ShapeList {
  std::string format;          ///< "CSV", "cuBLASLt log", ...
  std::vector<ShapeRow> rows;  ///< In order of appearance, with repeats merged into `count`.
  Diagnostics warnings;        ///< What was left out.

  /// The words that stand in place of sizes, in order of appearance.
  [[nodiscard]] std::vector<std::string> variables() const;
};

/// What a model's config.json leaves open.
struct ListSettings {
  int tensor_parallel = 1;       ///< The list is one GPU's share. Above 1, other formats are refused.
  std::optional<DataType> type;  ///< For the unquantised layers, in place of the model's own.
  /// A row whose problem is not built in is left out, with a warning. For a list that is only to be printed
  /// it can stay, with a problem that has a name and no text.
  bool only_printed = false;
};

/// Reads a list in any known format, a line at a time. A refusal's span gives the line. A folder stands for
/// the config.json in it.
Result<ShapeList> read_shape_list(const std::string& path, const ListSettings& settings = {});
Result<ShapeList> parse_shape_list(std::string_view text, const ListSettings& settings = {});

/// The list as Tilewright's own CSV.
std::string write_shape_list(const ShapeList& list);

/// One cell of a CSV that a spreadsheet shows as this text, and never takes for a formula, number or date.
std::string csv_text(std::string_view text);

/// "tile_m=64,stages=3", as --set takes it.
std::string knobs_text(const std::map<std::string, std::string>& knobs);

/// parse_type, and the spellings of other libraries, such as "torch.float16" and "R_16F".
std::optional<DataType> data_type_named(std::string_view name);

/// A problem with every size known.
struct Shape {
  std::string name;
  std::int64_t count = 1;
  Overrides overrides;
  std::shared_ptr<const ProblemFile> problem;  ///< Null: the schedule's own.
  std::optional<GroupRouting> routing;         ///< For a schedule's own problem.

  /// `text` with the problem or the routing written in, if there is one. The overrides are still to be
  /// applied.
  [[nodiscard]] Result<std::string> schedule_from(const std::string& text, bool keep_lines = false) const;
  [[nodiscard]] std::string problem_name() const { return problem ? problem->name : ""; }
};

struct SizeOptions {
  /// As --size takes them: "m=100,n=64", "tokens=1,16,128", "m=1..4096", "k=128..1024:128",
  /// "m=n=k=512..8192".
  std::string sizes;
  int samples = 0;  ///< If not 0, this many points are drawn from the ranges, in place of walking them.
  std::uint64_t seed = 1;
};

/// The problems that a list (or, if it is null, a schedule alone) stands for: each row, at every combination
/// of the values that it uses. What a row says wins over `base` and `options`.
Result<std::vector<Shape>> expand_shapes(const ShapeList* list, const SizeOptions& options,
                                         const Overrides& base = {});

}  // namespace tilewright::explore
