#include "lower/passes.h"

namespace tilewright::lowering {

TileKernel zigzag_loops(TileKernel kernel) {
  Expr turns = 0;
  for (const ChainLoop& link : kernel.chain) {
    const LoopId id = link.origin.loop;
    if (id == kNoLoop || kernel.loop(id).binding != Binding::Serial) continue;
    Expr& value = kernel.values[id];
    const Expr& extent = kernel.loop(id).extent;
    if (extent.constant()) value = select(equal(turns % 2, 0), value, extent - 1 - value);
    if (kernel.loop(id).zigzag_step >= 0 && !extent.is(1)) turns = (turns * extent) + link.loop.var;
  }
  return kernel;
}

}  // namespace tilewright::lowering
