#include "generator/gated.h"

#include <fmt/core.h>

#include <map>

#include "schedule/problem.h"
#include "support/file.h"

namespace tilewright::generator {
namespace {

/// The gate of gpt-oss, on weights whose rows take turns in one tensor. It keeps both products.
constexpr const char* kInterleaved = R"(tensor A[m, k] bf16
tensor B[n, k] bf16 strided 1024
tensor C[m, n] bf16
tensor U[n, k] bf16 strided 1024
tensor bias[n] bf16
tensor G[m, n] bf16
tensor H[m, n] f32
value gate = min(A @ B + bias, 7)
value up = A @ U
compute C = gate * sigmoid(1.702 * gate) * (clamp(up, -7, 7) + 1)
compute G = gate
compute H = up + H
)";

constexpr const char* kFourBits = R"(tensor A[m, k] bf16
tensor B[n, k] u4 constant
tensor C[m, n] bf16
tensor U[n, k] u4 constant
tensor b_scale[n, k/128] bf16 constant
tensor u_scale[n, k/128] bf16 constant
tensor u_zero[n, k/128] u4 constant
compute C = silu(A @ ((B - 8) * b_scale)) * (A @ ((U - u_zero) * u_scale))
)";

constexpr const char* kBlockScales = R"(tensor A[m, k] e4m3
tensor B[n, k] e4m3 constant
tensor C[m, n] bf16
tensor U[n, k] e4m3 constant
tensor a_scale[k/128, m] f32
tensor b_scale[n/128, k/128] f32 constant
tensor u_scale[n/128, k/128] f32 constant
value x = A * a_scale
compute C = silu(x @ (B * b_scale)) * (x @ (U * u_scale))
)";

constexpr const char* kSharedWeights = R"(tensor A[m, k] f16
tensor B[k, n] f16
tensor C[m, n] f16
tensor X[k, m] f16
scalar beta = 0
compute C = A @ B + beta * (X @ B)
)";

std::string laid_out(std::string_view b, std::string_view u) {
  return fmt::format(
      "tensor A[m, k] f16\ntensor B[{}] f16\ntensor C[m, n] f32\ntensor U[{}] f16\ncompute C = gelu(A @ B) * "
      "(A @ U)\n",
      b, u);
}

GatedCase gated_case(std::string name, const std::string& problem, const char* schedule,
                     std::map<std::string, std::string> knobs, std::int64_t m = 136) {
  const std::string text = read_file(fmt::format("samples/builtin/{}.tw", schedule), 1 << 20).value();
  return {std::move(name),
          write_problem(text, problem).value(),
          {.sizes = {{std::nullopt, m, 136, 392}}, .knobs = std::move(knobs), .sm_count = 2}};
}

}  // namespace

std::vector<GatedCase> gated_cases() {
  const std::string gated = find_problem("gated").value().text;
  return {
      gated_case("threads", gated, "long_sum", {}, 5),
      gated_case("mma", kInterleaved, "warp_mma", {{"m_each", "1"}, {"n_each", "4"}, {"staged", "1"}}, 21),
      gated_case("cooperative", gated, "hopper_cooperative", {{"tile_n", "128"}, {"warpgroups", "1"}}),
      gated_case("ping_pong", kInterleaved, "hopper_ping_pong", {{"tile_n", "64"}, {"m_each", "1"}}),
      gated_case("swapped", gated, "hopper_swapped", {{"tile_m", "72"}}),
      gated_case("split_k", kInterleaved, "hopper_skinny",
                 {{"fill", "0"}, {"warpgroups", "2"}, {"per_sm", "1"}}, 13),
      gated_case("transposed", laid_out("k, n", "k, n"), "hopper_cooperative",
                 {{"tile_n", "64"}, {"m_blocks", "1"}}),
      gated_case("two_layouts", laid_out("n, k", "k, n"), "hopper_cooperative",
                 {{"tile_n", "64"}, {"m_blocks", "1"}}),
      gated_case("shared_weights", kSharedWeights, "hopper_swapped", {{"tile_m", "96"}, {"m_blocks", "1"}}),
      gated_case("four_bits", kFourBits, "hopper_converted",
                 {{"warpgroups", "1"}, {"k_slices", "4"}, {"k_blocks", "1"}}, 13),
      gated_case("block_scales", kBlockScales, "hopper_cooperative", {{"tile_n", "64"}, {"m_blocks", "1"}}),
  };
}

}  // namespace tilewright::generator
