// The files in models/ are the config.json of HuggingFaceTB/SmolLM2-135M-Instruct and openai-community/gpt2.

#include <gmock/gmock.h>

#include "explore/shapes.h"
#include "support/file.h"
#include "testing/scratch_folder.h"

namespace tilewright::explore {
namespace {

using testing::HasSubstr;
using testing::Not;

/// The rows as CSV, then the warnings; or the refusal.
std::string rows_in(const Result<ShapeList>& list) {
  if (!list) return list.error().message();
  std::string text = write_shape_list(*list);
  for (const Diagnostic& warning : list->warnings) text += warning.message + "\n";
  return text.substr(text.find('\n') + 1);
}

std::string model_rows(const std::string& keys, int gpus = 1) {
  return rows_in(parse_shape_list("{" + keys + "}", {.tensor_parallel = gpus, .only_printed = true}));
}

const std::string kLlama = R"("model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336,
  "num_attention_heads": 32, "num_key_value_heads": 8, "num_hidden_layers": 32, "vocab_size": 128256,
  "torch_dtype": "bfloat16")";

const std::string kQwenMoe = R"("model_type": "qwen3_moe", "hidden_size": 2048, "intermediate_size": 6144,
  "moe_intermediate_size": 768, "num_attention_heads": 32, "num_key_value_heads": 4, "head_dim": 128,
  "num_hidden_layers": 48, "num_experts": 128, "num_experts_per_tok": 8, "vocab_size": 151936)";

std::string quantised_llama(const std::string& settings) {
  return model_rows(kLlama + R"(, "quantization_config": {)" + settings + "}");
}

// The shapes are those of the tensors in each model.safetensors, with q, k and v stacked.
TEST(ModelShapes, AreThoseOfTheRealWeights) {
  EXPECT_EQ(rows_in(read_shape_list("tests/core/explore/models/SmolLM2-135M-Instruct.json",
                                    {.only_printed = true})),
            "qkv_proj,1,tokens,960,576,bf16,nt,30,\n"
            "o_proj,1,tokens,576,576,bf16,nt,30,\n"
            "gate_up_proj,1,tokens,1536,576,bf16,nt,30,gated\n"
            "down_proj,1,tokens,576,1536,bf16,nt,30,\n"
            "lm_head,1,tokens,49152,576,bf16,nt,1,\n");
  EXPECT_EQ(rows_in(read_shape_list("tests/core/explore/models/gpt2.json")),
            "attn.c_attn,1,tokens,2304,768,f32,nn,12\n"
            "attn.c_proj,1,tokens,768,768,f32,nn,12\n"
            "mlp.c_fc,1,tokens,3072,768,f32,nn,12\n"
            "mlp.c_proj,1,tokens,768,3072,f32,nn,12\n"
            "lm_head,1,tokens,50257,768,f32,nt,1\n");
}

TEST(ModelShapes, AFolderStandsForItsConfig) {
  const ScratchFolder folder;
  ASSERT_TRUE(save_file(folder / "config.json", "{ " + kLlama + " }"));
  EXPECT_THAT(rows_in(read_shape_list(folder.path(), {.type = DataType::F16})),
              HasSubstr("qkv_proj,1,tokens,6144,4096,f16,nt,32"));
}

TEST(ModelShapes, TensorParallelismSplitsColumnsThenRows) {
  EXPECT_EQ(model_rows(kLlama, 4),
            "qkv_proj,1,tokens,1536,4096,bf16,nt,32,\n"
            "o_proj,1,tokens,4096,1024,bf16,nt,32,\n"
            "gate_up_proj,1,tokens,3584,4096,bf16,nt,32,gated\n"
            "down_proj,1,tokens,4096,3584,bf16,nt,32,\n"
            "lm_head,1,tokens,32064,4096,bf16,nt,1,\n");
  EXPECT_THAT(model_rows(kLlama, 16), HasSubstr("qkv_proj,1,tokens,512,"));
  EXPECT_EQ(model_rows(kLlama, 3), "3 GPUs cannot share 32 attention heads evenly");
  EXPECT_THAT(rows_in(parse_shape_list("m,n,k\n1,2,3", {.tensor_parallel = 2})),
              HasSubstr("tensor parallelism needs a model's config.json"));
}

