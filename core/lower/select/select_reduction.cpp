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
      return statement(Alloc{term}) + statement(Move{{term, 0}, from, width, {}, how.coherent}) +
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

/// Tells the mbarrier how many bytes the other blocks will send to this one.
Body expect_sums(const TileKernel& kernel, const op::ReduceCluster& reduce, const Ref& landed) {
  const int blocks = extent_of(reduce.blocks);
  const std::int64_t each =
      (blocks - 1) * reduce.scratch.span * bytes_of(reduce.scratch.start.buffer->element);
  const auto expect = [&](int block) {
    return statement(
        MbarrierArrive{.barrier = landed, .expected_bytes = each * holders_owned_by(reduce, block)});
  };
  Body body = expect(blocks - 1);
  for (int block = blocks - 2; block >= 0; --block) {
    if (holders_owned_by(reduce, block) != holders_owned_by(reduce, block + 1))
      body = when(less(number_of(kernel, reduce.blocks), block + 1), expect(block), body);
  }
  return body;
}

}  // namespace

int reduction_width(const View& accumulators) {
  return width_for(elements_in(kWidestAccess, accumulators.type), accumulators.reduced().slot_size());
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
  const Threads& threads = kernel.threads;
  const op::Scratch& scratch = reduce.scratch;
  const int parts = extent_of(reduce.blocks);
  const Accumulators own(kernel.views[reduce.view], holders_owned_by(reduce, 0));
  const Expr place = (reduce.holder / (reduce.run * parts) * reduce.run) + (reduce.holder % reduce.run);
  const auto inbox = [&](const Expr& part) {
    return Ref{scratch.start.buffer, scratch.start.index + (part * (scratch.span * own.holders))};
  };
  Expr first_rank = 0;
  for (const Coordinate& coordinate : coordinates_that(kernel, threads.cluster_coordinates, false))
    first_rank = first_rank + (kernel.values[coordinate.loop] * coordinate.stride);

  const bool runs_once = !kernel.repeats(kernel.views[reduce.view].depth);
  const Expr round = runs_once && scratch.span == own.count ? 0 : reduce.round;
  // Rounds take turns at two mbarriers, lest a fast block arrive twice in one phase.
  const Ref free{reduce.mbarriers, (threads.group * op::ReduceCluster::kMbarriers) + (round % 2)};
  const Ref landed{reduce.mbarriers, (threads.group * op::ReduceCluster::kMbarriers) + 2};
  const auto arrive = [&](const Expr& other) { return statement(MbarrierArrive{free, other}); };
  const Expr leads = equal(threads.consumer, 0);
  const Body open = consumer_barrier(kernel) +
                    (threads.consumers >= threads.cluster
                         ? when(less(threads.consumer, threads.cluster), arrive(threads.consumer))
                         : when(leads, repeat("other", threads.cluster, arrive))) +
                    when(leads, expect_sums(kernel, reduce, landed)) +
                    statement(MbarrierWait{free, round / 2});

  const auto exchange = [&](const Expr& first) {
    const Ref to = inbox((number_of(kernel, reduce.blocks) + (parts - 1) - reduce.owner) % parts);
    const auto send = [&](const Expr& i) {
      return statement(AsyncStore{{to.buffer, to.index + own.offset(i, place)},
                                  {own.buffer, first + i},
                                  own.width,
                                  with_coordinates(reduce.blocks, first_rank, reduce.owner),
                                  landed});
    };
    const auto add = [&](const Expr& part) {
      return own.receive({.from = inbox(part)}, place, first, scratch.span);
    };
    return open +
           when(logical_and(reduce.holds, negate(reduce.owns)),
                repeat("i", scratch.span, send, own.width, 1024)) +
           statement(MbarrierWait{landed, round % 2, true}) +
           when(logical_and(reduce.holds, reduce.owns),
                repeat("part", parts - 1, add, 1, 128 / scratch.span)) +
           (round.is(0) ? Body{} : statement(Assign{round, (round + 1) % 4}));
  };
  return statement(Comment{fmt::format("add over {} blocks through distributed shared memory", parts)}) +
         (runs_once && !multicasts(kernel) ? statement(Sync{Sync::Kind::ClusterWait}) : Body{}) +
         repeat("first", own.count, exchange, scratch.span);
}

Body select_op(const TileKernel& kernel, const op::FixUp& fix_up) {
  const Threads& threads = kernel.threads;
  const Accumulators own(kernel.views[fix_up.view], threads.consumers);
  const auto part_of = [&](const Expr& cluster) {
    return ((fix_up.slot_of(cluster) * threads.cluster) + threads.rank) * (own.count * own.holders);
  };
  const Expr others = fix_up.last_cluster - fix_up.first_cluster;
  const Ref counter{fix_up.arrivals, (fix_up.first_cluster * threads.cluster) + threads.rank};
  const Body fence = statement(Sync{Sync::Kind::DeviceFence});
  // Adds `parts` to the tile's count, and has the block finish the tile if all the others were counted.
  const auto count = [&](int parts) {
    const Ref flag{fix_up.is_last, (threads.group * 2) + parts};
    const Var earlier = make_var("earlier", {0, fix_up.last_cluster->range.max});
    const Expr is_last = equal(earlier, others);
    return when(equal(threads.consumer, 0), (parts > 0 ? fence : Body{}) +
                                                statement(AtomicIncrement{earlier, counter, parts}) +
                                                statement(Store{flag, {select(is_last, 1, 0)}}) +
                                                when(is_last, fence + statement(Store{counter, {0}}))) +
           consumer_barrier(kernel) + statement(Assign{fix_up.finishes, load_index(flag.buffer, flag.index)});
  };

  Body leave;
  const Expr own_start = declare(leave, "own_part", part_of(fix_up.cluster));
  leave += own.send({fix_up.parts, own_start}, threads.consumer, 0, own.count) + consumer_barrier(kernel) +
           count(1);

  // The order is the last part, then the first and on. The holder of either can start from its registers.
  const Expr holds_last = equal(fix_up.cluster, fix_up.last_cluster);
  const Expr holds_an_end = logical_or(holds_last, equal(fix_up.cluster, fix_up.first_cluster));
  const Var turn = make_var("turn", {0, fix_up.last_cluster->range.max});
  Body add;
  const Expr holder =
      declare(add, "holder", select(equal(turn, 0), fix_up.last_cluster, fix_up.first_cluster + turn - 1),
              fix_up.last_cluster->range);
  const Expr start = declare(add, "part", part_of(holder));
  add += when(negate(logical_and(holds_an_end, equal(holder, fix_up.cluster))),
              own.receive({.from = {fix_up.parts, start}, .coherent = true}, threads.consumer, 0, own.count));
  const auto clear = [&](const Expr& i) {
    return statement(Store{{own.buffer, i}, {zero(own.buffer->element)}});
  };
  const Body gather = when(negate(holds_an_end), repeat("i", own.count, clear)) +
                      statement(For{turn, 0, others + 1, 1, add, 1});

  return statement(
             Let{.var = fix_up.finishes, .value = select(fix_up.is_partial, 0, 1), .assignable = true}) +
         when(fix_up.is_partial,
              statement(Comment{"stream-K: the last block to come adds the tile's parts, in a fixed order"}) +
                  when(holds_last, count(0)) + when(equal(fix_up.finishes, 0), leave) +
                  when(equal(fix_up.finishes, 1), gather));
}

}  // namespace tilewright::lowering
