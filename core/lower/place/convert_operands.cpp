// An operand's caches hold it as it is stored, up to the one whose copy converts it. That is the last
// possible one, unless the schedule names another.

#include <algorithm>

#include "lower/access.h"
#include "lower/passes.h"
#include "lower/place/tiles.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// For the fragments of one batch of asynchronous instructions, and again for their scales.
constexpr std::int64_t kMostConvertedRegisters = 64;

class OperandConverter {
 public:
  OperandConverter(TileKernel& kernel, ViewId last)
      : kernel_(kernel), plan_(kernel.product_plan().operand(kernel.views[last].tensor)) {
    for (ViewId id = last; kernel.views[id].is_cache(); id = kernel.views[id].source)
      chain_.insert(chain_.begin(), id);
  }

  /// Returns what the product then reads.
  ViewId run() {
    if (!is_needed()) return last();
    auto first = static_cast<std::size_t>(
        std::ranges::find_if(chain_, [&](ViewId id) { return must_convert(kernel_.views[id]); }) -
        chain_.begin());
    if (first == chain_.size()) {
      add_last_cache();
      first = chain_.size() - 1;
    }
    for (const ViewId id : std::span(chain_).first(first)) kernel_.views[id].interleaved = is_interleaved();
    chain_.erase(chain_.begin(), chain_.begin() + static_cast<std::ptrdiff_t>(first));

    const DataType type = type_in(kernel_.views[chain_.front()].scope);
    for (const ViewId id : chain_) {
      View& view = kernel_.views[id];
      view.type = type;
      view.cache.vector = std::min(view.cache.vector, elements_in(kWidestAccess, type));
    }
    std::vector<ViewId> scales = place_scales();
    View& view = kernel_.views[chain_.front()];
    view.cache.via = Via::Load;
    view.conversion = {kernel_.tensorized() ? plan_.formula : plan_.term(), std::move(scales)};
    if (is_split()) add_low_parts();
    return last();
  }

 private:
  [[nodiscard]] ViewId last() const { return chain_.empty() ? plan_.tensor : chain_.back(); }
  [[nodiscard]] DataType stored() const { return kernel_.views[plan_.tensor].type; }
  [[nodiscard]] bool is_interleaved() const { return kernel_.views[plan_.tensor].interleaved; }
  [[nodiscard]] bool is_split() const { return kernel_.tensorized() && plan_.type == DataType::TF32X3; }
  [[nodiscard]] bool sums_integers() const { return is_integer(kernel_.product_plan().accumulator_type()); }

  [[nodiscard]] bool is_needed() const {
    if (kernel_.tensorized()) return plan_.is_converted;
    return plan_.term().kind != Formula::Kind::Tensor || is_packed(stored()) || is_interleaved() ||
           is_integer(stored()) != sums_integers();
  }

  /// Plain threads multiply in f32, and round to less only to save memory.
  [[nodiscard]] DataType type_in(Scope scope) const {
    if (kernel_.tensorized()) return is_split() ? DataType::TF32 : plan_.type;
    return sums_integers() || (scope != Scope::Local && bits_of(plan_.type) == 16 && !plan_.scale)
               ? plan_.type
               : DataType::F32;
  }

  /// Whether threads can fill the tile with whole units of that many elements: bytes, or interleaved pieces.
  [[nodiscard]] bool keeps_whole(const View& view, int unit) const {
    const View& source = kernel_.views[view.source];
    const Cache& cache = view.cache;
    if (source.scope != Scope::Global || view.axes.back() != source.axes.back() ||
        (cache.align_modulus | cache.align_remainder) % unit != 0)
      return false;
    Shape shape = view.shape;
    if (kernel_.tensorized()) {
      const Tensorization& instruction = kernel_.instruction();
      shape.sink(kernel_.along_rows(view.tensor) ? instruction.rows : instruction.columns);
      shape.sink(instruction.depth);
    }
    return shape.columns() > 0 && shape.columns() % unit == 0 &&
           is_run(kernel_, source, shape.dimensions.back(), kernel_.values, unit, unit);
  }

  [[nodiscard]] bool must_convert(const View& view) const {
    if (view.cache.converts) return true;
    const int unit = elements_in(is_interleaved() ? kWidestAccess : 1, stored());
    if (unit <= 1 || view.scope == Scope::Global || view.cache.via == Via::Tma) return false;
    return view.scope == Scope::Local || !keeps_whole(view, unit);
  }

  void add_cache(const char* suffix, Scope scope, int depth) {
    const int step = kernel_.tensorized() ? kernel_.instruction().step : -1;
    const Cache cache{.name = kernel_.views[plan_.tensor].name + suffix,
                      .step = step,
                      .tensor = plan_.tensor,
                      .scope = scope,
                      .vector = scope == Scope::Shared ? elements_in(kWidestAccess, type_in(scope)) : 1};
    chain_.push_back(place_cache(kernel_, cache, last(), depth));
  }

