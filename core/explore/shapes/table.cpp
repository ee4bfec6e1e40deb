// Lists with a header row: Tilewright's own CSV, and the CUTLASS profiler's.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>

#include "explore/shapes/columns.h"
#include "explore/shapes/formats.h"

namespace tilewright::explore {
namespace {

constexpr std::size_t kLongestHeader = 1 << 16;
constexpr std::size_t kLongestName = 400;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

Cells in_lowercase(Cells cells) {
  for (std::string& cell : cells) cell = lowercase(cell);
  return cells;
}

/// Takes Markdown's emphasis off the cells of a table between bars: "**M**", "`qkv`".
Cells without_emphasis(Cells cells, char separator) {
  for (std::string& cell : cells) {
    while (separator == '|' && cell.size() > 2 && cell.front() == cell.back() &&
           (cell.front() == '*' || cell.front() == '`'))
      cell = cell.substr(1, cell.size() - 2);
  }
  return cells;
}

class Table {
 public:
  Table(Lines& lines, char separator, std::string folder)
      : lines_(lines),
        separator_(separator),
        folder_(std::move(folder)),
        header_(in_lowercase(read_cells())) {
    while (header_.back().empty()) header_.pop_back();
    repeated_header_ = header_;
    header_line_ = lines.number();
  }

  ShapeList read() {
    const bool profiler = has("operationkind") || has("gemm_kind");
    if (profiler) collector_.ignore_repeats();
    if (!profiler) name_own_columns();
    while (next_row()) profiler ? add_profiler_row() : add_own_row();
    return collector_.finish(profiler ? "CUTLASS profiler CSV" : "CSV");
  }

 private:
  Cells read_cells() { return without_emphasis(read_row(lines_, separator_), separator_); }

  [[nodiscard]] bool has(std::string_view column) const { return std::ranges::count(header_, column) > 0; }

  void name_own_columns() {
    header_ = column_names(repeated_header_);
    for (std::size_t i = 0; i < header_.size(); ++i) {
      if (header_[i].empty() && !repeated_header_[i].empty()) {
        collector_.note(fmt::format("the column {} is not used", quoted_cell(repeated_header_[i])),
                        header_line_);
      } else if (!header_[i].empty() && std::ranges::count(header_, header_[i]) > 1) {
        lines_.refuse(fmt::format("two columns give '{}'; remove one", header_[i]));
      }
    }
    if ((has("transa") || has("transb")) && !has("major")) {
      collector_.note(
          "the transposes are read as those of row-major matrices; if these are BLAS's arguments, add "
          "a column 'major' that says 'col'",
          header_line_);
    }
  }

  /// A rule under a header, or the prose round a table between bars.
  [[nodiscard]] bool is_decoration(std::string_view line) const {
    return line.starts_with("```") || line.find_first_not_of("|-=:+ ") == std::string_view::npos ||
           (separator_ == '|' && (line.starts_with("<!--") || line.find('|') == std::string_view::npos));
  }

  /// Variables may be called m, n and k, in their own columns.
  [[nodiscard]] bool is_another_header(const Cells& cells) const {
    bool moved = false;
    for (const std::string_view axis : {"m", "n", "k"}) {
      if (std::ranges::count(cells, axis) == 0) return false;
      moved = moved || lowercase(cell(axis)) != axis;
    }
    return moved;
  }

  bool next_row() {
    while (lines_.advance()) {
      const std::string_view line = trimmed(lines_.text());
      line_ = lines_.number();
      if (line.starts_with('#') && split_cells(line, separator_).value_or(Cells()).size() == header_.size())
        collector_.note("left out a row that starts with '#', as a comment; put such a name in quotes",
                        line_);
      if (line.starts_with('#') || is_decoration(line)) continue;
      cells_ = read_cells();
      while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
      const Cells lower = in_lowercase(cells_);
      if (cells_.empty() || lower == repeated_header_) continue;
      if (is_another_header(lower)) {
        refuse(
            fmt::format("this looks like a header with other columns than that on line {}; give each table a "
                        "file of its own",
                        header_line_));
      }
      if (cells_.size() > header_.size()) {
        refuse(
            fmt::format("this row has {} cells, but the header on line {} has {}; put a number or a name "
                        "that holds the separator in quotes",
                        cells_.size(), header_line_, header_.size()));
      }
      return true;
    }
    return false;
  }

