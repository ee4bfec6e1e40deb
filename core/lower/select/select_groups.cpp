// The table of groups: two scans by one warp, after one round of independent loads.

#include "lower/select/select_groups.h"

#include <algorithm>
#include <functional>

#include "ir/build.h"
#include "lower/select/select.h"

namespace tilewright::lowering {
namespace {

using namespace ir;  // NOLINT(*-using-namespace)

/// Each lane takes an unbroken share of the groups. Those past the last are empty.
class TableFiller {
 public:
  TableFiller(const TileKernel& kernel, Expr lane, int lanes)
      : table_(kernel.nest().groups.value().table),
        ends_(kernel.views[kernel.workload().groups.ends].buffer),
        lane_(std::move(lane)),
        lanes_(lanes),
        share_(named("groups_each", ceil_div(table_.groups, lanes))) {}

  /// An end counts as no less than those before it, and no more than m.
  [[nodiscard]] Body settle_rows() const {
    const auto end_of = [&](const Expr& group) {
      return min(load_index(ends_, min(group, table_.groups - 1)), table_.rows);
    };
    return scan(table_.first_rows, {0, table_.rows->range.max}, ir::max, end_of);
  }

  [[nodiscard]] Body count_tiles() const {
    const auto tiles_of = [&](const Expr& group) {
      const Expr rows = load_index(table_.first_rows, group + 1) - load_index(table_.first_rows, group);
      return ceil_div(max(min(rows, table_.rows), 0), table_.height);
    };
    return scan(table_.first_tiles, {0, table_.row_tiles->range.max}, std::plus(), tiles_of);
  }

 private:
  using Join = std::function<Expr(const Expr&, const Expr&)>;
  using OfGroup = std::function<Expr(const Expr& group)>;

  [[nodiscard]] Body for_own_groups(const std::function<Body(const Expr& group)>& task) const {
    constexpr int kLoadsInFlight = 8;
    const Var step = make_var("i", range_below(share_));
    return statement(For{step, 0, share_, 1, task((lane_ * share_) + step), kLoadsInFlight});
  }

  /// Entry g of `array` becomes the join of 0 and the terms of the groups before g.
  [[nodiscard]] Body scan(const Buffer& array, Range range, const Join& join, const OfGroup& term) const {
    const Body meet = statement(Sync{Sync::Kind::Warp});
    const auto start = [&](const Var& var) {
      return statement(Let{.var = var, .value = 0, .assignable = true});
    };
    const Var so_far = make_var("so_far", range);
    const Var before = make_var("before", range);
    const auto within_lane = [&](const Expr& group) {
      return statement(Assign{so_far, join(so_far, term(group))}) +
             statement(Store{{array, group + 1}, {so_far}});
    };
    const auto add_lane = [&](const Expr& other) {
      Body body;
      const Expr total = declare(body, "total", load_index(array, (other + 1) * share_), range);
      return body + statement(Assign{before, join(before, select(less(other, lane_), total, 0))});
    };
    const auto across_lanes = [&](const Expr& group) {
      Body body;
      const Expr own = declare(body, "own", load_index(array, group + 1), range);
      return body + statement(Store{{array, group + 1}, {join(before, own)}});
    };
    return start(so_far) + for_own_groups(within_lane) + meet + start(before) +
           (lanes_ > 1 ? repeat("other", lanes_ - 1, add_lane) : Body{}) + meet +
           for_own_groups(across_lanes) + when(equal(lane_, 0), statement(Store{{array, 0}, {0}})) + meet;
  }

  const GroupTable& table_;
  Buffer ends_;
  Expr lane_;
  int lanes_;
  Expr share_;
};

}  // namespace

Body fill_group_table(const TileKernel& kernel, const Expr& thread, int threads, bool with_tiles) {
  const int lanes = std::min(threads, kWarpSize);
  Body fill;
  const TableFiller filler(kernel, declare(fill, "table_lane", thread % lanes), lanes);
  fill += statement(Comment{"the first row of each group, whatever the ends hold"}) + filler.settle_rows();
  if (with_tiles) fill += statement(Comment{"the first row tile of each group"}) + filler.count_tiles();
  return when(less(thread, lanes), fill) + statement(Barrier{});
}

Body select_op(const TileKernel& kernel, const op::CountRowTiles& /*count*/) {
  const GroupTable& table = kernel.nest().groups.value().table;
  return fill_group_table(kernel, kernel.threads.thread, kernel.threads.in_block(), true) +
         statement(Let{.var = table.row_tiles,
                       .value = max(load_index(table.first_tiles, table.groups), 1),
                       .warp_uniform = kernel.tensorized()});
}

}  // namespace tilewright::lowering
