#pragma once

// A formula as the steps that the rules run.

#include <functional>
#include <vector>

#include "check/portable/rules.h"
#include "ir/call.h"

namespace tilewright::check {

struct Operations {
  std::vector<Operation> steps;
  std::vector<const Formula*> parts;  ///< What each step computes.
};

/// A term with a scalar factor that is zero becomes the number 0. `read` gives the value of a tensor with no
/// axes.
Operations operations_of(const Workload& workload, const Formula& formula, const ir::Arguments& arguments,
                         const std::function<double(int tensor)>& read);

}  // namespace tilewright::check
