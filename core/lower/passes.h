#pragma once

// The lowering passes, in their order. Each is in the file of its name. A pass takes what it needs and
// returns what it makes. Beyond that it can only append: to the host's plan, and to the report.

#include <vector>

#include "ir/program.h"
#include "lower/lower.h"
#include "lower/report.h"
#include "tile/kernel.h"

namespace tilewright::lowering {

// check/

/// Refuses what the language or the target forbids in the final nest, with every independent reason.
void check_nest(const Context& context, Report& report);

/// Refuses tiles that cannot be allocated, and instructions that a loop's end or a block's would cut.
void check_buffers(const TileKernel& kernel);

// place/

/// A kernel with a view of each tensor and no body; the plan gets the launcher's arguments.
TileKernel declare_arguments(const Context& context, ir::Plan& plan);

/// Builds the loop chain as the schedule has it, and puts caches, accumulators and their operations into it.
TileKernel place_buffers(TileKernel kernel);

/// Has one copy of each operand apply its formula and change its type, with registers for the scales that it
/// needs.
TileKernel convert_operands(TileKernel kernel);

struct WithSideKernels {
  TileKernel kernel;
  std::vector<ir::Kernel> side_kernels;
};

/// Gives each global cache a place in the workspace, and a kernel that fills it beforehand.
WithSideKernels repack_operands(TileKernel kernel, ir::Plan& plan);

/// Where blocks share a sum, sends their results to the workspace, for a later kernel to add up and finish.
WithSideKernels split_across_blocks(TileKernel kernel, ir::Plan& plan);

/// Takes bound loops out of the chain, numbers the threads, and sinks virtual threads to the product.
TileKernel map_to_threads(TileKernel kernel);

/// Reverses the loops inside each zigzag loop on its odd iterations.
TileKernel zigzag_loops(TileKernel kernel);

/// Whether tensor cores add with too few bits, or their sums need a scale.
bool may_promote(const TileKernel& kernel);
/// Has them add short stretches of k into accumulators of their own.
TileKernel promote_accumulators(TileKernel kernel);

/// As Program::promotion_depth.
std::int64_t promotion_depth(const TileKernel& kernel);

TileKernel unroll_loops(TileKernel kernel);

// schedulers/

struct Scheduled {
  TileKernel kernel;
  ir::Kernel launch;  ///< With its grid, and as yet no body.
};

/// Lays the block loops on a grid, or has one resident grid walk them.
Scheduled schedule_tiles(TileKernel kernel, ir::Plan& plan);

// pipeline/

/// Groups the caches into pipelines, and gives them their stages and mbarriers.
TileKernel form_pipelines(TileKernel kernel);

/// Orders the copies against their readers, and runs them ahead or hands them to the producer.
TileKernel pipeline_copies(TileKernel kernel);

/// Joins the chains into one body, with a branch for each role.
Body split_roles(const TileKernel& kernel);

// memory/

/// Chooses each cache's geometry, and its boxes and multicast if TMA fills it.
TileKernel infer_layouts(TileKernel kernel, ir::Plan& plan, Report& report);

/// Lays a twin's shared tile beside its operand's, where one instruction can then make both products.
TileKernel join_products(TileKernel kernel);

/// Decides how each reduction goes, and which threads and blocks own its totals.
TileKernel plan_reductions(TileKernel kernel, Report& report);

/// Chooses the shape and the geometry of the tile through which results leave, if they do.
TileKernel lay_out_output(TileKernel kernel, ir::Plan& plan, Report& report);

/// Gives reductions and the output tile their shared buffers, as large as what is left allows.
TileKernel allocate_shared(const TileKernel& kernel);

/// Puts a barrier before each operation that reuses shared memory which may still be in use.
TileKernel place_barriers(TileKernel kernel);

/// Gives the launch its shared memory and its launch bounds, and refuses a kernel that does not fit an SM.
ir::Kernel plan_resources(const TileKernel& kernel, ir::Kernel launch, Report& report);

// trace/

struct Traced {
  TileKernel kernel;
  std::vector<ir::Kernel> kernels;
  ir::TraceLayout layout;
};

/// Puts time stamps round the tile operations, and at both ends of the side kernels. Of `kernels`, the main
/// one has no body yet.
Traced trace_kernels(TileKernel kernel, std::vector<ir::Kernel> kernels, int main_kernel,
                     const TraceOptions& options, ir::Plan& plan);

// select/

/// Replaces each tile operation with instructions, and each bound loop with its hardware index. It decides
/// nothing that another operation could see.
Body select_instructions(const TileKernel& kernel, const Body& body);

// finish/

/// Lifts guards out of loops, and gives interior tiles a copy of each guarded loop without them.
Body peel_edges(const Threads& threads, const Body& body);

/// Names values, drops what is unused, lists the parameters and verifies. The plan learns what alignment it
/// needs.
ir::Kernel finish_kernel(const Context& context, ir::Kernel kernel, ir::Plan& plan);

}  // namespace tilewright::lowering
