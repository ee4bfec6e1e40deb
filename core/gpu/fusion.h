#pragma once

// A formula in the terms of cuBLASLt's epilogues.

#include <optional>
#include <span>
#include <vector>

#include "gpu/baseline_plan.h"
#include "ir/workload.h"

namespace tilewright::gpu {

/// The formula with numbers for its scalars, and without the terms that those make zero.
Formula with_scalars(const Formula& formula, std::span<const float> scalars);

/// activation(alpha * scales * A @ B + beta * addend + bias), over the workload's tensors.
struct Fusion {
  float alpha = 1;
  std::vector<int> scales;  ///< Each is one value, or a vector along m or n. Only FP8 products have them.
  float beta = 0;
  std::optional<int> addend;
  std::optional<int> bias;
  baseline::Activation activation = baseline::Activation::None;
};

/// Nothing if the formula, which has no scalars, is not of that form.
std::optional<Fusion> fusion_of(const Workload& workload, const Formula& formula);

bool is_fp8(DataType type);

}  // namespace tilewright::gpu
