// Time stamps at tile operations. One thread of each role takes them, with a predicated store.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lower/passes.h"
#include "lower/select/select.h"
#include "lower/workspace.h"
#include "target/card.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

using Event = Marker::Event;
using Region = TraceLayout::Region;

/// The stamps of a tile: its start, two reductions, a fix-up, the epilogue and its end.
constexpr int kStampsPerTile = 7;
constexpr std::int64_t kMostTileRecords = 1 << 20;

/// The number of this block in its grid.
Expr block_number() {
  const auto builtin = [](Builtin which, std::int64_t least, int axis) {
    return make_builtin(which, {least, kMaxGrid.at(axis) - 1 + least});
  };
  const Expr x = named("block_x", builtin(Builtin::BlockX, 0, 0));
  const Expr y = named("block_y", builtin(Builtin::BlockY, 0, 1));
  const Expr z = named("block_z", builtin(Builtin::BlockZ, 0, 2));
  const Expr across = named("grid_x", builtin(Builtin::GridX, 1, 0));
  const Expr down = named("grid_y", builtin(Builtin::GridY, 1, 1));
  return named("block_number", x + (across * (y + (down * z))), {0, kLargestSize});
}

/// Where one thread writes its records.
class Recorder {
 public:
  /// `lane` counts from the block's first lane; the header is lane -1, of one record.
  Recorder(TraceLayout& layout, const Region& region, const Expr& lane, const Expr& leads,
           const std::string& name)
      : layout_(&layout),
        next_(make_var(name + "_record", {0, region.end()})),
        on_(make_var(name + "_on", {0, 1})) {
    const Expr block = block_number();
    const Expr slot = block / region.stride;
    const bool is_header = lane.is(-1);
    const Expr first = (min(slot, region.blocks - 1) * region.per_block()) + region.first +
                       (is_header ? 0 : (lane * region.capacity) + region.header);
    is_sampled_ = logical_and(equal(block % region.stride, 0), less(slot, region.blocks));
    opening_ = statement(Let{on_, select(logical_and(is_sampled_, leads), 1, 0)}) +
               statement(Let{.var = next_, .value = first, .assignable = true});
    last_ = declare(opening_, name + "_last", is_header ? first : first + (region.capacity - 1));
  }

  [[nodiscard]] const Body& open() const { return opening_; }

  /// Lets the warps that record nothing jump over each stamp. `may_lead` is the same for a whole warp.
  void skip_unless(const Expr& may_lead) {
    const Var wanted = make_var(on_->name + "_here", {0, 1});
    opening_ += statement(Let{wanted, select(logical_and(is_sampled_, may_lead), 1, 0)});
    guard_ = equal(wanted, 1);
  }

  /// Without `x` and `y`, the stamp says where and when by the GPU's common timer.
  /// A warp runs on past a barrier until it next touches memory. So after one, the stamp is taken twice, and
  /// the second has the time at which the barrier opened.
  [[nodiscard]] Body stamp(Marker marker, bool after_barrier = false, const Expr& value = 0,
                           const Expr& x = 0, const Expr& y = 0) const {
    const Origin origin = marker.origin;
    layout_->markers.push_back(std::move(marker));
    const auto number = std::ssize(layout_->markers);
    ensure(number < TraceLayout::kMarkerLimit, "a kernel has too many places to trace");
    const Ref to{layout_->buffer, next_ * TraceLayout::kWordsPerRecord};
    const Body write =
        statement(TimeStamp{to, equal(on_, 1), (value * TraceLayout::kMarkerLimit) + number, x, y}, origin);
    const Body body =
        (after_barrier ? write + write : write) + statement(Assign{next_, min(next_ + 1, last_)}, origin);
    return guard_.defined() ? with_origin(when(guard_, body), origin) : body;
  }

  [[nodiscard]] Body locate(Marker marker) const { return stamp(std::move(marker), false, 0, {}, {}); }

 private:
  TraceLayout* layout_;
  Var next_;
  Var on_;
  Expr last_;
  Expr is_sampled_;
  Expr guard_;
  Body opening_;
};

/// Whether the loop picks a block's tile, as opposed to something within the tile.
bool picks_tile(const TileKernel& kernel, LoopId id) {
  return !kernel.in_instruction(id) && depth_of(kernel.chain, id) <= kernel.tile_loop &&
         depth_of(kernel.threads.thread_loops, id) < 0;
}

