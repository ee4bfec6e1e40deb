// Adding up partial sums: in registers, across threads, across a cluster, and across stream-K's blocks.
// Every order is fixed, so a kernel gives the same bits each time.

#include <fmt/core.h>

#include "lower/memory/reductions.h"
#include "lower/select/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// The accumulators of one of `holders` threads as a flat array, which moves `width` at a time with
/// neighbouring threads side by side.
struct Accumulators {
  Accumulators(const View& view, int threads)
      : buffer(view.buffer),
        count(view.reduced().slot_size()),
        width(reduction_width(view)),
        holders(threads) {}

  [[nodiscard]] Body add(const Expr& index, const Expr& term) const {
    return statement(Store{{buffer, index}, {load(buffer, index) + term}});
  }
  [[nodiscard]] Expr offset(const Expr& index, const Expr& holder) const {
    return (index * holders) + (holder * width);
  }

  /// Writes `span` accumulators from `first` on, at `to`.
  [[nodiscard]] Body send(const Ref& to, const Expr& holder, const Expr& first, std::int64_t span) const {
    const auto one = [&](const Expr& i) {
      return statement(Move{{to.buffer, to.index + offset(i, holder)}, {buffer, first + i}, width});
    };
    return repeat("i", span, one, width, 1024);
  }

  /// Adds what a thread sent. `how` says where it is and how to read it.
  [[nodiscard]] Body receive(const Move& how, const Expr& holder, const Expr& first,
                             std::int64_t span) const {
    const auto one = [&](const Expr& i) {
      const Buffer term = make_buffer({"term", Scope::Local, buffer->element, width});
      const Ref from{how.from.buffer, how.from.index + offset(i, holder)};
      return statement(Alloc{term}) + statement(Move{{term, 0}, from, width, {}, how.rank, how.coherent}) +
             repeat("e", width, [&](const Expr& e) { return add(first + i + e, load(term, e)); });
    };
    return repeat("i", span, one, width, 1024);
  }

  Buffer buffer;
  std::int64_t count;
  int width;
  int holders;
};

/// The number that differs from `own` only in those coordinates, which spell `part`; own's must be 0 there.
Expr with_coordinates(const std::vector<Coordinate>& coordinates, Expr own, Expr part) {
  for (const Coordinate& coordinate : coordinates) {
    own = own + (part % coordinate.extent * coordinate.stride);
    part = part / coordinate.extent;
  }
  return own;
}

/// A barrier for the consumers of all blocks: the first of a round `publishes` their shared memory, and the
/// second holds it until all have read it. Each has its own mbarrier, lest a fast block arrive twice in one
/// phase.
Body cluster_barrier(const TileKernel& kernel, const op::ReduceCluster& reduce, bool publishes) {
  if (!reduce.mbarriers) return statement(Sync{Sync::Kind::Cluster});
  const Threads& threads = kernel.threads;
  const Ref barrier{reduce.mbarriers, (threads.group * 2) + (publishes ? 0 : 1)};
  const auto arrive = [&](const Expr& other) {
    return statement(MbarrierArrive{.barrier = barrier, .rank = other, .cluster_scope = publishes});
  };
  const Body arrivals = threads.consumers >= threads.cluster
                            ? when(less(threads.consumer, threads.cluster), arrive(threads.consumer))
                            : when(equal(threads.consumer, 0), repeat("other", threads.cluster, arrive));
  return consumer_barrier(kernel) + arrivals + statement(MbarrierWait{barrier, reduce.phase, publishes}) +
         (publishes ? Body{} : statement(Assign{reduce.phase, reduce.phase ^ 1}));
}

}  // namespace

int reduction_width(const View& accumulators) {
  return width_for(elements_in(kWidestAccess, accumulators.type), accumulators.reduced().slot_size());
}

Body select_op(const TileKernel& kernel, const op::Promote& promote) {
  const View& from = kernel.views[promote.from];
  return statement(Comment{"promote: add the tensor cores' short sums in true f32"}) +
         for_indices(kernel, from, {kernel.values}, 1, [&](const IterationPoint& tile) {
           return repeat("i", from.fragment, [&](const Expr& i) {
             const Access total = access(kernel, kernel.views[promote.to], {tile.values, i});
             const Access part = access(kernel, from, {tile.values, i});
             return statement(
                 Store{total.ref(), {load(total.buffer, total.index) + load(part.buffer, part.index)}});
           });
         });
}

Body select_op(const TileKernel& kernel, const op::ReduceRegisters& reduce) {
  const View& view = kernel.views[reduce.view];
  const Accumulators own(view, 1);
  const std::int64_t parts = view.shape.dimensions.front().extent();
  return statement(Comment{fmt::format("add this thread's {} partial sums", parts)}) +
         repeat("part", parts - 1, [&](const Expr& part) {
           return repeat("i", own.count, [&](const Expr& i) {
             return own.add(i, load(own.buffer, ((part + 1) * own.count) + i));
           });
         });
}

