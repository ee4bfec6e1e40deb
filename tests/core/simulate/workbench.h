#pragma once

#include <string>

#include "ir/build.h"
#include "simulate/simulate.h"

namespace tilewright::simulate {

/// A one-kernel program for C[m, n] = A[m, k] · B[n, k]ᵀ, whose body a test writes by hand.
struct Workbench {
  Workbench(DataType type, std::int64_t m, std::int64_t n, std::int64_t k, int threads);

  ir::Kernel& kernel() { return program.kernels.front(); }
  /// Placed after the others.
  ir::Buffer shared(std::string name, DataType element, std::int64_t count);
  /// Declared at the end of the body so far.
  ir::Buffer local(std::string name, DataType element, std::int64_t count);
  ir::Buffer scratch(std::string name, DataType element, std::int64_t count);
  int tensor_map(ir::TensorMap map);
  void add(const ir::Body& body) { ir::operator+=(kernel().body, body); }

  [[nodiscard]] check::CheckReport report(const Options& options = {.check = {.infinities = true}}) const;
  /// "ok", or the fault's kind and message.
  [[nodiscard]] std::string verdict() const;

  ir::Program program;
  ir::Buffer a;
  ir::Buffer b;
  ir::Buffer c;
  ir::Expr thread;
  ir::Expr block = ir::make_builtin(ir::Builtin::BlockX, {0, 1 << 30});
};

inline ir::Body sync(ir::Sync::Kind kind, int count = 0) { return ir::statement(ir::Sync{kind, count}); }
inline ir::Body barrier() { return ir::statement(ir::Barrier{}); }
inline ir::Body put(const ir::Buffer& buffer, const ir::Expr& index, const ir::Expr& value) {
  return ir::statement(ir::Store{{buffer, index}, {value}});
}
inline ir::Body only_if(bool wanted, const ir::Body& body) { return wanted ? body : ir::Body{}; }

/// At the sample sizes. Throws if nothing ran.
check::CheckReport report_on(const ir::Program& program, const Options& options);
std::string verdict_of(const check::CheckReport& report);

}  // namespace tilewright::simulate