/// How long the tensor cores take for what a consumer group multiplies from one stage.
double cycles_of_step(const TileKernel& kernel, const CopyPipeline& pipeline) {
  double products = 1;
  for (const LoopId id : kernel.nest().order) {
    if (kernel.in_instruction(id) || depth_of(kernel.threads.thread_loops, id) >= 0 ||
        depth_of(kernel.chain, id) > pipeline.depth) {
      products *= static_cast<double>(kernel.at_sample(kernel.loop(id).extent));
    }
  }
  const double rate =
      typical_card(kernel.target()).rates.f16 * bits_of(DataType::F16) / bits_of(kernel.atom().operands[0]);
  return products / rate;
}

std::int64_t blocks_at_sample(const TileKernel& kernel, const Kernel& launch, std::int64_t resident) {
  std::int64_t blocks = 1;
  for (std::size_t axis = 0; axis < launch.grid.size(); ++axis) {
    const Expr& extent = launch.grid.at(axis);
    const std::int64_t count = kernel.at_sample(substitute(extent, {{launch.resident_clusters, resident}}));
    if (count > kMaxGrid.at(axis))
      throw Refusal({}, "a grid that is launched in slices cannot be traced; try a smaller size");
    blocks *= count;
  }
  return blocks;
}

/// Room for evenly spaced blocks, after all regions so far.
Region add_region(TraceLayout& layout, Region region, std::int64_t launched, std::int64_t most) {
  most = std::clamp<std::int64_t>(kMostTileRecords / region.per_block(), 1, most);
  region.stride *=
      std::max<std::int64_t>((launched + (most * region.stride) - 1) / (most * region.stride), 1);
  region.blocks = std::max<std::int64_t>((launched + region.stride - 1) / region.stride, 1);
  region.first = std::exchange(layout.records, layout.records + (region.blocks * region.per_block()));
  return region;
}

/// Stamps the operations of one role's chain.
class Stamper {
 public:
  Stamper(const TileKernel& kernel, const Recorder* tiles, const Recorder& details)
      : kernel_(kernel), tiles_(tiles), details_(details) {}

  void run(LoopChain& chain) const {
    for (int depth = 0; ChainLoop& link : chain) {
      link.before = stamped(link.before, depth);
      link.after = stamped(link.after, depth++);
    }
  }

  [[nodiscard]] Marker main_loop() const {
    return {Activity::Products, "products", (*find_statement<op::Mma>(kernel_.chain))->origin};
  }

 private:
  struct Mark {
    Marker marker;
    Expr stage = 0;
    bool has_barrier = false;
    Expr happens = boolean(true);
  };

  [[nodiscard]] std::optional<Mark> mark_of(const op::Stage& stage, const Origin& origin) const {
    using enum op::Stage::Action;
    const CopyPipeline& pipeline = kernel_.pipelines[stage.pipeline];
    // The epilogue's inputs get no track of stages: all that matters is whether they come in time.
    if (kernel_.views[pipeline.views.front()].for_epilogue) {
      if (stage.action != Wait) return std::nullopt;
      return Mark{{Activity::WaitFull, "wait for " + pipeline.name, origin}, 0, !pipeline.has_mbarriers()};
    }
    if (stage.action == Wait) {
      return Mark{{Activity::WaitFull, "wait for " + pipeline.name, origin, Event::Wait, stage.pipeline},
                  pipeline.read.slot,
                  !pipeline.has_mbarriers()};
    }
    if (stage.action == Release) {
      Marker marker = main_loop();
      marker.event = Event::Release;
      marker.pipeline = stage.pipeline;
      return Mark{.marker = marker, .happens = stage.is_due};
    }
    if (stage.action != Acquire && stage.action != Drain) return std::nullopt;
    return Mark{{pipeline.has_mbarriers() ? Activity::WaitEmpty : Activity::Barrier,
                 "wait for a free stage of " + pipeline.name, origin},
                0,
                !pipeline.has_mbarriers()};
  }

  [[nodiscard]] std::optional<Mark> mark_of(const op::Copy& copy, const Origin& origin) const {
    const CopyPipeline& pipeline = pipeline_of(kernel_, copy.to);
    if (pipeline.kind == CopyPipeline::Kind::Registers || kernel_.views[copy.to].for_epilogue)
      return std::nullopt;
    const bool starts_a_fill = copy.to == pipeline.views.front() && copy.part != op::Copy::Part::Deposit;
    return Mark{{Activity::Copy, "copy " + pipeline.name, origin, starts_a_fill ? Event::Fill : Event::None,
                 static_cast<int>(&pipeline - kernel_.pipelines.data())},
                copy.slot};
  }

