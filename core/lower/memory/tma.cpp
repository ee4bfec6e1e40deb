#include "lower/memory/tma.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "ir/packing.h"

namespace tilewright::lowering {

using namespace ir;  // NOLINT(*-using-namespace)

namespace {

constexpr std::int64_t kLongestBoxSide = 256;
constexpr std::int64_t kLongestStrideBytes = std::int64_t{1} << 40;
constexpr int kUnitBytes = 16;

bool is_box_side(const TileKernel& kernel, const BoxRequest& request, const Dimension& dimension,
                 std::int64_t run, int unit) {
  const View& tensor = kernel.views[request.tensor];
  // A store can leave out a whole box, but no part of one that lies within the tensor.
  if (request.is_store && run > 1) {
    const Expr lane = counter("e", run);
    LoopValues values = request.point.values;
    dimension.assign(counter("start", dimension.extent(), run) + lane, values);
    if (uses(kernel.tree().avoids_overruns(tensor.axes, values), lane)) return false;
  }
  return is_run(kernel, tensor, dimension, request.point.values, run, unit);
}

/// The longest run that divides `limit` and is a multiple of `granule`, or 0.
std::int64_t longest_run(const TileKernel& kernel, const BoxRequest& request, const Dimension& dimension,
                         std::int64_t limit, int granule, int unit) {
  for (std::int64_t run = std::min(limit, kLongestBoxSide) / granule * granule; run > 0; run -= granule) {
    if (limit % run == 0 && is_box_side(kernel, request, dimension, run, unit)) return run;
  }
  return 0;
}

std::string way_out(const BoxRequest& request) {
  return request.is_store ? "store with vector=N" : "use via=async";
}

/// Refuses a shift along `axis` whose last tile starts within a run of `unit`.
void require_whole_shift(const TileKernel& kernel, const BoxRequest& request, Axis axis, int unit) {
  const Nest& nest = kernel.nest();
  const Split* split = nest.first_split(axis);
  if (split == nullptr || !split->last_start.defined()) return;
  const std::int64_t tile = nest.tile_of(*split);
  if (tile % unit == 0 || (nest.sizes[axis] % tile).is(0)) return;
  kernel.refuse(
      nest.loops[split->pieces.front()].step,
      fmt::format(
          "TMA moves {0} in runs of {1} along {2}, and this shifted tile is {3} wide; shift a tile that is "
          "a multiple of {1} wide, or drop tail=shift",
          request.name, unit, name_of(axis), tile));
}

void require_aligned(const TileKernel& kernel, const BoxRequest& request, const Expr& pitch, Plan& plan,
                     Report& report) {
  const View& tensor = kernel.views[request.tensor];
  const int unit = elements_in(kUnitBytes, tensor.type);
  const Expr holds = equal(pitch % unit, 0);
  const std::int64_t sample = kernel.at_sample(pitch);
  if (bytes_for(sample, tensor.type) >= kLongestStrideBytes) {
    report.error(
        kernel.span_of(request.step),
        fmt::format("TMA needs the rows of {} less than 2⁴⁰ bytes apart; {}", tensor.name, way_out(request)));
  }
  if (holds.is(1)) return;
  const bool is_strided = !tensor.strides.empty();
  const std::string actual =
      sample % unit == 0
          ? ""
          : fmt::format(" ({} {} makes them {} B)",
                        is_strided ? "a stride of" : std::string(name_of(tensor.axes.back())) + " =", sample,
                        with_commas(bytes_for(sample, tensor.type)));
  std::string repack =
      request.is_store
          ? ""
          : fmt::format(", put cache_read({}, global) above this line to repack it", tensor.name);
  if (packing_of(kernel.workload(), tensor.tensor)) repack = ", add pack_constants() to pad them once";
  const std::string message = fmt::format(
      "TMA needs the rows of {} a multiple of 16 bytes apart{}; make {} a multiple of {}{}, or {}",
      tensor.name, actual, is_strided ? "the stride" : name_of(tensor.axes.back()), unit, repack,
      way_out(request));
  if (holds.is(0)) return report.error(kernel.span_of(request.step), message);
  plan.requirements.push_back({holds, message, kernel.span_of(request.step)});
}

/// What TMA needs to be multiples of 16 bytes.
std::vector<Expr> pitches_of(const View& tensor) {
  if (tensor.axes.size() == 1) return {};
  return tensor.strides.empty() ? std::vector{tensor.row_pitch} : tensor.strides;
}

}  // namespace

bool always_suits_tma(const TileKernel& kernel, const BoxRequest& request) {
  const View& tensor = kernel.views[request.tensor];
  const auto is_aligned = [&](const Expr& pitch) {
    return (pitch % elements_in(kUnitBytes, tensor.type)).is(0);
  };
  const auto has_32_bits = [&](Axis axis) { return kernel.nest().sizes[axis]->range.max <= kDefaultMaxSize; };
  return kernel.target().has_tma && std::ranges::all_of(pitches_of(tensor), is_aligned) &&
         std::ranges::all_of(tensor.axes, has_32_bits) && has_runs(kernel, request);
}

bool has_runs(const TileKernel& kernel, const BoxRequest& request) {
  const int unit = elements_in(kUnitBytes, kernel.views[request.tensor].type);
  return longest_run(kernel, request, request.shape.dimensions.back(), request.columns, unit, unit) > 0;
}

Geometry geometry_for_boxes(const TileKernel& kernel, const BoxRequest& request) {
  using Swizzle = BoxRequest::Swizzle;
  const View& tensor = kernel.views[request.tensor];
  const int unit = elements_in(kUnitBytes, tensor.type);
  const Dimension& across = request.shape.dimensions.back();
  const std::vector<Dimension>& dimensions = request.shape.dimensions;
  const Dimension down = dimensions.size() > 1 ? dimensions[dimensions.size() - 2] : Dimension{};
  if (across.axis != tensor.axes.back()) {
    kernel.refuse(
        request.step,
        fmt::format("{} must lie along {}, but {} is contiguous along {} and TMA cannot transpose; {}",
                    request.name, name_of(across.axis), tensor.name, name_of(tensor.axes.back()),
                    request.is_store ? way_out(request) : "use via=load"));
  }
  const std::int64_t widest = longest_run(kernel, request, across, request.columns, unit, unit);
  if (widest == 0) require_whole_shift(kernel, request, across.axis, unit);
  if (widest == 0 && kernel.nest().groups && across.axis == Axis::M) {
    kernel.refuse(request.step,
                  fmt::format("TMA moves runs that start on 16 bytes, and a group may start at any m, along "
                              "which {} is contiguous; {}",
                              tensor.name, way_out(request)));
  }
  if (widest == 0 && longest_run(kernel, request, across, request.columns, unit, 1) > 0) {
    kernel.refuse(request.step,
                  fmt::format("TMA moves runs that start on 16 bytes, and {0} may start at any {1}; split a "
                              "multiple of {2} off {1} before any other split, or {3}",
                              request.name, name_of(across.axis), unit, way_out(request)));
  }
  if (widest == 0 && request.swizzle == Swizzle::Needed && request.columns % unit == 0) {
    kernel.refuse(request.step,
                  fmt::format("wgmma's layout of {} parts neighbours along {}, which TMA must move together; "
                              "tensorize the innermost piece of {}, or use via=async",
                              request.name, name_of(across.axis), name_of(across.axis)));
  }
  if (widest == 0) {
    kernel.refuse(
        request.step,
        fmt::format("TMA moves runs of 16 bytes, and {0} is {1} wide along {2}, which does not fall into "
                    "runs of {3}; split {2} by a multiple of {3} and keep that piece inside the tile, or {4}",
                    request.name, request.columns, name_of(across.axis), unit, way_out(request)));
  }
  const std::int64_t height = std::gcd(request.rows, down.extent());
  std::int64_t run = longest_run(kernel, request, down, height, 8, 1);
  if (run == 0 || height <= kLongestBoxSide)
    run = std::max(longest_run(kernel, request, down, height, 1, 1), std::int64_t{1});

  const std::int64_t limit =
      std::gcd(std::gcd(request.columns, elements_in(kLineBytes, tensor.type)), request.panel_divides);
  const std::int64_t panel = longest_run(kernel, request, across, limit, unit, unit);
  const bool can_swizzle =
      panel > 0 && (run == request.rows || bytes_for(run * panel, tensor.type) % kLineBytes == 0);
  if (request.swizzle == Swizzle::Needed && !can_swizzle) {
    kernel.refuse(
        request.step,
        fmt::format(
            "only {} rows of {} at a time are neighbours in {}, too few for TMA to fill wgmma's layout; "
            "tensorize the innermost piece of {}, or use via=async",
            run, request.name, tensor.name, name_of(down.axis)));
  }
  const bool swizzle = can_swizzle && request.swizzle != Swizzle::None &&
                       (request.swizzle != Swizzle::IfWide || panel == widest ||
                        bytes_for(panel, tensor.type) >= kLineBytes / 2);
  return in_panels(request.rows, request.columns, swizzle ? panel : widest, run, swizzle, tensor.type);
}

int add_tensor_map(const TileKernel& kernel, const BoxRequest& request, const Geometry& geometry,
                   std::int64_t box_rows, Plan& plan, Report& report) {
  const View& tensor = kernel.views[request.tensor];
  for (const Expr& pitch : pitches_of(tensor)) require_aligned(kernel, request, pitch, plan, report);
  if (const Axis last = tensor.axes.back(); request.is_store && !tensor.strides.empty()) {
    const int unit = elements_in(kUnitBytes, tensor.type);
    plan.requirements.push_back({equal(kernel.nest().sizes[last] % unit, 0),
                                 fmt::format("TMA stores 16 bytes at a time, and would write past the "
                                             "end of each row of {}; make {} a multiple of {}, or {}",
                                             tensor.name, name_of(last), unit, way_out(request)),
                                 kernel.span_of(request.step)});
  }
  TensorMap map{.name = tensor.name + "_map",
                .buffer = tensor.buffer,
                .swizzle_bytes = static_cast<int>(bytes_for(geometry.swizzle_span, tensor.type))};
  for (const Dimension& dimension : std::views::reverse(request.shape.dimensions)) {
    const Expr& size = kernel.nest().sizes[dimension.axis];
    if (size->range.max > kDefaultMaxSize) {
      plan.requirements.push_back(
          {less(size, kDefaultMaxSize + 1),
           fmt::format("TMA's coordinates have 32 bits, so {} may be {} at most; {}", name_of(dimension.axis),
                       with_commas(kDefaultMaxSize), way_out(request)),
           kernel.span_of(request.step)});
    }
    if (!map.extents.empty()) {
      PerAxis<Expr> unit{{0, 0, 0, 0}};
      unit[dimension.axis] = kernel.workload().tensors[tensor.tensor].blocks[dimension.axis];
      map.strides.push_back((tensor_access(kernel, tensor, unit).index - tensor.base) * bits_of(tensor.type) /
                            8);
    }
    map.extents.push_back(extent_of(kernel, tensor, dimension.axis));
  }
  map.box = {static_cast<int>(geometry.panel_columns), static_cast<int>(box_rows)};
  map.box.resize(map.extents.size(), 1);
  if (is_packed(tensor.type)) {
    map.extents.front() = ceil_div(map.extents.front(), 2);
    map.box.front() /= 2;
  }
  plan.tensor_maps.push_back(std::move(map));
  return static_cast<int>(plan.tensor_maps.size()) - 1;
}

std::vector<Expr> box_coordinates(const TileKernel& kernel, ViewId tensor, const Shape& shape,
                                  const IterationPoint& point) {
  const PerAxis<Expr> indices = element_indices(kernel, kernel.views[tensor], point.values);
  std::vector<Expr> coordinates;
  for (const Dimension& dimension : std::views::reverse(shape.dimensions))
    coordinates.push_back(indices[dimension.axis]);
  return coordinates;
}

}  // namespace tilewright::lowering
