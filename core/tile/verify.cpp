#include "tile/verify.h"

namespace tilewright::lowering {
namespace {

struct OpVerifier {
  const TileKernel& kernel;
  int depth;

  [[nodiscard]] const View& live(ViewId id) const {
    const View& view = kernel.views.at(id);
    ensure(view.scope == Scope::Global || view.depth <= depth, "a tile is used outside its loop");
    return view;
  }

  [[nodiscard]] const View& accumulators(ViewId id) const {
    const View& view = live(id);
    const bool is_part = kernel.tensorized() && view.type == kernel.atom().accumulator;
    ensure(view.scope == Scope::Local && (is_part || view.type == kernel.product_plan().accumulator_type()),
           "an operation on accumulators is given another view");
    return view;
  }

  void operator()(const op::Copy& copy) const {
    const View& to = kernel.views.at(copy.to);
    const View& from = kernel.views.at(copy.from);
    ensure(to.tensor == from.tensor && (to.type == from.type || to.conversion || to.spread),
           "a copy changes its tensor or its type");
  }

  void operator()(const op::Mma& mma) const {
    for (int product = 0; product < accumulators(mma.d).products; ++product) {
      const auto [lhs, rhs] = kernel.operands_of(product);
      check_types(mma, live(lhs).type, live(rhs).type);
    }
  }

  void check_types(const op::Mma& mma, DataType lhs, DataType rhs) const {
    const bool awaits_promotion =
        mma.d == kernel.store().from && mma.atom != nullptr && kernel.product_plan().scale();
    ensure((accumulators(mma.d).type == info(lhs).accumulator || awaits_promotion) &&
               (mma.atom == nullptr || (mma.atom->takes(lhs) && mma.atom->takes(rhs))),
           "a product's types do not suit its instruction");
  }

  void operator()(const op::Promote& promote) const {
    ensure(accumulators(promote.to).fragment == accumulators(promote.from).fragment,
           "a promotion changes the fragment");
  }

  void operator()(const op::Store& store) const {
    ensure(live(store.to).scope == Scope::Global && accumulators(store.from).depth == depth,
           "a store does not take whole accumulators to a tensor");
  }

  void operator()(const op::Stage& stage) const {
    ensure(stage.pipeline >= 0 && stage.pipeline < std::ssize(kernel.pipelines), "there is no such pipeline");
  }

  template <typename Op>
  void operator()(const Op& other) const {
    if constexpr (requires { other.view; })
      ensure(other.view >= 0 && other.view < std::ssize(kernel.views), "there is no such view");
  }
};

}  // namespace

void verify(const TileKernel& kernel) {
  for (const LoopChain* chain : {&kernel.chain, &kernel.producer_chain}) {
    for (int depth = 0; const ChainLoop& link : *chain) {
      visit(link.before + link.after, [&](const ir::Stmt& stmt) {
        if (const op::Any* any = as_tile(stmt)) std::visit(OpVerifier{kernel, depth}, *any);
      });
      ++depth;
    }
  }
}

}  // namespace tilewright::lowering