  [[nodiscard]] std::optional<Mark> mark_of(const Stmt& stmt) const {
    if (const auto* stage = as_op<op::Stage>(stmt)) return mark_of(*stage, stmt->origin);
    if (const auto* copy = as_op<op::Copy>(stmt)) return mark_of(*copy, stmt->origin);
    if (as_op<op::ReduceThreads>(stmt) != nullptr)
      return Mark{{Activity::Reduction, "sum across threads", stmt->origin}};
    if (as_op<op::ReduceCluster>(stmt) != nullptr)
      return Mark{{Activity::Reduction, "sum across the cluster", stmt->origin}};
    if (as_op<op::FixUp>(stmt) != nullptr) return Mark{{Activity::FixUp, "stream-K fix-up", stmt->origin}};
    if (as_op<op::Store>(stmt) != nullptr) return Mark{{Activity::Epilogue, "epilogue", stmt->origin}};
    return std::nullopt;
  }

  [[nodiscard]] Body stamped(const Body& body, int depth) const {
    Body result;
    std::optional<Marker> open;  // What the last stamp began, unless that was the main loop.
    bool after_barrier = false;
    const auto resume = [&] {
      // A producer has nothing to go back to.
      if (open && tiles_ != nullptr)
        result += details_.stamp(depth < kernel_.tile_loop ? Marker{Activity::SetUp, "set-up"} : main_loop(),
                                 after_barrier);
      open.reset();
    };
    for (const Stmt& stmt : body) {
      const std::optional<Mark> mark = mark_of(stmt);
      if (!mark) {
        resume();
        result.push_back(rewrite_bodies(stmt, [&](const Body& inner) { return stamped(inner, depth); }));
        continue;
      }
      const Marker& marker = mark->marker;
      const bool ends_the_tile = marker.activity >= Activity::Reduction && depth == kernel_.tile_loop;
      const bool goes_on = open && open->label == marker.label && marker.event == Event::None;
      if (!goes_on)
        result += when(mark->happens,
                       (ends_the_tile ? *tiles_ : details_).stamp(marker, after_barrier, mark->stage));
      after_barrier = mark->has_barrier;
      result.push_back(stmt);
      open = ends_the_tile || marker.activity == Activity::Products ? std::nullopt : std::optional(marker);
    }
    resume();
    return result;
  }

  const TileKernel& kernel_;
  const Recorder* tiles_;  ///< Null for the producer.
  const Recorder& details_;
};

void trace_side_kernel(Kernel& side, const Region& region, TraceLayout& layout) {
  const Expr leads = equal(named("thread", make_builtin(Builtin::ThreadX, {0, side.threads() - 1})), 0);
  const Recorder header(layout, region, -1, leads, "start");
  const Recorder lane(layout, region, 0, leads, "end");
  Marker marker{Activity::SideKernel, side.suffix, side.body.front()->origin};
  // The first touch of global memory must come after the wait for the kernel before.
  const auto awaited = std::ranges::find_if(side.body, [](const Stmt& stmt) {
    return stmt->as<Sync>() == nullptr && stmt->as<Comment>() == nullptr;
  });
  Body body = Body(side.body.begin(), awaited) + header.open() + header.locate(marker) +
              Body(awaited, side.body.end());
  marker.event = Event::End;
  side.body = body + lane.open() + lane.locate(marker);
}

