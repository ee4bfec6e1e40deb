#include <algorithm>
#include <map>
#include <tuple>

#include "lower/access.h"
#include "lower/passes.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

/// How many of the view's sources are filled at its own level: it cannot run ahead of those.
int generation_of(const Lowering& state, const View& view) {
  const View& source = state.views[view.source];
  return source.scope != Scope::Global && source.level == view.level ? generation_of(state, source) + 1 : 0;
}

Ring ring_for(const Lowering& state, const View& view) {
  const Pipeline* pipeline = view.cache.at == kNoLoop ? nullptr : state.pipeline_at(view.cache.at);
  Ring ring{.level = view.level};
  const bool from_global = state.views[view.source].scope == Scope::Global;
  if (pipeline != nullptr && generation_of(state, view) == 0) {
    ring.specialized = pipeline->specialize_step >= 0 && view.scope == Scope::Shared && from_global;
    ring.origin = origin_of({pipeline->step, ring.specialized ? pipeline->specialize_step : -1});
    // With no loop to run ahead in, more slots would stay empty.
    const int outermost = state.threads.sets > 1 && !ring.specialized ? 2 : 1;
    if (view.level >= outermost) ring.stages = pipeline->stages;
  }
  if (view.scope == Scope::Local) {
    ring.kind = Ring::Kind::Registers;
  } else if (view.cache.via == Via::Tma) {
    ring.kind = Ring::Kind::Bulk;
  } else {
    ring.kind = ring.specialized ? Ring::Kind::Producer : Ring::Kind::Threads;
  }
  return ring;
}

/// The tensor cores may still read one slot while the next iteration starts, if every cache there has one to
/// spare.
void choose_lag(Lowering& state) {
  if (!state.uses_wgmma() || state.rings.empty()) return;
  const int level = state.rings.back().level;
  const auto can_spare = [&](const Ring& ring) {
    return ring.level != level ||
           (ring.kind != Ring::Kind::Registers && ring.stages >= (ring.has_mbarriers() ? 2 : 3));
  };
  if (level <= state.views[state.accumulators].level || !std::ranges::all_of(state.rings, can_spare)) return;
  for (Ring& ring : state.rings) ring.lag = ring.level == level ? 1 : 0;
}

Cursor make_cursor(const Ring& ring, const std::string& prefix) {
  Cursor cursor;
  if (ring.kind != Ring::Kind::Registers) cursor.slot = counter(prefix + "slot", ring.stages);
  if (ring.has_mbarriers()) cursor.phase = make_var(prefix + "phase", {0, 1});
  return cursor;
}

void allocate(Lowering& state, Ring& ring) {
  // What consumers fill for themselves, each set has its own of.
  const int sets = ring.specialized ? 1 : state.threads.sets;
  ring.read = make_cursor(ring, "");
  ring.write = make_cursor(ring, "fill_");
  std::vector<int> steps = ring.origin.steps;
  for (const ViewId id : ring.views) {
    View& view = state.views[id];
    steps.push_back(view.cache.step);
    ring.name += (ring.name.empty() ? "" : ", ") + view.name;
    view.stages = ring.stages;
    view.slot = ring.read.slot;
    BufferNode buffer{view.name, view.scope, stored_as(view.type), ring.stages * slot_size(view),
                      view.geometry.alignment};
    if (view.scope == Scope::Local) {
      view.buffer = make_buffer(std::move(buffer));
      continue;
    }
    if (sets > 1) view.base = state.threads.set * buffer.count;
    buffer.count *= sets;
    view.buffer = state.add_shared(std::move(buffer), Phase::Caches, view.origin);
  }
  ring.origin = state.new_operation(steps);
  if (!ring.has_mbarriers()) return;
  const auto mbarriers = [&](const char* name) {
    return state.add_shared({name, Scope::Shared, DataType::Mbarrier, std::int64_t{sets} * ring.stages, 8},
                            Phase::Always, ring.origin);
  };
  ring.full = mbarriers("full");
  ring.empty = mbarriers("empty");
}

}  // namespace

void form_rings(Lowering& state) {
  std::map<std::tuple<int, int, Ring::Kind, int, bool>, Ring> rings;
  for (ViewId id = 0; id < std::ssize(state.views); ++id) {
    const View& view = state.views[id];
    if (view.scope == Scope::Global || view.source == kNoView) continue;
    const Ring ring = ring_for(state, view);
    const std::tuple key(view.level, generation_of(state, view), ring.kind, ring.stages, ring.specialized);
    rings.try_emplace(key, ring).first->second.views.push_back(id);
  }
  for (auto& [key, ring] : rings) state.rings.push_back(std::move(ring));
  choose_lag(state);
  for (Ring& ring : state.rings) allocate(state, ring);
  View& sums = state.views[state.accumulators];
  sums.buffer = make_buffer({sums.name, Scope::Local, DataType::F32, slot_size(sums)});
}

}  // namespace tilewright::lowering
