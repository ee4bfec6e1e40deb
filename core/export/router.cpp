#include "export/router.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>

#include "ir/call.h"
#include "language/syntax.h"

namespace tilewright {
namespace {

/// The i-th numbers of the lists belong to one problem. A shorter list repeats its last.
std::vector<Sizes> listed_sizes(const ScheduledProgram& entry) {
  PerAxis<std::vector<std::int64_t>> lists;
  std::size_t count = 0;
  for (const language::SizeStatement& statement : language::parse(entry.schedule).sizes) {
    for (const Axis axis : kAxes) {
      if (statement.axis.text == name_of(axis)) lists[axis] = statement.tuned;
    }
    count = std::max(count, statement.tuned.size());
  }
  std::vector<Sizes> listed(count, entry.program.workload.sample_sizes());
  for (std::size_t i = 0; i < count; ++i) {
    for (const Axis axis : kAxes) {
      if (!lists[axis].empty()) listed[i][axis] = lists[axis][std::min(i, lists[axis].size() - 1)];
    }
  }
  return listed;
}

/// As the launcher's `distance`.
double distance_to(const std::vector<Sizes>& tuned_for, const Sizes& sizes) {
  double nearest = HUGE_VAL;
  for (const Sizes& tuned : tuned_for) {
    double factor = 1;
    for (const Axis axis : kAxes) {
      factor *= static_cast<double>(std::max<std::int64_t>({sizes[axis], tuned[axis], 1})) /
                static_cast<double>(std::max<std::int64_t>(std::min(sizes[axis], tuned[axis]), 1));
    }
    nearest = std::min(nearest, factor);
  }
  return nearest;
}

struct RankedChoice {
  exporting::Choice choice;
  std::tuple<bool, double, std::int64_t> breadth;
  double volume = 1;
};

/// `names_sizes`: it must not lose those to another kernel that merely promises more.
RankedChoice ranked(exporting::Choice choice, bool names_sizes) {
  const Workload& workload = choice.entry->program.workload;
  double breadth = 0;
  double volume = 1;
  for (const Axis axis : kAxes) {
    if (!workload.sizes[axis].dynamic || (choice.range && axis == choice.axis)) continue;
    const Size size = names_sizes ? Size{} : workload.sizes[axis];
    breadth += std::log1p(static_cast<double>(size.max) / static_cast<double>(size.multiple));
    volume *= static_cast<double>(workload.sizes[axis].value);
  }
  const std::tuple key(choice.entry->fallback, breadth,
                       choice.range ? choice.range->last - choice.range->first + 1 : 0);
  return {std::move(choice), key, volume};
}

}  // namespace

std::optional<ServedRanges> served_ranges(const std::string& schedule) {
  for (const language::SizeStatement& statement : language::parse(schedule).sizes) {
    for (const Axis axis : kAxes) {
      if (statement.axis.text == name_of(axis) && !statement.serves.empty())
        return ServedRanges{axis, statement.serves};
    }
  }
  return std::nullopt;
}

std::vector<Sizes> range_ends(const ScheduledProgram& entry) {
  const auto [axis, ranges] = served_ranges(entry.schedule).value_or(ServedRanges{});
  const std::int64_t multiple = entry.program.workload.sizes[axis].multiple;
  std::vector<Sizes> ends;
  for (const language::Range& range : ranges) {
    const std::int64_t first = (std::max<std::int64_t>(range.first, 1) + multiple - 1) / multiple * multiple;
    const std::int64_t last = range.last - (range.last % multiple);
    if (first < last) ends.emplace_back(entry.program.workload.sample_sizes())[axis] = first;
    ends.emplace_back(entry.program.workload.sample_sizes())[axis] = last;
  }
  return ends;
}

std::vector<exporting::Choice> exporting::rank_programs(std::span<const ScheduledProgram> programs) {
  std::vector<RankedChoice> all;
  for (const ScheduledProgram& entry : programs) {
    const Sizes sample = entry.program.workload.sample_sizes();
    const auto [axis, ranges] = served_ranges(entry.schedule).value_or(ServedRanges{});
    for (const language::Range& range : ranges) all.push_back(ranked({&entry, 0, {}, range, axis}, false));
    std::vector<Sizes> tuned_for = listed_sizes(entry);
    std::ranges::copy(range_ends(entry), std::back_inserter(tuned_for));
    const bool names_sizes = !tuned_for.empty();
    if (ranges.empty() && std::ranges::count(tuned_for, sample) == 0) tuned_for.push_back(sample);
    all.push_back(ranked({&entry, 0, std::move(tuned_for), std::nullopt, axis}, names_sizes));
  }
  std::ranges::stable_sort(all, {},
                           [](const RankedChoice& each) { return std::tie(each.breadth, each.volume); });
  std::vector<Choice> choices;
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i].choice.rank = i == 0 ? 0 : choices.back().rank + (all[i].breadth != all[i - 1].breadth ? 1 : 0);
    choices.push_back(std::move(all[i].choice));
  }
  return choices;
}

Router::Router(std::span<const ScheduledProgram> programs)
    : programs_(programs), choices_(exporting::rank_programs(programs)) {}

std::vector<std::size_t> Router::choose(const Sizes& sizes) const {
  std::vector<std::tuple<int, double, std::size_t>> open;
  for (std::size_t i = 0; i < choices_.size(); ++i) {
    const exporting::Choice& choice = choices_[i];
    const auto is_allowed = [&](Axis axis) {
      return allows(ir::rule_for(choice.entry->program.workload.sizes[axis]), sizes[axis]);
    };
    if ((!choice.range || choice.range->holds(sizes[choice.axis])) && std::ranges::all_of(kAxes, is_allowed))
      open.emplace_back(choice.rank, choice.range ? 1 : distance_to(choice.tuned_for, sizes), i);
  }
  std::ranges::sort(open);
  std::vector<std::size_t> order;
  for (const auto& [rank, distance, row] : open) {
    const auto index = static_cast<std::size_t>(choices_[row].entry - programs_.data());
    if (std::ranges::count(order, index) == 0) order.push_back(index);
  }
  return order;
}

}  // namespace tilewright
