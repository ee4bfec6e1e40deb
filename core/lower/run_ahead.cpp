// Puts each ring's protocol into the spine. Readers enter a slot at the top of an iteration and leave it at
// the bottom. Copies go to the producer's spine, or run ahead in the readers' own, or stay where they are if
// there is one slot.

#include <fmt/core.h>

#include <algorithm>

#include "lower/lookahead.h"
#include "lower/passes.h"
#include "lower/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

using Kind = TileOp::Kind;

class RingWeaver {
 public:
  RingWeaver(Lowering& state, int index)
      : state_(state),
        spine_(state.spine),
        index_(index),
        ring_(state.rings[index]),
        loop_(spine_[ring_.level].loop) {}

  /// Appends to what opens and closes the ring's level.
  void weave(Body& enter, Body& leave) {
    declare();
    if (!ring_.specialized) spine_.front().after += by_writers(drain());
    if (ring_.specialized) {
      hand_to_producer();
      enter += op(Kind::Wait);
      leave += release({}, {}) + op(Kind::AdvanceReader);
    } else if (ring_.kind == Ring::Kind::Registers) {
      weave_registers(enter, leave);
    } else if (ring_.stages == 1) {
      enter += by_writers(fill({})) + op(Kind::Wait);
      leave += release({}, {}) + op(Kind::AdvanceReader);
    } else if (ring_.kind == Ring::Kind::Bulk) {
      weave_bulk(enter, leave);
    } else {
      weave_threads(enter, leave);
    }
  }

