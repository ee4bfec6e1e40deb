#include "numeric/functions.h"

#include <algorithm>
#include <array>

#include "numeric/function_rows.h"

namespace tilewright {
namespace {

constexpr std::size_t count_functions() {
  std::size_t count = 0;
  for_each_function([&](const auto&...) { ++count; });
  return count;
}

constexpr auto kElementFunctions = [] {
  std::array<ElementFunction, count_functions()> all{};
  std::size_t next = 0;
  for_each_function([&](const char* name, int arity, DeviceFunction device,
                        double (*reference)(const double*), double (* /*bound*/)(const FunctionCall&)) {
    all.at(next++) = {name, arity, device.name, device.summary, device.body, device.cost, reference};
  });
  return all;
}();

static_assert(std::ranges::all_of(kElementFunctions,
                                  [](const ElementFunction& row) {
                                    return row.arity >= 1 && row.arity <= kMostArguments &&
                                           !row.device_body.empty() &&
                                           std::ranges::count(kElementFunctions, row.name,
                                                              &ElementFunction::name) == 1 &&
                                           std::ranges::count(kElementFunctions, row.device_name,
                                                              &ElementFunction::device_name) == 1;
                                  }),
              "a function repeats a name, lacks its device code, or has too many arguments");

}  // namespace

std::span<const ElementFunction> element_functions() { return kElementFunctions; }

std::optional<int> find_element_function(std::string_view name) {
  const auto* found = std::ranges::find(kElementFunctions, name, &ElementFunction::name);
  if (found == kElementFunctions.end()) return std::nullopt;
  return static_cast<int>(found - kElementFunctions.begin());
}

std::vector<std::string_view> element_function_names() {
  std::vector<std::string_view> names;
  for (const ElementFunction& function : kElementFunctions) {
    if (!function.is_operator()) names.push_back(function.name);
  }
  return names;
}

}  // namespace tilewright
