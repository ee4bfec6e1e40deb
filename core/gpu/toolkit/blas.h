#pragma once

#include <memory>

#include "gpu/gemm.h"
#include "gpu/toolkit/context.h"

namespace tilewright::gpu {

Library describe_cublas();

/// One way to have cuBLAS compute a product. It must not outlive its Blas.
struct BlasChoice {
  std::string name;
  Call call;
};

class Blas {
 public:
  explicit Blas(const Context& context);
  ~Blas();
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;

  /// cublasGemmEx and cublasLt's top 8, all summing in f32 or i32. A call that cuBLAS turns down throws an
  /// Error.
  [[nodiscard]] std::vector<BlasChoice> choices(const Gemm& gemm) const;

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

}  // namespace tilewright::gpu
