#include <algorithm>

#include "generator/sketch.h"

namespace tilewright::generator {
namespace {

const std::vector<Axis> kSpatial{Axis::B, Axis::M, Axis::N};

std::int64_t iterations_of(const Loops& loops) {
  std::int64_t total = 1;
  for (const LiveLoop& loop : loops) total *= loop.in_instruction ? 1 : loop.count;
  return total;
}

class FreeSchedule {
 public:
  explicit FreeSchedule(Sketch& sketch) : sketch_(sketch), dice_(sketch.dice) {}

  void write() {
    declare();
    const std::int64_t most_iterations =
        std::max<std::int64_t>(3 * iterations_of(sketch_.loops()), sketch_.tensorized() ? 64 : 8192);
    for (int steps = dice_.between(sketch_.tensorized() ? 0 : 2, 7); steps > 0; --steps) {
      const std::string before = sketch_.text;
      reshape();
      if (iterations_of(sketch_.loops()) > most_iterations) sketch_.text = before;
    }
    arrange();
    for (const int tensor : {kTensorA, kTensorB}) stage(tensor);
    if (sketch_.tensorized()) sketch_.write_tensorize();
    write_pipelines();
    write_output(sketch_);
    write_extras(sketch_);
  }

 private:
  /// With the instruction's loops cut off first, so that no later overrun can end inside one.
  void declare() {
    const std::int64_t scale = sketch_.large ? 4 : 1;
    if (!sketch_.tensorized()) {
      declare_problem(sketch_, {{3, 24 * scale, 24 * scale, 48 * scale}}, false);
      return;
    }
    const bool wide = sketch_.compute == Compute::Wgmma;
    const MmaAtom& atom = sketch_.atom();
    const int rows = atom.rows;
    columns_ = static_cast<int>(atom.columns_up_to(8 * dice_.between(1, 6)));
    const int m = sketch_.swapped ? columns_ : rows;
    const int n = sketch_.swapped ? rows : columns_;
    const std::int64_t tiles = (wide ? 3 : 5) * scale;
    declare_problem(
        sketch_, {{2, m * tiles, n * tiles, (atom.sum_bits ? 10 : 5) * std::max(atom.depth(), 16) * scale}},
        false);
    sketch_.write("mo, mi = split(m, {}{})", m, tail("m"));
    sketch_.write("no, ni = split(n, {}{})", n, tail("n"));
    sketch_.write("ko, ki = split(k, {})", atom.depth());
    sketch_.write("reorder(mo, no, ko, mi, ni, ki)");
  }

  [[nodiscard]] Loops free_loops() const {
    Loops loops = sketch_.loops();
    std::erase_if(loops, [](const LiveLoop& loop) { return loop.in_instruction; });
    return loops;
  }

  std::string fresh(const LiveLoop& like) {
    const auto* axis = std::ranges::find_if(kAxes, [&](Axis a) { return like.axes[a]; });
    return fmt::format("{}{}", std::ranges::count(like.axes.values, true) > 1 ? "t" : name_of(*axis),
                       ++sketch_.names);
  }

  std::string_view tail(std::string_view loop) {
    return loop == "m" || loop == "n" ? dice_.pick({"", "", ", tail=shift", ", tail=guard"}) : "";
  }

  int factor() {
    return sketch_.tensorized() ? dice_.pick({2, 2, 3, 1, 4})
                                : dice_.pick({4, 2, 8, 3, 2, 4, 5, 7, 16, 1, 6, 13, 32});
  }

