// Puts a launcher's choices into words.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "export/router.h"
#include "export/text.h"
#include "ir/expr_printer.h"
#include "language/spelling.h"

namespace tilewright {
namespace {

using language::Range;

/// The user's kernels that take the same sizes along all axes but one.
struct Family {
  std::string others;  ///< "n = 64, any k"
  std::vector<const ScheduledProgram*> members;
};

std::string size_phrase(Axis axis, const Size& size) {
  if (!size.dynamic) return fmt::format("{} = {}", name_of(axis), size.value);
  return fmt::format("any {}{}{}", name_of(axis),
                     size.multiple > 1 ? fmt::format(" in multiples of {}", size.multiple) : "",
                     size.max < kDefaultMaxSize ? fmt::format(" up to {}", size.max) : "");
}

std::vector<Family> families_of(std::span<const ScheduledProgram> programs, Axis along) {
  std::vector<Family> families;
  for (const ScheduledProgram& entry : programs) {
    if (entry.fallback) continue;
    std::vector<std::string> parts;
    for (const Axis axis : kAxes) {
      const Size& size = entry.program.workload.sizes[axis];
      if (axis != along && (axis != Axis::B || size.dynamic || size.value != 1))
        parts.push_back(size_phrase(axis, size));
    }
    const std::string others = exporting::join(parts);
    const auto family = std::ranges::find(families, others, &Family::others);
    (family == families.end() ? families.emplace_back(Family{others, {}}) : *family)
        .members.push_back(&entry);
  }
  return families;
}

/// The parts of `whole` that lie in none of `ranges`.
std::vector<Range> outside(std::vector<Range> ranges, Range whole) {
  std::ranges::sort(ranges);
  std::vector<Range> rest;
  for (const Range& range : ranges) {
    if (range.first > whole.first && whole.first <= whole.last)
      rest.push_back({whole.first, std::min(range.first - 1, whole.last)});
    whole.first = std::max(whole.first, range.last + 1);
  }
  if (whole.first <= whole.last) rest.push_back(whole);
  return rest;
}

std::string open_ranges_text(std::vector<Range> ranges) {
  if (ranges.back().last < kDefaultMaxSize) return language::ranges_text(ranges);
  ranges.back().last = ranges.back().first;
  return language::ranges_text(ranges) + " and up";
}

/// Whether `wide` takes all that `narrow` does, along all axes but one.
bool takes_as_much(const Workload& wide, const Workload& narrow, Axis along) {
  return std::ranges::all_of(kAxes, [&](Axis axis) {
    const Size& one = wide.sizes[axis];
    const Size& other = narrow.sizes[axis];
    if (axis == along || !one.dynamic) return axis == along || (!other.dynamic && one.value == other.value);
    return (other.dynamic ? other.max : other.value) <= one.max &&
           (other.dynamic ? other.multiple : other.value) % one.multiple == 0;
  });
}

void describe_ranges(const Family& family, Axis axis, const Target& target, Routing& routing) {
  std::vector<std::pair<Range, const ScheduledProgram*>> stated;
  std::int64_t multiple = 0;
  for (const ScheduledProgram* entry : family.members) {
    const std::optional<ServedRanges> served = served_ranges(entry->schedule);
    if (!served || served->axis != axis || entry->program.target.name != target.name) continue;
    routing.served.push_back(fmt::format("{} = {} at {}: {}", name_of(axis),
                                         language::ranges_text(served->ranges), family.others, entry->label));
    for (const Range& range : served->ranges) stated.emplace_back(range, entry);
    const std::int64_t own = entry->program.workload.sizes[axis].multiple;
    multiple = multiple == 0 ? own : std::min(multiple, own);
  }
  if (stated.empty()) return;
  std::ranges::stable_sort(stated, {}, [](const auto& each) { return each.first.first; });
  std::vector<Range> all;
  std::set<std::pair<const ScheduledProgram*, const ScheduledProgram*>> told;
  auto furthest = stated.front();
  for (const auto& [range, entry] : stated) {
    if (!all.empty() && range.first <= furthest.first.last && told.emplace(furthest.second, entry).second) {
      routing.warnings.push_back(fmt::format(
          "{} and {} both serve {} = {}; where ranges overlap, the kernel of the shorter one runs",
          furthest.second->label, entry->label, name_of(axis),
          language::ranges_text({{range.first, std::min(range.last, furthest.first.last)}})));
    }
    if (range.last > furthest.first.last) furthest = {range, entry};
    all.push_back(range);
  }
  std::vector<Range> gaps = outside(all, {all.front().first, furthest.first.last});
  std::erase_if(gaps, [&](const Range& gap) { return gap.last - (gap.last % multiple) < gap.first; });
  if (gaps.empty()) return;
  routing.warnings.push_back(
      fmt::format("no schedule serves {} = {} at {}; such a call goes to the nearest kernel that can take "
                  "it, if there is one",
                  name_of(axis), language::ranges_text(gaps), family.others));
}

void describe_left_sizes(std::span<const ScheduledProgram> programs, const Family& family, Axis axis,
                         Routing& routing) {
  std::vector<Range> taken;
  std::set<std::string> exceptions;
  for (const ScheduledProgram& entry : programs) {
    const Size& size = entry.program.workload.sizes[axis];
    if (entry.fallback || !takes_as_much(entry.program.workload, family.members[0]->program.workload, axis))
      continue;
    if (size.dynamic && size.multiple > 1) {
      exceptions.insert(size_phrase(axis, size));
    } else {
      taken.push_back(size.dynamic ? Range{0, size.max} : Range{size.value, size.value});
    }
  }
  const std::vector<Range> left = outside(taken, {1, kDefaultMaxSize});
  if (left.empty()) return;
  routing.left_over.push_back(fmt::format("{} = {} at {}{}{}", name_of(axis), open_ranges_text(left),
                                          family.others, exceptions.empty() ? "" : ", except ",
                                          exporting::join({exceptions.begin(), exceptions.end()}, " or ")));
}

void describe_conditions(std::span<const ScheduledProgram> programs, Axis along, Routing& routing) {
  std::set<std::string> conditions;
  int alignment = 0;
  PerAxis<bool> limited;
  for (const ScheduledProgram& entry : programs) {
    if (entry.fallback) continue;
    const ir::Plan& plan = entry.program.plan;
    for (const ir::Requirement& requirement : plan.requirements)
      conditions.insert(ir::to_string(requirement.holds));
    for (const ir::TensorArgument& tensor : plan.tensors) {
      if (tensor.alignment > bytes_of(tensor.buffer->element))
        alignment = std::max(alignment, tensor.alignment);
    }
    for (const Axis axis : kAxes) {
      const Size& size = entry.program.workload.sizes[axis];
      const bool is_open =
          size.dynamic && size.multiple == 1 && size.max >= entry.program.workload.usual_max(axis);
      limited[axis] = limited[axis] || (!is_open && (axis != Axis::B || entry.program.workload.has_b()));
    }
  }
  std::vector<std::string_view> axes;
  for (const Axis axis : kAxes) {
    if (axis != along && limited[axis]) axes.push_back(name_of(axis));
  }
  if (!axes.empty()) routing.left_over.push_back("any other " + language::listed(axes, "or"));
  if (alignment > 0)
    routing.left_over.push_back(
        fmt::format("pointers that lack the alignment that a kernel needs, up to {} bytes", alignment));
  if (!conditions.empty()) {
    routing.left_over.push_back("calls that break a kernel's conditions: " +
                                exporting::join({conditions.begin(), conditions.end()}, "; "));
  }
}

}  // namespace

Routing describe_routing(std::span<const ScheduledProgram> programs) {
  Routing routing;
  std::vector<Axis> ranged;
  for (const ScheduledProgram& entry : programs) {
    const std::optional<ServedRanges> served = served_ranges(entry.schedule);
    if (served && std::ranges::count(ranged, served->axis) == 0) ranged.push_back(served->axis);
  }
  for (const Axis axis : ranged) {
    for (const Family& family : families_of(programs, axis)) {
      for (const Target& target : all_targets()) describe_ranges(family, axis, target, routing);
    }
  }
  const Axis along = ranged.empty() ? Axis::M : ranged.front();
  for (const Family& family : families_of(programs, along))
    describe_left_sizes(programs, family, along, routing);
  describe_conditions(programs, along, routing);
  return routing;
}

}  // namespace tilewright
