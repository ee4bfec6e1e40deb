#pragma once

// Happens-before within a cluster, as vector clocks. A clock has an entry for each agent: each track of each
// warp, and each mbarrier, whose time is its number of completed phases. Knowledge moves only through
// synchronisation, so a verdict does not depend on the order in which the simulator runs the warps.

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "simulate/lanes.h"

namespace tilewright::simulate {

using Time = std::uint32_t;
using Clock = std::vector<Time>;

void join(Clock& into, const Clock& from);

/// What can be known of a warp.
enum class Track : std::uint8_t {
  Plain,        ///< Its loads and stores are done.
  Copy,         ///< Its cp.async copies have landed.
  Bulk,         ///< Its TMA stores have read their source.
  Wgmma,        ///< Its wgmmas are done.
  FencedPlain,  ///< Plain, and a proxy fence has followed.
  FencedCopy,
  DeviceWide,  ///< Plain, and a device fence has followed.
  Progress,    ///< It has come this far, whatever became of its accesses.
  Mbarrier,    ///< Not a warp's: the agents after the last track.
};

/// Numbers the agents of a cluster.
struct Agents {
  int warps = 0;
  int mbarriers = 0;

  [[nodiscard]] int of(Track track, int warp) const { return (static_cast<int>(track) * warps) + warp; }
  [[nodiscard]] int count() const { return of(Track::Mbarrier, mbarriers); }
  [[nodiscard]] Track track_of(int agent) const {
    return agent >= of(Track::Mbarrier, 0) ? Track::Mbarrier : static_cast<Track>(agent / warps);
  }
  [[nodiscard]] int warp_of(int agent) const { return agent % warps; }
};

/// Who made an access, and when.
struct Stamp {
  static constexpr Time kNever = ~Time{0};
  static constexpr std::uint8_t kSeveralLanes = kWarpSize;

  Time time = kNever;
  std::int32_t place = 0;  ///< Into Code::places.
  std::uint16_t agent = 0;
  std::uint8_t lane = 0;
};

/// A warp's asynchronous operations of one kind, in the groups that it commits and waits for.
class Groups {
 public:
  /// The time of operations issued now.
  Time issue(Mask lanes);
  void commit(Mask lanes);
  /// Completes all but the newest `pending` groups of each lane; returns the lanes that had operations in
  /// them.
  Mask wait(Mask lanes, int pending);
  /// Every operation up to this time is complete.
  [[nodiscard]] Time completed() const { return oldest_ - 1; }
  [[nodiscard]] Mask lanes_in_flight() const { return in_flight_; }

 private:
  struct Group {
    Mask issued = 0;
    Mask committed = 0;
  };
  std::deque<Group> groups_{Group{}};  ///< The last is open.
  Time oldest_ = 1;
  Mask in_flight_ = 0;
};

/// What the lanes of one warp know. A lane knows its own past, what the warp shared when it last
/// synchronised, and what it has acquired since.
class Knowledge {
 public:
  Knowledge(Agents agents, int warp, Mask lanes);
  void reset();

  [[nodiscard]] const Clock& clock(int lane) const {
    return (informed_ & bit(lane)) != 0 ? informed_clock_ : shared_;
  }
  /// Whether `lane` knows of the access; or, given a track, of its time on that track of the same warp.
  [[nodiscard]] bool knows(const Stamp& stamp, int lane) const {
    return stamp.time <= clock(lane)[stamp.agent] || knows_as_own(stamp, lane);
  }
  [[nodiscard]] bool knows(Stamp stamp, Track track, int lane) const;

  /// The stamp of an access that those lanes make now. The caller fills in the lane.
  Stamp access(Track track, Mask lanes, int place);
  [[nodiscard]] Time now() const { return own_[index(Track::Plain)]; }
  [[nodiscard]] const Groups& groups(Track track) const { return groups_[index(track) - 1]; }

  void synchronise_warp();
  /// Adds to `clock` what those lanes know between them.
  void release(Mask lanes, Clock& clock);
  /// Adds the copies that those lanes have in flight, for whoever waits until they have landed.
  void release_copies(Mask lanes, Clock& clock);
  void acquire(Mask lanes, const Clock& clock);
  /// What those lanes know on track `from` now holds on track `to`.
  void fence(Mask lanes, Track from, Track to);
  void commit(Track track, Mask lanes) { queue(track).commit(lanes); }
  void wait(Track track, Mask lanes, int pending);

 private:
  static constexpr int kTracks = static_cast<int>(Track::Mbarrier);
  static constexpr int index(Track track) { return static_cast<int>(track); }

  [[nodiscard]] bool knows_as_own(const Stamp& stamp, int lane) const;
  Groups& queue(Track track) { return groups_[index(track) - 1]; }
  void tick();
  template <typename Update>
  void learn(Mask lanes, const Update& update);

  Agents agents_;
  int warp_;
  Mask lanes_;
  Clock shared_;
  Mask informed_ = 0;  ///< Lanes that know more than the rest, as the elected lane of a producer does.
  Clock informed_clock_;
  std::array<Time, kTracks> own_{};       ///< What each lane knows of itself.
  std::array<Mask, kTracks> unshared_{};  ///< The lanes for which that is more than the warp knows.
  std::array<Groups, 3> groups_;          ///< Of Copy, Bulk and Wgmma.
};

}  // namespace tilewright::simulate
