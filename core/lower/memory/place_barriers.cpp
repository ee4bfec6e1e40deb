#include <algorithm>

#include "lower/memory/budget.h"
#include "lower/passes.h"

namespace tilewright::lowering {

TileKernel place_barriers(TileKernel kernel) {
  const std::vector<SharedBuffer> buffers = shared_buffers(kernel);
  const bool repeats = !phases_overlap(kernel);
  // An earlier phase may have the same bytes; in a loop, the phase itself had them in the iteration before.
  const auto must_wait = [&](Phase phase) {
    return repeats ||
           std::ranges::any_of(buffers, [&](const SharedBuffer& other) { return other.phase < phase; });
  };
  edit_op<op::ReduceThreads>(kernel.chain, [&](op::ReduceThreads& reduce, const ir::Origin&) {
    reduce.barrier_first = !reduce.through_shared.empty() && must_wait(Phase::ThreadReduction);
  });
  edit_op<op::Store>(kernel.chain, [&](op::Store& store, const ir::Origin&) {
    // In a loop nothing overlaps a warp's own tile, so it waits for no other warp.
    if (store.tile) store.tile->barrier_first = must_wait(Phase::Output) && !(kernel.tensorized() && repeats);
  });
  return kernel;
}

}  // namespace tilewright::lowering
