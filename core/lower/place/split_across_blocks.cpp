#include "lower/access.h"
#include "lower/passes.h"
#include "lower/place/side_kernel.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr int kWidth = 4;
/// Two lanes' vectors then still fill a sector.
constexpr int kMostHelpers = 16;
/// About what a large GPU needs in flight to hide the latency of L2.
constexpr std::int64_t kThreadsWanted = 65536;

/// How many threads share the parts of one vector: a small C with many parts would leave the GPU idle.
int helpers_for(std::int64_t vectors, std::int64_t parts) {
  int helpers = 1;
  while (helpers < kMostHelpers && vectors < kThreadsWanted / helpers && parts / helpers >= 4) helpers *= 2;
  return helpers;
}

Kernel sum_kernel(const TileKernel& kernel, const View& partials, const Expr& parts) {
  const Expr part_size = padded_count(kernel.nest().sizes, partials);
  const int helpers = helpers_for(kernel.at_sample(part_size) / kWidth, kernel.at_sample(parts));
  const Axis last = partials.axes.back();
  const auto task = [&](PerAxis<Expr> indices, const Expr& helper, const Expr& exists) {
    const Expr lane = counter("e", kWidth);
    indices[last] = indices[last] + lane;
    const Expr within = less(indices[last], kernel.nest().sizes[last]);
    const Buffer sum = make_buffer({"sum", Scope::Local, partials.type, kWidth});
    const Buffer term = make_buffer({"term", Scope::Local, partials.type, kWidth});
    const auto each = [](const std::function<Body(const Expr&)>& body) { return repeat("e", kWidth, body); };

    const Var part = make_var("part", range_below(parts));
    Access from = tensor_access(kernel, partials, indices);
    from.index = (part * part_size) + from.index;
    from.valid = within;
    const Body add =
        statement(Alloc{term}) + move_vectors({term, lane}, from, lane) +
        each([&](const Expr& e) { return statement(Store{{sum, e}, {load(sum, e) + load(term, e)}}); });

    Body body = statement(Alloc{sum}) +
                each([&](const Expr& e) { return statement(Store{{sum, e}, {zero(partials.type)}}); });
    body += when(exists, statement(For{part, helper, parts, helpers, add, 8}));
    for (int mask = kWarpSize / helpers; mask < kWarpSize; mask *= 2) {
      body += each([&](const Expr& e) { return statement(ShuffleAdd{{sum, e}, mask}); });
    }
    const op::Store& store = kernel.store();
    Access to = tensor_access(kernel, kernel.views[store.to], indices);
    to.valid = within;
    const Expr value =
        epilogue(kernel, store.formula, kernel.views[store.to], load(sum, lane),
                 [&](int tensor) { return tensor_access(kernel, kernel.views[tensor], indices).value(); });
    return body + when(logical_and(exists, equal(helper, 0)), store_vectors(to, value, lane));
  };
  Kernel side = side_kernel(kernel, Side::After, {walk_tensor(kernel, partials, kWidth, helpers, task)});
  side.suffix = "sum";
  side.body = with_origin(
      statement(Comment{"add the blocks' partial sums in a fixed order, then finish C"}) + side.body,
      partials.origin);
  return side;
}

}  // namespace

WithSideKernels split_across_blocks(TileKernel kernel, Plan& plan) {
  Expr parts = 1;
  Expr part = 0;
  std::vector<int> steps;
  for (const LoopId id : kernel.nest().order) {
    const Loop& loop = kernel.loop(id);
    if (!loop.reducing() || !is_block(loop.binding)) continue;
    parts = parts * max(loop.extent, 1);
    part = (part * max(loop.extent, 1)) + kernel.values[id];
    steps.insert(steps.end(), {loop.bind_step, loop.rfactor_step});
  }
  if (parts.is(1)) return {std::move(kernel), {}};

  const View& accumulators = kernel.accumulators();
  View partials{.name = "partials",
                .tensor = accumulators.tensor,
                .type = accumulators.type,
                .axes = accumulators.axes,
                .origin = kernel.new_operation(steps)};
  allocate_in_workspace(plan, partials, kWidth, parts);
  Kernel side = sum_kernel(kernel, partials, parts);
  partials.base = part * padded_count(plan.sizes, partials);
  const ViewId to = kernel.add(std::move(partials));
  edit_op<op::Store>(kernel.chain, [&](op::Store& store, const Origin&) {
    // cache_write describes C. Partial sums go straight from registers, in the widest vectors that they have.
    store = {to, store.from, {}, {.step = store.how.step, .vector = kWidth}};
  });
  return {std::move(kernel), {std::move(side)}};
}

}  // namespace tilewright::lowering