TEST(ModelShapes, ExpertsAreGroupsOfAllTheirRows) {
  EXPECT_THAT(model_rows(kQwenMoe), HasSubstr("router,1,tokens,128,2048,bf16,nt,48,\n"
                                              "experts_gate_up_proj,128,8*tokens,1536,2048,bf16,nt,48,moe\n"
                                              "experts_down_proj,128,8*tokens,2048,768,bf16,nt,48,moe\n"));
  EXPECT_THAT(model_rows(kQwenMoe + R"(, "mlp_only_layers": [0, 1])"),
              testing::AllOf(HasSubstr("6144,2048,bf16,nt,2,gated"), HasSubstr("nt,46,moe")));
}

TEST(ModelShapes, DeepSeekHasLatentAttentionAndBlockScales) {
  EXPECT_EQ(model_rows(R"("model_type": "deepseek_v3", "hidden_size": 7168, "intermediate_size": 18432,
    "moe_intermediate_size": 2048, "num_attention_heads": 128, "num_hidden_layers": 61, "vocab_size": 129280,
    "q_lora_rank": 1536, "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
    "first_k_dense_replace": 3, "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8,
    "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]})",
                       8),
            "qkv_a_proj,1,tokens,2112,7168,e4m3,nt,61,fp8_block\n"
            "q_b_proj,1,tokens,3072,1536,e4m3,nt,61,fp8_block\n"
            "kv_b_proj,1,tokens,4096,512,e4m3,nt,61,fp8_block\n"
            "o_proj,1,tokens,7168,2048,e4m3,nt,61,fp8_block\n"
            "gate_up_proj,1,tokens,4608,7168,e4m3,nt,3,fp8_block\n"
            "down_proj,1,tokens,7168,2304,e4m3,nt,3,fp8_block\n"
            "router,1,tokens,256,7168,bf16,nt,58,\n"
            "experts_gate_up_proj,256,8*tokens,512,7168,e4m3,nt,58,moe_fp8_block\n"
            "experts_down_proj,256,8*tokens,7168,256,e4m3,nt,58,moe_fp8_block\n"
            "shared_gate_up_proj,1,tokens,512,7168,e4m3,nt,58,fp8_block\n"
            "shared_down_proj,1,tokens,7168,256,e4m3,nt,58,fp8_block\n"
            "lm_head,1,tokens,16160,7168,bf16,nt,1,\n");
}

TEST(ModelShapes, GptOssQuantisesOnlyItsExperts) {
  EXPECT_THAT(model_rows(R"("model_type": "gpt_oss", "hidden_size": 2880, "intermediate_size": 2880,
    "num_attention_heads": 64, "num_hidden_layers": 24, "vocab_size": 201088, "num_local_experts": 32,
    "num_experts_per_tok": 4, "quantization_config": {"quant_method": "mxfp4"})"),
              HasSubstr("qkv_proj,1,tokens,5120,2880,bf16,nt,24,\n"
                        "o_proj,1,tokens,2880,4096,bf16,nt,24,\n"
                        "router,1,tokens,32,2880,bf16,nt,24,\n"
                        "experts_gate_up_proj,1,tokens,5760,2880,bf16,nt,96,mxfp4\n"));
}

TEST(ModelShapes, AMultimodalGemmaLeavesOutItsDefaults) {
  const std::string rows = model_rows(R"("model_type": "gemma3", "torch_dtype": "bfloat16", "text_config": {
    "model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34})");
  EXPECT_THAT(rows, HasSubstr("qkv_proj,1,tokens,4096,2560,bf16,nt,34\n"));
  EXPECT_THAT(rows, HasSubstr("gate_up_proj,1,tokens,20480,2560,bf16,nt,34\n"));
  EXPECT_THAT(rows, HasSubstr("only the language model"));
}

