#include "lower/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr std::int64_t kLeastIdleShare = 50;

/// The fields of a shared operand's descriptor, apart from its address.
std::uint64_t descriptor_bits(const View& view, bool transposed) {
  const int bytes = bytes_of(view.type);
  const Geometry& geometry = view.geometry;
  const std::int64_t width = geometry.panel_columns * bytes;
  const std::int64_t next_panel =
      view.shape.columns() > geometry.panel_columns ? geometry.panel_pitch * bytes : 0;
  const std::int64_t next_eight_rows = 8 * width;
  // Without a swizzle, the leading offset steps along k, whichever way the tile lies.
  const bool swapped = transposed && geometry.swizzle_span == 0;
  const bool stays_in_panel = !transposed && geometry.swizzle_span != 0;
  const auto field = [](std::int64_t offset) { return static_cast<std::uint64_t>(offset >> 4) & 0x3fffU; };
  const std::uint64_t leading = stays_in_panel ? 0 : field(swapped ? next_eight_rows : next_panel);
  const std::uint64_t stride = field(swapped ? next_panel : next_eight_rows);
  const std::uint64_t mode = geometry.swizzle_span == 0 ? 0 : (width == 128 ? 1 : 4 - (width == 64 ? 2 : 1));
  return (leading << 16U) | (stride << 32U) | (mode << 62U);
}

struct Operand {
  Ref start;
  std::uint64_t bits = 0;
  bool transposed = false;
};

Operand instruction_operand(const Lowering& state, int tensor, const Site& site) {
  const View& view = state.views[state.operands[tensor]];
  if (view.scope == Scope::Local) return {access(state, view, site).ref()};
  const Dimension& across = view.shape.dimensions.back();
  const Expr offset = view.geometry.plain_offset(view.shape.row(state.tree, site.values),
                                                 across.coordinate(state.tree, site.values));
  const bool transposed = across.axis != Axis::K;
  return {{view.buffer, view.base + (view.slot * slot_size(view)) + offset},
          descriptor_bits(view, transposed),
          transposed};
}

/// Whether an instruction has any of k to sum. One that has only zeros may be left out, which pays where a
/// compiled-in k leaves a good share of them.
Expr has_work(const Lowering& state, const Site& first) {
  const std::int64_t k = state.nest.sizes[Axis::K].constant().value_or(0);
  const Expr start = state.tree.indices(kAxes, first.values)[Axis::K];
  const bool pays = k > 0 && start->range.max >= k + (k / kLeastIdleShare);
  return pays ? edge(less(start, k)) : boolean(true);
}

Body select_instruction(const Lowering& state, const Site& site) {
  const View& sums = state.views[state.accumulators];
  const Ref accumulators = access(state, sums, site).ref();
  const Operand a = instruction_operand(state, state.row_operand(), site);
  const Operand b = instruction_operand(state, 1 - state.row_operand(), site);
  const MmaAtom* atom = state.instruction().atom;
  if (!state.uses_wgmma()) return just(Mma{atom, accumulators, a.start, b.start});
  return just(Wgmma{atom, sums.fragment * 2, accumulators, a.start, b.start, a.bits, b.bits, a.transposed,
                    b.transposed});
}

}  // namespace

Body select_product(const Lowering& state) {
  // A cache holds zeros past a tensor's edge, so only what reads a tensor itself needs to mind that.
  const Expr counts = state.tree.avoids_overruns(kAxes, state.values);
  Site site{state.values};
  if (state.tensorized()) {
    const Tensorization& instruction = state.instruction();
    for (const LoopId id : {instruction.rows, instruction.columns, instruction.depth}) site.values[id] = 0;
    return when(both(counts, has_work(state, site)), select_instruction(state, site));
  }
  const Access a = access(state, state.views[state.operands[kTensorA]], site);
  const Access b = access(state, state.views[state.operands[kTensorB]], site);
  const Access sum = access(state, state.views[state.accumulators], site);
  const Expr value = ir::fma(load(a.buffer, a.index), load(b.buffer, b.index), load(sum.buffer, sum.index));
  return when(both(counts, both(a.valid, b.valid)), just(Store{sum.ref(), {value}}));
}

}  // namespace tilewright::lowering