  [[noreturn]] void refuse(const std::string& message) const { throw Refusal({line_, 1, 0}, message); }

  [[nodiscard]] std::string_view cell(std::string_view column) const {
    const std::size_t index = std::ranges::find(header_, column) - header_.begin();
    return index < cells_.size() ? std::string_view(cells_[index]) : "";
  }

  [[nodiscard]] std::int64_t number(std::string_view column) const {
    if (cell(column).empty()) refuse(fmt::format("this row has no {}", column));
    const Result<std::int64_t> value = whole_number(cell(column), separator_ == ';');
    if (!value)
      refuse(fmt::format("{} is {}, {}", column, quoted_cell(cell(column)), value.error().message()));
    return *value;
  }

  [[nodiscard]] std::string size(Axis axis) const {
    const std::string_view text = cell(name_of(axis));
    if (axis == Axis::B && text.empty()) return "";
    const bool is_gap =
        is_among(lowercase(text), {"nan", "inf", "infinity", "na", "null", "none", "true", "false"});
    const SizeTerm term = SizeTerm::parse(text).value_or(SizeTerm{});
    const bool is_variable = !term.variable.empty() && !is_gap && text.size() <= kLongestName;
    return is_variable ? term.text() : std::to_string(number(name_of(axis)));
  }

  /// Null, with a note, for one that cannot be used.
  std::shared_ptr<const ProblemFile> problem_named(const std::string& name) {
    if (problems_.contains(name)) return problems_.at(name);
    Result<ProblemFile> found = find_problem(name, folder_);
    if (!found) found = find_problem(name).or_else([&](const Failure&) { return found; });
    const Result<Diagnostics> checked =
        found.and_then([](const ProblemFile& file) { return check_problem(file.text); });
    if (checked) return problems_[name] = std::make_shared<const ProblemFile>(*std::move(found));
    const int line = checked.error().diagnostics.front().span.line;
    collector_.note(
        fmt::format("left out a row whose problem is {}: {}{}", quoted_cell(name),
                    line > 0 ? fmt::format("on its line {}, ", line) : "", checked.error().message()),
        line_);
    return nullptr;
  }

  void add_own_row() {
    const auto first = std::ranges::find_if(cells_, [](const std::string& text) { return !text.empty(); });
    if (is_among(lowercase(*first), {"total", "totals", "total:", "grand total"})) {
      refuse("this looks like a row of totals, not a shape; remove it, or give it another name");
    }
    if (cell("name").size() > kLongestName)
      refuse(fmt::format("the name is longer than {} bytes", kLongestName));
    ShapeRow row{.name = printable(unprotected(cell("name"))),
                 .type = operand_type_named(cell("dtype")),
                 .line = line_};
    if (!row.type && !cell("dtype").empty()) {
      collector_.note(fmt::format("left out a row whose dtype is {}, which Tilewright cannot multiply",
                                  quoted_cell(cell("dtype"))),
                      line_);
      return;
    }
    if (!cell("problem").empty()) {
      row.problem = problem_named(printable(unprotected(cell("problem"))));
      if (!row.problem) return;
    }
    for (const Axis axis : kAxes) row.sizes[axis] = size(axis);
    if (!cell("count").empty()) row.count = number("count");
    const bool by_columns = column_major("major").value_or(false);
    row.layout = layout(by_columns);
    if (by_columns) make_row_major(row);
    std::string unread;
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      if (header_[i].empty() && !cells_[i].empty()) unread += fmt::format("{}:{}\n", i, cells_[i]);
    }
    collector_.add(std::move(row), unread);
  }

  [[nodiscard]] std::optional<bool> column_major(std::string_view column) const {
    const std::optional<bool> answer = is_column_major(cell(column));
    if (!answer && !cell(column).empty())
      refuse(fmt::format("{} is {}; it must be row or col", column, quoted_cell(cell(column))));
    return answer;
  }

