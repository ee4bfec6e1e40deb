// The GEMMs of each family of models, fused and sharded as serving engines run them.

#include "explore/shapes/model.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "explore/shapes/formats.h"
#include "language/spelling.h"

namespace tilewright::explore {
namespace {

constexpr std::int64_t kMostLayers = 1000;

constexpr auto kOtherActivations =
    std::to_array<std::string_view>({"gelu",      "gelu_10",     "gelu_accurate",    "gelu_fast",
                                     "gelu_new",  "gelu_python", "gelu_python_tanh", "gelu_pytorch_tanh",
                                     "hardswish", "laplace",     "leaky_relu",       "linear",
                                     "mish",      "prelu",       "quick_gelu",       "relu",
                                     "relu2",     "relu6",       "sigmoid",          "sqrtsoftplus",
                                     "tanh",      "xielu"});

/// A model_type. The numbers stand in for keys that its files leave out; 0 means that there is no such
/// default.
struct Family {
  enum class Layers : std::uint8_t { Llama, Mixtral, QwenMoe, DeepSeek, GptOss, Gpt2 };

  std::string_view name;
  Layers layers = Layers::Llama;
  std::int64_t head_dim = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t vocabulary = 0;
};

constexpr std::array kFamilies{
    Family{"llama"},
    Family{.name = "mistral", .kv_heads = 8},
    Family{.name = "mixtral", .layers = Family::Layers::Mixtral, .kv_heads = 8},
    Family{"qwen2"},
    Family{"qwen2_moe", Family::Layers::QwenMoe},
    Family{.name = "qwen3", .head_dim = 128},
    Family{"qwen3_moe", Family::Layers::QwenMoe},
    Family{.name = "gemma", .head_dim = 256},
    Family{.name = "gemma2", .head_dim = 256, .kv_heads = 4},
    Family{.name = "gemma3_text", .head_dim = 256, .heads = 8, .kv_heads = 4, .vocabulary = 262208},
    Family{"gpt2", Family::Layers::Gpt2},
    Family{"deepseek_v2", Family::Layers::DeepSeek},
    Family{"deepseek_v3", Family::Layers::DeepSeek},
    Family{.name = "gpt_oss", .layers = Family::Layers::GptOss, .head_dim = 64, .kv_heads = 8},
};

std::optional<std::int64_t> if_any(std::int64_t usual) {
  return usual > 0 ? std::optional(usual) : std::nullopt;
}

const Family& family_of(const ConfigObject& config) {
  const std::string type = config.word("model_type");
  const auto found = std::ranges::find(kFamilies, type, &Family::name);
  if (found != kFamilies.end()) return *found;
  std::string names;
  for (const Family& family : kFamilies) names += fmt::format("{}{}", names.empty() ? "" : ", ", family.name);
  throw Refusal(
      {}, fmt::format("{}; the known ones are {}. For another, list its GEMMs in a CSV or a cuBLASLt log",
                      type.empty() ? "this config.json has no model_type"
                                   : fmt::format("the model_type {} is unknown", quoted_cell(type)),
                      names));
}

class ForwardPass {
 public:
  ForwardPass(const ConfigObject& file, const ListSettings& settings)
      : config_(file.has("text_config") ? file.object("text_config") : file),
        family_(family_of(config_)),
        gpus_(settings.tensor_parallel),
        type_(settings.type ? *settings.type : stored_type(file)),
        is_gpt2_(family_.layers == Family::Layers::Gpt2),
        hidden_(config_.size(is_gpt2_ ? "n_embd" : "hidden_size")) {
    if (file.has("text_config")) collector_.note("only the language model's GEMMs are listed", 0);
    const ConfigObject& owner = file.has("quantization_config") ? file : config_;
    if (owner.has("quantization_config"))
      quantization_ = read_quantization(owner.object("quantization_config"));
    if (!quantization_.difference.empty()) {
      collector_.note(fmt::format("this checkpoint has {}, unlike {}, the nearest built-in problem",
                                  quantization_.difference, quantization_.problem),
                      0);
    }
  }

  ShapeList list() {
    const std::int64_t layers = config_.size(is_gpt2_ ? "n_layer" : "num_hidden_layers");
    if (layers > kMostLayers)
      throw Refusal({}, fmt::format("the model has over {} layers", with_commas(kMostLayers)));
    for (std::int64_t layer = 0; layer < layers; ++layer) {
      prefix_ = fmt::format("{}.{}.", is_gpt2_ ? "transformer.h" : "model.layers", layer);
      add_layer(layer);
    }
    prefix_.clear();
    const std::int64_t vocabulary = config_.size("vocab_size", if_any(family_.vocabulary));
    add(linear("lm_head", "lm_head", (vocabulary + gpus_ - 1) / gpus_, hidden_));
    return collector_.finish(std::string(kModelFormat));
  }

