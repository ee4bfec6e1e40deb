// persistent, stream_k, occupancy and overlap_launch: how the grid meets the SMs.

#include <fmt/core.h>

#include "schedule/nest_builder.h"
#include "schedule/steps/families.h"

namespace tilewright {
namespace {

constexpr std::int64_t kMostResidentBlocks = 32;

/// persistent and stream_k may both name one loop, so that a knob can switch the second on.
void require_sole_walk(const NestBuilder& builder, const StepCall& call) {
  const std::optional<Persistence>& walk = builder.nest().persistence;
  if (!walk) return;
  const bool streams = call.find("sum") != nullptr;
  if (walk->loop != call["loop"].loop || streams == (walk->streamed != kNoLoop))
    builder.require_first(call, walk->step);
}

void persistent(NestBuilder& builder, const StepCall& call) {
  require_sole_walk(builder, call);
  if (builder.nest().persistence) return;
  builder.mark(call, call["loop"], Mark::Persistent);
  builder.nest().persistence = {call.index, call["loop"].loop};
}

void stream_k(NestBuilder& builder, const StepCall& call) {
  const StepArgument& tiles = call["loop"];
  const StepArgument& sum = call["sum"];
  require_sole_walk(builder, call);
  if (builder.loop(tiles).reducing()) {
    throw Refusal(
        tiles.span,
        fmt::format("stream_k takes the loop over the tiles of C first, but {} is reducing", tiles.text));
  }
  if (!builder.loop(sum).reducing()) {
    throw Refusal(sum.span,
                  fmt::format("stream_k shares out a reducing loop, but {} is spatial; use a loop that comes "
                              "from k",
                              sum.text));
  }
  builder.require_compatible(sum, Mark::Streamed);
  if (!builder.nest().persistence) builder.mark(call, tiles, Mark::Persistent);
  builder.mark(call, sum, Mark::Streamed);
  builder.nest().persistence = {call.index, tiles.loop, sum.loop};
  if (const StepArgument* least = call.find("least"))
    builder.nest().persistence->least_saving = least->number;
}

void verify_block_loop(const NestBuilder& builder, const StepCall& call) {
  const StepArgument& loop = call["loop"];
  const Binding binding = builder.loop(loop).binding;
  if (is_block(binding)) return;
  builder.unless_refused({"bind"});
  throw Refusal(loop.span,
                fmt::format("{} walks a block loop, but {} is {}{}; bind it to a blockIdx", call.info->name,
                            loop.text, binding == Binding::Serial ? "" : "bound to ", name_of(binding)));
}

void occupancy(NestBuilder& builder, const StepCall& call) {
  builder.require_first(call, builder.nest().occupancy.step);
  builder.nest().occupancy = {call.index, call["blocks"].number};
}

void overlap_launch(NestBuilder& builder, const StepCall& call) {
  builder.require_first(call, builder.nest().overlap_launch_step);
  builder.nest().overlap_launch_step = call.index;
  if (const StepArgument* prefetch = call.find("prefetch")) builder.nest().prefetch = prefetch->number;
  if (const StepArgument* with = call.find("with")) builder.nest().overlaps_other_calls = with->text == "any";
}

}  // namespace

std::vector<StepInfo> launch_steps() {
  using enum ArgumentKind;
  using enum Presence;
  constexpr std::string_view kSetting =
      TILEWRIGHT_EXAMPLE_HOPPER "tensorize(mi, ni, ki, wgmma)\npipeline(ko, 3)\n";
  return {
      {.name = "persistent",
       .signature = "persistent(loop)",
       .help = "Launches one resident grid that walks a block loop. Pipelines run on across its tiles, so "
               "the next "
               "tile loads while this one is stored.",
       .parameters = {{"loop", Loop, Required, "A loop bound to a `blockIdx`."}},
       .example = "persistent(t)",
       .setting = kSetting,
       .apply = persistent,
       .verify = verify_block_loop},
      {.name = "stream_k",
       .signature = "stream_k(loop, sum, least=N)",
       .help = "Like `persistent`, with the iterations of a reducing loop, over all tiles, shared out evenly "
               "among "
               "the blocks. Blocks that share a tile add their sums in a fixed order.",
       .parameters =
           {{"loop", Loop, Required, "A spatial loop bound to a `blockIdx`."},
            {"sum", Loop, Required, "A serial reducing loop."},
            {"least",
             Integer,
             Option,
             "Tiles stay whole unless sharing them saves at least this many iterations of `sum`, since "
             "adding up a shared tile takes time too. The default is 0.",
             {},
             0,
             1 << 20}},
       .example = "stream_k(t, ko)",
       .setting = kSetting,
       .apply = stream_k,
       .verify = verify_block_loop},
      {.name = "occupancy",
       .signature = "occupancy(blocks)",
       .help = "Caps registers so that this many blocks fit an SM.",
       .parameters = {{"blocks", Integer, Required, "Resident blocks.", {}, 1, kMostResidentBlocks}},
       .example = "occupancy(2)",
       .setting = kSetting,
       .apply = occupancy},
      {.name = "overlap_launch",
       .signature = "overlap_launch(with=..., prefetch=N)",
       .help =
           "Lets the kernel start while the one before it in the stream is finishing (programmatic dependent "
           "launch, from sm_90a on). It waits for that kernel before it touches global memory.",
       .parameters =
           {{"with",
             Word,
             Option,
             "Whether it overlaps any kernel (the default), or only the schedule's own: those that repack "
             "operands or add partial sums.",
             {"any", "own"}},
            {"prefetch",
             Integer,
             Option,
             "While it waits, it has L2 fetch the TMA tiles of this many iterations.",
             {},
             0,
             64}},
       .example = "overlap_launch()",
       .setting = kSetting,
       .apply = overlap_launch},
  };
}

}  // namespace tilewright
