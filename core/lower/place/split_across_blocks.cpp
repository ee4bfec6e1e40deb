#include "lower/access.h"
#include "lower/passes.h"
#include "lower/place/side_kernel.h"
#include "lower/select/select_groups.h"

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

/// The sum kernel too must know each row's group, and where the last ends.
void find_groups_first(const TileKernel& kernel, Kernel& side) {
  const Buffer& first_rows = kernel.nest().groups.value().table.first_rows;
  side.shared = {{first_rows}};
  side.shared_bytes = first_rows->count * bytes_of(first_rows->element);
  const Expr thread = named("thread", make_builtin(Builtin::ThreadX, {0, side.threads() - 1}));
  const Body fill = fill_group_table(kernel, thread, side.threads(), false);
  const auto awaited =
      std::ranges::find_if(side.body, [](const Stmt& stmt) { return stmt->as<Sync>() == nullptr; });
  side.body.insert(awaited, fill.begin(), fill.end());
}

/// Adds up one helper's share of the parts of a vector in `sum`, and then the helpers' shares.
Body add_parts(const Buffer& sum, Access from, const Expr& lane, For parts, const Expr& part_size,
               const Expr& exists) {
  const Buffer term = make_buffer({"term", Scope::Local, sum->element, kWidth});
  const auto each = [](const std::function<Body(const Expr&)>& body) { return repeat("e", kWidth, body); };
  from.index = (parts.var * part_size) + from.index;
  parts.body = statement(Alloc{term}) + move_vectors({term, lane}, from, lane) + each([&](const Expr& e) {
                 return statement(Store{{sum, e}, {load(sum, e) + load(term, e)}});
               });
  Body body = statement(Alloc{sum}) +
              each([&](const Expr& e) { return statement(Store{{sum, e}, {zero(sum->element)}}); }) +
              when(exists, statement(parts));
  for (auto mask = static_cast<int>(kWarpSize / parts.step->range.max); mask < kWarpSize; mask *= 2)
    body += each([&](const Expr& e) { return statement(ShuffleAdd{{sum, e}, mask}); });
  return body;
}

/// `products` has the partial sums of each.
Kernel sum_kernel(const TileKernel& kernel, const std::vector<View>& products, const Expr& parts) {
  const View& partials = products.front();
  const Expr part_size = padded_count(kernel.nest().sizes, partials);
  const int helpers = helpers_for(kernel.at_sample(part_size) / kWidth, kernel.at_sample(parts));
  const Axis last = partials.axes.back();
  const auto task = [&](PerAxis<Expr> indices, const Expr& helper, const Expr& exists) {
    const Expr lane = counter("e", kWidth);
    indices[last] = indices[last] + lane;
    Expr within = less(indices[last], kernel.nest().sizes[last]);
    if (const std::optional<RowTiles>& groups = kernel.nest().groups) {
      const GroupTable& table = groups->table;
      indices[Axis::B] = named("group", search(table.first_rows, table.groups, indices[Axis::M]));
      within = logical_and(
          within, less(indices[Axis::M], named("last_end", load_index(table.first_rows, table.groups))));
    }
    const auto element_of = [&](const View& tensor) {
      Access element = tensor_access(kernel, tensor, indices);
      element.valid = within;
      return element;
    };
    Body body;
    std::vector<Expr> sums;
    for (const View& product : products) {
      const Buffer sum = make_buffer({"sum", Scope::Local, partials.type, kWidth});
      const For own_parts{make_var("part", range_below(parts)), helper, parts, helpers, {}, 8};
      body += add_parts(sum, element_of(product), lane, own_parts, part_size, exists);
      sums.push_back(load(sum, lane));
    }
    Body stores;
    for (const auto& [result, formula] : kernel.product_plan().results()) {
      const Expr value = epilogue(kernel, formula, kernel.views[result], sums,
                                  [&](int tensor) { return element_of(kernel.views[tensor]).value(); });
      stores += store_vectors(element_of(kernel.views[result]), value, lane);
    }
    return body + when(logical_and(exists, equal(helper, 0)), stores);
  };
  Kernel side = side_kernel(kernel, Side::After, {walk_tensor(kernel, partials, kWidth, helpers, task)});
  if (kernel.nest().groups) find_groups_first(kernel, side);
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

  const op::Store store = kernel.store();
  const Origin origin = (*find_statement<op::Store>(kernel.chain))->origin;
  const View accumulators = kernel.accumulators();
  std::vector<View> products(accumulators.products, View{.name = "partials",
                                                         .tensor = accumulators.tensor,
                                                         .type = accumulators.type,
                                                         .axes = accumulators.axes,
                                                         .origin = kernel.new_operation(steps)});
  if (products.size() > 1) products.back().name += "_" + kernel.views[kernel.workload().twin()].name;
  for (View& partials : products) allocate_in_workspace(plan, partials, kWidth, parts);
  Kernel side = sum_kernel(kernel, products, parts);

  Body& after = kernel.chain[accumulators.depth].after;
  std::erase_if(after, as_op<op::Store>);
  for (int product = 0; View& partials : products) {
    partials.base = part * padded_count(plan.sizes, partials);
    // cache_write describes C. Partial sums go straight from registers, in the widest vectors that they have.
    after += tile(op::Store{kernel.add(std::move(partials)),
                            store.from,
                            {.index = product++},
                            {.step = store.how.step, .vector = kWidth}},
                  origin);
  }
  return {std::move(kernel), {std::move(side)}};
}

}  // namespace tilewright::lowering
