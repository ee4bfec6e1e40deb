#include "generator/sketch.h"

#include <algorithm>
#include <bit>

#include "schedule/epilogue_inputs.h"

namespace tilewright::generator {
namespace {

/// A `max` can make all the pieces of a fused loop constant, though a tile that holds them all counts the
/// fuse's parts, which are not. The outermost piece stands for those.
bool is_constant(const Nest& nest, LoopId id) {
  // Steps never know the rows of groups, even where there can be only one row tile.
  if (!nest.loops[id].extent.constant() || (nest.groups && id == nest.roots[Axis::M])) return false;
  for (const Fuse& fuse : nest.fuses) {
    if (fuse.fused == id)
      return std::ranges::all_of(fuse.parts, [&](LoopId part) { return is_constant(nest, part); });
  }
  for (const Split& split : nest.splits) {
    const auto has_constant_extent = [&](LoopId piece) {
      return nest.loops[piece].extent.constant().has_value();
    };
    const bool may_stand_for_it =
        nest.groups && std::ranges::count(split.pieces, id) > 0 &&
        (nest.loops[id].axes[Axis::B] || (split.pieces.front() == id && nest.loops[id].axes[Axis::M]));
    if ((may_stand_for_it || (split.pieces.front() == id && !nest.fuses.empty())) &&
        std::ranges::all_of(split.pieces, has_constant_extent))
      return is_constant(nest, split.whole);
  }
  return true;
}

}  // namespace
namespace {

constexpr std::int64_t kMostSharedBytes = 88 * 1024;

void write_unrolling(Sketch& sketch, const Loops& loops) {
  Dice& dice = sketch.dice;
  // The whole nest is kept small, so that NVRTC takes a second or so.
  std::int64_t statements =
      tile_elements(loops, accumulator_place(loops), {Axis::B, Axis::M, Axis::N}, false);
  statements = sketch.tensorized() ? std::max<std::int64_t>(statements / 128, 8)
                                   : std::max<std::int64_t>(statements, 1);
  for (const LiveLoop& loop : loops) {
    if (!loop.serial() || loop.in_instruction || loop.vectorize_step >= 0 || !dice.chance(15)) continue;
    const bool fully = loop.constant && loop.count <= 8 && dice.chance(60);
    const std::int64_t copies = fully ? loop.count : dice.between(1, 4);
    if (statements * copies > 128) continue;
    statements *= copies;
    sketch.write("unroll({}{})", loop.name, fully ? "" : fmt::format(", {}", copies));
  }
  if (dice.chance(15)) sketch.write("auto_unroll({})", dice.pick({16, 0, 5, 64, 200}));
}

}  // namespace

Schedule Sketch::read() const {
  Result<Schedule> schedule = read_schedule(text);
  if (!schedule)
    internal_error(
        fmt::format("the generator wrote an illegal step: {}\n{}", schedule.error().message(), text));
  return *std::move(schedule);
}

Loops Sketch::loops() const {
  const Schedule schedule = read();
  const Nest& nest = schedule.nest;
  ir::Bindings sizes;
  for (const Axis axis : kAxes) {
    const std::int64_t sample = std::max<std::int64_t>(schedule.workload.sizes[axis].value, 1);
    if (!nest.sizes[axis].constant()) sizes.emplace_back(nest.sizes[axis], sample);
  }
  if (nest.groups)
    sizes.emplace_back(nest.groups->table.row_tiles,
                       ir::evaluate(nest.groups->table.most_row_tiles(), sizes));
  Loops result;
  for (const LoopId id : nest.order) {
    const Loop& loop = nest.loops[id];
    const bool in_instruction = tensorized() && (loop.name == "mi" || loop.name == "ni" || loop.name == "ki");
    result.push_back({loop, std::max<std::int64_t>(ir::evaluate(loop.extent, sizes), 1),
                      is_constant(nest, id), in_instruction});
  }
  return result;
}

int Sketch::lanes() const {
  if (!tensorized()) return 1;
  return compute == Compute::Mma ? kWarpSize : kWarpgroupSize;
}

std::int64_t Sketch::threads() const {
  std::int64_t count = lanes();
  for (const LiveLoop& loop : loops()) count *= loop.across_threads() ? loop.count : 1;
  return count;
}

void Sketch::write_order(const std::vector<std::string>& names_in_order) {
  std::string list;
  for (const std::string& name : names_in_order) list += (list.empty() ? "" : ", ") + name;
  write("reorder({})", list);
}

void Sketch::write_tensorize() {
  write("tensorize({}, ki, {})", swapped ? "ni, mi" : "mi, ni", compute == Compute::Mma ? "mma" : "wgmma");
}

std::int64_t tile_elements(const Loops& loops, int place, const std::vector<Axis>& axes, bool for_block) {
  std::int64_t elements = 1;
  for (int i = 0; i < std::ssize(loops); ++i) {
    const LiveLoop& loop = loops[i];
    const bool spans = loop.binding == Binding::VirtualThread || (loop.serial() && i > place) ||
                       (for_block && loop.across_threads());
    if (!spans || std::ranges::none_of(axes, [&](Axis axis) { return loop.axes[axis]; })) continue;
    if (!loop.constant) return 0;
    elements *= loop.count;
  }
  return elements;
}

int accumulator_place(const Loops& loops) {
  const auto is_sum = [](const LiveLoop& loop) { return loop.reducing() && loop.serial(); };
  const auto first =
      std::ranges::find_if(loops, [&](const LiveLoop& loop) { return is_sum(loop) || loop.in_instruction; });
  return static_cast<int>(first - loops.begin()) - 1;
}

std::string copy_options(Sketch& sketch, int tensor) {
  Dice& dice = sketch.dice;
  std::string options;
  if (dice.chance(60)) options += fmt::format(", vector={}", dice.pick({2, 4, 8, 16, 8, 1}));
  if (dice.chance(20)) options += ", order=blocked";
  if (dice.chance(20)) options += fmt::format(", along={}", dice.pick({"k", tensor == kTensorA ? "m" : "n"}));
  return options;
}

void lay_out(Sketch& sketch, const std::string& cache, int tensor) {
  Dice& dice = sketch.dice;
  if (sketch.compute == Compute::Wgmma) return;
  const char* spatial = tensor == kTensorA ? "m" : "n";
  if (dice.chance(25)) {
    const bool k_first = dice.chance(50);
    sketch.write("storage_order({}, {}, {})", cache, k_first ? "k" : spatial, k_first ? spatial : "k");
  }
  if (dice.chance(25)) {
    const int modulus = dice.pick({2, 8, 16, 3});
    sketch.write("storage_align({}, {}, {})", cache, modulus,
                 dice.chance(40) ? modulus / 2 : dice.below(modulus));
  } else if (dice.chance(30)) {
    sketch.write("swizzle({})", cache);
  }
}

void write_output(Sketch& sketch) {
  Dice& dice = sketch.dice;
  if (!dice.chance(50)) return;
  const Loops loops = sketch.loops();
  const std::int64_t bytes =
      4 * sketch.results * tile_elements(loops, accumulator_place(loops), {Axis::B, Axis::M, Axis::N}, true);
  const bool shared = dice.chance(55) && sketch.shared_bytes + (2 * bytes) <= kMostSharedBytes;
  std::string options = dice.chance(75) ? fmt::format(", vector={}", dice.pick({2, 4, 8, 1})) : "";
  if (shared) sketch.shared_bytes += 2 * bytes;
  if (shared && dice.chance(25)) options += fmt::format(", chunk={}", dice.pick({8, 16, 32, 64}));
  sketch.write("cache_write(C, {}{})", shared ? "shared" : "local", options);
}

void write_extras(Sketch& sketch) {
  if (sketch.tensorized() && sketch.atom().sum_bits && sketch.dice.chance(15))
    sketch.write("fast_accumulation()");
  Dice& dice = sketch.dice;
  const Loops loops = sketch.loops();
  for (const LiveLoop& loop : loops) {
    if (!loop.reducing() || !loop.across_threads() || !dice.chance(50)) continue;
    const bool within_warp = loop.binding == Binding::ThreadX && loop.count <= kWarpSize &&
                             std::has_single_bit(static_cast<std::uint64_t>(loop.count));
    sketch.write("rfactor({}{})", loop.name, dice.pick({"", ", shared", within_warp ? ", shuffle" : ""}));
  }
  write_unrolling(sketch, loops);
  const std::int64_t accumulators =
      tile_elements(loops, accumulator_place(loops), {Axis::B, Axis::M, Axis::N}, false);
  const Workload workload = sketch.read().workload;
  const std::int64_t tile = tile_elements(loops, accumulator_place(loops), {Axis::B, Axis::M, Axis::N}, true);
  // Each consumer group may have its own copy, and a narrow tile's rows are padded.
  const std::int64_t staged = std::ssize(epilogue_inputs(workload)) * ((16 * tile) + 1024);
  const bool has_room = sketch.shared_bytes + staged + (8 * sketch.results * tile) + 16384 <=
                        sketch.target.shared_bytes_per_block;
  if (tile > 0 && staged > 0 && has_room && dice.chance(60)) {
    sketch.write("cache_epilogue()");
    sketch.shared_bytes += staged;
  }
  const bool light = sketch.shared_bytes <= 16 * 1024 && sketch.threads() <= 128 &&
                     accumulators * sketch.products() <= 16 * sketch.lanes();
  if (light && dice.chance(20)) sketch.write("occupancy({})", dice.between(1, 2));
  if (sketch.target.has_tma && dice.chance(12)) {
    sketch.write("overlap_launch({})",
                 dice.pick({"", "prefetch=1", "prefetch=4", "with=own", "with=own, prefetch=2"}));
  }
  for (const LiveLoop& loop : loops) {
    if (loop.serial() && !loop.in_instruction && dice.chance(8)) sketch.write("zigzag({})", loop.name);
  }
}

}  // namespace tilewright::generator
