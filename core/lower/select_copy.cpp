// Copies into shared tiles that threads make together.

#include <fmt/core.h>

#include <algorithm>

#include "lower/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

using Kind = TileOp::Kind;

/// Up to this much is read before any of it is written, so that the loads overlap.
constexpr std::int64_t kMostHeldBytes = 256;

Team team_of(const Lowering& state, const View& view) {
  const bool by_producer = std::ranges::any_of(state.rings, [&](const Ring& ring) {
    return ring.specialized &&
           std::ranges::any_of(ring.views, [&](ViewId id) { return &state.views[id] == &view; });
  });
  const Threads& threads = state.threads;
  return by_producer ? Team{threads.producers, threads.producer, view.cache.share_out}
                     : Team{threads.workers, threads.worker, view.cache.share_out};
}

/// The tile's dimensions in the order in which the threads walk them.
Shape walk_of(const Lowering& state, const View& view) {
  Shape walk = view.shape;
  const View& source = state.views[view.source];
  for (const Axis axis : source.axes) walk.move_last(axis);
  for (const Dimension& dimension : source.shape.dimensions) walk.move_last(dimension.axis);
  if (view.cache.along) walk.move_last(*view.cache.along);
  return walk;
}

class TeamCopy {
 public:
  TeamCopy(const Lowering& state, const TileOp& op)
      : state_(state),
        op_(op),
        view_(state.views[op.subject]),
        team_(team_of(state, view_)),
        walk_(walk_of(state, view_)),
        width_(width_for(view_.cache.vector, walk_.columns())),
        lane_(counter("e", width_)) {}

  [[nodiscard]] Body select() const {
    const Body comment = just(Comment{describe()});
    if (op_.kind == Kind::Fetch) return comment + fetch(view_.staging);
    if (op_.kind == Kind::Deposit) return comment + deposit(view_.staging);
    if (view_.cache.via == Via::Async) {
      return comment + each([&](const Site& site, const Expr&) {
               return move_vectors(to(site), from(site), lane_, Via::Async);
             });
    }
    const std::int64_t share = share_of_copy(state_, view_);
    const bool all_at_once = share * bytes_of(view_.type) <= kMostHeldBytes;
    const Buffer held = make_buffer(
        {view_.name + "_held", Scope::Local, stored_as(view_.type), all_at_once ? share : width_});
    if (all_at_once && share > 1) return comment + just(Alloc{held}) + fetch(held) + deposit(held);
    return comment + each([&](const Site& site, const Expr&) {
             if (width_ == 1) return move_vectors(to(site), from(site), lane_);
             return just(Alloc{held}) + move_vectors({held, lane_}, from(site), lane_) +
                    move_vectors(to(site), {held, lane_}, lane_);
           });
  }

 private:
  [[nodiscard]] Access to(const Site& site) const { return access(state_, view_, site, op_.amount); }
  [[nodiscard]] Access from(const Site& site) const {
    return access(state_, state_.views[view_.source], site);
  }

  [[nodiscard]] std::string describe() const {
    if (op_.kind == Kind::Deposit) return fmt::format("{}: store what was fetched", view_.name);
    return fmt::format("{}: {} threads {} {} × {} of {}, {} at a time", view_.name, team_.size,
                       op_.kind == Kind::Fetch ? "fetch" : "copy", walk_.rows(), walk_.columns(),
                       state_.views[view_.source].name, width_);
  }

  [[nodiscard]] Body each(const std::function<Body(const Site&, const Expr& round)>& task) const {
    std::vector<std::int64_t> extents;
    extents.reserve(walk_.dimensions.size());
    for (const Dimension& dimension : walk_.dimensions) extents.push_back(dimension.extent());
    return share_out(team_, extents, width_, [&](std::vector<Expr> coordinates, const Expr& round) {
      coordinates.back() = coordinates.back() + lane_;
      Site site = site_of(state_, op_);
      for (std::size_t i = 0; i < coordinates.size(); ++i)
        walk_.dimensions[i].assign(coordinates[i], site.values);
      return task(site, round);
    });
  }

  [[nodiscard]] Body fetch(const Buffer& held) const {
    return each([&](const Site& site, const Expr& round) {
      return move_vectors({held, (round * width_) + lane_}, from(site), lane_);
    });
  }

  [[nodiscard]] Body deposit(const Buffer& held) const {
    return each([&](const Site& site, const Expr& round) {
      return move_vectors(to(site), {held, (round * width_) + lane_}, lane_);
    });
  }

  const Lowering& state_;
  const TileOp& op_;
  const View& view_;
  Team team_;
  Shape walk_;
  int width_;
  Expr lane_;
};

}  // namespace

std::int64_t share_of_copy(const Lowering& state, const View& view) {
  const int width = width_for(view.cache.vector, walk_of(state, view).columns());
  const int size = team_of(state, view).size;
  return round_up(view.shape.count() / width, size) / size * width;
}

Body select_copy(Lowering& state, const TileOp& op) {
  const View& view = state.views[op.subject];
  if (view.boxes) return select_bulk_copy(state, op);
  const View& source = state.views[view.source];
  if (view.scope == Scope::Local || source.scope == Scope::Local) {
    return just(Comment{fmt::format("{}: this thread's part of {}", view.name, source.name)}) +
           select_register_copy(state, op);
  }
  return TeamCopy(state, op).select();
}

}  // namespace tilewright::lowering
