#pragma once

// What the passes that put tiles into the loop chain share. The first part holds only while the chain is as
// the schedule has it, before map_to_threads.

#include "tile/kernel.h"

namespace tilewright::lowering {

// place_buffers.cpp

/// Of the body of that loop; 0 for none, and the innermost for a loop of the instruction.
int depth_at(const TileKernel& kernel, LoopId loop);
/// The outermost depth, from `least` on, within which a thread's element or fragment of the tensor stays the
/// same.
int steady_depth(const TileKernel& kernel, int tensor, int least);
/// The loops that vary within a tile which stands at `depth`.
LoopSet free_loops(const TileKernel& kernel, int depth, Scope scope);
/// Adds a cache and the copy that fills it.
ViewId place_cache(TileKernel& kernel, const Cache& cache, ViewId source, int depth);
/// Adds the operations that declare and fill a tile.
void fill_at_its_depth(TileKernel& kernel, ViewId id);

// scale_tiles.cpp: tiles of the further tensors that the main loop reads, with one element for each block.

/// Whether the tensor's element changes with one of the `varying` loops.
bool varies_with(const TileKernel& kernel, int tensor, const LoopSet& varying);
/// Adds the shared tiles that cache_scales asks for.
void stage_scales(TileKernel& kernel);
/// That shared tile of a tensor, or the tensor itself.
ViewId staged_scale(const TileKernel& kernel, int tensor);
/// The registers at `depth` in which a lane holds what goes with its elements of `fragments`, as the `free`
/// loops vary. It is not yet added to the kernel.
View scale_registers(TileKernel& kernel, int tensor, const View& fragments, int depth, const LoopSet& free);

}  // namespace tilewright::lowering