  void reshape() {
    const Loops loops = free_loops();
    const int kind = dice_.below(10);
    if (kind >= 8) {
      fuse(loops);
      return;
    }
    // The longer of two draws, or the nest fills up with loops of one iteration.
    const LiveLoop first = dice_.pick(loops);
    const LiveLoop second = dice_.pick(loops);
    const LiveLoop& loop = second.count > first.count ? second : first;
    const std::vector<std::string> names{fresh(loop), fresh(loop)};
    const int inner = factor();
    if (kind == 7 && first.name != second.name) {
      const std::vector<std::string> made{fresh(first), fresh(second), fresh(first), fresh(second)};
      sketch_.write("{}, {}, {}, {} = tile({}, {}, {}, {})", made[0], made[1], made[2], made[3], first.name,
                    second.name, inner, factor());
    } else if (kind == 6) {
      const int innermost = dice_.pick({2, 3, 4});
      sketch_.write("{}, {}, {} = split({}, {}, {}{})", names[0], names[1], fresh(loop), loop.name, inner,
                    innermost, tail(loop.name));
    } else {
      sketch_.write("{}, {} = split({}, {}{}{})", names[0], names[1], loop.name, kind >= 4 ? "parts=" : "",
                    inner, kind >= 4 ? "" : tail(loop.name));
    }
  }

  void fuse(Loops loops) {
    const bool reducing = dice_.chance(25);
    std::vector<std::string> order;
    for (const LiveLoop& loop : loops) order.push_back(loop.name);
    std::erase_if(loops, [&](const LiveLoop& loop) { return loop.reducing() != reducing; });
    if (loops.size() < 2) return;
    dice_.shuffle(loops);
    loops.resize(loops.size() > 2 && dice_.chance(20) ? 3 : 2);
    LiveLoop fused = loops[0];
    std::string parts = fused.name;
    for (std::size_t i = 1; i < loops.size(); ++i) {
      std::erase(order, loops[i].name);
      order.insert(std::ranges::find(order, loops[i - 1].name) + 1, loops[i].name);
      for (const Axis axis : kAxes) fused.axes[axis] = fused.axes[axis] || loops[i].axes[axis];
      parts += ", " + loops[i].name;
    }
    sketch_.write_order(order);
    if (loops.size() == 2 && dice_.chance(45))
      parts += fmt::format(", group={}", dice_.pick({2, 3, 4, 8, 1}));
    sketch_.write("{} = fuse({})", fresh(fused), parts);
  }

  void choose_bindings(Loops& loops) {
    std::vector<Binding> blocks{Binding::BlockX, Binding::BlockY, Binding::BlockZ};
    std::vector<Binding> threads{Binding::ThreadZ, Binding::ThreadY, Binding::ThreadX};
    dice_.shuffle(blocks);
    if (dice_.chance(40)) dice_.shuffle(threads);
    std::int64_t thread_room = sketch_.tensorized() ? (sketch_.compute == Compute::Mma ? 12 : 3) : 320;
    std::int64_t cluster_room = sketch_.target.max_cluster;
    std::int64_t virtual_room = sketch_.compute == Compute::Wgmma ? 2 : 6;
    for (LiveLoop& loop : loops) {
      const auto takes = [&](std::int64_t& room) {
        if (!loop.constant || loop.count > room) return false;
        room /= loop.count;
        return true;
      };
      const int kind = loop.reducing() && !dice_.chance(45) ? 0 : dice_.below(20);
      if (kind >= 18 && sketch_.target.max_cluster > 1 && takes(cluster_room)) {
        loop.binding = Binding::Cluster;
      } else if (kind >= 16 && takes(virtual_room)) {
        loop.binding = Binding::VirtualThread;
      } else if (kind >= 8 && !threads.empty() && takes(thread_room)) {
        loop.binding = sketch_.compute == Compute::Mma ? Binding::Warp : Binding::Warpgroup;
        if (!sketch_.tensorized()) loop.binding = threads.back();
        threads.pop_back();
      } else if ((kind >= 4 || (sketch_.large && !loop.reducing())) && !blocks.empty()) {
        loop.binding = blocks.back();
        blocks.pop_back();
      }
    }
  }

  /// Accumulators for each instruction, or each product, that a thread may keep.
  [[nodiscard]] std::int64_t accumulator_room() const {
    if (sketch_.compute == Compute::Wgmma) return 192 / columns_ / sketch_.products();
    return (sketch_.tensorized() ? 16 : 64) / sketch_.products();
  }

