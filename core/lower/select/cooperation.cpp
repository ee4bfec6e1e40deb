#include <algorithm>
#include <numeric>

#include "lower/select/select.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr int kMostRoundsUnrolled = 64;

}  // namespace

Body consumer_barrier(const TileKernel& kernel) {
  const Threads& threads = kernel.threads;
  return statement(threads.producers == 0
                       ? Barrier{}
                       : Barrier{kFirstGroupBarrier + threads.group, threads.warps() * kWarpSize});
}

Expr leading_consumer(const TileKernel& kernel) {
  if (!kernel.tensorized()) return equal(kernel.threads.consumer, 0);
  return logical_and(equal(kernel.threads.warp, 0), make_builtin(Builtin::Elected));
}

Expr leading_producer(const TileKernel& kernel) {
  return logical_and(equal(kernel.threads.block_warp, 0), make_builtin(Builtin::Elected));
}

bool producer_is_one_thread(const TileKernel& kernel) {
  return std::ranges::find(kernel.pipelines, CopyPipeline::Kind::Producer, &CopyPipeline::kind) ==
         kernel.pipelines.end();
}

const CopyPipeline& pipeline_of(const TileKernel& kernel, ViewId id) {
  return *std::ranges::find_if(kernel.pipelines, [&](const CopyPipeline& pipeline) {
    return std::ranges::find(pipeline.views, id) != pipeline.views.end();
  });
}

int width_for(std::int64_t wanted, std::int64_t extent) {
  return static_cast<int>(std::gcd(std::max<std::int64_t>(wanted, 1), extent));
}

Body share_out(const Team& team, const std::vector<std::int64_t>& extents, int width, const Share& share) {
  const std::int64_t vectors =
      std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies()) / width;
  const std::int64_t rounds = (vectors + team.size - 1) / team.size;
  const auto round_of = [&](const Expr& round) {
    const Expr number = team.share_out == ShareOut::Striped ? (round * team.size) + team.member
                                                            : (team.member * rounds) + round;
    static constexpr std::array kNames{"column", "row", "layer"};
    std::vector<Expr> coordinates(extents.size());
    Body body;
    std::int64_t stride = vectors;
    for (std::size_t i = 0; i < extents.size(); ++i) {
      const std::size_t from_end = extents.size() - 1 - i;
      const int unit = from_end == 0 ? width : 1;
      const std::int64_t count = extents[i] / unit;
      const Expr index = stride == vectors ? number / (stride / count) : number / (stride / count) % count;
      coordinates[i] = declare(body, kNames.at(from_end), index * unit, {0, extents[i] - unit});
      stride /= count;
    }
    return when(less(number, vectors), body + share(coordinates, round));
  };
  return repeat("round", rounds, round_of, 1, kMostRoundsUnrolled);
}

}  // namespace tilewright::lowering
