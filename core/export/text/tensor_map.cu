static inline decltype(&cuTensorMapEncodeTiled) find_encoder() {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault, nullptr);
#else
  cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault, nullptr);
#endif
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

static inline cudaError_t encode(void* map, const void* data, const Gpu& gpu, const TensorMapShape& shape) {
  static const auto encoder = find_encoder();
  if (encoder == nullptr) return cudaErrorInsufficientDriver;
  const CUresult result = encode_tensor_map(encoder, gpu.sm, shape, data, static_cast<CUtensorMap*>(map));
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}
