// Times work on a cold L2, with none of the host's time in it.
class Stopwatch {
 public:
  explicit Stopwatch(const cudaDeviceProp& card)
      : memory_bytes(card.totalGlobalMem), vectors_(eviction_bytes(card.l2CacheSize) / 16), filler_(16 * vectors_) {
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

  const Index memory_bytes;

 private:
  Index vectors_;
  Memory filler_;
  int* open_ = nullptr;
  cudaEvent_t start_ = nullptr, stop_ = nullptr;
};

// Sets of one problem's tensors, on which calls are timed.
class Bench {
 public:
  Bench(Stopwatch& stopwatch, const Problem& problem) : stopwatch_(stopwatch), trial_(problem.trials[0]), offsets_{0} {
    for (const Recipe& recipe : trial_.recipes) {
      offsets_.push_back(offsets_.back() + (bytes_of(recipe) + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment);
    }
    add_sets(1);
  }

  int64_t most_sets() const { return sets_that_fit(stopwatch_.memory_bytes, offsets_.back()); }

  // The first call also loads its kernels, which cannot be done while the stream is held.
  bool runs(const Call& call) { return call(sets_[0].data(), trial_.scalars.data()) == cudaSuccess; }

  Side side_of(const Call& call) {
    return {lone_call(stopwatch_.cold([&] { runs(call); })), [this, call](int calls) { return capture(call, calls); }};
  }

 private:
  void add_sets(size_t count) {
    while (sets_.size() < count) {
      unsigned char* const start = memory_.emplace_back(offsets_.back() + kTensorAlignment, /*guard*/ 0).data();
      std::vector<void*>& set = sets_.emplace_back();
      for (Recipe recipe : trial_.recipes) {
        recipe.stream += mix(sets_.size());
        set.push_back(start + offsets_[set.size()]);
        fill(recipe, set.back());
      }
    }
  }

  Sampler capture(const Call& call, int calls) {
    add_sets(calls);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    must(cudaStreamBeginCapture(kStream, cudaStreamCaptureModeRelaxed), "capturing");
    for (int i = 0; i < calls; ++i) must(call(sets_[i].data(), trial_.scalars.data()), "capturing a call");
    must(cudaStreamEndCapture(kStream, &graph), "capturing");
    must(cudaGraphInstantiateWithFlags(&executable, graph, 0), "instantiating a graph");
    cudaGraphDestroy(graph);
    must(cudaGraphLaunch(executable, kStream), "replaying");
    must(cudaStreamSynchronize(kStream), "replaying");
    return [this, calls, replay = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)](int) {
      return stopwatch_.cold([&] { cudaGraphLaunch(replay.get(), kStream); }) / calls;
    };
  }

  Stopwatch& stopwatch_;
  const Trial& trial_;
  std::vector<Index> offsets_;  // Of each tensor in a set, then the set's size.
  std::vector<Memory> memory_;
  std::vector<std::vector<void*>> sets_;
};
