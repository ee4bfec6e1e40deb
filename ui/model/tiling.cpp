#include "ui/model/tiling.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "target/target.h"
#include "tile/loop_tree.h"

namespace tilewright::ui {
namespace {

constexpr std::int64_t kMostElements = 1 << 16;
constexpr std::int64_t kMostGridCells = 1 << 20;
constexpr std::int64_t kLongestWalk = 4096;
constexpr std::int64_t kMostNodesEvaluated = 1 << 23;

std::int64_t at_sample(const Schedule& schedule, const ir::Expr& expr) {
  ir::Bindings bindings;
  for (const Axis axis : kAxes) {
    const ir::Expr& size = schedule.nest.sizes[axis];
    if (size.defined() && !size.constant()) bindings.emplace_back(size, schedule.workload.sizes[axis].value);
  }
  if (const std::optional<RowTiles>& tiles = schedule.nest.groups)
    bindings.emplace_back(tiles->table.row_tiles,
                          group_layout_of(schedule).padded_rows() / tiles->table.height);
  return ir::evaluate(expr, bindings);
}

std::int64_t node_count(const ir::Expr& expr) {
  std::int64_t count = 0;
  visit(expr, [&](const ir::Expr&) { ++count; });
  return count;
}

/// A value for each loop that is left in a nest, and the element of C that the compiler's own index
/// expressions give.
class Position {
 public:
  explicit Position(const Schedule& schedule) : extents_(schedule.nest.loops.size()) {
    const Nest& nest = schedule.nest;
    lowering::LoopValues vars(nest.loops.size());
    for (LoopId loop = 0; loop < std::ssize(nest.loops); ++loop)
      extents_[loop] = sample_extent(schedule, loop);
    slots_.resize(nest.loops.size());
    for (const LoopId loop : nest.order) {
      vars[loop] = ir::make_var(nest.loops[loop].name, {0, extents_[loop] - 1});
      slots_[loop] = bindings_.size();
      bindings_.emplace_back(vars[loop], 0);
    }
    ir::Substitution sizes;
    for (const Axis axis : kAxes)
      sizes.emplace_back(nest.sizes[axis], std::max<std::int64_t>(schedule.workload.sizes[axis].value, 1));
    const lowering::LoopTree tree(nest);
    constexpr std::array kSpatial{Axis::B, Axis::M, Axis::N};
    indices_ = tree.indices(kSpatial, vars);
    for (ir::Expr& index : indices_.values) index = substitute(index, sizes);
    counts_ = substitute(tree.avoids_overruns(kSpatial, vars), sizes);
  }

  [[nodiscard]] std::int64_t extent(LoopId loop) const { return extents_[loop]; }
  [[nodiscard]] std::int64_t value(LoopId loop) const { return bindings_[slots_[loop]].second; }
  [[nodiscard]] std::int64_t along(Axis axis) const { return evaluate(indices_[axis], bindings_); }
  /// False for an iteration that overruns an inner loop and is skipped. One past a tensor's edge is not.
  [[nodiscard]] bool counts() const { return evaluate(counts_, bindings_) != 0; }

  /// How many positions, up to `wanted`, can be worked out without a pause.
  [[nodiscard]] std::int64_t affordable(std::int64_t wanted) const {
    std::int64_t nodes = node_count(counts_);
    for (const ir::Expr& index : indices_.values) nodes += node_count(index);
    return std::clamp<std::int64_t>(kMostNodesEvaluated / nodes, 1, wanted);
  }

  /// The iterations of these loops together, saturating.
  [[nodiscard]] std::int64_t count(const std::vector<LoopId>& loops) const {
    std::int64_t product = 1;
    for (const LoopId loop : loops) {
      product = product > kLargestSize / extent(loop) ? kLargestSize : product * extent(loop);
    }
    return product;
  }

  /// The number whose digits are these loops, outermost first.
  [[nodiscard]] std::int64_t number(const std::vector<LoopId>& loops) const {
    std::uint64_t result = 0;  // An absurd schedule may wrap round; it must not overflow.
    for (const LoopId loop : loops) result = (result * extent(loop)) + value(loop);
    return static_cast<std::int64_t>(result % ir::Range::kHuge);
  }

  void set(const std::vector<LoopId>& loops, std::int64_t number) {
    for (const LoopId loop : std::views::reverse(loops)) {
      bindings_[slots_[loop]].second = number % extent(loop);
      number /= extent(loop);
    }
  }

