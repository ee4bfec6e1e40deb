// Times work on a cold L2, with none of the host's time in it.
class Stopwatch {
 public:
  explicit Stopwatch(const cudaDeviceProp& card)
      : memory_bytes(card.totalGlobalMem), vectors_(eviction_bytes(card.l2CacheSize) / 16), filler_(16 * vectors_),
        neighbour_data_(std::vector<float>(kNeighbourFloats)) {
    must(cudaMallocHost(&open_, sizeof(int)), "allocating");
    cudaEventCreate(&start_);
    cudaEventCreate(&stop_);
  }

  double cold(const std::function<void()>& work) {
    volatile int* open = open_;
    *open = 0;
    tilewright_evict<<<8192, 256, 0, kStream>>>(filler_.data<uint4>(), vectors_);
    tilewright_gate<<<1, 1, 0, kStream>>>(open);
    cudaEventRecord(start_, kStream);
    work();
    cudaEventRecord(stop_, kStream);
    *open = 1;
    while (cudaStreamQuery(kStream) == cudaErrorNotReady) continue;
    float milliseconds = 0;
    must(cudaEventElapsedTime(&milliseconds, start_, stop_), "timing");
    std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(rest_after(1e3 * milliseconds)));
    return 1e3 * milliseconds;
  }

  void enqueue_neighbour() const {
    tilewright_neighbour<<<kNeighbourFloats / 4 / kCheckThreads, kCheckThreads, 0, kStream>>>(neighbour_data_.data<float4>());
  }

  // Samples of a graph of `work`, which makes that many calls.
  Sampler capture(const std::function<void()>& work, int calls) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    must(cudaStreamBeginCapture(kStream, cudaStreamCaptureModeRelaxed), "capturing");
    work();
    must(cudaStreamEndCapture(kStream, &graph), "capturing");
    must(cudaGraphInstantiateWithFlags(&executable, graph, 0), "instantiating a graph");
    cudaGraphDestroy(graph);
    must(cudaGraphLaunch(executable, kStream), "replaying");
    must(cudaStreamSynchronize(kStream), "replaying");
    return [this, calls, replay = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)](int) {
      return cold([&] { cudaGraphLaunch(replay.get(), kStream); }) / calls;
    };
  }

  const Index memory_bytes;

 private:
  Index vectors_;
  Memory filler_, neighbour_data_;
  int* open_ = nullptr;
  cudaEvent_t start_ = nullptr, stop_ = nullptr;
};

// The ways in which cuBLAS can compute a case.
struct Baselines {
  std::vector<baseline::Plan> plans;
  std::vector<const void*> passes;  // Their kernels.
  Problem problem;                  // The check that they must pass.
};

// Sets of one problem's tensors, on which calls are timed.
class Bench : public baseline::Testbed {
 public:
  Bench(Stopwatch& stopwatch, bool after_kernel, const Trial& trial, const Baselines& baselines)
      : stopwatch_(stopwatch), after_kernel_(after_kernel), trial_(trial), baselines_(baselines), offsets_{0} {
    for (const Recipe& recipe : trial_.recipes) {
      offsets_.push_back(offsets_.back() + (bytes_of(recipe) + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment);
    }
  }

  std::shared_ptr<void> allocate(int64_t bytes) override {
    const auto memory = std::make_shared<Memory>(bytes, /*guard*/ 0);
    return {memory, memory->data()};
  }

  void launch(const baseline::Pass& pass, baseline::Addresses buffers) override {
    std::vector<void*> arguments;
    for (void*& buffer : buffers) arguments.push_back(&buffer);
    must(cudaLaunchKernel(baselines_.passes[pass.kernel], dim3(pass.blocks), dim3(baseline::kPassThreads), arguments.data(), 0, kStream),
         "launching a kernel of the baseline");
  }

  baseline::Addresses tensors_of(int index) override {
    while (int(sets_.size()) <= index) {
      unsigned char* const start = memory_.emplace_back(offsets_.back() + kTensorAlignment, /*guard*/ 0).data();
      std::vector<void*>& set = sets_.emplace_back();
      for (Recipe recipe : trial_.recipes) {
        recipe.stream += mix(sets_.size());
        set.push_back(start + offsets_[set.size()]);
        fill(trial_, recipe, set.back());
      }
    }
    return sets_[index];
  }

  int64_t most_sets() const override { return sets_that_fit(stopwatch_.memory_bytes, offsets_.back()); }

  Side side_of(const baseline::Binder& bind) override {
    return {lone_call(stopwatch_.cold(bind(0))), [this, bind](int calls) { return capture(bind, calls); }};
  }

  std::string fault_of(const std::function<void(const baseline::Addresses&)>& call) override {
    const auto on_tensors = [&](void* const* tensors, const float*) {
      call(baseline::Addresses(tensors, tensors + trial_.recipes.size()));
      return cudaSuccess;
    };
    return benchmark::fault_of(baselines_.problem, on_tensors, Workspace(0, 0));
  }

 private:
  Sampler capture(const baseline::Binder& bind, int calls) {
    std::vector<std::function<void()>> all;
    for (int set = 0; set < calls; ++set) all.push_back(bind(set));
    const auto graph_of = [&](bool has_calls) {
      const auto work = [&] {
        for (const std::function<void()>& call : all) {
          if (after_kernel_) stopwatch_.enqueue_neighbour();
          if (has_calls) call();
        }
      };
      return stopwatch_.capture(work, calls);
    };
    const Sampler sampler = graph_of(true);
    const double neighbour_us = after_kernel_ ? neighbour_time(graph_of(false)) : 0;
    return [=](int round) { return without_neighbour(sampler(round), neighbour_us); };
  }

  Stopwatch& stopwatch_;
  bool after_kernel_;
  const Trial& trial_;
  const Baselines& baselines_;
  std::vector<Index> offsets_;  // Of each tensor in a set, then the set's size.
  std::vector<Memory> memory_;
  std::vector<std::vector<void*>> sets_;
};