 private:
  [[nodiscard]] DataType stored_type(const ConfigObject& file) const {
    for (const ConfigObject& object : {config_, file}) {
      for (const char* key : {"dtype", "torch_dtype"}) {
        if (!object.has(key)) continue;
        const std::optional<DataType> type = operand_type_named(object.word(key));
        if (type && bits_of(*type) >= 16) return *type;
        throw Refusal({}, fmt::format("{} is {}; it must be float32, float16 or bfloat16", key,
                                      quoted_cell(object.word(key))));
      }
    }
    // gpt-oss's files name no type, and nor do those from before the key existed.
    return family_.layers == Family::Layers::Gpt2 ? DataType::F32 : DataType::BF16;
  }

  /// One GPU's part.
  [[nodiscard]] std::int64_t shard(std::int64_t whole, std::string_view what) const {
    if (whole % gpus_ == 0) return whole / gpus_;
    throw Refusal({}, fmt::format("{} GPUs cannot share {} {} evenly", gpus_, with_commas(whole), what));
  }

  [[nodiscard]] std::int64_t width(const std::string& key) const {
    return shard(config_.size(key), "columns of " + key);
  }

  std::shared_ptr<const ProblemFile> problem(const std::string& name) {
    std::shared_ptr<const ProblemFile>& known = problems_[name];
    if (known) return known;
    const bool is_built_in = std::ranges::any_of(
        builtin_problems(), [&](const EmbeddedFile& file) { return file.name == name + ".tw"; });
    return known =
               std::make_shared<const ProblemFile>(is_built_in ? *find_problem(name) : ProblemFile{name, ""});
  }

  [[nodiscard]] ShapeRow unquantised(std::string name, std::int64_t n, std::int64_t k) const {
    if (std::max(n, k) > kLargestSize) throw Refusal({}, fmt::format("{} is too large for a GEMM", name));
    return {std::move(name), {{"1", "tokens", std::to_string(n), std::to_string(k)}}, type_, "nt"};
  }

  ShapeRow linear(std::string name, const std::string& module, std::int64_t n, std::int64_t k) {
    ShapeRow row = unquantised(std::move(name), n, k);
    if (!quantization_.applies_to(prefix_ + module)) return row;
    row.problem = problem(quantization_.problem);
    row.type = quantization_.input;
    return row;
  }

  void add(ShapeRow row) { collector_.add(std::move(row)); }

  void add_layer(std::int64_t layer) {
    using Layers = Family::Layers;
    if (is_gpt2_) return add_gpt2_layer();
    family_.layers == Layers::DeepSeek ? add_latent_attention() : add_attention();
    if (family_.layers == Layers::Mixtral)
      return add_experts("block_sparse_moe", "num_local_experts", width("intermediate_size"));
    if (family_.layers == Layers::GptOss)
      return add_experts("mlp", "num_local_experts", width("intermediate_size"));
    if (family_.layers == Layers::QwenMoe && (layer + 1) % config_.size("decoder_sparse_step", 1) == 0 &&
        std::ranges::count(config_.list("mlp_only_layers"), std::to_string(layer)) == 0)
      return add_qwen_experts();
    if (family_.layers == Layers::DeepSeek && layer >= config_.number("first_k_dense_replace") &&
        layer % config_.size("moe_layer_freq", 1) == 0)
      return add_deepseek_experts();
    add_mlp("", "mlp", width("intermediate_size"));
  }

  /// Its Conv1D layers keep their weights as [k, n].
  void add_gpt2_layer() {
    const std::int64_t heads = config_.size("n_head");
    const std::int64_t part = hidden_ * shard(heads, "attention heads") / heads;
    const std::int64_t inner = shard(config_.size("n_inner", 4 * hidden_), "columns of n_inner");
    for (ShapeRow row :
         {linear("attn.c_attn", "attn.c_attn", 3 * part, hidden_),
          linear("attn.c_proj", "attn.c_proj", hidden_, part), linear("mlp.c_fc", "mlp.c_fc", inner, hidden_),
          linear("mlp.c_proj", "mlp.c_proj", hidden_, inner)}) {
      if (!row.problem) row.layout = "nn";
      add(std::move(row));
    }
  }

  void add_attention() {
    const std::int64_t all_heads = config_.size("num_attention_heads", if_any(family_.heads));
    const std::int64_t all_kv =
        config_.size("num_key_value_heads", if_any(family_.kv_heads).value_or(all_heads));
    const std::int64_t head =
        config_.size("head_dim", if_any(family_.head_dim).value_or(hidden_ / all_heads));
    const std::int64_t heads = shard(all_heads, "attention heads");
    // With more GPUs than key-value heads, several hold a copy of each.
    const std::int64_t kv = gpus_ % all_kv == 0 ? 1 : shard(all_kv, "key-value heads");
    add(linear("qkv_proj", "self_attn.q_proj", (heads + (2 * kv)) * head, hidden_));
    add(linear("o_proj", "self_attn.o_proj", hidden_, heads * head));
  }

