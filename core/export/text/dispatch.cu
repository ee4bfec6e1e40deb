// One schedule's kernels. It has a row for each range that it serves, and one for all else that it can take.
struct Plan {
  bool (*accepts)(const Call&);
  cudaError_t (*run)(const Call&, const Gpu&);
  int sm;           // The architecture that it was made for.
  int rank;         // The fewer sizes it takes, the lower.
  double distance;  // From the sizes that it was tuned for.
  bool in_range;
};

// The factor by which the call differs from the nearest of those b, m, n and k.
template <int count>
static double distance(const Call& call, const int64_t (&tuned_for)[count][4]) {
  const int64_t sizes[] = {call.b, call.m, call.n, call.k};
  double nearest = 1e300;
  for (const auto& tuned : tuned_for) {
    double factor = 1;
    for (int i = 0; i < 4; ++i) factor *= double(max(max(sizes[i], tuned[i]), 1)) / double(max(min(sizes[i], tuned[i]), 1));
    if (factor < nearest) nearest = factor;
  }
  return nearest;
}

// Runs the best plan that takes the call and suits the current GPU. A last-resort kernel has no architecture.
// `prelude` queues what must come before the plan's kernels.
template <int count, typename Prelude>
static cudaError_t dispatch(const Call& call, const Plan (&plans)[count], const Prelude& prelude) {
  bool open[count];
  bool taken = false;
  for (int i = 0; i < count; ++i) {
    open[i] = plans[i].in_range && plans[i].accepts(call);
    taken = taken || open[i];
  }
  if (!taken) return cudaErrorInvalidValue;
  if (call.b == 0 || call.m == 0 || call.n == 0) return cudaSuccess;
  Gpu gpu{};
  if (const cudaError_t error = find_current(&gpu)) return error;
  if (const cudaError_t error = prelude(call)) return error;
  const auto is_better = [&](const Plan& one, const Plan& other) {
    if ((one.sm == gpu.sm) != (other.sm == gpu.sm)) return one.sm == gpu.sm;
    return one.rank != other.rank ? one.rank < other.rank : one.distance < other.distance;
  };
  for (;;) {
    int best = -1;
    for (int i = 0; i < count; ++i) {
      if (open[i] && (best < 0 || is_better(plans[i], plans[best]))) best = i;
    }
    if (best < 0) return cudaErrorNoKernelImageForDevice;
    if (const cudaError_t error = plans[best].run(call, gpu); error != kTryAnother) return error;
    open[best] = false;
  }
}
