#include "explore/shapes/columns.h"

#include <algorithm>
#include <array>

namespace tilewright::explore {
namespace {

struct Column {
  std::string_view name;
  std::string_view spellings;
  std::string_view stand_ins;  ///< These count only where no header has one of the spellings.
};

constexpr auto kColumns = std::to_array<Column>({
    {"name", "name", "layer layername label"},
    {"b", "b batch batchcount batchsize batches numbatches nbatch nbatches bs", ""},
    {"m", "m", ""},
    {"n", "n", ""},
    {"k", "k", ""},
    {"dtype", "dtype type datatype", ""},
    {"layout", "layout", "trans transpose transposes transab"},
    {"transa", "transa transposea transposeda atrans atranspose atransposed opa aop ta at", ""},
    {"transb", "transb transposeb transposedb btrans btranspose btransposed opb bop tb bt", ""},
    {"layout_a", "layouta alayout amajor", ""},
    {"layout_b", "layoutb blayout bmajor", ""},
    {"major", "major", ""},
    {"count", "count", ""},
    {"problem", "problem", ""},
});

/// "Trans_A" as "transa".
std::string run_together(std::string_view text) {
  std::string word = lowercase(text);
  std::erase_if(word, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '.'; });
  return word;
}

bool is_listed(std::string_view text, std::string_view words) {
  const std::string word = run_together(text);
  return !word.empty() && std::ranges::count(split_at(words, ' '), word) > 0;
}

}  // namespace

Cells column_names(const Cells& headers) {
  Cells names(headers.size());
  for (const Column& column : kColumns) {
    for (std::size_t i = 0; i < headers.size(); ++i) {
      if (is_listed(headers[i], column.spellings)) names[i] = column.name;
    }
    for (std::size_t i = 0; i < headers.size() && std::ranges::count(names, column.name) == 0; ++i) {
      if (is_listed(headers[i], column.stand_ins)) names[i] = column.name;
    }
  }
  return names;
}

std::optional<char> transposition_named(std::string_view text) {
  if (is_listed(text, "n f 0 no false opn cublasopn notrans")) return 'n';
  if (is_listed(text, "t c y 1 yes true opt opc cublasopt cublasopc trans")) return 't';
  return std::nullopt;
}

std::optional<bool> is_column_major(std::string_view text) {
  if (is_listed(text, "row rowmajor")) return false;
  if (is_listed(text, "col column colmajor columnmajor")) return true;
  return std::nullopt;
}

}  // namespace tilewright::explore
