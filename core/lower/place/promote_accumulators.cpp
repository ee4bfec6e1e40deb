#include <algorithm>

#include "ir/node.h"
#include "lower/passes.h"
#include "lower/place/tiles.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// Whether the loop at that depth adds to the same accumulators in each iteration.
bool adds_up(const TileKernel& kernel, int depth) {
  const LoopId id = kernel.chain[depth].origin.loop;
  return id != kNoLoop && kernel.loop(id).reducing() &&
         !kernel.accumulators().shape.dimensions.front().has(id);
}

/// The terms of k that one run of the body at that depth adds to an accumulator.
std::int64_t terms_within(const TileKernel& kernel, int depth) {
  std::int64_t terms = kernel.atom().depth();
  for (int inner = depth + 1; inner < std::ssize(kernel.chain); ++inner) {
    if (adds_up(kernel, inner))
      terms = saturating_multiply(terms, kernel.chain[inner].loop.var->range.max + 1);
  }
  return terms;
}

/// The most terms that the tensor cores may add by themselves.
std::int64_t most_terms(const TileKernel& kernel) {
  // They truncate, so the error of tf32x3 would grow past that of f32.
  constexpr std::int64_t kMostSplitTerms = 32;
  // f32 holds any sum of this many products of 8-bit integers.
  constexpr std::int64_t kMostScaledIntegerTerms = 1024;
  if (kernel.product_plan().type() == DataType::TF32X3) return kMostSplitTerms;
  if (kernel.atom().sum_bits && kernel.nest().fast_accumulation_step < 0) return kPromotionDepth;
  return kernel.atom().accumulator != kernel.accumulators().type ? kMostScaledIntegerTerms : Range::kHuge;
}

std::vector<int> tensors_of_scale(const TileKernel& kernel) {
  std::vector<int> tensors = kernel.product_plan().tensors_in_scales();
  std::erase_if(tensors, [&](int tensor) { return kernel.views[tensor].axes.empty(); });
  return tensors;
}

/// Whether each sum of the body at that depth has one scale, which is at hand there.
bool has_one_scale(const TileKernel& kernel, int depth) {
  LoopSet summed(kernel.nest().loops.size());
  summed[kernel.instruction().depth] = true;
  for (int inner = depth + 1; inner < std::ssize(kernel.chain); ++inner) {
    if (adds_up(kernel, inner)) summed[kernel.chain[inner].origin.loop] = true;
  }
  return std::ranges::none_of(tensors_of_scale(kernel), [&](int tensor) {
    return kernel.views[staged_scale(kernel, tensor)].depth > depth || varies_with(kernel, tensor, summed);
  });
}

/// As far out as the limit allows, so that promotions are few. But inside any loop that would only make the
/// second accumulators larger.
int depth_to_promote_at(const TileKernel& kernel) {
  int depth = kernel.accumulators().depth;
  while (terms_within(kernel, depth) > most_terms(kernel) || !has_one_scale(kernel, depth))
    ensure(++depth < std::ssize(kernel.chain), "a scale changes within an instruction");
  while (terms_within(kernel, depth) > kernel.atom().depth() &&
         terms_within(kernel, depth + 1) == terms_within(kernel, depth))
    ++depth;
  return depth;
}

/// The first instruction can overwrite its accumulators, which spares clearing them, if it is sure to run.
bool can_overwrite(const TileKernel& kernel, int depth) {
  const auto always_runs = [](const ChainLoop& link) {
    return !link.loop.var.defined() || (link.loop.begin.is(0) && link.loop.end.constant());
  };
  return kernel.atom().is_asynchronous && kernel.tree().avoids_overruns(kAxes, kernel.values).is(1) &&
         std::all_of(kernel.chain.begin() + depth + 1, kernel.chain.end(), always_runs);
}

