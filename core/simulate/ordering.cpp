#include "simulate/ordering.h"

#include <algorithm>
#include <ranges>

namespace tilewright::simulate {
namespace {

void raise(Time& time, Time to) { time = std::max(time, to); }

}  // namespace

void join(Clock& into, const Clock& from) {
  std::ranges::transform(into, from, into.begin(), [](Time a, Time b) { return std::max(a, b); });
}

Time Groups::issue(Mask lanes) {
  groups_.back().issued |= lanes;
  in_flight_ |= lanes;
  return oldest_ + static_cast<Time>(groups_.size()) - 1;
}

void Groups::commit(Mask lanes) {
  groups_.back().committed = lanes;
  groups_.emplace_back();
}

Mask Groups::wait(Mask lanes, int pending) {
  Mask completed = 0;
  while (lanes != 0) {
    // Lanes that committed the same groups, as all usually have, are counted together.
    const Mask leader = bit(first_lane(lanes));
    Mask alike = lanes;
    for (const Group& group : groups_)
      alike &= (group.committed & leader) != 0 ? group.committed : ~group.committed;
    int commits = 0;
    for (Group& group : std::views::reverse(groups_)) {
      commits += static_cast<int>((group.committed & leader) != 0);
      if (commits <= pending) continue;
      completed |= group.issued & alike;
      group.issued &= ~alike;
    }
    lanes &= ~alike;
  }
  for (; groups_.size() > 1 && groups_.front().issued == 0; ++oldest_) groups_.pop_front();
  in_flight_ = 0;
  for (const Group& group : groups_) in_flight_ |= group.issued;
  return completed;
}

Knowledge::Knowledge(Agents agents, int warp, Mask lanes)
    : agents_(agents), warp_(warp), lanes_(lanes), shared_(agents.count()) {}

void Knowledge::reset() {
  std::ranges::fill(shared_, 0);
  informed_ = 0;
  own_ = {};
  unshared_ = {};
  for (Groups& groups : groups_) {
    if (groups.issue(0) > 1 || groups.lanes_in_flight() != 0) groups = {};
  }
  tick();
}

void Knowledge::tick() {
  for (const Track track : {Track::Plain, Track::Progress}) ++own_[index(track)];
}

bool Knowledge::knows_as_own(const Stamp& stamp, int lane) const {
  const Track track = agents_.track_of(stamp.agent);
  return stamp.lane == lane && track != Track::Mbarrier && agents_.warp_of(stamp.agent) == warp_ &&
         stamp.time <= own_[index(track)];
}

bool Knowledge::knows(Stamp stamp, Track track, int lane) const {
  stamp.agent = agents_.of(track, agents_.warp_of(stamp.agent));
  return knows(stamp, lane);
}

Stamp Knowledge::access(Track track, Mask lanes, int place) {
  const auto agent = static_cast<std::uint16_t>(agents_.of(track, warp_));
  if (track != Track::Plain) return {queue(track).issue(lanes), place, agent};
  unshared_[index(Track::Plain)] |= lanes;
  return {now(), place, agent};
}

void Knowledge::synchronise_warp() {
  if (informed_ != 0) shared_.swap(informed_clock_);
  informed_ = 0;
  for (int track = 0; track < kTracks; ++track)
    raise(shared_[agents_.of(static_cast<Track>(track), warp_)], own_[track]);
  unshared_ = {};
  tick();
}

void Knowledge::release(Mask lanes, Clock& clock) {
  join(clock, (lanes & informed_) != 0 ? informed_clock_ : shared_);
  for (int track = 0; track < kTracks; ++track) {
    if (contains(lanes, unshared_[track]))
      raise(clock[agents_.of(static_cast<Track>(track), warp_)], own_[track]);
  }
  tick();
}

void Knowledge::release_copies(Mask lanes, Clock& clock) {
  Groups& copies = queue(Track::Copy);
  if (!contains(lanes, copies.lanes_in_flight())) return;
  raise(clock[agents_.of(Track::Copy, warp_)], copies.issue(0));
  copies.commit(0);  // Later copies get a later time, though they may yet share a group with these.
}

template <typename Update>
void Knowledge::learn(Mask lanes, const Update& update) {
  if (lanes == lanes_) {
    update(shared_);
  } else {
    // One set of informed lanes is kept. Another set makes it forget, which can only raise a false alarm.
    if (!contains(informed_, lanes)) informed_clock_ = shared_;
    informed_ = lanes;
  }
  if (informed_ != 0) update(informed_clock_);
}

void Knowledge::acquire(Mask lanes, const Clock& clock) {
  learn(lanes, [&](Clock& own) { join(own, clock); });
}

void Knowledge::fence(Mask lanes, Track from, Track to) {
  learn(lanes, [&](Clock& own) {
    for (int warp = 0; warp < agents_.warps; ++warp)
      raise(own[agents_.of(to, warp)], own[agents_.of(from, warp)]);
  });
  if (contains(lanes, unshared_[index(from)])) {
    own_[index(to)] = own_[index(from)];
    unshared_[index(to)] |= unshared_[index(from)] | lanes;
  }
  tick();
}

void Knowledge::wait(Track track, Mask lanes, int pending) {
  unshared_[index(track)] |= queue(track).wait(lanes, pending);
  own_[index(track)] = queue(track).completed();
}

}  // namespace tilewright::simulate