  void arrange() {
    Loops loops = free_loops();
    dice_.shuffle(loops);
    choose_bindings(loops);
    if (dice_.chance(50)) {
      std::ranges::stable_sort(
          loops, {}, [](const LiveLoop& loop) { return std::pair(!loop.across_blocks(), loop.constant); });
    }
    std::int64_t room = accumulator_room();
    for (const LiveLoop& loop : loops) room /= loop.binding == Binding::VirtualThread ? loop.count : 1;
    // A serial spatial loop whose accumulators would not fit moves outside the sum.
    const auto sum =
        std::ranges::find_if(loops, [](const LiveLoop& loop) { return loop.reducing() && loop.serial(); });
    std::vector<std::string> factored;
    for (auto it = sum, outside = sum; it != loops.end(); ++it) {
      if (!it->serial()) continue;
      const bool fits = it->constant && it->count <= room;
      if (it->reducing() && !(fits && dice_.chance(20))) continue;
      if (it->reducing()) factored.push_back(it->name);
      if (fits) {
        room /= it->count;
      } else {
        std::rotate(outside++, it, it + 1);
      }
    }
    std::vector<std::string> order;
    for (const LiveLoop& loop : loops) order.push_back(loop.name);
    sketch_.write_order(order);
    for (const LiveLoop& loop : loops) {
      if (!loop.serial()) sketch_.write("bind({}, {})", loop.name, name_of(loop.binding));
    }
    for (const std::string& name : factored) sketch_.write("rfactor({})", name);
    const LiveLoop& last = loops.back();
    const bool vector_wide = last.constant && (last.count == 2 || last.count == 4 || last.count == 8);
    if (!sketch_.tensorized() && last.serial() && vector_wide && dice_.chance(70))
      sketch_.write("vectorize({})", last.name);
    reserve_for_sums();
  }

  /// Partial sums of threads or of a cluster may all pass through shared memory.
  void reserve_for_sums() {
    const Loops loops = sketch_.loops();
    std::int64_t bytes =
        4 * sketch_.products() * tile_elements(loops, accumulator_place(loops), kSpatial, true);
    bool crosses = false;
    for (const LiveLoop& loop : loops) {
      if (!loop.reducing()) continue;
      crosses = crosses || loop.across_threads() || loop.binding == Binding::Cluster;
      bytes *= loop.across_threads() ? loop.count : 1;
    }
    if (crosses) sketch_.shared_bytes += bytes;
  }

  /// Adds a cache at a random loop from `place` inwards, if one has room; `place` and `source` move on to it.
  void add_cache(int tensor, bool shared, std::string& source, int& place) {
    const Loops loops = sketch_.loops();
    const Tensor operand = sketch_.read().workload.tensors[tensor];
    const std::int64_t room = (shared ? 3072 : 32 * sketch_.lanes()) / sketch_.tiles_of(tensor);
    std::vector<int> places;
    for (int i = place; i < std::ssize(loops) && (i < 0 || !loops[i].in_instruction); ++i) {
      const std::int64_t elements = tile_elements(loops, i, operand.axes, shared);
      if (elements == 0 || elements > room || (i >= 0 && loops[i].vectorize_step >= 0)) continue;
      places.insert(places.end(), i >= 0 && loops[i].serial() ? 3 : 1, i);
    }
    if (places.empty() && !(shared && sketch_.compute == Compute::Wgmma)) return;
    if (places.empty()) places.push_back(static_cast<int>(loops.size()) - 4);
    place = std::ranges::count(places, popular_) > 0 && dice_.chance(60) ? popular_ : dice_.pick(places);
    if (shared) popular_ = place;
    const bool from_global = source.size() == 1 || source[1] == 'p';
    const std::string name = fmt::format("{}{}", operand.name, shared ? (from_global ? "s" : "t") : "r");
    std::string options = copy_options(sketch_, tensor);
    if (shared && from_global && dice_.chance(40)) options += ", via=async";
    if (sketch_.may_convert() && !options.ends_with("async") && dice_.chance(20))
      options += ", form=converted";
    const bool moved = place >= 0 && dice_.chance(8);
    if (place >= 0 && !moved) options = fmt::format(", at={}{}", loops[place].name, options);
    sketch_.write("{} = cache_read({}, {}{})", name, source, shared ? "shared" : "local", options);
    if (moved) sketch_.write("compute_at({}, {})", name, loops[place].name);
    const std::int64_t elements = tile_elements(loops, place, operand.axes, shared);
    if (shared && elements <= 512) lay_out(sketch_, name, tensor);
    const std::int64_t bytes =
        shared ? std::max<std::int64_t>(elements, 2048) * sketch_.operand_bytes() * sketch_.tiles_of(tensor)
               : 0;
    sketch_.shared_bytes += bytes;
    staged_.push_back({place, bytes});
    source = name;
  }

