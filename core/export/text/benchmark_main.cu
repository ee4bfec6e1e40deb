// Reads only, since the data is never zero: dirty lines would slow the kernel that follows.
__global__ void evict(uint4* data, size_t count) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const uint4 value = data[i];
    if ((value.x | value.y | value.z | value.w) == 0) data[i].x = 1;
  }
}

// Holds the stream while the host queues a sample, so that no host time is counted.
__global__ void gate(const volatile int* open) {
  for (const long long start = clock64(); *open == 0 && clock64() - start < 2000000000;) {}
}

inline double quantile(std::vector<double> values, double q) {
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  const double at = q * double(values.size() - 1);
  const size_t below = size_t(at), above = std::min(below + 1, values.size() - 1);
  return values[below] + (at - double(below)) * (values[above] - values[below]);
}

// Times graphs of calls on distinct buffers, each replayed on a cold L2 and followed by a rest.
class Timer {
 public:
  struct Graph {
    std::shared_ptr<CUgraphExec_st> executable;
    size_t calls;
  };

  Timer(cudaStream_t stream, size_t l2_bytes)
      : stream_(stream), evict_bytes_(std::max(2 * l2_bytes, size_t{128} << 20)), filler_(allocate(evict_bytes_, 0xff)) {
    must(cudaMallocHost(&open_, sizeof(int)), "allocating");
    cudaEventCreate(&start_);
    cudaEventCreate(&stop_);
  }

  Graph capture(const Call& call, const std::vector<Tensors>& sets, void* workspace) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    must(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed), "capturing");
    for (const Tensors& set : sets) must(call(set.pointers.data(), workspace, stream_), "capturing a call");
    must(cudaStreamEndCapture(stream_, &graph), "capturing");
    must(cudaGraphInstantiateWithFlags(&executable, graph, 0), "instantiating a graph");
    cudaGraphDestroy(graph);
    must(cudaGraphLaunch(executable, stream_), "replaying");
    must(cudaStreamSynchronize(stream_), "replaying");
    return {{executable, cudaGraphExecDestroy}, sets.size()};
  }

  double microseconds(const Graph& graph) {
    volatile int* open = open_;
    *open = 0;
    evict<<<8192, 256, 0, stream_>>>(static_cast<uint4*>(filler_.get()), evict_bytes_ / sizeof(uint4));
    gate<<<1, 1, 0, stream_>>>(open);
    cudaEventRecord(start_, stream_);
    cudaGraphLaunch(graph.executable.get(), stream_);
    cudaEventRecord(stop_, stream_);
    *open = 1;
    while (cudaStreamQuery(stream_) == cudaErrorNotReady) continue;
    float milliseconds = 0;
    must(cudaEventElapsedTime(&milliseconds, start_, stop_), "timing");
    std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(4 * milliseconds));
    return 1000.0 * milliseconds / double(graph.calls);
  }

 private:
  cudaStream_t stream_;
  size_t evict_bytes_;
  std::shared_ptr<void> filler_;
  int* open_ = nullptr;
  cudaEvent_t start_ = nullptr, stop_ = nullptr;
};

struct Outcome {
  bool right = false;
  std::vector<double> ours, cublas;  // Microseconds a call.
};

inline Outcome measure(const Case& problem, Timer& timer, cudaStream_t stream) {
  const auto workspace = allocate(problem.workspace_bytes, 0), cublas_workspace = allocate(kCublasWorkspaceBytes, 0);
  Outcome outcome;
  outcome.right = is_right(problem, workspace.get(), stream);
  if (!outcome.right || problem.sizes.b * problem.sizes.m * problem.sizes.n == 0) return outcome;

  // Enough sets of buffers that a replay lasts about 0.4 ms.
  std::vector<Tensors> sets{Tensors(problem, 1, false)};
  const double alone = timer.microseconds(timer.capture(problem.call, sets, workspace.get()));
  const size_t calls = size_t(std::clamp(std::round(400 / std::max(alone - 2.4, 1.0)), 1.0, 128.0));
  while (sets.size() < calls) sets.emplace_back(problem, sets.size() + 1, false);
  const Timer::Graph ours = timer.capture(problem.call, sets, workspace.get());

  Timer::Graph fastest{};
  double fastest_time = INFINITY;
  for (const Call& call : cublas_calls(problem, cublas_workspace.get(), stream)) {
    if (call(sets[0].pointers.data(), nullptr, stream) != cudaSuccess) continue;
    const Timer::Graph graph = timer.capture(call, sets, nullptr);
    const double time = quantile({timer.microseconds(graph), timer.microseconds(graph), timer.microseconds(graph)}, 0.5);
    if (time >= fastest_time) continue;
    fastest = graph;
    fastest_time = time;
  }
  // The order ABBA cancels a drift of the clock.
  for (int turn = 0; turn < 20; ++turn) {
    if (turn % 4 == 0 || turn % 4 == 3) outcome.ours.push_back(timer.microseconds(ours));
    else if (fastest.executable) outcome.cublas.push_back(timer.microseconds(fastest));
  }
  return outcome;
}

inline int run(const std::vector<Case>& cases) {
  // These would silently change cuBLAS's precision.
  for (const char* variable : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATION_STRATEGY"}) {
    unsetenv(variable);
  }
  cudaDeviceProp card{};
  if (const cudaError_t error = cudaGetDeviceProperties(&card, 0)) {
    std::fprintf(stderr, "no GPU: %s\n", cudaGetErrorString(error));
    return 3;
  }
  const cudaStream_t stream = cudaStreamPerThread;
  Timer timer(stream, card.l2CacheSize);
  std::printf("%s. Microseconds a call, on a cold L2; cuBLAS computes the plain product.\n", card.name);
  std::printf("%-28s %-24s %5s %10s %10s %10s %8s %10s %8s %6s\n", "kernel", "b x m x n x k", "check", "us", "p20",
              "p80", "TFLOPS", "cuBLAS us", "speedup", "count");
  int status = 0;
  double total = 0, cublas_total = 0;
  for (const Case& problem : cases) {
    const Outcome outcome = measure(problem, timer, stream);
    const auto [b, m, n, k] = problem.sizes;
    const std::string sizes = std::to_string(b) + "x" + std::to_string(m) + "x" + std::to_string(n) + "x" + std::to_string(k);
    const double time = quantile(outcome.ours, 0.5), cublas_time = quantile(outcome.cublas, 0.5);
    std::printf("%-28s %-24s %5s", problem.label, sizes.c_str(), outcome.right ? "ok" : "WRONG");
    if (time > 0) {
      std::printf(" %10.2f %10.2f %10.2f %8.2f", time, quantile(outcome.ours, 0.2), quantile(outcome.ours, 0.8),
                  2e-6 * b * m * n * k / time);
    }
    if (cublas_time > 0) {
      std::printf(" %10.2f %8.3f %6lld", cublas_time, cublas_time / time, static_cast<long long>(problem.count));
      total += problem.count * time;
      cublas_total += problem.count * cublas_time;
    }
    std::printf("\n");
    std::fflush(stdout);
    if (!outcome.right) status = 1;
  }
  if (cases.size() > 1 && total > 0) {
    std::printf("total of count x time: %.2f us, cuBLAS %.2f us, speedup %.3f\n", total, cublas_total, cublas_total / total);
  }
  return status;
}

inline std::vector<Case> cases() {
  return {
@CASES@  };
}

}  // namespace tilewright_benchmark

int main() { return tilewright_benchmark::run(tilewright_benchmark::cases()); }
