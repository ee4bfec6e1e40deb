#pragma once

// A Hugging Face config.json: the GEMMs of one forward pass of the model that it describes.

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "explore/shapes.h"

namespace tilewright::explore {

/// One object of the file. A key whose value is null counts as absent, and one of the wrong kind is refused.
class ConfigObject {
 public:
  explicit ConfigObject(const nlohmann::json& object) : object_(&object) {}

  [[nodiscard]] bool has(const std::string& key) const;
  [[nodiscard]] std::int64_t number(const std::string& key, std::optional<std::int64_t> usual = {}) const;
  /// A number from 1 up.
  [[nodiscard]] std::int64_t size(const std::string& key, std::optional<std::int64_t> usual = {}) const;
  [[nodiscard]] bool flag(const std::string& key, bool usual) const;
  /// In lower case; empty if absent.
  [[nodiscard]] std::string word(const std::string& key) const;
  /// A list's items, with numbers as their digits.
  [[nodiscard]] std::vector<std::string> list(const std::string& key) const;
  [[nodiscard]] ConfigObject object(const std::string& key) const;
  [[nodiscard]] std::vector<std::string> keys() const;

 private:
  [[nodiscard]] const nlohmann::json& at(const std::string& key) const;

  const nlohmann::json* object_;
};

/// What `quantization_config` means for a model's linear layers.
struct Quantization {
  std::string problem;          ///< Empty if nothing is quantised.
  std::string grouped_problem;  ///< For experts; empty if there is none.
  DataType input = DataType::BF16;
  bool only_experts = false;
  bool has_lm_head = false;
  std::vector<std::string> spared;  ///< Patterns of the modules that stay as they were.
  std::string difference;           ///< How the checkpoint differs from the problem, if it does.

  /// Whether that module, such as "model.layers.3.mlp.up_proj", is quantised.
  [[nodiscard]] bool applies_to(const std::string& module) const;
};

Quantization read_quantization(const ConfigObject& settings);

bool is_model_config(const nlohmann::json& file);
ShapeList read_model_config(const nlohmann::json& file, const ListSettings& settings);

}  // namespace tilewright::explore
