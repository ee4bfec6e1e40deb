#pragma once

// A measured timeline of one call, in the schedule's own terms. Times are in microseconds from its first
// stamp.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/trace_layout.h"
#include "ir/workload.h"

namespace tilewright::trace {

using ir::Activity;

/// What an interval stands for. The origin is that of the untraced kernel's nest and CUDA too.
struct Label {
  Activity activity = Activity::SetUp;
  std::string text;
  ir::Origin origin;
};

struct Interval {
  double begin = 0;
  double end = 0;
  int label = 0;  ///< Into Trace::labels.
};

/// A tile as one consumer group worked through it, or a block of a side kernel.
struct Bar {
  struct Tile {
    std::int64_t b = 0;
    std::int64_t m = 0;  ///< Of its first element.
    std::int64_t n = 0;
  };

  int sm = 0;
  int row = 0;  ///< Among the bars that overlap on its SM.
  std::int64_t block = 0;
  int group = 0;
  std::optional<Tile> tile;  ///< None in a side kernel.
  std::vector<Interval>
      phases;  ///< In order, without gaps: the main loop, any reduction or fix-up, the epilogue.

  [[nodiscard]] double begin() const { return phases.front().begin; }
  [[nodiscard]] double end() const { return phases.back().end; }
};

struct Lane {
  enum class Kind : std::uint8_t { Producer, Consumers, Stage };

  Kind kind = Kind::Consumers;
  std::string name;
  std::vector<Interval> intervals;  ///< In order; they do not overlap.
};

/// One of the few blocks of the main kernel whose every wait and copy was stamped.
struct Block {
  std::int64_t number = 0;
  int sm = 0;
  std::vector<Lane> lanes;
};

/// What was traced, where and when.
struct Provenance {
  std::string schedule;  ///< Its text, with sizes, knobs and type written in.
  std::string device;
  std::string arch;
  std::string date;
  Sizes sizes;
  int sm_count = 0;
  /// The kernel's own time by `bench`'s method, and that with stamps in it, which is no timing of the
  /// schedule.
  double untraced_us = 0;
  double traced_us = 0;
};

struct Trace {
  Provenance provenance;
  std::vector<Label> labels;
  std::vector<Bar> bars;  ///< By SM, then by time.
  std::vector<Block> blocks;
  std::vector<std::string> notes;  ///< That blocks were sampled, or that a lane ran out of room.

  /// The end of the last bar.
  [[nodiscard]] double span() const;
  /// What the stamps cost, as a share of the untraced time; 0 if that is unknown.
  [[nodiscard]] double slowdown() const {
    return provenance.untraced_us > 0 ? (provenance.traced_us / provenance.untraced_us) - 1 : 0;
  }
};

/// Reads the words of TraceLayout::buffer after one call. The provenance is the caller's to fill in.
Trace decode(const ir::TraceLayout& layout, std::span<const std::uint32_t> words);

}  // namespace tilewright::trace
