#include <algorithm>
#include <numeric>
#include <ranges>

#include "lower/access.h"
#include "lower/memory/tma.h"
#include "lower/place/tiles.h"
#include "lower/select/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// Finds how a tensor's element follows the loops of a tile.
class BlockFinder {
 public:
  /// Variables of their own stand in for the `free` loops, whatever order their iterations take.
  BlockFinder(const TileKernel& kernel, int tensor, const LoopSet& free)
      : kernel_(kernel), tensor_(kernel.views[tensor]), values_(kernel.values) {
    for (const LoopId id : kernel.nest().order) {
      if (free[id] && !kernel.loop(id).extent.is(1)) values_[id] = any_value_of(id);
    }
  }

  [[nodiscard]] bool varies_with(LoopId loop) const { return moves(values_, values_[loop]); }

  /// The longest stretch of a loop's values that always shares one element; 0 if all of them do.
  [[nodiscard]] std::int64_t step_of(LoopId loop) const {
    LoopValues values = values_;
    values[loop] = any_value_of(loop);
    if (!moves(values, values[loop])) return 0;
    const std::int64_t extent = kernel_.loop(loop).extent.constant().value_or(1);
    std::int64_t step = 1;
    for (const std::int64_t block : kernel_.workload().tensors[tensor_.tensor].blocks.values)
      step = std::lcm(step, std::gcd(block, extent));
    for (std::int64_t parts = 1; parts < step; ++parts) {
      if (step % parts != 0) continue;
      const Expr within = counter("within", step / parts);
      values[loop] = counter("start", extent, step / parts) + within;
      if (!moves(values, within)) return step / parts;
    }
    return 1;
  }

  /// Leaves the tile one element for each such stretch.
  void thin(Shape& shape) const {
    for (Dimension& dimension : shape.dimensions) {
      for (TileIndex& index : dimension.indices) {
        const std::int64_t step = step_of(index.loop);
        index.step = std::max<std::int64_t>(step, 1);
        index.extent = step == 0 ? 1 : index.extent / step;
      }
    }
  }

 private:
  [[nodiscard]] Expr any_value_of(LoopId loop) const {
    return make_var(kernel_.loop(loop).name, range_below(kernel_.loop(loop).extent));
  }

  [[nodiscard]] bool moves(const LoopValues& values, const Expr& var) const {
    const PerAxis<Expr> position = element_indices(kernel_, tensor_, values);
    return var->op == Op::Var &&
           std::ranges::any_of(position.values, [&](const Expr& along) { return uses(along, var); });
  }

  const TileKernel& kernel_;
  const View& tensor_;
  LoopValues values_;
};

View tile_of_scale(const TileKernel& kernel, ViewId source, const Cache& cache, int depth,
                   const LoopSet& free) {
  const View& tensor = kernel.views[cache.tensor];
  return {.name = cache.name,
          .tensor = cache.tensor,
          .scope = cache.scope,
          .type = tensor.type,
          .axes = tensor.axes,
          .shape = shape_of(kernel.nest(), kernel.tree(), tensor.axes, free),
          .depth = depth,
          .source = source,
          .cache = cache};
}

/// Whether a thinned tile holds an element several times, as it does if its edges cut the blocks.
bool repeats_elements(const Tensor& tensor, const Shape& whole, const Shape& thinned) {
  return !std::ranges::equal(whole.dimensions, thinned.dimensions,
                             [&](const Dimension& all, const Dimension& kept) {
                               return kept.extent() <= tensor.extent(all.axis, all.extent());
                             });
}

}  // namespace

bool varies_with(const TileKernel& kernel, int tensor, const LoopSet& varying) {
  const BlockFinder finder(kernel, tensor, varying);
  return std::ranges::any_of(kernel.nest().order,
                             [&](LoopId id) { return varying[id] && finder.varies_with(id); });
}

void stage_scales(TileKernel& kernel) {
  const ScaleCaches& asked = kernel.nest().scale_caches;
  if (asked.step < 0 || !kernel.tensorized()) return;
  const int depth = depth_at(kernel, asked.at);
  const LoopSet free = free_loops(kernel, depth, Scope::Shared);
  for (const int tensor : kernel.product_plan().scale_tensors()) {
    if (kernel.views[tensor].axes.empty() || is_packed(kernel.views[tensor].type)) continue;
    const Cache cache{.name = kernel.views[tensor].name + "_tile",
                      .step = asked.step,
                      .tensor = tensor,
                      .at = asked.at,
                      .via = Via::Tma};
    View view = tile_of_scale(kernel, tensor, cache, depth, free);
    const Shape whole = view.shape;
    BlockFinder(kernel, tensor, free).thin(view.shape);
    if (repeats_elements(kernel.workload().tensors[tensor], whole, view.shape)) continue;
    const BoxRequest boxes{view.name,         asked.step,          tensor, view.shape, {kernel.values},
                           view.shape.rows(), view.shape.columns()};
    if (view.shape.count() == 0 || !always_suits_tma(kernel, boxes)) continue;
    view.origin = kernel.new_operation({asked.step});
    fill_at_its_depth(kernel, kernel.add(std::move(view)));
  }
}

ViewId staged_scale(const TileKernel& kernel, int tensor) {
  const auto staged = std::ranges::find_if(kernel.views, [&](const View& view) {
    return view.tensor == tensor && view.scope == Scope::Shared && !view.for_epilogue;
  });
  return staged != kernel.views.end() ? static_cast<ViewId>(staged - kernel.views.begin()) : tensor;
}

View scale_registers(TileKernel& kernel, int tensor, const View& fragments, int depth, const LoopSet& free) {
  const int step = kernel.instruction().step;
  const ViewId staged = staged_scale(kernel, tensor);
  const Cache cache{
      .name = kernel.views[tensor].name + "_lanes", .step = step, .tensor = tensor, .scope = Scope::Local};
  View view =
      tile_of_scale(kernel, kernel.views[staged].depth <= depth ? staged : tensor, cache, depth, free);
  view.origin = kernel.new_operation({step});
  for (Dimension& dimension : view.shape.dimensions)
    std::erase_if(dimension.indices,
                  [&](const TileIndex& index) { return kernel.in_instruction(index.loop); });
  const BlockFinder finder(kernel, tensor, free);
  finder.thin(view.shape);

  Spread spread{fragment_layout(kernel, fragments)};
  const Fragment& layout = spread.of.layout;
  const std::int64_t length = kernel.loop(spread.of.along).extent->range.max;
  const std::int64_t stretch = finder.step_of(spread.of.along);
  spread.varies_down = finder.step_of(spread.of.down) != 0;
  if (stretch % layout.columns() == 0) spread.stretch = stretch == 0 ? length : stretch;
  spread.columns =
      static_cast<int>(spread.stretch > 0 ? length / spread.stretch : length / Fragment::kLanesPerRow);
  view.fragment = (spread.varies_down ? layout.stacked : 1) * spread.columns;
  view.spread = spread;
  // A register holds the whole byte of a 4-bit element, so that nothing waits for the load before its use.
  if (is_packed(view.type)) view.type = DataType::I8;
  return view;
}

}  // namespace tilewright::lowering
