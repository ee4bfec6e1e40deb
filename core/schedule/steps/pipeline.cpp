// pipeline and specialize. Either may come first.

#include <fmt/core.h>

#include <algorithm>

#include "schedule/nest_builder.h"
#include "schedule/steps/families.h"

namespace tilewright {
namespace {

constexpr std::int64_t kMostStages = 1024;

void pipeline(NestBuilder& builder, const StepCall& call) {
  const StepArgument& loop = call["loop"];
  const StepArgument& stages = call["stages"];
  builder.mark(call, loop, Mark::Pipelined);
  builder.nest().pipelines.push_back({call.index, loop.loop, static_cast<int>(stages.number), stages.span,
                                      builder.marked_by(loop.loop, Mark::Specialized)});
}

void verify_pipeline(const NestBuilder& builder, const StepCall& call) {
  const StepArgument& loop = call["loop"];
  if (std::ranges::count(builder.nest().caches, loop.loop, &Cache::at) > 0) return;
  builder.unless_refused({"cache_read", "compute_at"});
  throw Refusal(loop.span,
                fmt::format("no cache stands at {0}, so the pipeline has nothing to fill ahead; add one, as "
                            "in cache_read(A, shared, at={0})",
                            loop.text));
}

void specialize(NestBuilder& builder, const StepCall& call) {
  const StepArgument& loop = call["loop"];
  builder.mark(call, loop, Mark::Specialized);
  for (Pipeline& pipeline : builder.nest().pipelines) {
    if (pipeline.loop == loop.loop) pipeline.specialize_step = call.index;
  }
  if (const auto* consumers = call.find("consumers"))
    builder.nest().consumers = {call.index, consumers->number};
}

void verify_specialize(const NestBuilder& builder, const StepCall& call) {
  const StepArgument& loop = call["loop"];
  if (builder.marked_by(loop.loop, Mark::Pipelined) < 0) {
    builder.unless_refused({"pipeline"});
    throw Refusal(loop.span,
                  fmt::format("a producer runs the copies of a pipelined loop, and {0} has no pipeline; add "
                              "pipeline({0}, 3)",
                              loop.text));
  }
  const StepArgument* consumers = call.find("consumers");
  if (consumers != nullptr && consumers->number > 1 && !builder.nest().persistence) {
    builder.unless_refused({"persistent", "stream_k"});
    throw Refusal(consumers->syntax->span,
                  "two consumer groups take alternate tiles of the persistent loop, and there "
                  "is none; make a block loop persistent, or use consumers=1");
  }
}

}  // namespace

std::vector<StepInfo> pipeline_steps() {
  using enum ArgumentKind;
  using enum Presence;
  return {
      {.name = "pipeline",
       .signature = "pipeline(loop, stages)",
       .help = "Gives the caches at a loop several slots and fills them ahead, whatever their scope and "
               "`via`, and "
               "however few iterations there are. With `via=load`, a tile is read into registers before the "
               "products "
               "and stored after them. An inner pipeline runs on across the outer loop.",
       .parameters = {{"loop", Loop, Required, "A serial loop at which caches stand."},
                      {"stages", Integer, Required, "Slots for each cache.", {}, 1, kMostStages}},
       .example = "pipeline(ko, 3)",
       .setting = TILEWRIGHT_EXAMPLE_HOPPER "tensorize(mi, ni, ki, wgmma)\n",
       .apply = pipeline,
       .verify = verify_pipeline},
      {.name = "specialize",
       .signature = "specialize(loop, consumers=N)",
       .help = "Adds a producer warpgroup that runs the copies of a pipelined loop while the other warps "
               "multiply. "
               "The hand-over of registers is derived.",
       .parameters =
           {{"loop", Loop, Required, "A pipelined loop."},
            {"consumers",
             Integer,
             Option,
             "With 2, two consumer groups take alternate tiles of the persistent loop, so that one's "
             "epilogue overlaps the other's products.",
             {},
             1,
             2}},
       .example = "specialize(ko)",
       .setting = TILEWRIGHT_EXAMPLE_HOPPER "tensorize(mi, ni, ki, wgmma)\npipeline(ko, 3)\n",
       .apply = specialize,
       .verify = verify_specialize},
  };
}

}  // namespace tilewright
