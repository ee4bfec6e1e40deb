#include "lower/access.h"
#include "lower/passes.h"
#include "lower/side_kernel.h"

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

Kernel sum_kernel(const Lowering& state, const View& partials, const Expr& parts) {
  const Expr part_size = padded_count(state, partials);
  const int helpers = helpers_for(state.at_sample(part_size) / kWidth, state.at_sample(parts));
  const Axis last = partials.axes.back();
  const auto task = [&](PerAxis<Expr> indices, const Expr& helper, const Expr& exists) {
    const Expr lane = counter("e", kWidth);
    indices[last] = indices[last] + lane;
    const Expr within = less(indices[last], state.nest.sizes[last]);
    const Buffer sum = make_buffer({"sum", Scope::Local, DataType::F32, kWidth});
    const Buffer term = make_buffer({"term", Scope::Local, DataType::F32, kWidth});
    const auto each = [](const std::function<Body(const Expr&)>& body) { return repeat("e", kWidth, body); };

    const Var part = make_var("part", range_below(parts));
    Access from = tensor_access(state, partials, indices);
    from.index = (part * part_size) + from.index;
    from.valid = within;
    const Body add = just(Alloc{term}) + move_vectors({term, lane}, from, lane) + each([&](const Expr& e) {
                       return just(Store{{sum, e}, {load(sum, e) + load(term, e)}});
                     });

    Body body = just(Alloc{sum}) + each([&](const Expr& e) { return just(Store{{sum, e}, {real(0)}}); });
    body += when(exists, just(For{part, helper, parts, helpers, add, 8}));
    for (int mask = kWarpSize / helpers; mask < kWarpSize; mask *= 2) {
      body += each([&](const Expr& e) { return just(ShuffleAdd{{sum, e}, mask}); });
    }
    Access to = tensor_access(state, state.views[kTensorC], indices);
    to.valid = within;
    const Expr value = epilogue(state, state.formula, load(sum, lane), indices);
    return body + when(both(exists, equal(helper, 0)), store_vectors(to, value, lane));
  };
  Kernel kernel = walk_tensor(state, partials, kWidth, helpers, task);
  kernel.suffix = "sum";
  kernel.body =
      stamp(just(Comment{"add the blocks' partial sums in a fixed order, then finish C"}) + kernel.body,
            partials.origin);
  return kernel;
}

}  // namespace

void split_across_blocks(Lowering& state) {
  Expr parts = 1;
  Expr part = 0;
  std::vector<int> steps;
  for (const LoopId id : state.nest.order) {
    const Loop& loop = state.loop(id);
    if (!loop.reducing() || !is_block(loop.binding)) continue;
    parts = parts * max(loop.extent, 1);
    part = (part * max(loop.extent, 1)) + state.values[id];
    steps.insert(steps.end(), {loop.bind_step, loop.rfactor_step});
  }
  if (parts.is(1)) return;

  View partials{.name = "partials", .axes = state.views[kTensorC].axes, .origin = state.new_operation(steps)};
  allocate_in_workspace(state, partials, kWidth, parts);
  state.kernels_after.push_back(sum_kernel(state, partials, parts));
  partials.base = part * padded_count(state, partials);
  state.result = state.add(std::move(partials));
  state.formula = {};
  // cache_write describes C. Partial sums go straight from registers, in the widest vectors that they have.
  state.output = {.step = state.output.step, .vector = kWidth};
}

}  // namespace tilewright::lowering
