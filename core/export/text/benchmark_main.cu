// Tensors as the kernels read them.
struct Operands {
  std::vector<void*> tensors;
  std::vector<Memory> copies;

  // Puts a packed copy in a tensor's place, if it needs one.
  template <typename Bytes, typename Pack>
  void pack(Bytes bytes_of_copy, Pack fill_copy, int tensor, std::vector<int64_t> strides, int64_t b, int64_t m, int64_t n, int64_t k) {
    const size_t bytes = bytes_of_copy(tensor, b, m, n, k);
    if (bytes == 0) return;
    void* const copy = copies.emplace_back(bytes).data();
    must(fill_copy(tensor, std::exchange(tensors[tensor], copy), strides.data(), copy, b, m, n, k, kStream), "packing");
  }
};

struct Case {
  const char* label;
  int64_t count;
  int64_t b, m, n, k;
  size_t workspace_bytes, zeroed_bytes;
  std::function<cudaError_t(void* const* tensors, const float* scalars, void* workspace)> launch;
  std::function<void(Operands&)> pack;  // It is not timed.
  Problem problem;
  Baselines baselines;
};

// cuBLAS is loaded here, so that this file builds with no -l option.
inline void* cublas_function(const std::string& name) {
  const std::string file = (name.rfind("cublasLt", 0) == 0 ? "libcublasLt.so." : "libcublas.so.") + std::to_string(CUBLAS_VER_MAJOR);
  void* handle = dlopen(file.c_str(), RTLD_NOW);
  if (handle == nullptr) handle = dlopen(("/usr/local/cuda/lib64/" + file).c_str(), RTLD_NOW);
  void* symbol = handle != nullptr ? dlsym(handle, name.c_str()) : nullptr;
  if (symbol != nullptr) return symbol;
  std::fprintf(stderr, "cannot load %s from %s; add its folder to LD_LIBRARY_PATH\n", name.c_str(), file.c_str());
  std::exit(3);
}

struct Outcome {
  std::string fault;
  std::string remark;
  std::vector<Samples> samples;  // Ours, then cuBLAS's.
};

inline Outcome measure(const Case& entry, Stopwatch& stopwatch, bool after_kernel, const baseline::Cublas& cublas) {
  const Workspace workspace(entry.workspace_bytes, entry.zeroed_bytes);
  const auto packed = [&](void* const* tensors) {
    Operands operands{{tensors, tensors + entry.problem.tensors.size()}, {}};
    entry.pack(operands);
    return operands;
  };
  const auto launch = [&](const Operands& operands, const float* scalars) {
    return entry.launch(operands.tensors.data(), scalars, workspace.memory.data());
  };
  Operands checked;
  const Call call = [&](void* const* tensors, const float* scalars) { return launch(checked = packed(tensors), scalars); };
  Outcome outcome{fault_of(entry.problem, call, workspace), "", {}};
  if (!outcome.fault.empty() || entry.b * entry.m * entry.n == 0) return outcome;

  const Trial& trial = entry.problem.trials[0];
  Bench bench(stopwatch, after_kernel, trial, entry.baselines);
  std::map<int, Operands> sets;
  const Side ours = bench.side_of([&](int set) {
    if (sets.count(set) == 0) sets[set] = packed(bench.tensors_of(set).data());
    return [&, set] { must(launch(sets.at(set), trial.scalars.data()), "launching"); };
  });
  const baseline::Rival rival = baseline::choose_rival(entry.baselines.plans, cublas, bench);
  if (!rival.best) return {"", rival.why_not_whole + ".", sample_in_turns({ours}, kSamples, bench.most_sets())};

  const baseline::Plan& plan = rival.best->on_card->plan();
  std::string remark = "baseline: " + plan.kind + " (" + rival.best->choice.name + ")";
  for (const auto& [label, us] : rival.labelled_us) {
    char figure[32];
    std::snprintf(figure, sizeof figure, " %.2f us", us);
    if (label != plan.label) remark += "; " + label + figure;
  }
  remark += rival.omits().empty() ? "." : ". " + rival.omits();
  const Side theirs{rival.best->us(), bench.side_of(rival.best->binder()).capture};
  return {"", remark, sample_in_turns({ours, theirs}, kSamples, bench.most_sets())};
}

inline int run(const std::vector<std::string>& options, const std::vector<Case>& cases) {
  const bool after_kernel = options.empty() || options == std::vector<std::string>{"--method", "after-kernel"};
  if (!after_kernel && options != std::vector<std::string>{"--method", "back-to-back"}) {
    std::fprintf(stderr, "the only option is --method after-kernel (the default) or --method back-to-back\n");
    return 2;
  }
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
  const Workspace cublas_workspace(baseline::kCublasWorkspaceBytes, 0);
  const baseline::Cublas cublas(cublas_function, kStream, cublas_workspace.memory.data());
  std::printf("%s. Microseconds a call, on a cold L2, by the method %s.\n", card.name, after_kernel ? "after-kernel" : "back-to-back");
  std::printf("%-28s %-24s %5s %10s %10s %10s %8s %10s %8s %6s\n", "kernel", "b x m x n x k", "check", "us", "p20",
              "p80", "TFLOPS", "cuBLAS us", "speedup", "count");
  int status = 0;
  double total = 0, cublas_total = 0;
  for (const Case& entry : cases) {
    const auto [fault, remark, samples] = measure(entry, stopwatch, after_kernel, cublas);
    if (!fault.empty()) std::fprintf(stderr, "%s: %s\n", entry.label, fault.c_str());
    if (!remark.empty()) std::printf("# %s: %s\n", entry.label, remark.c_str());
    const std::string sizes = std::to_string(entry.b) + "x" + std::to_string(entry.m) + "x" + std::to_string(entry.n) + "x" +
                              std::to_string(entry.k);
    std::printf("%-28s %-24s %5s", entry.label, sizes.c_str(), fault.empty() ? "ok" : "WRONG");
    const double time = samples.empty() ? 0 : percentile(samples[0], 0.5);
    if (time > 0) {
      std::printf(" %10.2f %10.2f %10.2f %8.2f", time, percentile(samples[0], 0.2), percentile(samples[0], 0.8),
                  2e-6 * entry.problem.judgements[0].products * entry.problem.judgements[0].batches * entry.m * entry.n * entry.k / time);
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