void trace_main_kernel(TileKernel& kernel, TraceLayout& layout) {
  const Threads& threads = kernel.threads;
  const Region& region = layout.tiles[layout.main_kernel];
  const Expr leads = leading_consumer(kernel);
  const Recorder header(layout, region, -1, logical_and(equal(threads.group, 0), leads), "start");
  const Recorder tiles(layout, region, threads.group, leads, "tile");
  Recorder details(layout, layout.details, threads.group, leads, "detail");
  // wgmma leaves a warp's instruction slots free. Other products need them all.
  if (!kernel.multiplies_asynchronously())
    details.skip_unless(kernel.tensorized() ? equal(threads.warp, 0) : boolean(true));
  const Stamper consumers(kernel, &tiles, details);
  consumers.run(kernel.chain);

  LoopValues corner = kernel.values;
  for (const LoopId id : kernel.nest().order) {
    if (!picks_tile(kernel, id)) corner[id] = 0;
  }
  const PerAxis<Expr> at = kernel.tree().indices(kAxes, corner);
  Marker start = consumers.main_loop();
  start.event = Event::TileStart;
  const Marker between = threads.groups > 1
                             ? Marker{Activity::Barrier, "wait for the other group's turn to end",
                                      origin_of({kernel.nest().consumers.step}), Event::TileEnd}
                             : Marker{Activity::SetUp, "set-up", {}, Event::TileEnd};
  ChainLoop& tile_loop = kernel.chain[kernel.tile_loop];
  tile_loop.before =
      tiles.stamp(start, threads.groups > 1, at[Axis::B] % (1 << 20), at[Axis::M], at[Axis::N]) +
      tile_loop.before;
  tile_loop.after += tiles.stamp(between);

  ChainLoop& top = kernel.chain.front();
  top.before =
      header.open() + header.locate({Activity::SetUp, "set-up"}) + tiles.open() + details.open() + top.before;
  top.after += tiles.locate({.event = Event::End});
  if (kernel.producer_chain.empty()) return;

  const Expr issues = producer_is_one_thread(kernel) ? boolean(true) : leading_producer(kernel);
  const Recorder producer(layout, layout.details, threads.groups, issues, "detail");
  Stamper(kernel, nullptr, producer).run(kernel.producer_chain);
  ChainLoop& producer_top = kernel.producer_chain.front();
  producer_top.before = producer.open() + producer_top.before;
  producer_top.after += producer.stamp({.event = Event::End});
}

}  // namespace

Traced trace_kernels(TileKernel kernel, std::vector<Kernel> kernels, int main_kernel,
                     const TraceOptions& options, Plan& plan) {
  TraceLayout layout{.main_kernel = main_kernel};
  const Threads& threads = kernel.threads;
  std::int64_t tiles = 1;
  for (const LoopId id : kernel.nest().order) {
    if (picks_tile(kernel, id)) tiles *= kernel.at_sample(max(kernel.loop(id).extent, 1));
  }
  // A resident grid has between three quarters of the SMs (in clusters of 8) and all that they can hold.
  const std::int64_t fewest = std::max(options.sm_count * 3 / 4, 1);
  const std::int64_t most =
      std::int64_t{options.sm_count} * (kernel.target().threads_per_sm / threads.in_block());
  const std::int64_t tiles_each =
      kernel.tile_loop > 0 ? std::min<std::int64_t>((tiles / fewest) + 4, 1024) : 1;
  for (int index = 0; const Kernel& each : kernels) {
    const Region shape =
        index++ == main_kernel
            ? Region{.header = 1, .lanes = threads.groups, .capacity = (tiles_each * kStampsPerTile) + 2}
            : Region{.header = 1, .lanes = 1, .capacity = 2};
    layout.tiles.push_back(
        add_region(layout, shape, blocks_at_sample(kernel, each, most), options.most_blocks));
  }
  const Region details{.stride = layout.tiles[main_kernel].stride,
                       .lanes = threads.groups + (kernel.producer_chain.empty() ? 0 : 1),
                       .capacity = options.most_stamps};
  const std::int64_t resident = std::max(options.sm_count / threads.cluster, 1);
  layout.details = add_region(layout, details, blocks_at_sample(kernel, kernels[main_kernel], resident),
                              options.detailed_blocks);
  layout.buffer =
      add_to_workspace(plan, "trace", DataType::I32, layout.records * TraceLayout::kWordsPerRecord);
  for (const CopyPipeline& pipeline : kernel.pipelines) {
    layout.pipelines.push_back({pipeline.name, pipeline.stages, !pipeline.specialized && threads.groups > 1,
                                pipeline.has_mbarriers(), pipeline.origin});
  }
  if (!kernel.pipelines.empty() && kernel.pipelines.back().in_flight > 0)
    layout.pipelines.back().cycles_in_flight = cycles_of_step(kernel, kernel.pipelines.back());

  for (int index = 0; index < std::ssize(kernels); ++index) {
    if (index != main_kernel) trace_side_kernel(kernels[index], layout.tiles[index], layout);
  }
  trace_main_kernel(kernel, layout);
  return {std::move(kernel), std::move(kernels), std::move(layout)};
}

}  // namespace tilewright::lowering
