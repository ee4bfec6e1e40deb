#pragma once

// What is known of many kernels' times over a range of one size, and which few of them serve it best. It
// knows nothing of schedules or GPUs, and is not thread-safe.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "language/ranges.h"

namespace tilewright::jobs {

/// What a kernel has to do at one size, in tiles an SM. Its time follows this staircase.
struct SmLoad {
  double busiest = 1;
  double mean = 1;

  bool operator==(const SmLoad&) const = default;
};

/// Sizes in a row that one kernel serves, or none.
struct Stretch {
  language::Range range;
  std::optional<std::size_t> kernel;
  double weight = 0;  ///< Its share of the whole range, on a logarithmic scale.
  double us = 0;      ///< The time expected at its last size.
};

/// Kernels worth timing at one size.
struct Probe {
  std::int64_t size = 0;
  std::vector<std::size_t> kernels;
  bool with_baseline = false;  ///< Whether that is worth timing too.
};

class CoverMap {
 public:
  /// The range holds a positive multiple of `multiple`; other sizes do not count.
  CoverMap(language::Range range, std::int64_t multiple);

  /// The range, in pieces so short that no usual tile ends inside one.
  [[nodiscard]] const std::vector<language::Range>& cells() const { return cells_; }

  /// `loads` has an entry for each cell, as far as the kernel reaches. Returns the kernel's number.
  std::size_t add_kernel(std::vector<SmLoad> loads);
  void add_time(std::size_t kernel, std::int64_t size, double us);
  /// The time of the library that is to be beaten.
  void add_baseline(std::int64_t size, double us) { baseline_[size] = us; }
  void drop(std::size_t kernel) { kernels_[kernel].dropped = true; }

  /// The whole range, shared among at most `most` kernels. A time counts as longer the further it was
  /// extrapolated, and all the more with `cautious`.
  std::vector<Stretch> choose(int most, bool cautious);

  // These three are about the latest choice.
  /// The measurements that could change it most; none once it is settled.
  [[nodiscard]] std::vector<Probe> probes(std::size_t count) const;
  /// Whether one of its kernels has since turned out much slower than expected.
  [[nodiscard]] bool was_misjudged() const;
  /// The steps of its staircase, from that which is furthest behind the baseline.
  [[nodiscard]] std::vector<language::Range> weakest_steps() const;

 private:
  /// Times are logarithms.
  struct Guess {
    double time = 0;
    double doubt = 0;
    bool is_extrapolated = false;
    double on_stairs = 0;  ///< The time by the staircase alone.
    double surcharge = 0;  ///< For tiles that reach past the edge.
  };
  struct Kernel {
    std::vector<SmLoad> loads;
    std::map<std::size_t, std::vector<double>> times;  ///< By cell.
    std::set<std::int64_t> timed_at;
    std::vector<Guess> guesses;  ///< As `loads`; empty if out of date.
    bool dropped = false;
  };
  /// Cells from `first` to `last` in which one kernel has as many waves.
  struct Step {
    std::size_t first = 0;
    std::size_t last = 0;
  };
  using Costs = std::vector<double>;

  [[nodiscard]] std::size_t cell_of(std::int64_t size) const;
  [[nodiscard]] std::vector<double> floors() const;
  void guess(Kernel& kernel) const;
  void update_guesses();
  void update_goals();
  [[nodiscard]] double cost(std::size_t cell, double time) const;
  [[nodiscard]] std::vector<Step> steps() const;
  [[nodiscard]] std::vector<std::size_t> contenders(std::size_t cell) const;

  std::vector<language::Range> cells_;
  std::vector<double> weights_;
  std::vector<Kernel> kernels_;
  std::map<std::int64_t, double> baseline_;

  std::vector<std::size_t> hopeful_;  ///< The kernels that may be near the best somewhere.
  std::vector<double> goals_;         ///< For each cell, the time above which a kernel counts as losing.
  std::vector<std::size_t> chosen_;
  std::vector<std::optional<std::size_t>> servers_;  ///< For each cell.
  std::vector<double> expected_;                     ///< Their times there.
};

}  // namespace tilewright::jobs
