using namespace check;

// One call of a check.
struct Trial {
  const char* name;
  std::vector<Recipe> recipes;  // For each tensor.
  std::vector<float> scalars;
  std::vector<Operation> formula;
  std::vector<Rules> rules;  // For each result.
  std::vector<int> ends;     // Of the groups, if there are any.
};

struct Problem {
  std::vector<View> tensors;  // A, B, C, and the others.
  std::vector<Judgement> judgements;  // For each result.
  std::vector<Trial> trials;  // The first also gives the inputs that are timed.
};

using Call = std::function<cudaError_t(void* const* tensors, const float* scalars)>;

// All work goes to one stream: once a process has used a second, every launch takes longer.
const cudaStream_t kStream = cudaStreamPerThread;
constexpr int kBlocks = 2048;

inline void must(cudaError_t error, const char* doing) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s: %s\n", doing, cudaGetErrorString(error));
  std::exit(error == cudaErrorNoKernelImageForDevice ? 3 : 1);
}

inline void copy_now(void* to, const void* from, size_t bytes) {
  must(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, kStream), "copying");
  must(cudaStreamSynchronize(kStream), "running a kernel");
}

constexpr Index kGuardBytes = @GUARD_BYTES@;
constexpr int kPoison = @POISON@;

// Memory full of poison, with `guard` further bytes of it on either side.
class Memory {
 public:
  explicit Memory(Index bytes, Index guard = kGuardBytes) : bytes_(bytes), guard_(guard) {
    void* start = nullptr;
    must(cudaMalloc(&start, bytes + 2 * guard), "allocating");
    start_ = {start, cudaFree};
    must(cudaMemsetAsync(start, kPoison, bytes + 2 * guard, kStream), "clearing memory");
  }

  template <typename T>
  explicit Memory(const std::vector<T>& values) : Memory(Index(values.size() * sizeof(T))) {
    copy_now(data(), values.data(), bytes_);
  }

  template <typename T = unsigned char>
  T* data() const {
    return reinterpret_cast<T*>(static_cast<char*>(start_.get()) + guard_);
  }

  void verify_guards(Findings* findings) const {
    for (const unsigned char* guard : {data() - guard_, data() + bytes_}) {
      tilewright_verify_bytes<<<1, kCheckThreads, 0, kStream>>>(guard, guard_, kPoison, findings, 0);
    }
  }

 private:
  Index bytes_, guard_;
  std::shared_ptr<void> start_;
};

inline Index bytes_of(const Recipe& recipe) { return (recipe.span * recipe.format.bits + 7) / 8; }

inline void fill(const Trial& trial, const Recipe& recipe, void* data) {
  if (recipe.contents == Contents::Ends) return copy_now(data, trial.ends.data(), bytes_of(recipe));
  tilewright_fill<<<kBlocks, kCheckThreads, 0, kStream>>>(recipe, data);
}

inline Memory filled(const Trial& trial, const Recipe& recipe) {
  const Memory memory(bytes_of(recipe));
  fill(trial, recipe, memory.data());
  return memory;
}

struct Workspace {
  Workspace(Index bytes, Index zeroed) : memory(bytes), zeroed_bytes(std::min(bytes, zeroed)) {
    must(cudaMemsetAsync(memory.data(), 0, zeroed_bytes, kStream), "clearing the workspace");
  }
  Memory memory;
  Index zeroed_bytes;
};

inline Findings findings_of(const Problem& problem, const Trial& trial, const Call& call, const Workspace& workspace) {
  std::vector<Memory> before;
  std::vector<View> views = problem.tensors;
  std::vector<void*> arguments;
  for (const Recipe& recipe : trial.recipes) {
    before.push_back(filled(trial, recipe));
    views[arguments.size()].data = before.back().data();
    arguments.push_back(before.back().data());
  }
  std::vector<Memory> after = before;
  for (const Judgement& job : problem.judgements) {
    after[job.result] = filled(trial, trial.recipes[job.result]);
    arguments[job.result] = after[job.result].data();
  }
  must(call(arguments.data(), trial.scalars.data()), "launching");

  const Memory found(std::vector<Findings>(1)), formula(trial.formula), tensors(views);
  for (size_t i = 0; i < after.size(); ++i) {
    const bool is_result = arguments[i] != before[i].data();
    after[i].verify_guards(found.data<Findings>());
    tilewright_verify_fill<<<kBlocks, kCheckThreads, 0, kStream>>>(trial.recipes[i], arguments[i], is_result, found.data<Findings>(), 0);
  }
  workspace.memory.verify_guards(found.data<Findings>());
  tilewright_verify_bytes<<<kBlocks, kCheckThreads, 0, kStream>>>(workspace.memory.data(), workspace.zeroed_bytes, 0, found.data<Findings>(), 0);
  for (size_t i = 0; i < problem.judgements.size(); ++i) {
    Judgement job = problem.judgements[i];
    job.rules = trial.rules[i];
    job.c.data = arguments[job.result];
    job.formula = formula.data<Operation>();
    job.tensors = tensors.data<View>();
    job.findings = found.data<Findings>();
    tilewright_multiply<<<kBlocks, kCheckThreads, 0, kStream>>>(job);
  }
  must(cudaGetLastError(), "launching the check");
  Findings findings;
  copy_now(&findings, found.data(), sizeof findings);
  return findings;
}

// What is wrong with the call; empty if nothing is.
inline std::string fault_of(const Problem& problem, const Call& call, const Workspace& workspace) {
  const Judgement& first = problem.judgements[0];
  const Bits elements = first.batches * first.rows * first.columns * problem.judgements.size();
  bool judged = elements == 0;
  for (const Trial& trial : problem.trials) {
    const Findings findings = findings_of(problem, trial, call, workspace);
    if (findings.spoiled != kNothing) return "it wrote outside C, or left the workspace's counters other than zero";
    if (findings.wrong > 0) return std::to_string(findings.wrong) + (problem.judgements.size() > 1 ? " elements of the results" : " elements of C") + " are wrong on " + trial.name;
    judged = judged || findings.unjudged < elements;
  }
  return judged ? "" : "the formula overflows f32 or divides by zero in every element of C, so none was compared";
}
