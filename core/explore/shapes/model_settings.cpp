// The values of a config.json, and the problems that its quantization_config implies.

#include <fmt/core.h>
#include <fnmatch.h>
#include <regex.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "explore/shapes/cells.h"
#include "explore/shapes/model.h"

namespace tilewright::explore {
namespace {

/// Two of these multiplied, and then some, stay below kLargestSize.
constexpr std::int64_t kLargestSetting = 1 << 24;
constexpr std::size_t kLongestPattern = 400;

[[noreturn]] void refuse_setting(const std::string& key, const nlohmann::json& value,
                                 std::string_view wanted) {
  const std::string shown = value.is_structured() ? fmt::format("an {}", value.type_name())
                            : value.is_string()   ? quoted_cell(value.get<std::string>())
                                                  : value.dump();
  throw Refusal({}, fmt::format("{} is {}; it must be {}", printable(key), shown, wanted));
}

[[noreturn]] void refuse_scheme(const std::string& what) {
  throw Refusal({}, fmt::format("quantization_config has {}, which no built-in problem computes; remove that "
                                "entry to list the unquantised GEMMs",
                                what));
}

/// compressed-tensors writes a regular expression after "re:". Other patterns name whole parts of a module's
/// path, and may hold a '*'.
bool names_module(const std::string& pattern, const std::string& module) {
  if (!pattern.starts_with("re:"))
    return ::fnmatch(("*." + pattern + ".*").c_str(), ("." + module + ".").c_str(), 0) == 0;
  std::string posix = "^(" + pattern.substr(3) + ")";
  for (const auto& [python, plain] : {std::pair("\\d", "[0-9]"), std::pair("(?:", "(")}) {
    for (std::size_t at = posix.find(python); at != std::string::npos; at = posix.find(python, at))
      posix.replace(at, std::string_view(python).size(), plain);
  }
  regex_t compiled;
  if (posix.size() > kLongestPattern || ::regcomp(&compiled, posix.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    throw Refusal({}, fmt::format("quantization_config spares the modules {}, a pattern that cannot be read; "
                                  "name them one by one",
                                  quoted_cell(pattern)));
  }
  const bool found = ::regexec(&compiled, module.c_str(), 0, nullptr, 0) == 0;
  ::regfree(&compiled);
  return found;
}

Quantization four_bit(std::int64_t bits, std::int64_t group, bool has_zero_points) {
  if (bits != 4) refuse_scheme(fmt::format("integer weights of {} bits", bits));
  Quantization result{.problem = "w4a16"};
  if (has_zero_points) result.difference = "zero points";
  if (group != 128) {
    result.difference +=
        (has_zero_points ? " and " : "") +
        (group > 0 ? fmt::format("a scale for each {} of k", group) : "one scale for all of k");
  }
  return result;
}

Quantization eight_bit_float(const std::vector<std::string>& block) {
  if (block.empty()) return {.problem = "fp8_row", .input = DataType::E4M3};
  if (block != std::vector<std::string>{"128", "128"}) refuse_scheme("FP8 in other blocks than 128×128");
  return {.problem = "fp8_block", .grouped_problem = "moe_fp8_block", .input = DataType::E4M3};
}

Quantization compressed_tensors(const ConfigObject& settings) {
  const ConfigObject groups = settings.object("config_groups");
  if (groups.keys().size() != 1) refuse_scheme(fmt::format("{} config_groups", groups.keys().size()));
  const ConfigObject group = groups.object(groups.keys()[0]);
  if (group.has("targets") && group.list("targets") != std::vector<std::string>{"Linear"})
    refuse_scheme("other targets than 'Linear'");
  const ConfigObject weights = group.object("weights");
  const auto format = [](const ConfigObject& of) {
    return of.word("type") + std::to_string(of.size("num_bits"));
  };
  const std::string inputs = group.has("input_activations") ? format(group.object("input_activations")) : "";
  const std::int64_t along_k = weights.number("group_size", -1);
  if (inputs.empty() && weights.word("type") == "int")
    return four_bit(weights.size("num_bits"), along_k, !weights.flag("symmetric", true));
  if (inputs.empty() && format(weights) == "float4" && along_k == 32) return {.problem = "mxfp4"};
  if (inputs == format(weights) && along_k <= 0) {
    if (inputs == "float8") return eight_bit_float(weights.list("block_structure"));
    if (inputs == "int8") return {.problem = "int8_row", .input = DataType::I8};
  }
  refuse_scheme(fmt::format("{} weights{} with {} activations", quoted_cell(format(weights)),
                            along_k > 0 ? fmt::format(" in groups of {}", along_k) : "",
                            inputs.empty() ? "unquantised" : quoted_cell(inputs)));
}

Quantization scheme_of(const ConfigObject& settings) {
  const std::string method = settings.word("quant_method");
  if (method == "fp8" || method == "fbgemm_fp8") return eight_bit_float(settings.list("weight_block_size"));
  if (method == "mxfp4") return {.problem = "mxfp4", .only_experts = true};
  if (method == "compressed-tensors") return compressed_tensors(settings);
  if (method != "gptq" && method != "awq") refuse_scheme("the method " + quoted_cell(method));
  return four_bit(settings.size("bits", 4), settings.number("group_size", 128),
                  method == "awq" ? settings.flag("zero_point", true) : !settings.flag("sym", true));
}

}  // namespace

bool ConfigObject::has(const std::string& key) const {
  return object_->contains(key) && !object_->at(key).is_null();
}

const nlohmann::json& ConfigObject::at(const std::string& key) const {
  if (!has(key)) throw Refusal({}, fmt::format("this config.json has no {}", printable(key)));
  return object_->at(key);
}

std::int64_t ConfigObject::number(const std::string& key, std::optional<std::int64_t> usual) const {
  if (usual && !has(key)) return *usual;
  const nlohmann::json& value = at(key);
  if (value == -1) return -1;
  const Result<std::int64_t> whole = whole_number(value.is_string()   ? value.get<std::string>()
                                                  : value.is_number() ? value.dump()
                                                                      : "?");
  if (!whole || *whole > kLargestSetting)
    refuse_setting(key, value, "a whole number up to " + with_commas(kLargestSetting));
  return *whole;
}

std::int64_t ConfigObject::size(const std::string& key, std::optional<std::int64_t> usual) const {
  const std::int64_t value = number(key, usual);
  if (value < 1) refuse_setting(key, value, "at least 1");
  return value;
}

bool ConfigObject::flag(const std::string& key, bool usual) const {
  if (!has(key)) return usual;
  if (!at(key).is_boolean()) refuse_setting(key, at(key), "true or false");
  return at(key).get<bool>();
}

std::string ConfigObject::word(const std::string& key) const {
  if (!has(key)) return "";
  if (!at(key).is_string()) refuse_setting(key, at(key), "a name in quotes");
  return lowercase(trimmed(at(key).get<std::string>()));
}

std::vector<std::string> ConfigObject::list(const std::string& key) const {
  if (!has(key)) return {};
  if (!at(key).is_array()) refuse_setting(key, at(key), "a list");
  std::vector<std::string> items;
  for (const nlohmann::json& item : at(key)) {
    if (item.is_structured()) refuse_setting(key, at(key), "a list of names or numbers");
    items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  }
  return items;
}

ConfigObject ConfigObject::object(const std::string& key) const {
  if (!at(key).is_object()) refuse_setting(key, at(key), "an object");
  return ConfigObject(at(key));
}

std::vector<std::string> ConfigObject::keys() const {
  std::vector<std::string> names;
  for (auto item = object_->begin(); item != object_->end(); ++item) names.push_back(item.key());
  return names;
}

bool Quantization::applies_to(const std::string& module) const {
  if (problem.empty() || (module == "lm_head" && !has_lm_head)) return false;
  if (only_experts && module.find(".experts.") == std::string::npos) return false;
  return std::ranges::none_of(spared,
                              [&](const std::string& pattern) { return names_module(pattern, module); });
}

Quantization read_quantization(const ConfigObject& settings) {
  Quantization result = scheme_of(settings);
  result.has_lm_head = settings.flag("lm_head", false);
  for (const char* key : {"modules_to_not_convert", "ignored_layers", "ignore"}) {
    for (std::string& pattern : settings.list(key)) result.spared.push_back(std::move(pattern));
  }
  return result;
}

}  // namespace tilewright::explore
