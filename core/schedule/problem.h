#pragma once

// A problem is what is computed, apart from how: tensors, scalars, a formula, and perhaps sizes. It is put
// into a schedule as text, so that whatever runs, stores or exports the result needs no other file.

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/workload.h"
#include "support/embedded.h"
#include "support/result.h"
#include "target/target.h"

namespace tilewright {

/// The files of samples/problems, in the order of their names.
std::vector<EmbeddedFile> builtin_problems();

/// The problem `C = A @ B` with operands of that type. C has it too, but for f32 after tf32 and bf16 after 8
/// bits.
std::string plain_product(DataType type, std::string_view layout = "nn");

struct ProblemFile {
  std::string name;  ///< A built-in problem's name, or a path.
  std::string text;
};

/// The built-in problem of that name, else the file at that path, which is taken from `folder` if relative.
Result<ProblemFile> find_problem(const std::string& name, const std::string& folder = {});

/// A problem file's warnings, or its errors.
Result<Diagnostics> check_problem(std::string_view problem);

struct ProblemPlacement {
  bool add_batch = false;   ///< The sizes will have a b above 1, whether or not the problem has that axis.
  bool keep_lines = false;  ///< No line of the schedule moves, so that diagnostics point into its file.
};

/// `schedule`, computing what `problem` does, which may be another schedule. Only the sizes that the problem
/// lacks stay. Steps lose the loop b if the problem has no batch, and a knob or loop that has the name of one
/// of the problem's tensors or scalars is renamed. It fails if the problem's declarations are refused.
Result<std::string> write_problem(std::string_view schedule, std::string_view problem,
                                  const ProblemPlacement& placement = {});

/// The knobs on which a schedule's tensors, scalars, formula or sizes depend.
std::set<std::string> problem_knobs(std::string_view schedule);

/// The architecture that a schedule's `arch` statement names, or null.
const Target* declared_target(std::string_view schedule);

}  // namespace tilewright
