@KERNELS@// Every function here is static, as the kernels are, so that only those after this namespace can be seen from
// outside the file. An unnamed namespace would not do: nvcc gives it a name.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 177  // Not every helper is used.
namespace @NAME@_host {

struct Call {
@FIELDS@};

@HELPERS@
@PLANS@template <typename Prelude>
static cudaError_t run(Call call, const Prelude& prelude) {
@STRIDES@  const Plan plans[] = {
@DISPATCH@  };
  return dispatch(call, plans, prelude);
}

static cudaError_t run(const Call& call) { return run(call, [](const Call&) { return cudaSuccess; }); }

static int64_t workspace_bytes(int64_t b, int64_t m, int64_t n, int64_t k) {
  int64_t bytes = 0;
@SIZING@  return bytes;
}

@PACKING@}  // namespace @NAME@_host
#pragma nv_diagnostic pop

@INTERFACE@extern "C" @PROTOTYPE@ {
  return @NAME@_host::@RUN@({@ARGUMENTS@});
}

extern "C" @WORKSPACE_PROTOTYPE@ {
  return static_cast<size_t>(@NAME@_host::@WORKSPACE_BYTES@);
}
@PACKING_FUNCTIONS@