// Adding up partial sums: in registers, across threads, across a cluster, and across stream-K's blocks.
// Every order is fixed, so a kernel gives the same bits each time.

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "lower/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// A thread's accumulators as a flat array, moved `width` at a time with neighbouring threads side by side.
struct Sums {
  explicit Sums(const Lowering& state)
      : buffer(state.views[state.accumulators].buffer),
        count(slot_size(summed_accumulators(state))),
        width(width_for(4, count)),
        workers(state.threads.workers) {}

  [[nodiscard]] Body add(const Expr& index, const Expr& term) const {
    return just(Store{{buffer, index}, {load(buffer, index) + term}});
  }
  [[nodiscard]] Expr place(const Expr& index, const Expr& worker) const {
    return (index * workers) + (worker * width);
  }

  /// Writes `span` accumulators from `first` on, at `to`.
  [[nodiscard]] Body send(const Ref& to, const Expr& worker, const Expr& first, std::int64_t span) const {
    const auto one = [&](const Expr& i) {
      return just(Move{{to.buffer, to.index + place(i, worker)}, {buffer, first + i}, width});
    };
    return repeat("i", span, one, width, 1024);
  }

  /// Adds what a thread sent. `how` says where it is and how to read it.
  [[nodiscard]] Body receive(const Move& how, const Expr& worker, const Expr& first,
                             std::int64_t span) const {
    const auto one = [&](const Expr& i) {
      const Buffer term = make_buffer({"term", Scope::Local, DataType::F32, width});
      const Ref from{how.from.buffer, how.from.index + place(i, worker)};
      return just(Alloc{term}) + just(Move{{term, 0}, from, width, {}, how.rank, how.coherent}) +
             repeat("e", width, [&](const Expr& e) { return add(first + i + e, load(term, e)); });
    };
    return repeat("i", span, one, width, 1024);
  }

  Buffer buffer;
  std::int64_t count;
  int width;
  int workers;
};

/// Shared memory through which the accumulators pass, `span` of them a round.
struct Scratch {
  Ref start;
  std::int64_t span = 1;
};

Scratch allocate_scratch(Lowering& state, const Sums& sums, Phase phase, const Origin& origin) {
  const std::int64_t room = shared_room(state).free;
  const std::int64_t budget = std::min(room, state.most_scratch_bytes.value_or(room));
  const std::int64_t threads = std::int64_t{sums.workers} * state.threads.sets;
  std::int64_t span = sums.count;
  while (span > sums.width && (sums.count % span != 0 || span * threads * 4 > budget)) span -= sums.width;
  const Buffer buffer =
      state.add_shared({"partial_sums", Scope::Shared, DataType::F32, span * threads}, phase, origin);
  return {{buffer, state.threads.set * (span * sums.workers)}, span};
}

/// The number that differs from `own` only in the places' digits, which spell `part`; own's must be 0 there.
Expr with_digits(const std::vector<Place>& places, Expr own, Expr part) {
  for (const Place& place : places) {
    own = own + (part % place.extent * place.stride);
    part = part / place.extent;
  }
  return own;
}

int extent_of(const std::vector<Place>& places) {
  return std::accumulate(places.begin(), places.end(), 1,
                         [](int product, const Place& place) { return product * place.extent; });
}

/// The number that some places spell.
Expr number_of(const Lowering& state, const std::vector<Place>& places) {
  Expr number = 0;
  int stride = 1;
  for (const Place& place : places) {
    number = number + (state.values[place.loop] * stride);
    stride *= place.extent;
  }
  return number;
}

std::vector<Place> places_that(const Lowering& state, std::vector<Place> places, bool reduce) {
  std::erase_if(places, [&](const Place& place) {
    return place.extent == 1 || state.loop(place.loop).reducing() != reduce;
  });
  return places;
}

/// A barrier for the workers of all blocks, which also publishes their shared memory. A producer cannot come
/// to the cluster's own barrier, so consumers use mbarriers; two take turns, lest a fast block arrive twice
/// in one phase.
class ClusterMeeting {
 public:
  ClusterMeeting(Lowering& state, const Origin& origin) : state_(state) {
    if (state.threads.producers == 0) return;
    mbarriers_ =
        state.add_shared({"met", Scope::Shared, DataType::Mbarrier, std::int64_t{2} * state.threads.sets, 8},
                         Phase::Always, origin);
    phase_ = make_var("met_phase", {0, 1});
    state.mbarriers.emplace_back(mbarriers_, state.kernel.cluster);
    state.signals_cluster = true;
    state.worker_start += just(Let{.var = phase_, .value = 0, .assignable = true}, origin);
  }

