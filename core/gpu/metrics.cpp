#include "gpu/metrics.h"

#include <fmt/core.h>

#include <cmath>

namespace tilewright::gpu {
namespace {

constexpr const char* kDuration = "gpu__time_duration.sum";

struct Metric {
  Counter counter;
  std::string name;
  std::string per;  ///< If set, the counter is the quotient of the two metrics.
};

std::vector<Metric> list_metrics() {
  const std::string of_peak = ".avg.pct_of_peak_sustained_elapsed";
  std::vector<Metric> metrics{
      {{"tensor_pipe", "Tensor pipe busy", "Compute", "%"}, "sm__pipe_tensor_cycles_active" + of_peak},
      {{"fma_pipe", "FMA pipe busy", "Compute", "%"}, "sm__pipe_fma_cycles_active" + of_peak},
      {{"occupancy", "Achieved occupancy", "Compute", "%"},
       "sm__warps_active.avg.pct_of_peak_sustained_active"},
      {{"instructions", "Warp instructions", "Compute", ""}, "smsp__inst_executed.sum"},
      {{"dram_throughput", "DRAM busy", "Memory", "%"}, "dram__throughput" + of_peak},
      {{"dram_read_bytes", "Read from DRAM", "Memory", "B"}, "dram__bytes_read.sum"},
      {{"dram_read_bytes", "Read from DRAM", "Memory", "B"}, "dram__bytes_op_read.sum"},
      {{"dram_write_bytes", "Written to DRAM", "Memory", "B"}, "dram__bytes_write.sum"},
      {{"dram_write_bytes", "Written to DRAM", "Memory", "B"}, "dram__bytes_op_write.sum"},
      {{"l2_bytes", "L2 traffic", "Memory", "B"}, "lts__t_bytes.sum"},
      {{"l2_hit_rate", "L2 hit rate", "Memory", "%"}, "lts__t_sector_hit_rate.pct"}};
  const auto add = [&](const char* group, std::string key, std::string label, std::string name,
                       std::string per = "") {
    metrics.push_back({{std::move(key), std::move(label), group, ""}, std::move(name), std::move(per)});
  };
  using Names = std::pair<std::string, std::string>;
  const std::vector<Names> accesses{{"load", "ld"}, {"store", "st"}};
  for (const auto& [access, op] : accesses) {
    const std::string sectors = fmt::format("l1tex__t_sectors_pipe_lsu_mem_global_op_{}.sum", op);
    const std::string requests = fmt::format("l1tex__t_requests_pipe_lsu_mem_global_op_{}.sum", op);
    add("Memory", fmt::format("global_{}_requests", access), fmt::format("Global {} requests", access),
        requests);
    add("Memory", fmt::format("global_{}_sectors", access), fmt::format("Global {} sectors", access),
        sectors);
    add("Memory", fmt::format("sectors_per_{}", access), fmt::format("Sectors per {} request", access),
        sectors, requests);
  }
  for (const auto& [access, op] : accesses) {
    add("Shared memory", fmt::format("shared_{}_wavefronts", access),
        fmt::format("Shared {} wavefronts", access),
        fmt::format("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{}.sum", op));
    add("Shared memory", fmt::format("shared_{}_conflicts", access),
        fmt::format("Bank conflicts of {}s", access),
        fmt::format("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{}.sum", op));
  }
  for (const auto& [reason, label] : std::vector<Names>{{"long_scoreboard", "Waiting for global memory"},
                                                        {"short_scoreboard", "Waiting for shared memory"},
                                                        {"barrier", "At a barrier"},
                                                        {"mio_throttle", "Shared memory queue full"},
                                                        {"lg_throttle", "Global memory queue full"},
                                                        {"math_pipe_throttle", "Math pipe busy"},
                                                        {"wait", "Fixed latency"},
                                                        {"not_selected", "Ready, not selected"},
                                                        {"gmma", "Waiting for wgmma"}}) {
    metrics.push_back({{"stall_" + reason, label, "Stalls", "warps"},
                       fmt::format("smsp__average_warps_issue_stalled_{}_per_issue_active.ratio", reason)});
  }
  return metrics;
}

std::optional<double> over_kernels(const std::vector<MetricValues>& kernels, const std::string& name) {
  const bool is_count = name.ends_with(".sum");
  double total = 0;
  double weights = 0;
  for (const MetricValues& kernel : kernels) {
    const auto value = kernel.find(name);
    if (value == kernel.end() || !std::isfinite(value->second)) continue;
    const double weight = is_count || !kernel.contains(kDuration) ? 1 : kernel.at(kDuration);
    total += weight * value->second;
    weights += weight;
  }
  if (weights == 0) return std::nullopt;
  return is_count ? total : total / weights;
}

}  // namespace

std::vector<std::string> wanted_metrics() {
  std::vector<std::string> names{kDuration};
  for (const Metric& metric : list_metrics()) {
    if (metric.per.empty()) names.push_back(metric.name);
  }
  return names;
}

std::vector<Counter> known_counters() {
  std::vector<Counter> counters;
  for (const Metric& metric : list_metrics()) {
    if (counters.empty() || counters.back().key != metric.counter.key) counters.push_back(metric.counter);
  }
  return counters;
}

std::vector<Counter> counters_of(const std::vector<MetricValues>& kernels) {
  std::vector<Counter> counters;
  for (const Metric& metric : list_metrics()) {
    const std::optional<double> value = over_kernels(kernels, metric.name);
    const double per = metric.per.empty() ? 1 : over_kernels(kernels, metric.per).value_or(0);
    const bool found_by_another_name = !counters.empty() && counters.back().key == metric.counter.key;
    if (!value || per == 0 || found_by_another_name) continue;
    counters.push_back(metric.counter);
    counters.back().value = *value / per;
  }
  return counters;
}

std::string explain_profiler_error(int status, const std::string& detail) {
  constexpr int kHardwareBusy = 26;
  constexpr int kInsufficientPrivileges = 35;
  constexpr int kAnotherSubscriber = 39;
  constexpr int kVirtualGpu = 40;
  switch (status) {
    case kInsufficientPrivileges:
      return "this user may not read the GPU's counters; run as root or with CAP_SYS_ADMIN, or add `options "
             "nvidia "
             "NVreg_RestrictProfilingToAdminUsers=0` to a file in /etc/modprobe.d and reboot";
    case kHardwareBusy:
      return "another program, such as DCGM or Nsight, is using the GPU's counters; pause it";
    case kAnotherSubscriber: return "another profiler or debugger is attached to the worker; run without it";
    case kVirtualGpu: return "this virtual GPU may not be profiled; its host must allow that";
    default: return "CUPTI cannot profile here: " + detail;
  }
}

}  // namespace tilewright::gpu
