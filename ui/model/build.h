#pragma once

#include <QString>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "cuda/emit.h"
#include "lower/lower.h"
#include "target/card.h"

namespace tilewright::ui {

/// Everything that the compiler makes of one text, as far as it got.
struct Build {
  std::string text;
  CardSpec card;                           ///< That it was made for.
  std::optional<std::vector<Knob>> knobs;  ///< These two may be known though a step is refused.
  std::optional<Workload> workload;
  std::optional<Schedule> schedule;
  ir::Listing nest;  ///< There whenever `schedule` is.
  std::optional<ir::Program> program;
  CudaSource cuda;  ///< There whenever `program` is.
  Diagnostics diagnostics;

  [[nodiscard]] const ir::Kernel& main_kernel() const { return program->kernels[program->main_kernel]; }
};

using BuildPtr = std::shared_ptr<const Build>;

BuildPtr build(std::string text, const CardSpec& card);

/// Why `text` with those overrides gives no kernel, or nothing if it gives one.
std::optional<std::string> refusal_of(const std::string& text, Overrides overrides, const CardSpec& card);

/// One stop of the step slider.
struct Frame {
  QString title;
  ir::Listing listing;
};

/// The plain nest, the nest after each step, the finished nest, and then the kernel after each pass.
std::vector<Frame> replay(const Build& built, const std::stop_token& stop);

/// The index of the finished nest among those frames.
inline int home_frame(const Build& built) { return static_cast<int>(built.schedule->steps.size()) + 1; }

}  // namespace tilewright::ui
