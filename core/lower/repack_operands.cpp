#include <fmt/core.h>

#include "lower/access.h"
#include "lower/passes.h"
#include "lower/side_kernel.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// Rows this long are padded to whole cache lines, which costs little and spares TMA a line for each box row.
constexpr std::int64_t kLongRowBytes = 1024;

void repack(Lowering& state, View& packed) {
  const View& source = state.views[packed.source];
  const int bytes = bytes_of(packed.type);
  const int width = 16 / bytes;
  const Axis last = packed.axes.back();
  const bool long_rows = state.at_sample(state.nest.sizes[last]) * bytes >= kLongRowBytes;
  allocate_in_workspace(state, packed, long_rows ? 128 / bytes : width);

  Kernel kernel =
      walk_tensor(state, packed, width, 1, [&](PerAxis<Expr> indices, const Expr&, const Expr& exists) {
        const Expr lane = counter("e", width);
        indices[last] = indices[last] + lane;
        Access from = tensor_access(state, source, indices);
        from.valid = less(indices[last], state.nest.sizes[last]);
        const Access held{make_buffer({"held", Scope::Local, stored_as(packed.type), width}), lane};
        return when(exists, just(Alloc{held.buffer}) + move_vectors(held, from, lane) +
                                move_vectors(tensor_access(state, packed, indices), held, lane));
      });
  kernel.suffix =
      fmt::format("repack_{}{}", state.kernels_before.size(), packed.cache.tensor == kTensorA ? "A" : "B");
  kernel.body =
      stamp(just(Comment{fmt::format("{} = {}, with aligned rows", packed.name, source.name)}) + kernel.body,
            packed.origin);
  state.kernels_before.push_back(std::move(kernel));
}

}  // namespace

void repack_operands(Lowering& state) {
  for (View& view : state.views) {
    if (view.scope == Scope::Global && view.source != kNoView) repack(state, view);
  }
}

}  // namespace tilewright::lowering
