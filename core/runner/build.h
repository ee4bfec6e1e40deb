#pragma once

// From a request's text to a compiled kernel.

#include <optional>
#include <span>
#include <stop_token>

#include "gpu/compiler.h"
#include "gpu/script.h"
#include "ir/program.h"
#include "runner/compiler_pool.h"
#include "runner/messages.h"
#include "runner/tracing.h"

namespace tilewright {

struct Build {
  ir::Program program;
  std::vector<Knob> knobs;
  std::vector<AppliedStep> steps;
  Diagnostics warnings;
  int sm_count = 0;  ///< Of the card that it was made for.

  // Filled by compile_build.
  std::string arch;
  gpu::Binary binary;
  std::vector<std::string> symbols;
};

/// The request's arch, else the card's, else the default. `card` may be null.
Result<const Target*> choose_target(const Request& request, const gpu::Card* card);

/// Fails as Missing, in plain words, unless code for `target` can be compiled for the card.
Result<void> require_support(const gpu::Card& card, const Target& target);

/// Fails as Missing if the schedule is refused only because the card, whose target was taken, is too old for
/// it.
Result<Build> lower_request(const Request& request, const gpu::Card* card, const std::stop_token& stop = {},
                            const std::optional<TraceOptions>& tracing = {});

/// What NVRTC is to compile for, so that the card loads it. The card has an `arch`.
std::string own_architecture(const gpu::Card& card);

Result<void> compile_build(Build& build, std::string arch, CompilerPool& compilers, double seconds,
                           const std::stop_token& stop);

Result<CompileReport> report_on(const Build& build, const CompileOptions& options,
                                const std::stop_token& stop);

/// From the stamps of one call of a traced build. It lacks the date and the two times.
Result<trace::Trace> trace_of(const Build& build, const Request& request, const gpu::Card& card,
                              std::span<const std::uint32_t> words);

}  // namespace tilewright
