#include <fmt/core.h>

#include "lower/access.h"
#include "lower/conversion.h"
#include "lower/passes.h"
#include "lower/place/side_kernel.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// Rows this long are padded to whole cache lines, which costs little and spares TMA a line for each box row.
constexpr std::int64_t kLongRowBytes = 1024;

Walk repack(const TileKernel& kernel, View& packed, Plan& plan) {
  const View& source = kernel.views[packed.source];
  for (const int tensor : packed.conversion ? packed.conversion->formula.tensors() : std::vector<int>{}) {
    if (!kernel.workload().tensors[tensor].has(Axis::B) ||
        kernel.workload().tensors[packed.tensor].has(Axis::B))
      continue;
    kernel.refuse(packed.cache.step,
                  fmt::format("{} differs from group to group, and a global cache knows no groups; "
                              "convert {} in a shared or local cache",
                              kernel.views[tensor].name, source.name));
  }
  const int width = elements_in(kWidestAccess, packed.type);
  const Axis last = packed.axes.back();
  const bool long_rows = bytes_for(kernel.at_sample(kernel.nest().sizes[last]), packed.type) >= kLongRowBytes;
  allocate_in_workspace(plan, packed, long_rows ? elements_in(kLineBytes, packed.type) : width);

  Walk side =
      walk_tensor(kernel, packed, width, 1, [&](PerAxis<Expr> indices, const Expr&, const Expr& exists) {
        const Expr lane = counter("e", width);
        indices[last] = indices[last] + lane;
        Access from = tensor_access(kernel, source, indices);
        from.valid = less(indices[last],
                          packed.conversion ? kernel.nest().sizes[last] : extent_of(kernel, source, last));
        const Access held{buffer_of("held", Scope::Local, packed.type, width), lane};
        const auto read = [&](int tensor) {
          return select(from.valid, tensor_access(kernel, kernel.views[tensor], indices).value(), real(0));
        };
        const Body fetch = packed.conversion
                               ? convert_vectors(kernel, packed, held, {from, source.type, read}, lane)
                               : move_vectors(held, from, lane);
        return when(exists, statement(Alloc{held.buffer}) + fetch +
                                move_vectors(tensor_access(kernel, packed, indices), held, lane));
      });
  side.body =
      with_origin(statement(Comment{fmt::format("{} = {}, {}with aligned rows", packed.name, source.name,
                                                packed.conversion ? "converted and " : "")}) +
                      side.body,
                  packed.origin);
  return side;
}

}  // namespace

WithSideKernels repack_operands(TileKernel kernel, Plan& plan) {
  std::vector<Walk> walks;
  std::vector<int> steps;
  for (View& view : kernel.views) {
    if (view.scope != Scope::Global || !view.is_cache()) continue;
    walks.push_back(repack(kernel, view, plan));
    steps.push_back(view.cache.step);
  }
  if (walks.empty()) return {std::move(kernel), {}};
  Kernel side = side_kernel(kernel, Side::Before, walks);
  side.suffix = "repack";
  side.body = with_origin(side.body, origin_of(steps));
  return {std::move(kernel), {std::move(side)}};
}

}  // namespace tilewright::lowering