  /// Every GPU computes the whole of the two low-rank projections.
  void add_latent_attention() {
    const std::int64_t heads = shard(config_.size("num_attention_heads"), "attention heads");
    const std::int64_t plain = config_.size("qk_nope_head_dim");
    const std::int64_t rotary = config_.size("qk_rope_head_dim");
    const std::int64_t value = config_.size("v_head_dim");
    const std::int64_t latent = config_.size("kv_lora_rank");
    if (config_.has("q_lora_rank")) {
      const std::int64_t rank = config_.size("q_lora_rank");
      add(linear("qkv_a_proj", "self_attn.q_a_proj", rank + latent + rotary, hidden_));
      add(linear("q_b_proj", "self_attn.q_b_proj", heads * (plain + rotary), rank));
    } else {
      add(linear("q_proj", "self_attn.q_proj", heads * (plain + rotary), hidden_));
      add(linear("kv_a_proj", "self_attn.kv_a_proj_with_mqa", latent + rotary, hidden_));
    }
    add(linear("kv_b_proj", "self_attn.kv_b_proj", heads * (plain + value), latent));
    add(linear("o_proj", "self_attn.o_proj", hidden_, heads * value));
  }

  /// A slip in the name would otherwise pass for another activation, and change the problem.
  [[nodiscard]] bool gates_with_silu() const {
    const std::string activation = config_.word("hidden_act");
    if (activation.empty() || activation == "silu" || activation == "swish") return true;
    if (std::ranges::count(kOtherActivations, activation) > 0) return false;
    language::Words names{"silu", "swish"};
    names.insert(names.end(), kOtherActivations.begin(), kOtherActivations.end());
    const std::optional<std::string_view> meant = language::nearest(activation, names);
    throw Refusal({},
                  fmt::format("hidden_act is {}, which is no activation that transformers has; {}",
                              quoted_cell(activation),
                              meant ? fmt::format("did you mean '{}'?", *meant)
                                    : "write 'silu' for the problem gated, or 'linear' for a plain product"));
  }

  /// The problem `gated` is SwiGLU, unquantised. Any other gate is a product with the two weights stacked.
  void add_mlp(const std::string& label, const std::string& module, std::int64_t inner) {
    ShapeRow row = linear(label + "gate_up_proj", module + ".gate_proj", 2 * inner, hidden_);
    if (!row.problem && !family_.name.starts_with("gemma") && gates_with_silu()) {
      row.sizes[Axis::N] = std::to_string(inner);
      row.problem = problem("gated");
    }
    add(std::move(row));
    add(linear(label + "down_proj", module + ".down_proj", hidden_, inner));
  }

  void add_qwen_experts() {
    add_experts("mlp", config_.has("num_local_experts") ? "num_local_experts" : "num_experts",
                width("moe_intermediate_size"));
    if (family_.name != "qwen2_moe") return;
    add_mlp("shared_", "mlp.shared_expert", width("shared_expert_intermediate_size"));
    add(unquantised("shared_expert_gate", 1, hidden_));
  }

  void add_deepseek_experts() {
    const std::int64_t inner = width("moe_intermediate_size");
    add_experts("mlp", "n_routed_experts", inner);
    if (const std::int64_t shared = config_.number("n_shared_experts", 0); shared > 0)
      add_mlp("shared_", "mlp.shared_experts", shared * inner);
  }

  void add_experts(const std::string& module, const std::string& key, std::int64_t inner) {
    const std::int64_t experts = config_.size(key);
    const std::int64_t chosen = config_.size("num_experts_per_tok");
    add(unquantised("router", experts, hidden_));
    for (ShapeRow row : {linear("experts_gate_up_proj", module + ".experts.0.gate_proj", 2 * inner, hidden_),
                         linear("experts_down_proj", module + ".experts.0.down_proj", hidden_, inner)}) {
      const std::string grouped = row.problem ? quantization_.grouped_problem : "moe";
      if (grouped.empty()) {
        row.count = chosen;
      } else {
        row.problem = problem(grouped);
        row.sizes[Axis::B] = std::to_string(experts);
        row.sizes[Axis::M] = SizeTerm{chosen, "tokens"}.text();
      }
      add(std::move(row));
    }
  }

  ConfigObject config_;
  const Family& family_;
  std::int64_t gpus_;
  DataType type_;
  bool is_gpt2_;
  std::int64_t hidden_;
  Quantization quantization_;
  std::string prefix_;  ///< Of the current layer's modules.
  std::map<std::string, std::shared_ptr<const ProblemFile>> problems_;
  Collector collector_;
};

}  // namespace

bool is_model_config(const nlohmann::json& file) {
  return file.is_object() &&
         (file.contains("model_type") || file.contains("architectures") || file.contains("hidden_size"));
}

ShapeList read_model_config(const nlohmann::json& file, const ListSettings& settings) {
  return ForwardPass(ConfigObject(file), settings).list();
}

}  // namespace tilewright::explore
