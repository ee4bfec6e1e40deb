#pragma once

// Everything in a schedule but its steps. Errors go to the scope, and reading goes on.

#include <optional>
#include <vector>

#include "schedule/schedule.h"
#include "schedule/scope.h"

namespace tilewright {

/// Null without an `arch` statement.
const Target* read_arch(const Scope& scope);

/// Defines the knobs.
std::vector<Knob> read_knobs(Scope& scope, const Overrides& overrides);

/// These two may ask about the workload.
void read_lets(Scope& scope);
void check_requirements(Scope& scope);

struct Declarations {
  /// Well-formed even after an error: a plain product stands in for what was refused.
  Workload workload;
  PerAxis<bool> size_known;
  bool tensors_known = true;  ///< Of A, B and C.
  bool batch_added = false;   ///< By an override.
};

/// Defines the tensors and scalars, and reads the sizes and the formula.
Declarations read_declarations(Scope& scope, const Overrides& overrides);

/// Reads `value` and `compute` into the workload, which has its tensors and scalars.
void read_formula(Scope& scope, Workload& workload);

/// The value of a constant such as `-0.5` or `1.0 / 8`.
float evaluate_real(const language::Expression& expression, const Scope& scope);

}  // namespace tilewright