TEST(ModelShapes, TheQuantisationNamesTheProblem) {
  EXPECT_THAT(quantised_llama(R"("quant_method": "gptq", "bits": 4, "group_size": 128, "sym": true)"),
              testing::EndsWith("gate_up_proj,1,tokens,28672,4096,bf16,nt,32,w4a16\n"
                                "down_proj,1,tokens,4096,14336,bf16,nt,32,w4a16\n"
                                "lm_head,1,tokens,128256,4096,bf16,nt,1,\n"));
  EXPECT_THAT(quantised_llama(R"("quant_method": "awq", "group_size": 64)"),
              HasSubstr("has zero points and a scale for each 64 of k, unlike w4a16"));
  EXPECT_THAT(quantised_llama(R"("quant_method": "compressed-tensors", "config_groups": {"group_0": {
    "targets": ["Linear"], "weights": {"type": "int", "num_bits": 8, "group_size": null},
    "input_activations": {"type": "int", "num_bits": 8}}},
    "ignore": ["lm_head", "re:.*\\.[0-2]\\.mlp\\.down_proj", "model.layers.*.self_attn", "mlp.gate"])"),
              testing::AllOf(HasSubstr("qkv_proj,1,tokens,6144,4096,bf16,nt,32,\n"),
                             HasSubstr("28672,4096,i8,nt,32,int8_row\n"), HasSubstr("14336,bf16,nt,3,\n"),
                             HasSubstr("14336,i8,nt,29,int8_row\n")));
}

TEST(ModelShapes, OnlyAKnownActivationDecidesWhetherTheMlpIsGated) {
  const auto rows = [](const std::string& name) {
    return model_rows(kLlama + R"(, "hidden_act": ")" + name + '"');
  };
  EXPECT_THAT(rows("Swish"), HasSubstr("gate_up_proj,1,tokens,14336,4096,bf16,nt,32,gated"));
  EXPECT_THAT(rows("relu2"), HasSubstr("gate_up_proj,1,tokens,28672,4096"));
  EXPECT_THAT(
      rows("sliu"),
      HasSubstr("hidden_act is 'sliu', which is no activation that transformers has; did you mean 'silu'?"));
  EXPECT_THAT(rows("softsign"), HasSubstr("write 'silu' for the problem gated"));
}

TEST(ModelShapes, RefusesByName) {
  EXPECT_THAT(model_rows(R"("model_type": "mamba")"), HasSubstr("the model_type 'mamba' is unknown"));
  EXPECT_THAT(model_rows(R"("model_type": "llama")"), HasSubstr("has no hidden_size"));
  EXPECT_THAT(model_rows(kLlama + R"(, "head_dim": 0)"), HasSubstr("head_dim is 0; it must be at least 1"));
  EXPECT_THAT(model_rows(kLlama + R"(, "head_dim": [1])"), HasSubstr("head_dim is an array"));
  EXPECT_THAT(model_rows(kLlama + R"(, "num_hidden_layers": 1000000)"), HasSubstr("over 1,000 layers"));
  EXPECT_THAT(quantised_llama(R"("quant_method": "bitsandbytes")"), HasSubstr("the method 'bitsandbytes'"));
  EXPECT_THAT(quantised_llama(R"("quant_method": "gptq", "bits": 3)"), HasSubstr("weights of 3 bits"));
}

TEST(ModelShapes, ARowWithoutABuiltInProblemDoesNotStopTheOthers) {
  const ShapeList list = parse_shape_list("{" + kQwenMoe + "}").value();
  for (const ShapeRow& row : list.rows)
    EXPECT_TRUE(!row.problem || check_problem(row.problem->text)) << row.name;
  EXPECT_THAT(rows_in(list), HasSubstr("qkv_proj,1,tokens,5120,2048"));
  const std::string warning = "left out experts_gate_up_proj, experts_down_proj: this version";
  if (find_problem("moe")) {
    EXPECT_THAT(rows_in(list), Not(HasSubstr(warning)));
  } else {
    EXPECT_THAT(rows_in(list), HasSubstr(warning));
  }
}

TEST(ModelShapes, ASizeMayBeAMultipleOfAVariable) {
  const ShapeList list = parse_shape_list("m,n,k\n8*tokens,Tokens * 2,tokens").value();
  EXPECT_THAT(write_shape_list(list), HasSubstr(",8*tokens,2*tokens,tokens,"));
  const Overrides sizes = expand_shapes(&list, {"tokens=3"}).value().at(0).overrides;
  EXPECT_THAT(sizes.sizes.values, testing::ElementsAre(std::nullopt, 24, 6, 3));
  EXPECT_THAT(expand_shapes(&list, {"tokens=1000000000000"}).error().message(), HasSubstr("over the limit"));
  EXPECT_THAT(rows_in(parse_shape_list("m,n,k\nx*y,1,1")), HasSubstr("m is 'x*y'"));
}

}  // namespace
}  // namespace tilewright::explore
