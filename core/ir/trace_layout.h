#pragma once

// Where a traced program leaves its time stamps, and what each means.

#include <cstdint>
#include <string>
#include <vector>

#include "ir/buffer.h"
#include "ir/origin.h"

namespace tilewright::ir {

/// What a lane of the timeline is doing.
enum class Activity : std::uint8_t {
  SetUp,      ///< Before a block's first tile, and between tiles.
  Products,   ///< The main loop, but for what follows here.
  Copy,       ///< Issuing copies; or making them, where threads load and store.
  WaitFull,   ///< For a stage to be filled.
  WaitEmpty,  ///< For a stage to be released.
  Barrier,    ///< For other threads, or for the other consumer group's turn to end.
  Reduction,
  FixUp,
  Epilogue,
  SideKernel,
  // Of a pipeline stage.
  InFlight,    ///< From a copy's issue until it landed, which a consumer saw because it was waiting.
  Prefetched,  ///< From a copy's issue until it was needed. It landed at some time in between.
  InUse,
};

/// One place in a kernel at which a stamp is taken. The activity lasts until the lane's next stamp.
struct Marker {
  enum class Event : std::uint8_t { None, TileStart, TileEnd, End, Fill, Wait, Release };

  Activity activity = Activity::SetUp;
  std::string label;  ///< "wait for As, Bs"
  Origin origin;
  Event event = Event::None;
  int pipeline = -1;  ///< Of a Fill, a Wait or a Release.
};

/// The buffer holds TimeStamp's records, and is zero before the call. A lane that runs out of records keeps
/// overwriting its last.
struct TraceLayout {
  static constexpr int kWordsPerRecord = 4;
  /// A record's first word is its marker's index + 1, plus this times a value: a stage, or a tile's batch.
  static constexpr int kMarkerLimit = 1024;

  /// The records of blocks 0, `stride`, 2 · `stride` and so on, one after another.
  struct Region {
    std::int64_t first = 0;
    std::int64_t blocks = 0;
    std::int64_t stride = 1;
    int header = 0;  ///< Records before a block's lanes.
    int lanes = 0;
    std::int64_t capacity = 0;  ///< Of a lane.

    [[nodiscard]] std::int64_t per_block() const { return header + (lanes * capacity); }
    [[nodiscard]] std::int64_t end() const { return first + (blocks * per_block()); }
  };

  struct Pipeline {
    std::string name;
    int stages = 1;
    bool per_group = false;  ///< Each consumer group has stages of its own.
    bool has_releases = false;
    Origin origin;
    /// Where a step's wgmmas run on while the next stage is awaited: their time at the tensor cores' peak
    /// rate.
    double cycles_in_flight = 0;
  };

  Buffer buffer;  ///< One of Plan::scratch.
  std::int64_t records = 0;
  std::vector<Marker> markers;
  std::vector<Pipeline> pipelines;
  /// For each kernel: a block's start, then each consumer group's tiles and its end.
  std::vector<Region> tiles;
  int main_kernel = 0;
  /// For a few blocks of the main kernel: all else that each consumer group does, then the producer, if any.
  Region details;
};

}  // namespace tilewright::ir