  /// A whole stage at once if the registers hold it, so that its instructions form one batch.
  [[nodiscard]] int depth_of_fragments(const View& shared) const {
    const Shape shape = shape_of(kernel_.nest(), kernel_.tree(), shared.axes,
                                 free_loops(kernel_, shared.depth, Scope::Local));
    const Workload& workload = kernel_.workload();
    const std::int64_t each = shape.count() / kernel_.atom().threads * (is_split() ? 2 : 1) *
                              std::ssize(workload.tensors_like(workload.role_of(plan_.tensor)));
    const bool fits = each > 0 && bytes_for(each, plan_.type) <= 4 * kMostConvertedRegisters;
    return fits ? shared.depth : steady_depth(kernel_, plan_.tensor, shared.depth);
  }

  void add_last_cache() {
    const View from = kernel_.views[last()];
    if (from.scope == Scope::Local) return add_cache("_converted", Scope::Local, from.depth);
    if (!kernel_.tensorized())
      return add_cache("_converted", Scope::Local, steady_depth(kernel_, plan_.tensor, from.depth));
    if (kernel_.along_columns(plan_.tensor)) return add_cache("_converted", Scope::Shared, from.depth);
    const int depth = depth_of_fragments(from);
    // ldmatrix can fetch what keeps its width.
    if (bits_of(stored()) == bits_of(plan_.type)) add_cache("_fragment", Scope::Local, depth);
    add_cache("_converted", Scope::Local, depth);
  }

  /// Staged scales are read with the fragments. Others are read for a whole shared tile, one iteration ahead.
  std::vector<ViewId> place_scales() {
    const View fragments = kernel_.views[chain_.front()];
    ViewId home = fragments.source;
    while (kernel_.views[home].scope == Scope::Local) home = kernel_.views[home].source;
    if (fragments.fragment == 0 || kernel_.views[home].scope != Scope::Shared) return {};
    std::vector<ViewId> scales;
    for (const int tensor : plan_.formula.tensors()) {
      if (tensor == plan_.tensor || kernel_.views[tensor].axes.empty()) continue;
      const View& staged = kernel_.views[staged_scale(kernel_, tensor)];
      const bool is_at_hand = staged.scope == Scope::Shared && staged.depth <= fragments.depth;
      const int depth = is_at_hand ? fragments.depth : kernel_.views[home].depth;
      View view =
          scale_registers(kernel_, tensor, fragments, depth, free_loops(kernel_, depth, Scope::Local));
      if (view.shape.count() == 0 || view.shape.count() > kMostConvertedRegisters / view.fragment) continue;
      if (view.source == tensor) view.stages = 2;
      scales.push_back(kernel_.add(std::move(view)));
      fill_at_its_depth(kernel_, scales.back());
    }
    return scales;
  }

  /// From the conversion on, each cache has a second one for the low parts.
  void add_low_parts() {
    ViewId source = kernel_.views[chain_.front()].source;
    for (const ViewId id : chain_) {
      View low = kernel_.views[id];
      low.name += "_low";
      low.source = source;
      low.origin = kernel_.new_operation(low.origin.steps);
      if (low.conversion) low.conversion->part = Conversion::Part::Low;
      source = kernel_.add(std::move(low));
      View& high = kernel_.views[id];
      if (high.conversion) high.conversion->part = Conversion::Part::High;
      high.low = source;
      fill_at_its_depth(kernel_, source);
    }
  }

  TileKernel& kernel_;
  const OperandPlan& plan_;
  std::vector<ViewId> chain_;
};

/// Scales are filled before the caches that need them.
void fill_scales_first(TileKernel& kernel) {
  const auto needs_nothing_converted = [&](const Stmt& stmt) {
    const auto* declare = as_op<op::Declare>(stmt);
    const auto* copy = as_op<op::Copy>(stmt);
    if (declare == nullptr && copy == nullptr) return false;
    const View& view = kernel.views[declare != nullptr ? declare->view : copy->to];
    return view.spread || (view.scope == Scope::Shared && kernel.views[view.source].scope == Scope::Global);
  };
  for (ChainLoop& link : kernel.chain) std::ranges::stable_partition(link.before, needs_nothing_converted);
}

}  // namespace

TileKernel convert_operands(TileKernel kernel) {
  stage_scales(kernel);
  const ViewId lhs = OperandConverter(kernel, kernel.product().lhs).run();
  const ViewId rhs = OperandConverter(kernel, kernel.product().rhs).run();
  ViewId twin = kernel.product().twin;
  if (twin != kNoView) twin = OperandConverter(kernel, twin).run();
  edit_op<op::Mma>(kernel.chain, [&](op::Mma& mma, const Origin&) {
    mma.lhs = lhs;
    mma.rhs = rhs;
    mma.twin = twin;
  });
  if (!kernel.product_plan().scale_tensors().empty()) fill_scales_first(kernel);
  return kernel;
}

}  // namespace tilewright::lowering