Body select_op(const TileKernel& kernel, const op::ReduceThreads& reduce) {
  const Accumulators own(kernel.views[reduce.view], kernel.threads.consumers);
  Body body;
  for (const Coordinate& lanes : reduce.by_shuffle) {
    body += statement(Comment{fmt::format("add over {} with shuffles", kernel.loop(lanes.loop).name)});
    for (int bit = 1; bit < lanes.extent; bit *= 2) {
      body += repeat("i", own.count, [&](const Expr& i) {
        return statement(ShuffleAdd{{own.buffer, i}, bit * lanes.stride});
      });
    }
  }
  if (reduce.through_shared.empty()) return body;

  const Expr& thread = kernel.threads.consumer;
  const op::Scratch& scratch = reduce.scratch;
  const int parts = extent_of(reduce.through_shared);
  const auto round = [&](const Expr& first) {
    const auto add_part = [&](const Expr& part) {
      return own.receive({.from = scratch.start}, with_coordinates(reduce.through_shared, thread, part + 1),
                         first, scratch.span);
    };
    return (scratch.span < own.count || reduce.barrier_first ? consumer_barrier(kernel) : Body{}) +
           when(negate(reduce.owns), own.send(scratch.start, thread, first, scratch.span)) +
           consumer_barrier(kernel) +
           when(reduce.owns, repeat("part", parts - 1, add_part, 1, 64 / scratch.span));
  };
  return body + statement(Comment{fmt::format("add over {} threads through shared memory", parts)}) +
         repeat("first", own.count, round, scratch.span);
}

Body select_op(const TileKernel& kernel, const op::ReduceCluster& reduce) {
  const Accumulators own(kernel.views[reduce.view], reduce.holders);
  const op::Scratch& scratch = reduce.scratch;
  const int parts = extent_of(reduce.blocks);
  Expr first_rank = 0;
  for (const Coordinate& coordinate : coordinates_that(kernel, kernel.threads.cluster_coordinates, false))
    first_rank = first_rank + (kernel.values[coordinate.loop] * coordinate.stride);

  const auto round = [&](const Expr& first) {
    const auto add_part = [&](const Expr& part) {
      const Expr rank = with_coordinates(reduce.blocks, first_rank, (reduce.owner + part + 1) % parts);
      return own.receive({.from = scratch.start, .rank = rank}, reduce.holder, first, scratch.span);
    };
    return when(logical_and(reduce.holds, negate(reduce.owns)),
                own.send(scratch.start, reduce.holder, first, scratch.span)) +
           cluster_barrier(kernel, reduce, true) +
           when(logical_and(reduce.holds, reduce.owns),
                repeat("part", parts - 1, add_part, 1, 64 / scratch.span)) +
           cluster_barrier(kernel, reduce, false);
  };
  return statement(Comment{fmt::format("add over {} blocks through distributed shared memory", parts)}) +
         (reduce.barrier_first ? consumer_barrier(kernel) : Body{}) +
         repeat("first", own.count, round, scratch.span);
}

Body select_op(const TileKernel& kernel, const op::FixUp& fix_up) {
  const Threads& threads = kernel.threads;
  const Accumulators own(kernel.views[fix_up.view], threads.consumers);
  const Ref last{fix_up.is_last, threads.group};
  const auto part_of = [&](const Expr& cluster) {
    return ((fix_up.slot_of(cluster) * threads.cluster) + threads.rank) * (own.count * own.holders);
  };

  const Var earlier = make_var("earlier", {0, fix_up.last_cluster->range.max});
  const Ref counter{fix_up.arrivals, (fix_up.first_cluster * threads.cluster) + threads.rank};
  const Expr is_last = equal(earlier, fix_up.last_cluster - fix_up.first_cluster);
  const Body count = statement(AtomicIncrement{earlier, counter}) +
                     statement(Store{last, {select(is_last, 1, 0)}}) +
                     when(is_last, statement(Store{counter, {0}}));

  const Var holder = make_var("holder", fix_up.last_cluster->range);
  Body add_part;
  const Expr start = declare(add_part, "part", part_of(holder));
  add_part += own.receive({.from = {fix_up.parts, start}, .coherent = true}, threads.consumer, 0, own.count);
  const Body gather =
      statement(Sync{Sync::Kind::DeviceFence}) +
      repeat("i", own.count,
             [&](const Expr& i) { return statement(Store{{own.buffer, i}, {zero(own.buffer->element)}}); }) +
      statement(For{holder, fix_up.first_cluster, fix_up.last_cluster + 1, 1, add_part, 1});

  Body share = statement(
      Comment{"stream-K: leave this part of the tile; the last block to do so adds them all, in order"});
  const Expr own_start = declare(share, "own_part", part_of(fix_up.cluster));
  share += own.send({fix_up.parts, own_start}, threads.consumer, 0, own.count) +
           statement(Sync{Sync::Kind::DeviceFence}) + consumer_barrier(kernel) +
           when(equal(threads.consumer, 0), count + statement(Sync{Sync::Kind::DeviceFence})) +
           consumer_barrier(kernel) +
           statement(Assign{fix_up.finishes, load_index(last.buffer, last.index)}) +
           when(equal(fix_up.finishes, 1), gather);
  return statement(Let{.var = fix_up.finishes, .value = 1, .assignable = true}) +
         when(fix_up.is_partial, share);
}

}  // namespace tilewright::lowering