  /// What the row's columns say together, of matrices that are stored `by_columns` unless transposed.
  [[nodiscard]] std::string layout(bool by_columns) const {
    std::string letters = lowercase(cell("layout"));
    if (!is_among(letters, {"", "nn", "nt", "tn", "tt"}))
      refuse(fmt::format("layout is {}; it must be nn, nt, tn or tt", quoted_cell(cell("layout"))));
    letters.resize(2, '?');
    for (const char operand : {'a', 'b'}) {
      char& letter = letters[operand - 'a'];
      const std::string transposed = fmt::format("trans{}", operand);
      std::optional<char> own = transposition_named(cell(transposed));
      if (!own && !cell(transposed).empty())
        refuse(fmt::format("{} is {}; it must be N or T", transposed, quoted_cell(cell(transposed))));
      if (column_major(fmt::format("layout_{}", operand)).value_or(by_columns) != by_columns)
        own = own == 't' ? 'n' : 't';
      else if (!own && !cell(fmt::format("layout_{}", operand)).empty())
        own = 'n';
      if (own && letter != '?' && letter != own)
        refuse("this row's layout and its transposes disagree; remove one of those columns");
      letter = own.value_or(letter);
    }
    if (letters == "??") return "";
    std::ranges::replace(letters, '?', 'n');
    return letters;
  }

  /// Whether the kernel rounds f32 operands. CUTLASS's "s1688gemm" adds three tf32 products, to be as exact
  /// as f32.
  [[nodiscard]] bool multiplies_in_tf32() const {
    const std::string kernel = lowercase(cell("operation"));
    if (kernel.find("tf32") != std::string::npos) return true;
    return lowercase(cell("op_class")).ends_with("tensorop") && kernel.find("s1688gemm") == std::string::npos;
  }

  /// "f16:column" as its type, and whether it is row-major.
  [[nodiscard]] std::pair<std::string, bool> operand(std::string_view column) const {
    const std::string text = lowercase(cell(column));
    const std::vector<std::string_view> parts = split_at(text, ':');
    if (parts.size() != 2 || !is_among(parts[1], {"row", "t", "column", "col", "n"})) {
      refuse(fmt::format("operand {} is {}; it must be like 'f16:row' or 'f16:column'", column,
                         quoted_cell(text)));
    }
    // The profiler writes FP8 as "fe4m3".
    return {std::string(parts[0].substr(parts[0].starts_with("fe") ? 1 : 0)),
            is_among(parts[1], {"row", "t"})};
  }

  void add_profiler_row() {
    // On standard output, other text may follow the table.
    if (cells_.size() == 1 || (has("operationkind") && lowercase(cell("operationkind")) != "gemm")) {
      collector_.note("left out a row that is no plain gemm", line_);
      return;
    }
    ForeignProduct product;
    product.sizes.values = {cell("batch_count").empty() ? 1 : number("batch_count"), number("m"), number("n"),
                            number("k")};
    std::tie(product.a_type, product.a_row_major) = operand("a");
    std::tie(product.b_type, product.b_row_major) = operand("b");
    std::tie(product.d_type, product.d_row_major) = operand(cell("d").empty() ? "c" : "d");
    if (product.a_type == "f32" && product.b_type == "f32" && multiplies_in_tf32())
      product.a_type = product.b_type = "tf32";
    collector_.add(product, line_);
  }

  Lines& lines_;
  char separator_;
  std::string folder_;
  std::map<std::string, std::shared_ptr<const ProblemFile>> problems_;  ///< By their cells.
  Cells header_;
  Cells repeated_header_;  ///< As written, for files that were joined end to end.
  int header_line_ = 0;
  Cells cells_;
  int line_ = 0;
  Collector collector_;
};

}  // namespace

char header_separator(std::string_view line) {
  if (line.size() > kLongestHeader) return 0;
  for (const char separator : {',', ';', '\t', '|'}) {
    const Cells cells =
        in_lowercase(without_emphasis(split_cells(line, separator).value_or(Cells(1)), separator));
    const bool is_comment = cells[0].starts_with('#') && cells[0] != "#";
    const auto has = [&](std::string_view column) { return std::ranges::count(cells, column) > 0; };
    if (!is_comment && has("m") && has("n") && has("k")) return separator;
  }
  return 0;
}

ShapeList read_table(Lines& lines, char separator, const std::string& folder) {
  return Table(lines, separator, folder).read();
}

}  // namespace tilewright::explore