View accumulators_at(const TileKernel& kernel, int depth) {
  View view = kernel.accumulators();
  view.name = "part";
  view.depth = depth;
  view.type = kernel.atom().accumulator;
  for (int outer = 1; outer <= depth; ++outer) view.free[kernel.chain[outer].origin.loop] = false;
  Dimension partial_sums = view.shape.dimensions.front();
  std::erase_if(partial_sums.indices, [&](const TileIndex& index) { return !view.free[index.loop]; });
  view.shape = shape_of(kernel.nest(), kernel.tree(), view.axes, view.free);
  view.shape.dimensions.insert(view.shape.dimensions.begin(), std::move(partial_sums));
  for (Dimension& dimension : view.shape.dimensions)
    std::erase_if(dimension.indices,
                  [&](const TileIndex& index) { return kernel.in_instruction(index.loop); });
  return view;
}

/// The registers that hold a scale of `part`. A few from global memory are read for a whole stage of the
/// operands and one stage ahead, since a miss would outlast the products that it could hide behind.
View scale_of_sums(TileKernel& kernel, int tensor, const View& part) {
  constexpr std::int64_t kMostRegistersAhead = 16;
  int stage = 0;
  for (const View& view : kernel.views) {
    if (view.scope == Scope::Shared && view.is_cache() && !view.for_epilogue && view.depth <= part.depth)
      stage = std::max(stage, view.depth);
  }
  if (staged_scale(kernel, tensor) == tensor && stage > kernel.accumulators().depth) {
    LoopSet free = part.free;
    for (int inner = stage + 1; inner < std::ssize(kernel.chain); ++inner) {
      if (const LoopId id = kernel.chain[inner].origin.loop; id != kNoLoop) free[id] = true;
    }
    View ahead = scale_registers(kernel, tensor, part, stage, free);
    ahead.stages = 2;
    const std::int64_t count = ahead.shape.count();
    if (count > 0 && count <= kMostRegistersAhead / ahead.fragment) return ahead;
  }
  return scale_registers(kernel, tensor, part, part.depth, part.free);
}

}  // namespace

std::int64_t promotion_depth(const TileKernel& kernel) {
  if (!kernel.tensorized() || !kernel.atom().sum_bits) return 0;
  return std::min(terms_within(kernel, kernel.views[kernel.product().d].depth), kLargestSize);
}

bool may_promote(const TileKernel& kernel) {
  const ProductPlan& plan = kernel.product_plan();
  return kernel.tensorized() && (kernel.atom().sum_bits || plan.scale() || plan.type() == DataType::TF32X3);
}

TileKernel promote_accumulators(TileKernel kernel) {
  const std::optional<Formula> scale = kernel.product_plan().scale();
  if (!scale && terms_within(kernel, kernel.accumulators().depth) <= most_terms(kernel)) return kernel;
  const int depth = depth_to_promote_at(kernel);
  View view = accumulators_at(kernel, depth);
  const Origin origin = view.origin = kernel.new_operation({kernel.instruction().step});
  const ViewId part = kernel.add(std::move(view));

  std::vector<ViewId> scales;
  for (const int tensor : tensors_of_scale(kernel)) {
    scales.push_back(kernel.add(scale_of_sums(kernel, tensor, kernel.views[part])));
    fill_at_its_depth(kernel, scales.back());
  }

  Expr accumulate;
  ChainLoop& link = kernel.chain[depth];
  link.before += tile(op::Declare{part}, origin);
  if (can_overwrite(kernel, depth)) {
    Expr steps = 0;
    for (int inner = depth + 1; inner < std::ssize(kernel.chain); ++inner) {
      if (adds_up(kernel, inner)) steps = steps + kernel.chain[inner].loop.var;
    }
    accumulate = less(0, steps);
  } else {
    link.before += tile(op::Clear{part}, origin);
  }
  for (int product = kernel.workload().products() - 1; product >= 0; --product) {
    const op::Promote promote{kernel.product().d, part, kernel.product_plan().scale(product), scales,
                              product};
    link.after = tile(promote, origin) + link.after;
  }
  edit_op<op::Mma>(kernel.chain, [&](op::Mma& mma, const Origin&) {
    mma.d = part;
    mma.accumulate = accumulate;
  });
  return kernel;
}

}  // namespace tilewright::lowering
