#include "numeric/types.h"

#include <algorithm>
#include <cctype>

namespace tilewright {

std::optional<DataType> parse_type(std::string_view name) {
  std::string word(name);
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
  if (constexpr std::string_view kPrefix = "torch."; word.starts_with(kPrefix)) word.erase(0, kPrefix.size());
  if (word.empty() || word.find(' ') != std::string::npos) return std::nullopt;
  for (const ScalarType& type : kTensorTypes) {
    const std::string aliases = ' ' + std::string(type.aliases) + ' ';
    if (word == type.name || aliases.find(' ' + word + ' ') != std::string::npos) return type.id;
  }
  return std::nullopt;
}

std::string listed_types() {
  std::string list;
  for (const ScalarType& type : kTensorTypes) {
    if (!list.empty()) list += &type == &kTensorTypes.back() ? " and " : ", ";
    list += type.name;
  }
  return list;
}

}  // namespace tilewright