  /// Shows the others what this block has written.
  [[nodiscard]] Body publish() const { return mbarriers_ ? hold(0, true) : just(Sync{Sync::Kind::Cluster}); }

  /// Until the others have read it.
  [[nodiscard]] Body retire() const {
    return mbarriers_ ? hold(1, false) + just(Assign{phase_, phase_ ^ 1}) : just(Sync{Sync::Kind::Cluster});
  }

 private:
  [[nodiscard]] Body hold(int which, bool publishes) const {
    const Threads& threads = state_.threads;
    const int blocks = state_.kernel.cluster;
    const Ref barrier{mbarriers_, (threads.set * 2) + which};
    const auto arrive = [&](const Expr& other) {
      return just(MbarrierArrive{.barrier = barrier, .rank = other, .cluster_scope = publishes});
    };
    const Body arrivals = threads.workers >= blocks
                              ? when(less(threads.worker, blocks), arrive(threads.worker))
                              : when(equal(threads.worker, 0), repeat("other", blocks, arrive));
    return meet(state_) + arrivals + just(MbarrierWait{barrier, phase_, publishes});
  }

  const Lowering& state_;
  Buffer mbarriers_;
  Var phase_;
};

}  // namespace

Body select_register_sum(const Lowering& state) {
  const Sums sums(state);
  const std::int64_t parts = state.views[state.accumulators].shape.dimensions.front().extent();
  return just(Comment{fmt::format("add this thread's {} partial sums", parts)}) +
         repeat("part", parts - 1, [&](const Expr& part) {
           return repeat("i", sums.count, [&](const Expr& i) {
             return sums.add(i, load(sums.buffer, ((part + 1) * sums.count) + i));
           });
         });
}

Body select_thread_sum(Lowering& state, const Origin& origin) {
  const Sums sums(state);
  const Expr& worker = state.threads.worker;
  Body body;
  std::vector<Place> through_shared;
  const std::vector<Place> places = places_that(state, state.threads.places, true);
  for (const Place& place : places) {
    const Loop& loop = state.loop(place.loop);
    // The low bits of the loop's value that are also bits of the lane.
    const bool in_lanes = loop.sum_method != SumMethod::Shared && kWarpSize % place.stride == 0;
    const int lanes = in_lanes ? std::gcd(place.extent, kWarpSize / place.stride) : 1;
    if (lanes > 1) body += just(Comment{fmt::format("add over {} with shuffles", loop.name)});
    for (int bit = 1; bit < lanes; bit *= 2) {
      body += repeat("i", sums.count,
                     [&](const Expr& i) { return just(ShuffleAdd{{sums.buffer, i}, bit * place.stride}); });
    }
    if (lanes == place.extent) continue;
    through_shared.push_back({place.loop, place.stride * lanes, place.extent / lanes});
    if (loop.sum_method == SumMethod::Shuffle) {
      state.warn(loop.rfactor_step,
                 fmt::format("shuffles reach only {} of the {} threads of {}; the rest of the sum goes "
                             "through shared memory",
                             lanes, place.extent, loop.name));
    }
  }
  state.thread_owns = equal(number_of(state, places), 0);
  if (through_shared.empty()) return body;

  const Body first_barrier = begin_phase(state);
  const Scratch scratch = allocate_scratch(state, sums, Phase::ThreadSum, origin);
  const auto round = [&](const Expr& first) {
    const auto add_part = [&](const Expr& part) {
      return sums.receive({.from = scratch.start}, with_digits(through_shared, worker, part + 1), first,
                          scratch.span);
    };
    return (scratch.span < sums.count ? meet(state) : first_barrier) +
           when(negate(state.thread_owns), sums.send(scratch.start, worker, first, scratch.span)) +
           meet(state) +
           when(state.thread_owns,
                repeat("part", extent_of(through_shared) - 1, add_part, 1, 64 / scratch.span));
  };
  return body +
         just(Comment{fmt::format("add over {} threads through shared memory", extent_of(through_shared))}) +
         repeat("first", sums.count, round, scratch.span);
}

