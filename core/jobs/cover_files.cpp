// A cover's way in and out: its range, its shapes and its files.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "explore/shapes/cells.h"
#include "export/router.h"
#include "jobs/cover.h"
#include "lower/lower.h"
#include "support/file.h"

namespace tilewright::jobs {

Result<CoverRange> parse_cover_range(std::string_view text) {
  const auto refuse = [&](const std::string& why) {
    return fail(FailureKind::Refused, fmt::format("cannot cover '{}': {}", text, why));
  };
  const std::vector<std::string_view> sides = explore::split_at(text, '=');
  const std::optional<Axis> axis = sides.size() == 2 ? parse_axis(sides[0]) : std::nullopt;
  if (!axis) return refuse("give one of b, m, n and k, and its range, as in m=1..4096");
  const Result<std::vector<language::Range>> ranges = language::parse_ranges(sides[1]);
  if (!ranges) return refuse(ranges.error().message());
  const language::Range range = ranges->front();
  if (ranges->size() > 1) return refuse("give one range, as in m=1..4096");
  if (range.first == range.last)
    return refuse("that is one size; tune it with --size, or give one range, as in m=1..4096");
  if (range.last > kDefaultMaxSize)
    return refuse("a range ends at " + with_commas(kDefaultMaxSize) + " at most");
  return CoverRange{*axis, range};
}

std::vector<explore::Shape> shapes_to_cover(const std::vector<explore::Shape>& shapes, Axis axis) {
  PerAxis<bool> dynamic;
  dynamic[axis] = true;
  std::vector<explore::Shape> distinct;
  for (const std::vector<std::size_t>& group : group_shapes(shapes, dynamic))
    distinct.push_back(shapes[group[0]]);
  return distinct;
}

std::vector<Cover> covers_in(const Results& results) {
  std::vector<Cover> covers;
  std::map<std::string, std::size_t> places;
  for (const ResultRow& row : results.rows) {
    const std::optional<ServedRanges> served = served_ranges(row.text);
    if (!served) continue;
    const Measurement& measured = row.measurement;
    std::string key = fmt::format("{}\n{} {}", row.problem, measured.dtype, measured.layout);
    for (const Axis axis : kAxes)
      key += axis == served->axis ? " any" : fmt::format(" {}", measured.sizes[axis]);
    const auto [place, is_new] = places.try_emplace(key, covers.size());
    if (is_new) covers.push_back({{served->axis, served->ranges.front()}, row, Evidence::Confirmed});
    Cover& cover = covers[place->second];
    const auto kernel = static_cast<std::size_t>(
        std::ranges::find(cover.kernels, row.text, &CoverKernel::text) - cover.kernels.begin());
    if (kernel == cover.kernels.size())
      cover.kernels.push_back({row.source, row.text, measured.knobs, served->ranges});
    language::Range& whole = cover.wanted.range;
    whole = {std::min(whole.first, served->ranges.front().first),
             std::max(whole.last, served->ranges.back().last)};
    cover.points.push_back({kernel, row});
  }
  for (Cover& cover : covers) {
    std::ranges::stable_sort(cover.points, {}, [&](const CoverPoint& point) {
      return point.row.measurement.sizes[cover.wanted.axis];
    });
  }
  return covers;
}

Result<std::vector<ScheduledProgram>> programs_of(const Cover& cover, const Target& target) {
  std::vector<ScheduledProgram> programs;
  for (const CoverKernel& kernel : cover.kernels) {
    Result<Lowered> lowered = read_schedule(kernel.text).and_then([&](const Schedule& schedule) {
      return lower(schedule, target);
    });
    if (!lowered) return tl::unexpected(lowered.error());
    programs.push_back(
        {kernel.text, std::move(lowered->program), fmt::format("kernel {}", programs.size() + 1)});
  }
  return programs;
}

std::string cover_file_name(const Cover& cover, std::size_t kernel) {
  const ResultRow& row = cover.problem;
  std::string sizes;
  for (const Axis axis : kAxes) {
    const auto [first, last] = cover.wanted.range;
    if (axis == cover.wanted.axis) {
      sizes += fmt::format("x{}{}-{}", name_of(axis), first, last);
    } else if (axis != Axis::B || row.measurement.sizes[axis] != 1) {
      sizes += fmt::format("x{}", row.measurement.sizes[axis]);
    }
  }
  std::string labels;
  for (const std::string& label : {row.name, stem_of(row.problem)})
    labels += label.empty() ? "" : launcher_name(label) + "_";
  return fmt::format("{}{}_{}_{}_{}.tw", labels, sizes.substr(1), row.measurement.dtype,
                     row.measurement.layout, kernel + 1);
}

Result<void> save_cover(Cover& cover, const std::string& folder) {
  if (cover.kernels.empty()) return {};
  if (Result<void> made = make_folders(folder); !made) return made;
  std::string note;
  if (cover.evidence == Evidence::Estimate)
    note = "# These knobs and ranges are the cost model's estimate; they were not measured.\n";
  if (cover.evidence == Evidence::Quick)
    note = "# The search was stopped before it had confirmed these ranges.\n";
  for (std::size_t i = 0; i < std::max<std::size_t>(kMostCoverKernels, cover.kernels.size()); ++i) {
    const std::string path = (std::filesystem::path(folder) / cover_file_name(cover, i)).string();
    if (i < cover.kernels.size()) {
      if (Result<void> saved = save_file(path, note + cover.kernels[i].text); !saved) return saved;
      cover.kernels[i].path = path;
    } else if (std::error_code error; !std::filesystem::remove(path, error) && error) {
      return fail(FailureKind::Refused,
                  fmt::format("cannot remove {}, of an earlier cover: {}", path, error.message()));
    }
  }
  for (CoverPoint& point : cover.points) point.row.schedule_path = cover.kernels[point.kernel].path;
  return {};
}

}  // namespace tilewright::jobs
