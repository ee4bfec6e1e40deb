#pragma once

// The kernels that a cover may choose from, and their measurements.

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "jobs/cover.h"
#include "jobs/cover_map.h"

namespace tilewright::jobs {

/// Many threads may use it at once, but for `map`, `schedule`, `made_for` and `is_confirmed`.
class KernelPool {
 public:
  /// `blank` has the problem and the range, and the machine and the options must outlive the pool.
  KernelPool(const TuneMachine& machine, const TuneOptions& options, CardSpec card, Cover blank,
             std::int64_t multiple);

  /// Takes in what a survey of sizes up to `size` found.
  void add(const Tuned& survey, std::int64_t size);
  /// Checks and times a kernel, or without a GPU estimates its time. One that fails leaves the pool.
  void measure(std::size_t kernel, std::int64_t size, BenchOptions how);

  /// Chooses anew, among the kernels that take every size within their reach.
  std::vector<Stretch> choose(bool cautious);
  [[nodiscard]] const CoverMap& map() const { return map_; }
  [[nodiscard]] const RankedSchedule& schedule(std::size_t kernel) const { return kernels_[kernel].schedule; }
  /// The size of the survey that found it.
  [[nodiscard]] std::int64_t made_for(std::size_t kernel) const { return kernels_[kernel].made_for; }
  [[nodiscard]] bool is_confirmed(std::size_t kernel, std::int64_t size) const;

  [[nodiscard]] int measured();
  /// Whether the user or a lost GPU has ended the search.
  [[nodiscard]] bool is_stopped();

  /// With `confirmed`, its points are only those that were timed with care.
  [[nodiscard]] Cover cover_of(const std::vector<Stretch>& stretches, bool confirmed);

 private:
  struct Timed {
    Measurement measurement;
    double estimated_us = 0;
    bool confirmed = false;
  };
  struct Entry {
    RankedSchedule schedule;
    std::string steps;
    std::int64_t made_for = 0;
    std::int64_t reach = 0;
    std::map<std::int64_t, Timed> times;
    bool vetted = false;
  };

  [[nodiscard]] Overrides at(std::int64_t size) const;
  std::size_t enter(const RankedSchedule& ranked);
  void note_time(std::size_t kernel, std::int64_t size, Timed timed);
  void drop(std::size_t kernel, std::int64_t size, const Failure& failure);
  [[nodiscard]] Result<void> vet(const Entry& entry) const;
  [[nodiscard]] ResultRow row_of(const RankedSchedule& schedule, std::int64_t size) const;

  const TuneMachine& machine_;
  const TuneOptions& options_;
  CardSpec card_;
  Axis axis_;
  std::int64_t multiple_;

  std::mutex mutex_;  ///< Guards all that follows.
  Cover notes_;       ///< Counts, faults and warnings so far.
  CoverMap map_;
  std::vector<Entry> kernels_;
  std::map<std::pair<std::string, std::int64_t>, std::size_t> numbers_;  ///< By steps and reach.
};

}  // namespace tilewright::jobs
