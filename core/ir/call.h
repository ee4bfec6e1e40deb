#pragma once

// Interprets a program's plan for one call. The worker and the simulator both launch what this returns.

#include <array>
#include <functional>
#include <vector>

#include "ir/launch_rules.h"
#include "ir/program.h"
#include "support/result.h"

namespace tilewright::ir {

/// The run-time arguments of a call, apart from its pointers.
struct Arguments {
  Sizes sizes;
  /// For each of the workload's tensors, the stride of each of its axes in elements; the last is 1.
  std::vector<std::vector<std::int64_t>> strides;
  std::vector<float> scalars;
  /// What checks and benchmarks put in a grouped problem's tensor of ends. No launch depends on it.
  Ends ends;
};

/// The arguments that checks and benchmarks use for those sizes: dense tensors, unless declared `strided`.
Arguments sample_arguments(const Workload& workload, const Sizes& sizes);

/// The elements from a tensor's first to its last, padding between rows included.
std::int64_t span_of(const Workload& workload, const Arguments& arguments, int tensor);
/// The bytes that they take.
std::int64_t bytes_spanned(const Workload& workload, const Arguments& arguments, int tensor);

launch_rules::SizeRule rule_for(const Size& size);

struct Launch {
  int kernel = 0;
  std::array<std::int64_t, 3> grid{};
  Bindings integers;  ///< The value of every integer parameter.
};

struct Call {
  Bindings bindings;  ///< Sizes and strides, with which to evaluate the plan's scratch and tensor maps.
  std::int64_t workspace_bytes = 0;
  std::vector<Launch> launches;  ///< None for an empty C.
};

/// How many clusters (or lone blocks) of Program::kernels[kernel] the GPU holds at once.
using Residency = std::function<std::int64_t(int kernel)>;

/// Refuses arguments that the launcher would refuse.
Result<Call> plan_call(const Program& program, const Arguments& arguments, const Residency& residency);

}  // namespace tilewright::ir