  /// A register ring that alone reads the caches of the loop just outside it can take over their turning: it
  /// moves to their next slot as soon as it has read the last of this one, and so runs on across that loop.
  [[nodiscard]] bool can_turn_outer_loop() const {
    const int outer = ring_.level - 1;
    const int lowest = state_.nest.persistence ? 2 : 1;
    if (ring_.kind != Ring::Kind::Registers || ring_.stages == 1 || outer < lowest ||
        first_level() != ring_.level || outer == state_.views[state_.accumulators].level ||
        !loop_.begin.is(0) || loop_.end.constant().value_or(0) < ring_.lookahead()) {
      return false;
    }
    for (ViewId id = 0; id < std::ssize(state_.views); ++id) {
      const View& view = state_.views[id];
      if (view.scope == Scope::Global || view.level != outer) continue;
      const auto reads_it = [&](ViewId reader) { return state_.views[reader].source == id; };
      if (view.scope != Scope::Shared || std::ranges::none_of(ring_.views, reads_it)) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] Body op(Kind kind, const Expr& amount = 0) const {
    const bool only_for_mbarriers =
        kind == Kind::Release || (kind == Kind::Acquire && !state_.repeats(ring_.level));
    const bool moves_cursor = kind == Kind::AdvanceReader || kind == Kind::AdvanceWriter;
    if (!ring_.has_mbarriers() && (only_for_mbarriers || (moves_cursor && ring_.stages == 1))) return {};
    return tile({kind, index_, amount}, ring_.origin);
  }

  [[nodiscard]] Body on_views(Kind kind, const Expr& slot = 0, const Substitution& ahead = {}) const {
    Body body;
    for (const ViewId id : ring_.views) body += tile({kind, id, slot, ahead}, state_.views[id].origin);
    return body;
  }

  [[nodiscard]] Body fill(const Substitution& ahead) const {
    return op(Kind::Acquire) + on_views(Kind::Copy, ring_.write.slot, ahead) + op(Kind::Commit) +
           op(Kind::AdvanceWriter);
  }

  [[nodiscard]] Body drain() const {
    const auto is_multicast = [&](ViewId id) {
      return !state_.views[id].boxes.value_or(Boxes{}).sharers.empty();
    };
    return std::ranges::any_of(ring_.views, is_multicast) ? op(Kind::Drain) : Body{};
  }

  /// One thread issues TMA.
  [[nodiscard]] Body by_writers(const Body& body) const {
    if (ring_.kind != Ring::Kind::Bulk || body.empty()) return body;
    const Body rejoin = state_.tensorized() ? just(Sync{Sync::Kind::Warp}) : Body{};
    return stamp(when(leading_worker(state_), body) + rejoin, ring_.origin);
  }

  /// The outermost loop that the copies can run ahead in: their sources must stay the same throughout it.
  [[nodiscard]] int first_level() const {
    int level = state_.threads.sets > 1 ? 2 : 1;
    for (const ViewId id : ring_.views) {
      const View& source = state_.views[state_.views[id].source];
      if (source.scope != Scope::Global) level = std::max(level, source.level + 1);
    }
    return level;
  }

  [[nodiscard]] Lookahead lookahead() const {
    return Lookahead(std::span(spine_).subspan(first_level(), ring_.level - first_level() + 1));
  }

  void add_prologue(int level, const Body& body) {
    const std::string text = fmt::format("start filling {}, {} ahead", ring_.name, ring_.lookahead());
    spine_[level].before += stamp(just(Comment{text}) + body, ring_.origin);
  }

  void declare() {
    if (ring_.kind == Ring::Kind::Registers) return;
    state_.shared_tiles += on_views(Kind::Declare);
    Body& top = spine_.front().before;
    top = op(Kind::OpenForReading) + (ring_.specialized ? Body{} : op(Kind::OpenForWriting)) + top;
  }

  void hand_to_producer() {
    Spine& producer = state_.producer_spine;
    for (auto level = static_cast<int>(producer.size()); level <= ring_.level; ++level) {
      producer.push_back({spine_[level].loop, spine_[level].origin});
      producer.back().loop.unroll = 1;
    }
    producer.front().before = op(Kind::OpenForWriting) + producer.front().before;
    const bool by_one = ring_.kind == Ring::Kind::Bulk && !producer_is_one_thread(state_);
    const Expr writes = by_one ? leading_producer(state_) : boolean(true);
    producer[ring_.level].before += stamp(when(writes, fill({})), ring_.origin);
    producer.front().after += stamp(when(writes, drain()), ring_.origin);
  }

  /// Gives up the slot that was last read in full, then does `next`. With a lag, that is the slot before this
  /// one, and the last is given up after the loop.
  Body release(const Body& next, const Body& next_after_loop) {
    if (ring_.lag == 0) return op(Kind::Release) + next;
    Body& after = spine_[ring_.level - 1].after;
    after = stamp(when(less(loop_.begin, loop_.end), op(Kind::Release, 1) + next_after_loop), ring_.origin) +
            after;
    return stamp(when(less(loop_.begin, loop_.var), op(Kind::Release, 1) + next), ring_.origin);
  }

  void weave_bulk(Body& enter, Body& leave) {
    const Lookahead ahead = lookahead();
    const auto work = [this](const Substitution& values) { return fill(values); };
    const auto early = [&](const Expr& index) { return ahead.early(index, work); };
    add_prologue(first_level() - 1,
                 ahead.start() + by_writers(repeat("early", ring_.lookahead() + ring_.lag, early, 1, 0)));
    enter += op(Kind::Wait);
    leave += release(by_writers(ahead.later(ring_.lookahead(), work)), by_writers(ahead.beyond(work)));
    leave += op(Kind::AdvanceReader);
  }

  void weave_threads(Body& enter, Body& leave) {
    const Lookahead ahead = lookahead();
    const Expr& slot = ring_.write.slot;
    const auto early = [&](const Expr& index) {
      const auto work = [&](const Substitution& values) {
        return on_views(Kind::Copy, slot, values) + op(Kind::AdvanceWriter);
      };
      return ahead.early(index, work) + op(Kind::Commit);
    };
    add_prologue(first_level() - 1, ahead.start() + repeat("early", ring_.lookahead(), early, 1, 0));

    Body deposits;
    for (const ViewId id : ring_.views) {
      View& view = state_.views[id];
      if (view.cache.via != Via::Load || state_.views[view.source].scope == Scope::Local) continue;
      view.staging =
          make_buffer({view.name + "_held", Scope::Local, stored_as(view.type), share_of_copy(state_, view)});
      enter += just(Alloc{view.staging}, view.origin);
      deposits += tile({Kind::Deposit, id, slot}, view.origin);
    }
    const auto issue = [&](const Substitution& values) {
      Body body;
      for (const ViewId id : ring_.views) {
        const View& view = state_.views[id];
        body += tile({view.staging ? Kind::Fetch : Kind::Copy, id, slot, values}, view.origin);
      }
      return deposits.empty() ? body + op(Kind::AdvanceWriter) : body;
    };
    enter += op(Kind::Wait) + stamp(ahead.later(ring_.lookahead(), issue, deposits.empty()), ring_.origin) +
             op(Kind::Commit);
    if (!deposits.empty()) {
      const auto finish = [&](const Substitution&) { return deposits + op(Kind::AdvanceWriter); };
      leave += stamp(ahead.later(ring_.lookahead(), finish), ring_.origin);
    }
    leave += op(Kind::AdvanceReader);
  }

  void weave_registers(Body& enter, Body& leave) {
    if (ring_.stages == 1) {
      for (const ViewId id : ring_.views) {
        enter += tile({Kind::Declare, id}, state_.views[id].origin) +
                 tile({Kind::Copy, id}, state_.views[id].origin);
      }
      return;
    }
    const int distance = ring_.lookahead();
    const Lookahead ahead = lookahead();
    const auto into = [this](const Expr& slot) {
      return [this, slot](const Substitution& values) { return on_views(Kind::Copy, slot, values); };
    };
    // Cleared, because the last iterations shift slots that nothing filled.
    const Body declared = on_views(Kind::Declare) + on_views(Kind::Clear);
    const Body first_fills =
        repeat("early", distance, [&](const Expr& index) { return ahead.early(index, into(index)); });
    leave += on_views(Kind::Shift);
    if (!can_turn_outer_loop()) {
      add_prologue(first_level() - 1, declared + ahead.start() + first_fills);
      enter += stamp(ahead.later(distance, into(distance)), ring_.origin);
      return;
    }

    Level& outer = spine_[ring_.level - 1];
    Body held;
    Body outer_enter;
    for (const Stmt& stmt : std::exchange(outer.before, {}))
      (stmt->as<Alloc>() != nullptr ? held : outer_enter).push_back(stmt);
    const Var& turn = outer.loop.var;
    const Expr runs = less(outer.loop.begin, outer.loop.end);
    add_prologue(
        ring_.level - 2,
        declared + held + when(runs, for_iteration(outer_enter + first_fills, turn, outer.loop.begin)));
    // The last turn stays in its slot and reads that again, for nothing: the fill then needs no branch.
    const Body outer_leave = std::exchange(outer.after, {});
    const Expr last = outer.loop.end - 1;
    Body& after = spine_[ring_.level - 2].after;
    after = stamp(when(runs, for_iteration(outer_leave, turn, last)), ring_.origin) + after;

    const Expr wrap = loop_.end - distance;
    const Body fill_next = on_views(Kind::Copy, distance);
    const Body next_turn =
        when(both(equal(loop_.var, wrap), less(turn, last)),
             outer_leave + for_iteration(outer_enter, turn, turn + 1)) +
        for_iteration(for_iteration(fill_next, loop_.var, loop_.var - wrap), turn, min(turn + 1, last));
    enter += stamp(
        when(less(loop_.var, wrap), for_iteration(fill_next, loop_.var, loop_.var + distance), next_turn),
        ring_.origin);
  }

  Lowering& state_;
  Spine& spine_;
  int index_;
  const Ring& ring_;
  const For& loop_;
};

/// wgmma runs on its own. Its instructions between two copies form a batch, which must end before anything
/// that it reads or writes is touched again.
void batch_tensor_cores(Lowering& state) {
  const View& sums = state.views[state.accumulators];
  const int level = std::max(sums.level, state.rings.back().level);
  const int lag = state.rings.back().lag;
  const Origin origin = origin_of({state.instruction().step});
  const auto wait = [&](int pending) {
    return just(Sync{Sync::Kind::WgmmaWait, pending}, origin) +
           (pending == 0 ? just(PinRegisters{sums.buffer}, origin) : Body{});
  };
  Level& batch = state.spine[level];
  if (const View& rows = state.views[state.operands[state.row_operand()]]; rows.scope == Scope::Local) {
    batch.before += just(PinRegisters{rows.buffer}, origin);
  }
  batch.before += just(Sync{Sync::Kind::WgmmaFence}, origin);
  batch.after = just(Sync{Sync::Kind::WgmmaCommit}, origin) + wait(lag) + batch.after;
  if (lag > 0) state.spine[level - 1].after = wait(0) + state.spine[level - 1].after;
}

}  // namespace

void run_ahead(Lowering& state) {
  for (Level& level : state.spine) {
    std::erase_if(level.before, [&](const Stmt& stmt) {
      const TileOp* op = as_tile(stmt);
      return (op->kind == Kind::Declare || op->kind == Kind::Copy) && op->subject != state.accumulators;
    });
  }
  // The first level's rings open their cursors in the body that they then enter.
  for (int level = 0; level < std::ssize(state.spine); ++level) {
    const Body rest = std::exchange(state.spine[level].before, {});
    Body enter;
    Body leave;
    for (int ring = 0; ring < std::ssize(state.rings); ++ring) {
      if (state.rings[ring].level == level) RingWeaver(state, ring).weave(enter, leave);
    }
    state.spine[level].before += enter + rest;
    state.spine[level].after = leave + state.spine[level].after;
  }
  if (state.uses_wgmma()) batch_tensor_cores(state);
}

}  // namespace tilewright::lowering