Body select_cluster_sum(Lowering& state, const Origin& origin) {
  const Threads& threads = state.threads;
  const std::vector<Place> places = places_that(state, threads.cluster_places, true);
  const int parts = extent_of(places);
  const Expr own_part = number_of(state, places);
  Expr first_rank = 0;
  for (const Place& place : places_that(state, threads.cluster_places, false))
    first_rank = first_rank + (state.values[place.loop] * place.stride);

  // Only the threads that hold a block's sums take part.
  const std::vector<Place> spatial = places_that(state, threads.places, false);
  const int lanes = state.uses_wgmma() ? kWarpgroupSize : (state.tensorized() ? kWarpSize : 1);
  const Expr holder = (number_of(state, spatial) * lanes) + (threads.worker % lanes);
  Sums sums(state);
  sums.workers = extent_of(spatial) * lanes;

  // Each block finishes some of the warps' results, unless its threads store them together.
  const bool together = !state.tensorized() && state.output.scope == Scope::Shared;
  const Expr owner = together ? 0 : holder / kWarpSize % parts;
  const Expr is_owner = equal(own_part, owner);

  const Body first_barrier = begin_phase(state);
  const Scratch scratch = allocate_scratch(state, sums, Phase::ClusterSum, origin);
  const ClusterMeeting meeting(state, origin);
  const auto round = [&](const Expr& first) {
    const auto add_part = [&](const Expr& part) {
      const Expr rank = with_digits(places, first_rank, (owner + part + 1) % parts);
      return sums.receive({.from = scratch.start, .rank = rank}, holder, first, scratch.span);
    };
    return when(both(state.thread_owns, negate(is_owner)),
                sums.send(scratch.start, holder, first, scratch.span)) +
           meeting.publish() +
           when(both(state.thread_owns, is_owner),
                repeat("part", parts - 1, add_part, 1, 64 / scratch.span)) +
           meeting.retire();
  };
  const Body rounds = repeat("first", sums.count, round, scratch.span);
  Expr& owns = together ? state.block_owns : state.thread_owns;
  owns = both(owns, is_owner);
  return just(Comment{fmt::format("add over {} blocks through distributed shared memory", parts)}) +
         first_barrier + rounds;
}

Body select_segment_sum(Lowering& state, const Origin& origin) {
  if (!state.segments) internal_error("there are no segments");
  const Segments segments = *state.segments;
  const Sums sums(state);
  const Threads& threads = state.threads;
  const int cluster = state.kernel.cluster;
  const std::int64_t tile_size = sums.count * sums.workers;
  const Buffer parts = state.add_scratch("tile_parts", DataType::F32, segments.most_blocks * (2 * tile_size));
  const Ref last{
      state.add_shared({"arrived", Scope::Shared, DataType::I32, threads.sets, 4}, Phase::Always, origin),
      threads.set};
  const auto part_of = [&](const Expr& block) {
    return Ref{parts, ((segments.slot_of(block) * cluster) + threads.rank) * tile_size};
  };

  const Var finishes = make_var("finishes", {0, 1});
  const Var earlier = make_var("earlier", {0, segments.last_block->range.max});
  const Ref counter{state.arrivals, (segments.first_block * cluster) + threads.rank};
  const Expr is_last = equal(earlier, segments.last_block - segments.first_block);
  const Body count = just(AtomicIncrement{earlier, counter}) + just(Store{last, {select(is_last, 1, 0)}}) +
                     when(is_last, just(Store{counter, {0}}));

  const Var holder = make_var("holder", segments.last_block->range);
  Body add_part;
  const Expr start = declare(add_part, "part", part_of(holder).index);
  add_part += sums.receive({.from = {parts, start}, .coherent = true}, threads.worker, 0, sums.count);
  const Body gather =
      just(Sync{Sync::Kind::DeviceFence}) +
      repeat("i", sums.count, [&](const Expr& i) { return just(Store{{sums.buffer, i}, {real(0)}}); }) +
      just(For{holder, segments.first_block, segments.last_block + 1, 1, add_part, 1});

  Body share =
      just(Comment{"stream-K: leave this part of the tile; the last block to do so adds them all, in order"});
  const Expr own_start = declare(share, "own_part", part_of(segments.block).index);
  share += sums.send({parts, own_start}, threads.worker, 0, sums.count) +
           just(Sync{Sync::Kind::DeviceFence}) + meet(state) +
           when(equal(threads.worker, 0), count + just(Sync{Sync::Kind::DeviceFence})) + meet(state) +
           just(Assign{finishes, load_index(last.buffer, last.index)}) + when(equal(finishes, 1), gather);
  return just(Let{.var = finishes, .value = 1, .assignable = true}) + when(segments.is_partial, share) +
         when(equal(finishes, 1), select_output(state, origin));
}

}  // namespace tilewright::lowering
