#include "cli/dispatch.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "cli/inputs.h"
#include "ir/call.h"
#include "jobs/export.h"

namespace tilewright::cli {
namespace {

/// At their own sizes, each labelled with its file.
std::vector<ScheduledProgram> launcher_of(const std::vector<Source>& sources, explore::Shape shape,
                                          const CardSpec& card) {
  shape.overrides.sizes = {};
  std::vector<ScheduledProgram> programs;
  for (const Source& source : sources) {
    const Input input = input_of(source, shape);
    programs.push_back(
        {.schedule = must(write_overrides(input.source.text, on_card(input.overrides, card)), input.source),
         .program = must(lower_input(input, card), input.source).lowered.program,
         .label = source.name});
  }
  return programs.size() > 1 ? must(jobs::with_last_resort(std::move(programs))) : programs;
}

std::set<std::array<std::int64_t, 4>> sizes_to_time(const std::vector<ScheduledProgram>& programs,
                                                    const Overrides& given) {
  std::set<std::array<std::int64_t, 4>> all;
  for (const ScheduledProgram& entry : programs) {
    if (entry.fallback) continue;
    std::vector<Sizes> own = range_ends(entry);
    if (own.empty()) own.push_back(entry.program.workload.sample_sizes());
    for (Sizes& sizes : own) {
      for (const Axis axis : kAxes) sizes[axis] = given.sizes[axis].value_or(sizes[axis]);
      all.insert(sizes.values);
    }
  }
  return all;
}

}  // namespace

std::vector<jobs::SweepPoint> dispatched_points(const std::vector<Source>& sources,
                                                const std::vector<explore::Shape>& shapes,
                                                const Options& options, const CardSpec& card) {
  std::map<std::tuple<std::string, std::optional<DataType>, std::string>, std::vector<ScheduledProgram>>
      launchers;
  std::vector<jobs::SweepPoint> points;
  for (const explore::Shape& shape : shapes) {
    std::vector<ScheduledProgram>& programs =
        launchers[{shape.problem_name(), shape.overrides.type, shape.overrides.layout}];
    if (programs.empty()) programs = launcher_of(sources, shape, card);
    const Router router(programs);
    for (const auto& values : sizes_to_time(programs, shape.overrides)) {
      const Sizes sizes{values};
      const std::vector<std::size_t> order = router.choose(sizes);
      const auto taker = std::ranges::find_if(order, [&](std::size_t index) {
        const ir::Program& program = programs[index].program;
        return ir::plan_call(program, ir::sample_arguments(program.workload, sizes), [](int) { return 1; })
            .has_value();
      });
      if (taker == order.end()) throw refusal("no kernel of these schedules takes " + sizes_text(sizes));
      const ScheduledProgram& entry = programs[*taker];
      Overrides at;
      for (const Axis axis : kAxes) at.sizes[axis] = sizes[axis];
      points.push_back({request_of({{entry.label, entry.schedule}, at}, options), entry.label, shape.name,
                        shape.count, shape.problem_name()});
    }
  }
  return points;
}

}  // namespace tilewright::cli
