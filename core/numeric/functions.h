#pragma once

// The rows of function_rows.h, for code on the host to look up.

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace tilewright {

struct ElementFunction {
  std::string_view name;  ///< In the language: a word, or an operator that binds as `*` does.
  int arity = 0;
  std::string_view device_name;
  std::string_view summary;
  std::string_view device_body;
  int cost = 0;
  double (*reference)(const double* arguments) = nullptr;

  [[nodiscard]] constexpr bool is_operator() const { return name.size() == 1; }
};

/// By their numbers.
std::span<const ElementFunction> element_functions();

std::optional<int> find_element_function(std::string_view name);

/// Of those that are written as calls.
std::vector<std::string_view> element_function_names();

}  // namespace tilewright
