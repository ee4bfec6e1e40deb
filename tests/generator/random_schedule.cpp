#include "generator/random_schedule.h"

#include <random>

#include "generator/sketch.h"

namespace tilewright::generator {

RandomSchedule schedule_from(std::vector<std::uint16_t> decisions, const Options& options) {
  Dice dice(std::move(decisions));
  const Target* drawn = &all_targets()[dice.below(all_targets().size())];
  if (!dice.chance(30)) drawn = &default_target();
  Sketch sketch{std::move(dice), options.target != nullptr ? *options.target : *drawn};

  const bool tiled = sketch.dice.chance(45);
  if (sketch.dice.chance(tiled ? 80 : 30)) {
    sketch.compute = sketch.dice.chance(55) && sketch.target.has_wgmma ? Compute::Wgmma : Compute::Mma;
    sketch.swapped = sketch.dice.chance(30);
  }
  sketch.type = draw_operand_type(sketch);
  sketch.quantised = sketch.dice.chance(50);
  sketch.large = sketch.dice.chance(25) && options.large;
  sketch.packs = sketch.dice.chance(35);
  if (sketch.dice.chance(25)) sketch.twinned = sketch.dice.chance(30) ? kTensorA : kTensorB;
  if (sketch.dice.chance(sketch.products() == 2 ? 35 : 12)) sketch.results = sketch.dice.chance(25) ? 3 : 2;
  sketch.grouped = sketch.dice.chance(17) || options.grouped;
  sketch.write("# A random schedule for {}.", sketch.target.name);
  (tiled ? write_tiled_schedule : write_free_schedule)(sketch);
  return {sketch.text, &sketch.target, sketch.tensorized()};
}

RandomSchedule random_schedule(std::uint64_t seed, const Options& options) {
  std::mt19937_64 engine(seed);
  std::vector<std::uint16_t> decisions(kDecisions);
  for (std::uint16_t& decision : decisions) decision = static_cast<std::uint16_t>(engine());
  return schedule_from(std::move(decisions), options);
}

}  // namespace tilewright::generator
