#include "export/dispatch.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "language/syntax.h"

namespace tilewright::exporting {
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

}  // namespace

std::vector<Choice> rank_programs(std::span<const ScheduledProgram> programs) {
  struct Ranked {
    Choice choice;
    std::pair<bool, double> breadth;
    double volume = 1;
  };
  std::vector<Ranked> all;
  for (const ScheduledProgram& entry : programs) {
    const Workload& workload = entry.program.workload;
    Ranked ranked{{&entry, 0, listed_sizes(entry)}, {entry.fallback, 0}};
    std::vector<Sizes>& tuned_for = ranked.choice.tuned_for;
    for (const Axis axis : kAxes) {
      if (!workload.sizes[axis].dynamic) continue;
      // A kernel that names its sizes must not lose them to another that merely promises more.
      const Size size = tuned_for.empty() ? workload.sizes[axis] : Size{};
      ranked.breadth.second += std::log1p(static_cast<double>(size.max) / static_cast<double>(size.multiple));
      ranked.volume *= static_cast<double>(workload.sizes[axis].value);
    }
    if (std::ranges::count(tuned_for, workload.sample_sizes()) == 0)
      tuned_for.push_back(workload.sample_sizes());
    all.push_back(std::move(ranked));
  }
  std::ranges::stable_sort(all, {},
                           [](const Ranked& ranked) { return std::tie(ranked.breadth, ranked.volume); });
  std::vector<Choice> choices;
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i].choice.rank = i == 0 ? 0 : choices.back().rank + (all[i].breadth != all[i - 1].breadth ? 1 : 0);
    choices.push_back(std::move(all[i].choice));
  }
  return choices;
}

}  // namespace tilewright::exporting
