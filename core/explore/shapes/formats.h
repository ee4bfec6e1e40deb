#pragma once

// Each format's reader starts at the line that gave the format away, and reads to the end.

#include <map>
#include <string>
#include <string_view>

#include "explore/shapes.h"
#include "explore/shapes/cells.h"

namespace tilewright::explore {

/// A product D(m×n) = A(m×k) · B(k×n) as another library names it.
struct ForeignProduct {
  Sizes sizes;
  bool a_row_major = false;
  bool b_row_major = false;
  bool d_row_major = false;
  std::string a_type;
  std::string b_type;
  std::string d_type;
};

/// Turns a product of column-major matrices into the row-major one that does the same work on the same
/// memory.
void make_row_major(ShapeRow& row);

/// data_type_named, for the types that can be multiplied.
std::optional<DataType> operand_type_named(std::string_view name);

/// Gathers rows and merges repeats.
class Collector {
 public:
  /// Rows stay apart unless they agree in `unread` too: what the file says of them besides.
  void add(ShapeRow row, std::string_view unread = "");
  /// Turns the product into a row-major one, or leaves it out if it is of a type that we lack.
  void add(const ForeignProduct& product, int line);
  /// Counts an occurrence of something that the user should hear of, once.
  void note(const std::string& what, int line);
  /// For a format whose repeats say nothing of how often a problem runs.
  void ignore_repeats() { count_repeats_ = false; }

  ShapeList finish(std::string format);

 private:
  struct Note {
    int first_line = 0;
    std::int64_t times = 0;
  };

  std::vector<ShapeRow> rows_;
  std::map<std::string, std::size_t> known_;
  std::map<std::string, Note> notes_;
  bool count_repeats_ = true;
};

/// The separator with which this line is a header that has m, n and k, or 0.
char header_separator(std::string_view line);
/// The problem files that rows name are looked for in `folder`, then in the working folder.
ShapeList read_table(Lines& lines, char separator, const std::string& folder);

bool is_tunable_op_line(std::string_view line);
ShapeList read_tunable_op(Lines& lines);

bool is_cublaslt_line(std::string_view line);
ShapeList read_cublaslt_log(Lines& lines);

bool starts_json(std::string_view line);
/// A CUTLASS heuristics list, or a model's config.json.
ShapeList read_json(Lines& lines, const ListSettings& settings);

inline constexpr std::string_view kModelFormat = "Hugging Face config.json";

}  // namespace tilewright::explore
