#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

#include "explore/shapes/formats.h"
#include "target/mma.h"

namespace tilewright::explore {
namespace {

constexpr std::size_t kMostShapes = 100000;
constexpr std::size_t kMostNotes = 50;

std::string_view type_of(const ShapeRow& row) { return row.type ? name_of(*row.type) : ""; }

std::string problem_of(const ShapeRow& row) { return row.problem ? row.problem->name : ""; }

ShapeList read_any(Lines& lines, const std::string& folder, const ListSettings& settings) {
  bool blank_so_far = true;
  while (lines.advance()) {
    const std::string& line = lines.text();
    if (blank_so_far && starts_json(line)) return read_json(lines, settings);
    if (is_cublaslt_line(line)) return read_cublaslt_log(lines);
    if (is_tunable_op_line(line)) return read_tunable_op(lines);
    if (const char separator = header_separator(line)) return read_table(lines, separator, folder);
    blank_so_far = blank_so_far && (trimmed(line).empty() || line.starts_with("//"));
  }
  throw Refusal(
      {}, blank_so_far ? "the file is empty"
                       : "no row names the columns m, n and k, and this is no TunableOp file, cuBLASLt "
                         "log, CUTLASS list or config.json either; start it with a row such as 'name,m,n,k'");
}

void leave_out_unknown_problems(ShapeList& list) {
  const auto is_unknown = [](const ShapeRow& row) { return row.problem && row.problem->text.empty(); };
  std::map<std::string, std::string> rows_of;
  for (const ShapeRow& row : list.rows) {
    if (!is_unknown(row)) continue;
    std::string& names = rows_of[row.problem->name];
    names += (names.empty() ? "" : ", ") + row.name;
  }
  for (const auto& [problem, names] : rows_of) {
    list.warnings.push_back(
        {{},
         fmt::format("left out {}: this version of Tilewright cannot compile the problem '{}'", names,
                     problem),
         Severity::Warning});
  }
  std::erase_if(list.rows, is_unknown);
  if (!list.rows.empty()) return;
  list.warnings.back().severity = Severity::Error;
  throw Refusal(Diagnostics{list.warnings.back()});
}

Result<ShapeList> read_from(const std::string& folder, const ListSettings& settings, Lines::Source source) {
  return capture_failure([&] {
    Lines lines(std::move(source));
    ShapeList list = read_any(lines, folder, settings);
    if (settings.tensor_parallel > 1 && list.format != kModelFormat) {
      throw Refusal({},
                    fmt::format("tensor parallelism needs a model's config.json; a {} does not say how its "
                                "GEMMs are split",
                                list.format));
    }
    if (!settings.only_printed) leave_out_unknown_problems(list);
    return list;
  });
}

}  // namespace

// A column-major D is the row-major transpose of itself, which is transpose(B) · transpose(A).
void make_row_major(ShapeRow& row) {
  std::swap(row.sizes[Axis::M], row.sizes[Axis::N]);
  std::ranges::reverse(row.layout);
}

void Collector::add(ShapeRow row, std::string_view unread) {
  const auto& [b, m, n, k] = row.sizes.values;
  const std::string key = fmt::format("{},{},{},{},{},{},{}\n{}\n{}", b, m, n, k, type_of(row), row.layout,
                                      row.name, problem_of(row), unread);
  const auto [entry, is_new] = known_.try_emplace(key, rows_.size());
  if (!is_new) {
    std::int64_t& count = rows_[entry->second].count;
    if (count_repeats_) count = std::min(count + row.count, kLargestSize);
    return;
  }
  if (rows_.size() == kMostShapes) {
    throw Refusal(
        {row.line, 1, 0},
        fmt::format("the list has over {} different rows; split it, or remove the columns that are not used",
                    with_commas(kMostShapes)));
  }
  rows_.push_back(std::move(row));
}

void Collector::add(const ForeignProduct& product, int line) {
  // Of a column-major product, B becomes our A.
  const std::optional<DataType> type =
      operand_type_named(product.d_row_major ? product.a_type : product.b_type);
  const std::optional<DataType> other =
      operand_type_named(product.d_row_major ? product.b_type : product.a_type);
  const std::string pair = fmt::format("{} and {}", quoted_cell(product.a_type), quoted_cell(product.b_type));
  if (!type || !other || !can_multiply(*type, *other)) {
    note(fmt::format("left out a product of {}, which Tilewright cannot multiply", pair), line);
    return;
  }
  if (type != other)
    note(fmt::format("a product of {} is listed with one type, {}", pair, name_of(*type)), line);
  const std::optional<DataType> output = data_type_named(product.d_type);
  if (bits_of(*type) < 16) {
    note(fmt::format("the scales and the output type of a product of {} are not listed; --problem gives them",
                     name_of(*type)),
         line);
  } else if (!output || stored_as(*output) != stored_as(*type)) {
    note(fmt::format("an output of {} is listed with its inputs' type, {}", quoted_cell(product.d_type),
                     name_of(*type)),
         line);
  }
  ShapeRow row{.type = type, .line = line};
  for (const Axis axis : kAxes) row.sizes[axis] = std::to_string(product.sizes[axis]);
  const auto letter = [&](bool row_major) { return row_major == product.d_row_major ? 'n' : 't'; };
  row.layout = {letter(product.a_row_major), letter(product.b_row_major)};
  if (!product.d_row_major) make_row_major(row);
  add(std::move(row));
}

void Collector::note(const std::string& what, int line) {
  const bool has_room = notes_.size() < kMostNotes || notes_.contains(what);
  ++notes_.try_emplace(has_room ? what : "more was left out", line).first->second.times;
}

ShapeList Collector::finish(std::string format) {
  ShapeList list{std::move(format), std::move(rows_), {}};
  for (const auto& [what, note] : notes_) {
    const std::string times = note.times > 1 ? fmt::format(" ({} times)", with_commas(note.times)) : "";
    list.warnings.push_back({{note.first_line, 1, 0}, what + times, Severity::Warning});
  }
  std::ranges::stable_sort(list.warnings, {}, [](const Diagnostic& warning) { return warning.span.line; });
  if (!list.rows.empty()) return list;
  list.warnings.insert(list.warnings.begin(), {{}, fmt::format("this {} holds no shapes", list.format)});
  throw Refusal(list.warnings);
}

std::optional<SizeTerm> SizeTerm::parse(std::string_view text) {
  SizeTerm term;
  bool has_factor = false;
  for (const std::string_view part : split_at(text, '*')) {
    if (is_word(trimmed(part)) && term.variable.empty()) {
      term.variable = lowercase(trimmed(part));
      continue;
    }
    const Result<std::int64_t> factor = whole_number(trimmed(part));
    if (!factor || std::exchange(has_factor, true)) return std::nullopt;
    term.factor = *factor;
  }
  return has_factor || !term.variable.empty() ? std::optional(term) : std::nullopt;
}

std::string SizeTerm::text() const {
  if (variable.empty()) return std::to_string(factor);
  return factor == 1 ? variable : fmt::format("{}*{}", factor, variable);
}

std::vector<std::string> ShapeList::variables() const {
  std::vector<std::string> names;
  for (const ShapeRow& row : rows) {
    for (const std::string& size : row.sizes.values) {
      const std::string name = SizeTerm::parse(size).value_or(SizeTerm{}).variable;
      if (!name.empty() && std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
  }
  return names;
}

Result<ShapeList> read_shape_list(const std::string& path, const ListSettings& settings) {
  if (std::error_code absent; std::filesystem::is_regular_file(path + "/config.json", absent))
    return read_shape_list(path + "/config.json", settings);
  const auto reason = [&] {
    return fmt::format("cannot read {}: {}", path, std::generic_category().message(errno));
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) return fail(FailureKind::Refused, reason());
  return read_from(std::filesystem::path(path).parent_path(), settings, [&](std::span<char> buffer) {
    const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get());
    if (std::ferror(file.get()) != 0) throw Refusal({}, reason());
    return count;
  });
}

Result<ShapeList> parse_shape_list(std::string_view text, const ListSettings& settings) {
  return read_from("", settings, [&](std::span<char> buffer) {
    const std::size_t count = text.copy(buffer.data(), buffer.size());
    text.remove_prefix(count);
    return count;
  });
}

std::string write_shape_list(const ShapeList& list) {
  const bool has_problems =
      std::ranges::any_of(list.rows, [](const ShapeRow& row) { return static_cast<bool>(row.problem); });
  std::string text = fmt::format("name,b,m,n,k,dtype,layout,count{}\n", has_problems ? ",problem" : "");
  for (const ShapeRow& row : list.rows) {
    const auto& [b, m, n, k] = row.sizes.values;
    text +=
        fmt::format("{},{},{},{},{},{},{},{}{}\n", csv_text(row.name), b.empty() ? "1" : b, m, n, k,
                    type_of(row), row.layout, row.count, has_problems ? "," + csv_text(problem_of(row)) : "");
  }
  return text;
}

std::string knobs_text(const std::map<std::string, std::string>& knobs) {
  std::string text;
  for (const auto& [name, value] : knobs)
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
  return text;
}

std::optional<DataType> data_type_named(std::string_view name) {
  const std::string word = lowercase(trimmed(name));
  for (const ScalarType& type : kTensorTypes) {
    const std::string blas_name = lowercase(type.blas.name);
    if (blas_name == word || blas_name == "cuda_" + word) return stored_as(type.id);
  }
  return parse_type(word);
}

std::optional<DataType> operand_type_named(std::string_view name) {
  const std::optional<DataType> type = data_type_named(name);
  return type && info(*type).accumulator ? type : std::nullopt;
}

}  // namespace tilewright::explore
