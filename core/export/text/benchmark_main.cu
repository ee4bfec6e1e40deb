struct Case {
  const char* label;
  int64_t count;
  int64_t b, m, n, k;
  size_t workspace_bytes, zeroed_bytes;
  std::function<cudaError_t(void* const* tensors, const float* scalars, void* workspace)> launch;
  Problem problem;
  std::vector<Baseline> baselines;  // The nearest first. The others are for when cuBLAS refuses that.
};

// The fastest way of cuBLAS that passes the check, or none.
inline std::vector<Side> best_of_cublas(const Baseline& baseline, Bench& bench, const Workspace& workspace) {
  std::vector<Call> calls;
  std::vector<Side> sides;
  for (const Call& call : cublas_calls(baseline, workspace.memory.data())) {
    if (!bench.runs(call)) continue;
    calls.push_back(call);
    sides.push_back(bench.side_of(call));
  }
  std::vector<std::pair<double, size_t>> ranking;
  for (const Samples& samples : sample_choices(sides, bench.most_sets())) ranking.emplace_back(percentile(samples, 0.5), ranking.size());
  std::sort(ranking.begin(), ranking.end());
  for (const auto& [us, index] : ranking) {
    if (fault_of(baseline.problem, calls[index], workspace).empty()) return {{us, sides[index].capture}};
  }
  return {};
}

struct Outcome {
  std::string fault;
  std::string remark;
  std::vector<Samples> samples;  // Ours, then cuBLAS's.
};

inline Outcome measure(const Case& entry, Stopwatch& stopwatch, const Workspace& cublas_workspace) {
  const Workspace workspace(entry.workspace_bytes, entry.zeroed_bytes);
  const Call call = [&](void* const* tensors, const float* scalars) { return entry.launch(tensors, scalars, workspace.memory.data()); };
  Outcome outcome{fault_of(entry.problem, call, workspace), "", {}};
  if (!outcome.fault.empty() || entry.b * entry.m * entry.n == 0) return outcome;

  Bench ours(stopwatch, entry.problem);
  const Side side = ours.side_of(call);
  for (const Baseline& baseline : entry.baselines) {
    Bench theirs(stopwatch, baseline.problem);
    const std::vector<Side> best = best_of_cublas(baseline, theirs, cublas_workspace);
    if (best.empty()) continue;
    return {"", baseline.remark, sample_in_turns({side, best[0]}, kSamples, std::min(ours.most_sets(), theirs.most_sets()))};
  }
  return {"", "cuBLAS has no kernel for this problem that passes the check.", sample_in_turns({side}, kSamples, ours.most_sets())};
}

inline int run(const std::vector<Case>& cases) {
  // The first three would silently change cuBLAS's precision, and the last would stall the gate.
  for (const char* variable : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATION_STRATEGY",
                               "CUDA_LAUNCH_BLOCKING"}) {
    unsetenv(variable);
  }
  cudaDeviceProp card{};
  if (const cudaError_t error = cudaGetDeviceProperties(&card, 0)) {
    std::fprintf(stderr, "no GPU: %s\n", cudaGetErrorString(error));
    return 3;
  }
  Stopwatch stopwatch(card);
  const Workspace cublas_workspace(kCublasWorkspaceBytes, 0);
  std::printf("%s. Microseconds a call, on a cold L2.\n", card.name);
  std::printf("%-28s %-24s %5s %10s %10s %10s %8s %10s %8s %6s\n", "kernel", "b x m x n x k", "check", "us", "p20",
              "p80", "TFLOPS", "cuBLAS us", "speedup", "count");
  int status = 0;
  double total = 0, cublas_total = 0;
  for (const Case& entry : cases) {
    const auto [fault, remark, samples] = measure(entry, stopwatch, cublas_workspace);
    if (!fault.empty()) std::fprintf(stderr, "%s: %s\n", entry.label, fault.c_str());
    if (!remark.empty()) std::printf("# %s: %s\n", entry.label, remark.c_str());
    const std::string sizes = std::to_string(entry.b) + "x" + std::to_string(entry.m) + "x" + std::to_string(entry.n) + "x" +
                              std::to_string(entry.k);
    std::printf("%-28s %-24s %5s", entry.label, sizes.c_str(), fault.empty() ? "ok" : "WRONG");
    const double time = samples.empty() ? 0 : percentile(samples[0], 0.5);
    if (time > 0) {
      std::printf(" %10.2f %10.2f %10.2f %8.2f", time, percentile(samples[0], 0.2), percentile(samples[0], 0.8),
                  2e-6 * entry.b * entry.m * entry.n * entry.k / time);
    }
    if (samples.size() > 1) {
      const double cublas_time = percentile(samples[1], 0.5);
      std::printf(" %10.2f %8.3f %6lld", cublas_time, cublas_time / time, static_cast<long long>(entry.count));
      total += entry.count * time;
      cublas_total += entry.count * cublas_time;
    }
    std::printf("\n");
    std::fflush(stdout);
    if (!fault.empty()) status = 1;
  }
  if (cases.size() > 1 && total > 0) {
    std::printf("total of count x time: %.2f us, cuBLAS %.2f us, speedup %.3f\n", total, cublas_total, cublas_total / total);
  }
  return status;
}
