#pragma once

// Where the time of a trace goes.

#include <string>
#include <vector>

#include "trace/trace.h"

namespace tilewright::trace {

struct Account {
  struct Share {
    int label = 0;  ///< Into Trace::labels.
    double of_time = 0;
  };

  /// Of the consumers' time in their tiles, largest first. Labels of one text count as one.
  std::vector<Share> consumers;
  /// The most tiles that an SM worked through, over the blocks that it held at once.
  int waves = 0;
  double idle_in_last_wave = 0;  ///< The share of the SMs that have no tile in it.
  double idle_tail = 0;          ///< The share of all SMs' time that lies after their last bar.
  double side_kernels = 0;       ///< The share of the span before the first tile or after the last.
  /// Whether, for most of the epilogues' time, another block or consumer group of the same SM multiplies.
  bool epilogue_is_hidden = false;
  bool is_sampled =
      false;  ///< Only some blocks have bars, so the figures of waves and idle SMs are left at 0.

  [[nodiscard]] double share(const Trace& trace, Activity activity) const;
};

Account account_of(const Trace& trace);

/// "Consumers wait for As, Bs 31% of the time; the epilogue takes 12%; the last of 2 waves leaves 40% of the
/// SMs idle."
std::string summary(const Trace& trace);

}  // namespace tilewright::trace
