#include "explore/problem_names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "language/text.h"
#include "schedule/groups.h"
#include "schedule/problem.h"
#include "support/file.h"

namespace tilewright::explore {
namespace {

/// The statements that say what is computed, without their comments and indentation.
std::vector<std::string_view> declarations_in(std::string_view schedule) {
  constexpr std::array kStarts{"tensor ", "scalar ", "value ", "compute ", "group "};
  std::vector<std::string_view> found;
  for (std::string_view line : language::lines_of(schedule)) {
    line = line.substr(0, line.find('#'));
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t")));
    if (std::ranges::any_of(kStarts, [&](const char* start) { return line.starts_with(start); }))
      found.push_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  }
  return found;
}

}  // namespace

std::string problem_key(std::string_view schedule) {
  std::set<std::string> statements;
  for (const std::string_view line : declarations_in(schedule)) {
    std::string packed(line);
    std::erase_if(packed, [](unsigned char letter) { return std::isspace(letter) != 0; });
    statements.insert(std::move(packed));
  }
  std::string key;
  for (const std::string& statement : statements) key += statement + '\n';
  return key;
}

std::string problem_label(std::string_view schedule) {
  static const std::map<std::string, std::string> built_in = [] {
    std::map<std::string, std::string> names;
    for (const EmbeddedFile& file : builtin_problems()) names[problem_key(file.text)] = stem_of(file.name);
    return names;
  }();
  const bool may_have_routing = schedule.find("group ") != std::string_view::npos;
  const auto known =
      built_in.find(may_have_routing ? problem_key(write_routing(schedule, {})) : problem_key(schedule));
  if (known != built_in.end()) return known->second;
  constexpr std::string_view kCompute = "compute ";
  for (const std::string_view line : declarations_in(schedule)) {
    if (line.starts_with(kCompute) && line != "compute C = A @ B")
      return std::string(line.substr(kCompute.size()));
  }
  return {};
}

Overrides overrides_of(const Measurement& measurement) {
  Overrides overrides{
      .knobs = measurement.knobs, .type = parse_type(measurement.dtype), .layout = measurement.layout};
  for (const Axis axis : kAxes) overrides.sizes[axis] = measurement.sizes[axis];
  return overrides;
}

}  // namespace tilewright::explore
