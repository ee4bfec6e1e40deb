#include "generator/formulas.h"

#include <fmt/core.h>

#include <array>

#include "numeric/functions.h"

namespace tilewright::generator {

std::vector<std::string> formula_schedules() {
  std::vector<std::string> formulas{"alpha * A @ B + beta * C",    "A @ B + (alpha - 1) * C / bias",
                                    "A @ B + gain * bias * C",     "1e38 * (A @ B) * 1e-38",
                                    "relu(A @ B - 100000)",        "bias / (A @ B)",
                                    "exp(A @ B) / (1 + exp(bias))"};
  for (const ElementFunction& function : element_functions()) {
    constexpr std::array kArguments{"A @ B", "A @ B, bias", "A @ B, bias, 3"};
    formulas.push_back(function.is_operator()
                           ? fmt::format("A @ B {} bias", function.name)
                           : fmt::format("{}({})", function.name, kArguments.at(function.arity - 1)));
  }
  for (std::string& formula : formulas) {
    formula = fmt::format(
        "tensor A[m, k] f32\ntensor B[k, n] f32\ntensor C[m, n] f32\ntensor bias[n] f32\ntensor gain[] f32\n"
        "scalar alpha = 1\nscalar beta = 0\ncompute C = {}\nsize m = 30\nsize n = 32\nsize k = 40\n"
        "bind(m, blockIdx.x)\nbind(n, threadIdx.x)\n",
        formula);
  }
  return formulas;
}

}  // namespace tilewright::generator
