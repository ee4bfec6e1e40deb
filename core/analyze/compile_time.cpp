#include "analyze/compile_time.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tilewright::analyze {
namespace {

// What NVRTC 13.0 spends on a statement of unrolled code, relative to a branch. kSlowCost takes it about 5 s.
constexpr double kStatementCost = 0.1;
constexpr double kLocalMemoryCost = 3;
constexpr double kSlowCost = 3000;
constexpr std::int64_t kLargestInRegisters = 2048;

class UnrolledSize {
 public:
  explicit UnrolledSize(const Schedule& schedule) : schedule_(&schedule) {}

  /// `step` is the `unroll` to blame for there being that many copies, or -1.
  void add(const ir::Body& body, double copies, int step) {
    for (const ir::Stmt& stmt : body) {
      if (const auto* loop = stmt->as<ir::For>()) {
        const double factor = unroll_factor(*loop);
        const int own =
            factor > 1 && stmt->origin.loop >= 0 ? schedule_->nest.loops[stmt->origin.loop].unroll_step : -1;
        add(loop->body, copies * factor, step >= 0 ? step : own);
      } else if (const auto* branch = stmt->as<ir::If>()) {
        count(copies, 1, step);
        add(branch->then, copies, step);
        add(branch->otherwise, copies, step);
      } else if (stmt->as<ir::Comment>() == nullptr) {
        count(copies, uses_local_memory(stmt) ? kLocalMemoryCost : kStatementCost, step);
      }
    }
  }

  [[nodiscard]] Diagnostics warnings() const {
    if (cost_ < kSlowCost) return {};
    return {{blamed_ >= 0 ? schedule_->steps[blamed_].span : Span{},
             fmt::format(
                 "this kernel will compile slowly, perhaps for minutes: its loops unroll into {} statements; "
                 "unroll less, or give each thread a smaller tile",
                 with_commas(std::llround(std::min(statements_, 1e18)))),
             Severity::Warning}};
  }

 private:
  static double unroll_factor(const ir::For& loop) {
    if (loop.unroll == 0) return 1;
    const double trips =
        std::ceil((static_cast<double>(loop.end->range.max) - static_cast<double>(loop.begin->range.min)) /
                  static_cast<double>(std::max<std::int64_t>(loop.step->range.min, 1)));
    if (loop.unroll != ir::For::kFully) return std::min<double>(loop.unroll, trips);
    return loop.end.constant() ? trips : 1;
  }

  static bool uses_local_memory(const ir::Stmt& stmt) {
    bool uses = false;
    ir::visit_refs(stmt, [&](const ir::Ref& ref) {
      uses |= ref.buffer->scope == ir::Scope::Local &&
              ref.buffer->count * bytes_of(ref.buffer->element) > kLargestInRegisters;
    });
    return uses;
  }

  void count(double copies, double each, int step) {
    statements_ += copies;
    cost_ += copies * each;
    if (copies * each <= dearest_) return;
    dearest_ = copies * each;
    blamed_ = step;
  }

  const Schedule* schedule_;
  double statements_ = 0;
  double cost_ = 0;
  double dearest_ = 0;
  int blamed_ = -1;
};

}  // namespace

Diagnostics slow_compile_warnings(const Schedule& schedule, const ir::Program& program) {
  UnrolledSize size(schedule);
  for (const ir::Kernel& kernel : program.kernels) size.add(kernel.body, 1, -1);
  return size.warnings();
}

}  // namespace tilewright::analyze
