#ifdef __CUDA_ARCH_LIST__
constexpr int kCompiledFor[] = {__CUDA_ARCH_LIST__};  // In rising order.
static_assert(kCompiledFor[sizeof kCompiledFor / sizeof(int) - 1] >= @OLDEST@0, "Compile this file with @OPTIONS@");
#endif