  void stage(int tensor) {
    std::string source = tensor == kTensorA ? "A" : "B";
    const bool wide = sketch_.compute == Compute::Wgmma;
    const bool on_columns = (tensor == kTensorA) == sketch_.swapped;
    int place = -1;
    if (dice_.chance(7)) {
      sketch_.write("{0}p = cache_read({0}, global{1})", source, dice_.chance(40) ? ", form=converted" : "");
      source += "p";
    }
    if (dice_.chance(wide ? 85 : 65) || (wide && on_columns)) {
      add_cache(tensor, true, source, place);
      if (source.ends_with('s') && dice_.chance(10)) add_cache(tensor, true, source, place);
    }
    if (!(wide && on_columns) && dice_.chance(30)) add_cache(tensor, false, source, place);
  }

  void write_pipelines() {
    const Loops loops = sketch_.loops();
    std::vector<std::string> blocks;
    for (const LiveLoop& loop : loops) {
      if (is_block(loop.binding) && !loop.reducing()) blocks.push_back(loop.name);
    }
    const bool persistent = !blocks.empty() && dice_.chance(25);
    const std::string tiles = persistent ? dice_.pick(blocks) : "";
    bool specialized = false;
    for (int place = 0; place < std::ssize(loops); ++place) {
      std::int64_t bytes = 0;
      bool any = false;
      for (const Staged& cache : staged_) {
        if (cache.place != place) continue;
        bytes += cache.bytes;
        any = true;
      }
      const bool is_walked = loops[place].name == tiles;
      if (!any || !(is_walked || (loops[place].serial() && dice_.chance(50)))) continue;
      const int stages = bytes > 0 ? dice_.pick({2, 3, 4, 1}) : 2;
      if (sketch_.shared_bytes + (bytes * (stages - 1)) > 80 * 1024) continue;
      sketch_.shared_bytes += bytes * (stages - 1);
      sketch_.write("pipeline({}, {})", loops[place].name, stages);
      if (bytes == 0 || specialized || !dice_.chance(30)) continue;
      specialized = true;
      const bool two =
          persistent && sketch_.threads() % kWarpSize == 0 && sketch_.threads() <= 128 && dice_.chance(40);
      sketch_.write("specialize({}{})", loops[place].name, two ? ", consumers=2" : "");
    }
    if (!persistent) return;
    const LiveLoop& sum = loops[std::min<std::size_t>(accumulator_place(loops) + 1, loops.size() - 1)];
    const bool plain = sum.reducing() && sum.serial() && !sum.in_instruction && sum.vectorize_step < 0 &&
                       sum.rfactor_step < 0;
    if (plain && dice_.chance(35)) {
      sketch_.write("stream_k({}, {})", tiles, sum.name);
    } else {
      sketch_.write("persistent({})", tiles);
    }
  }

  struct Staged {
    int place;
    std::int64_t bytes;  ///< Of shared memory.
  };

  Sketch& sketch_;
  Dice& dice_;
  int columns_ = 8;
  int popular_ = -2;  ///< The place of the last shared cache, which the next likes to share.
  std::vector<Staged> staged_;
};

}  // namespace

void write_free_schedule(Sketch& sketch) { FreeSchedule(sketch).write(); }

}  // namespace tilewright::generator
