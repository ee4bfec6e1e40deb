// Copies into shared tiles that threads make together.

#include <fmt/core.h>

#include <algorithm>

#include "lower/conversion.h"
#include "lower/select/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

using Part = op::Copy::Part;

/// Up to this much is read before any of it is written, so that the loads overlap.
constexpr std::int64_t kMostHeldBytes = 256;

Team team_of(const TileKernel& kernel, ViewId id) {
  const View& view = kernel.views[id];
  const Threads& threads = kernel.threads;
  return pipeline_of(kernel, id).specialized
             ? Team{threads.producers, threads.producer, view.cache.share_out}
             : Team{threads.consumers, threads.consumer, view.cache.share_out};
}

/// The tile's dimensions in the order in which the threads walk them.
Shape walk_of(const TileKernel& kernel, const View& view) {
  Shape walk = view.shape;
  const View& source = kernel.views[view.source];
  for (const Axis axis : source.axes) walk.move_last(axis);
  for (const Dimension& dimension : source.shape.dimensions) walk.move_last(dimension.axis);
  if (view.cache.along && !is_packed(view.type)) walk.move_last(*view.cache.along);
  return walk;
}

/// Packed elements move in whole bytes.
int width_of_copy(const View& view, const Shape& walk) {
  return width_for(std::max(view.cache.vector, is_packed(view.type) ? 2 : 1), walk.columns());
}

class TeamCopy {
 public:
  TeamCopy(const TileKernel& kernel, const op::Copy& copy)
      : kernel_(kernel),
        copy_(copy),
        view_(kernel.views[copy.to]),
        team_(team_of(kernel, copy.to)),
        walk_(walk_of(kernel, view_)),
        width_(width_of_copy(view_, walk_)),
        lane_(counter("e", width_)) {}

  [[nodiscard]] Body select() const {
    const Body comment = statement(Comment{describe()});
    if (copy_.part == Part::Fetch) return comment + fetch(view_.staging);
    if (copy_.part == Part::Deposit) return comment + deposit(view_.staging);
    if (view_.cache.via == Via::Async) {
      return comment + each([&](const IterationPoint& point, const Expr&) {
               return move_vectors(to(point), from(point), lane_, Via::Async);
             });
    }
    const std::int64_t share = share_of_copy(kernel_, copy_.to);
    const bool all_at_once = bytes_for(share, view_.type) <= kMostHeldBytes;
    const Buffer held =
        buffer_of(view_.name + "_held", Scope::Local, view_.type, all_at_once ? share : width_);
    if (all_at_once && share > 1) return comment + statement(Alloc{held}) + fetch(held) + deposit(held);
    return comment + each([&](const IterationPoint& point, const Expr&) {
             if (width_ == 1) return bring(to(point), point);
             return statement(Alloc{held}) + bring({held, lane_}, point) +
                    move_vectors(to(point), {held, lane_}, lane_);
           });
  }

 private:
  [[nodiscard]] Access to(const IterationPoint& point) const {
    return access(kernel_, view_, point, copy_.slot);
  }
  [[nodiscard]] Access from(const IterationPoint& point) const {
    return access(kernel_, kernel_.views[copy_.from], point);
  }

  [[nodiscard]] Body bring(const Access& target, const IterationPoint& point) const {
    if (view_.conversion) return convert_vectors(kernel_, view_, target, point, lane_);
    return move_vectors(target, from(point), lane_);
  }

  [[nodiscard]] std::string describe() const {
    if (copy_.part == Part::Deposit) return fmt::format("{}: store what was fetched", view_.name);
    return fmt::format("{}: {} threads {} {} × {} of {}, {} at a time", view_.name, team_.size,
                       copy_.part == Part::Fetch ? "fetch" : "copy", walk_.rows(), walk_.columns(),
                       kernel_.views[copy_.from].name, width_);
  }

  [[nodiscard]] Body each(const std::function<Body(const IterationPoint&, const Expr& round)>& task) const {
    std::vector<std::int64_t> extents;
    extents.reserve(walk_.dimensions.size());
    for (const Dimension& dimension : walk_.dimensions) extents.push_back(dimension.extent());
    return share_out(team_, extents, width_, [&](std::vector<Expr> coordinates, const Expr& round) {
      coordinates.back() = coordinates.back() + lane_;
      IterationPoint point = kernel_.point_of(copy_);
      for (std::size_t i = 0; i < coordinates.size(); ++i)
        walk_.dimensions[i].assign(coordinates[i], point.values);
      return task(point, round);
    });
  }

  [[nodiscard]] Body fetch(const Buffer& held) const {
    return each([&](const IterationPoint& point, const Expr& round) {
      return bring({held, (round * width_) + lane_}, point);
    });
  }

  [[nodiscard]] Body deposit(const Buffer& held) const {
    return each([&](const IterationPoint& point, const Expr& round) {
      return move_vectors(to(point), {held, (round * width_) + lane_}, lane_);
    });
  }

  const TileKernel& kernel_;
  const op::Copy& copy_;
  const View& view_;
  Team team_;
  Shape walk_;
  int width_;
  Expr lane_;
};

}  // namespace

std::int64_t share_of_copy(const TileKernel& kernel, ViewId id) {
  const View& view = kernel.views[id];
  const int width = width_of_copy(view, walk_of(kernel, view));
  const int size = team_of(kernel, id).size;
  return round_up(view.shape.count() / width, size) / size * width;
}

Body select_op(const TileKernel& kernel, const op::Copy& copy) {
  const View& view = kernel.views[copy.to];
  if (view.boxes) return select_tma_copy(kernel, copy);
  const View& source = kernel.views[copy.from];
  if (view.scope == Scope::Local || source.scope == Scope::Local) {
    return statement(Comment{fmt::format("{}: this thread's part of {}", view.name, source.name)}) +
           select_register_copy(kernel, copy);
  }
  return TeamCopy(kernel, copy).select();
}

}  // namespace tilewright::lowering