 private:
  std::vector<std::int64_t> extents_;
  std::vector<std::size_t> slots_;  ///< Where each loop is in the bindings.
  ir::Bindings bindings_;
  PerAxis<ir::Expr> indices_;
  ir::Expr counts_;
};

std::vector<LoopId> bound_to(const Nest& nest, std::initializer_list<Binding> bindings) {
  std::vector<LoopId> loops;
  for (const Binding binding : bindings) {
    std::ranges::copy_if(nest.order, std::back_inserter(loops),
                         [&](LoopId loop) { return nest.loops[loop].binding == binding; });
  }
  return loops;
}

int threads_per_instruction(const Nest& nest) {
  if (!nest.tensorization) return 1;
  return nest.tensorization->atom->threads;
}

/// The thread, of an instruction's, that holds an accumulator.
std::int64_t lane_of(const Nest& nest, const Position& at) {
  if (!nest.tensorization) return 0;
  const std::int64_t row = at.value(nest.tensorization->rows);
  const MmaAtom& atom = *nest.tensorization->atom;
  return (row / atom.rows_per_warp() * kWarpSize) +
         atom.d().lane_of<std::int64_t>({row, at.value(nest.tensorization->columns)});
}

/// The reducing loops inside the one that stages tiles, or else inside the outermost serial one.
std::int64_t depth_of(const Nest& nest, const Position& at) {
  const auto staged = std::ranges::find(nest.caches, ir::Scope::Shared, &Cache::scope);
  const auto outer = std::ranges::find_if(nest.order, [&](LoopId id) {
    if (staged != nest.caches.end()) return id == staged->at;
    return nest.loops[id].reducing() && nest.loops[id].binding == Binding::Serial;
  });
  std::vector<LoopId> inner;
  for (auto loop = outer == nest.order.end() ? nest.order.begin() : outer + 1; loop != nest.order.end();
       ++loop) {
    if (nest.loops[*loop].reducing()) inner.push_back(*loop);
  }
  return at.count(inner);
}

std::int64_t covered(const Schedule& schedule, const Position& at, Axis axis, std::int64_t tile) {
  const Split* split = schedule.nest.first_split(axis);
  if (split != nullptr && split->last_start.defined())
    return at_sample(schedule, split->last_start) +
           at.count({split->pieces.begin() + 1, split->pieces.end()});
  return std::max<std::int64_t>(1, (schedule.workload.sizes[axis].value + tile - 1) / tile) * tile;
}

/// Sorts `values` and drops repeats.
void make_distinct(std::vector<std::int64_t>& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

void map_owners(const Nest& nest, Position& at, std::vector<LoopId> inside, Tiling& tiling) {
  const auto threads = bound_to(
      nest, {Binding::ThreadZ, Binding::ThreadY, Binding::ThreadX, Binding::Warpgroup, Binding::Warp});
  tiling.threads = at.count(threads) * threads_per_instruction(nest);
  for (const LoopId loop : threads) {
    if (nest.loops[loop].reducing())
      tiling.contributors = std::min(tiling.contributors * at.extent(loop), tiling.threads);
  }

  std::vector<LoopId> later;
  const std::int64_t most = at.affordable(kMostElements);
  while (at.count(inside) > most) {
    auto outer =
        std::ranges::find(inside, Binding::Serial, [&](LoopId id) { return nest.loops[id].binding; });
    if (outer == inside.end()) outer = inside.begin();
    later.push_back(*outer);
    inside.erase(outer);
  }
  tiling.passes = at.count(later);
  at.set(later, 0);

  std::vector<std::int64_t> ms;
  std::vector<std::int64_t> ns;
  std::vector<int> owners;
  for (std::int64_t index = 0, count = at.count(inside); index < count; ++index) {
    at.set(inside, index);
    if (!at.counts() || at.along(Axis::B) != 0) continue;
    ms.push_back(at.along(Axis::M));
    ns.push_back(at.along(Axis::N));
    const std::int64_t group = at.number(threads) % kMostElements;
    owners.push_back(static_cast<int>((group * threads_per_instruction(nest)) + lane_of(nest, at)));
  }
  auto rows = ms;
  auto columns = ns;
  make_distinct(rows);
  make_distinct(columns);
  if (rows.empty() || std::ssize(rows) * std::ssize(columns) > kMostGridCells) return;
  tiling.rows = static_cast<int>(rows.size());
  tiling.columns = static_cast<int>(columns.size());
  tiling.owners.assign(rows.size() * columns.size(), Tiling::kNobody);
  for (std::size_t index = 0; index < owners.size(); ++index) {
    const auto row = std::ranges::lower_bound(rows, ms[index]) - rows.begin();
    const auto column = std::ranges::lower_bound(columns, ns[index]) - columns.begin();
    tiling.owners[(row * tiling.columns) + column] = owners[index];
  }
  tiling.tile = {std::max(tiling.tile.m, rows.back() + 1), std::max(tiling.tile.n, columns.back() + 1)};
}

}  // namespace

std::int64_t sample_extent(const Schedule& schedule, LoopId loop) {
  return std::max<std::int64_t>(1, at_sample(schedule, schedule.nest.loops[loop].extent));
}

Tiling tiling_of(const Schedule& schedule) {
  if (const GroupLayout groups = group_layout_of(schedule); schedule.nest.groups) {
    Tiling tiling = tiling_of(without_groups(schedule, groups));
    tiling.groups = groups;
    return tiling;
  }
  const Nest& nest = schedule.nest;
  Position at(schedule);
  const auto grid = bound_to(nest, {Binding::BlockZ, Binding::BlockY, Binding::BlockX, Binding::Cluster});
  std::vector<LoopId> inside;
  std::vector<LoopId> across;
  const auto in_plane = [&](LoopId id) {
    return nest.loops[id].axes[Axis::M] || nest.loops[id].axes[Axis::N];
  };
  std::ranges::copy_if(grid, std::back_inserter(across), in_plane);
  std::ranges::copy_if(nest.order, std::back_inserter(inside),
                       [&](LoopId id) { return in_plane(id) && std::ranges::find(grid, id) == grid.end(); });

  Tiling tiling{
      .sizes = schedule.workload.sample_sizes(), .blocks = at.count(grid), .depth = depth_of(nest, at)};
  at.set(inside, at.count(inside) - 1);
  tiling.tile =
      at.counts() ? Tiling::Corner{at.along(Axis::M) + 1, at.along(Axis::N) + 1} : Tiling::Corner{1, 1};
  map_owners(nest, at, inside, tiling);
  tiling.covered = {covered(schedule, at, Axis::M, tiling.tile.m),
                    covered(schedule, at, Axis::N, tiling.tile.n)};

  at.set(inside, 0);
  for (std::int64_t block = 0, count = std::min(at.count(across), at.affordable(kLongestWalk)); block < count;
       ++block) {
    at.set(across, block);
    if (at.counts() && at.along(Axis::B) == 0) tiling.walk.push_back({at.along(Axis::M), at.along(Axis::N)});
  }
  return tiling;
}

}  // namespace tilewright::ui
