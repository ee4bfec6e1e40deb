#include "gpu/baseline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "check/bounds.h"
#include "check/plan.h"
#include "gpu/cublas_modes.h"
#include "gpu/elementwise.h"
#include "gpu/fusion.h"
#include "gpu/padded_batch.h"
#include "gpu/plan_builder.h"
#include "gpu/timing.h"
#include "ir/operands.h"
#include "target/mma.h"

namespace tilewright::gpu {
namespace {

using baseline::Plan;

/// cuBLASLt's GELU is no better than this.
constexpr int kMostEpilogueBits = 10;

/// With the scalars' values in it, and the operands' factors that do not vary with k in its epilogue.
Workload as_called(Workload workload, const ir::Arguments& arguments) {
  const ProductPlan plan = plan_product(workload);
  workload.formula = with_scalars(plan.epilogue, arguments.scalars);
  workload.product.lhs_formula = plan.operands[0].term();
  workload.product.rhs_formula = plan.operands[1].term();
  if (workload.second_product) {
    workload.second_product->lhs_formula = plan.operands_of(1)[0].term();
    workload.second_product->rhs_formula = plan.operands_of(1)[1].term();
  }
  workload.further_results = plan.further_results;
  for (ResultFormula& result : workload.further_results)
    result.formula = with_scalars(result.formula, arguments.scalars);
  return workload;
}

bool is_single(const Workload& workload) {
  return workload.products() == 1 && workload.further_results.empty();
}

bool has_fp8_scales(const Workload& workload) {
  return is_fp8(operand_type(workload)) && !workload.is_plain_product();
}

bool is_one_plain_call(const Workload& workload) {
  return is_single(workload) && !has_fp8_scales(workload) &&
         workload.formula.kind == Formula::Kind::Product &&
         product_type(workload) == stored_as(workload.tensors[workload.result].type);
}

/// The first is for the product alone.
std::vector<Plan> plans_for(const Workload& workload, const ir::Arguments& arguments, bool fast_accumulation,
                            ElementwiseKernels& kernels) {
  const Formula& formula = workload.formula;
  std::optional<Fusion> fusion = is_single(workload) ? fusion_of(workload, formula) : std::nullopt;
  if (fusion && !fusion->scales.empty() && !workload.is_plain_product()) fusion.reset();
  const bool is_plain = is_one_plain_call(workload);
  kernels.set_sizes(arguments.sizes);
  std::vector<Plan> plans;
  const auto begin = [&](Copies copies) {
    return PlanBuilder(workload, arguments, fast_accumulation, copies);
  };
  // Adds the plans that end alike, and differ in their copies.
  const auto add_family = [&](std::initializer_list<Copies> family, const auto& end) {
    std::vector<PlanBuilder::ExtraWork> seen;
    for (const Copies copies : family) {
      PlanBuilder builder = begin(copies);
      end(builder);
      if (workload.grouped() && !builder.suits_groups()) continue;
      if (std::ranges::count(seen, builder.extra_work()) > 0) continue;
      seen.push_back(builder.extra_work());
      plans.push_back(builder.finish(kernels));
    }
  };
  const auto fuse = [&](PlanBuilder& builder) { builder.fuse(*fusion); };
  const auto follow = [&](PlanBuilder& builder) { builder.follow_with(workload.results()); };

  if (!is_plain) {
    add_family({Copies::None}, [](PlanBuilder& builder) { builder.follow_with({}); });
    for (Plan& plan : plans) plan.is_whole = false;
  }
  if (!has_fp8_scales(workload)) {
    if (fusion) add_family({Copies::None, Copies::Sizes, Copies::Rows}, fuse);
    if (!is_plain) add_family({Copies::None, Copies::Sizes, Copies::Rows}, follow);
  } else if (const auto scales = block_scales_of(workload, arguments)) {
    add_family({Copies::None}, [&](PlanBuilder& builder) {
      builder.scale_blocks(*scales);
      return fusion ? fuse(builder) : follow(builder);
    });
  }
  if (is_fp8(operand_type(workload))) {
    if (fusion && fusion->scales.empty()) add_family({Copies::Widened}, fuse);
    if (!is_plain) add_family({Copies::Widened}, follow);
  }
  return plans;
}

/// Adds the plans that make a batch of the groups, and says of all that they know the routing.
void complete_for_groups(std::vector<Plan>& plans, const Workload& workload, const ir::Arguments& arguments,
                         bool fast_accumulation, ElementwiseKernels& kernels) {
  const auto label = [](Plan& plan, std::string_view way) {
    plan.kind = fmt::format("the routing known beforehand, {}{}", way,
                            plan.kind == kPlainBaseline ? "" : ", " + plan.kind);
  };
  for (Plan& plan : plans) label(plan, "a call for each group");
  const std::optional<PaddedBatch> batch = PaddedBatch::of(workload, arguments);
  if (!batch) return;
  for (Plan& plan : plans_for(batch->workload(), batch->arguments(), fast_accumulation, kernels)) {
    if (!plan.is_whole && !plans.empty()) continue;
    batch->surround(plan, kernels);
    label(plan, "rows moved into a padded batch");
    plans.push_back(std::move(plan));
  }
}

/// How often cuBLASLt promotes is not documented, so its FP8 is held only to the bound of never doing so.
std::vector<check::Trial> trials_for_cublas(const Workload& workload, const ir::Arguments& arguments) {
  const bool adds_fewer_bits = check::reduced_sum_bits(workload) < format_of(DataType::F32).fraction_bits;
  return check::plan_trials(workload, arguments, adds_fewer_bits ? arguments.sizes[Axis::K] : 0,
                            {.other_routings = false});
}

}  // namespace

bool is_fast_accumulation(std::int64_t promotion_depth) { return promotion_depth > kPromotionDepth; }

Baselines plan_baselines(const Workload& written, const ir::Arguments& arguments,
                         std::int64_t promotion_depth, std::string_view name) {
  Baselines baselines;
  if (std::ranges::count(arguments.sizes.values, 0) > 0) return baselines;
  const Workload workload = as_called(written, arguments);
  const bool is_fast = is_fast_accumulation(promotion_depth);
  ElementwiseKernels kernels(name, arguments.sizes);
  baselines.plans = plans_for(workload, arguments, is_fast, kernels);
  if (workload.grouped()) complete_for_groups(baselines.plans, workload, arguments, is_fast, kernels);
  if (baselines.plans.empty()) return baselines;
  baselines.plans.front().label = kPlainBaseline;
  baselines.symbols = kernels.symbols();
  baselines.source = kernels.source();

  baselines.trials = trials_for_cublas(written, arguments);
  if (!is_one_plain_call(workload) || written.formula.kind != Formula::Kind::Product ||
      !written.is_plain_product()) {
    baselines.trials.erase(baselines.trials.begin() + 1, baselines.trials.end());
    const Format format = format_of(product_type(workload));
    baselines.slack = std::ldexp(1, -(format.bits == 16 ? format.fraction_bits : kMostEpilogueBits));
    // Each operand may be rounded to bf16 too.
    if (!workload.is_plain_product()) baselines.slack += 0x1p-7;
  }
  return baselines;
}

check::Rules loosened(check::Rules rules, double slack) {
  if (slack == 0) return rules;
  rules.exact_up_to = -1;
  rules.sum_bound += slack;
  return rules;
}

}  // namespace tilewright::gpu
