#include "jobs/layers.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "jobs/cover.h"
#include "jobs/estimate.h"
#include "lower/lower.h"

namespace tilewright::jobs {
namespace {

ResultRow refused_row(const explore::Shape& shape, const Failure& failure) {
  ResultRow row = row_for(shape);
  row.not_run = failure.kind;
  row.measurement.failure = failure.message();
  return row;
}

std::int64_t rows_in(const explore::Shape& shape) { return shape.overrides.sizes[Axis::M].value_or(1); }

bool only_m_varies(const Layer& layer) {
  const auto& first = layer.shapes.front().overrides.sizes;
  return searches_for(layer) > 1 && std::ranges::all_of(layer.shapes, [&](const explore::Shape& shape) {
           auto sizes = shape.overrides.sizes;
           sizes[Axis::M] = first[Axis::M];
           return sizes == first;
         });
}

Result<Layer> tune_layer(const TuneMachine& machine, Layer layer, TuneOptions options,
                         const std::function<void(double)>& on_seconds) {
  double spent = 0;
  options.progress = [&](const TuneProgress& now) {
    on_seconds(spent + std::min(now.counts.seconds, options.seconds));
  };
  for (const explore::Shape& shape : layer.shapes) {
    if (!layer.rows.empty() && searches_for(layer) == 1) {
      layer.rows.push_back(layer.rows.front());
      continue;
    }
    const Result<Tuned> tuned = tune(machine, {}, {shape}, options);
    spent += options.seconds;
    if (tuned && tuned->stopped) return tl::unexpected(*tuned->stopped);
    ResultRow& row = layer.rows.emplace_back(tuned ? tuned->rows.front() : refused_row(shape, tuned.error()));
    if (!tuned || tuned->ranking.empty()) continue;
    layer.kernels.push_back(tuned->ranking.front().text);
    if (tuned->evidence == Evidence::Estimate) row = estimated_row(std::move(row), tuned->ranking.front());
  }
  return layer;
}

/// The kernel of a cover that serves one shape, timed there.
Result<ResultRow> served_row(const TuneMachine& machine, const Cover& found, const explore::Shape& shape,
                             const TuneOptions& options) {
  const auto kernel = std::ranges::find_if(found.kernels, [&](const CoverKernel& each) {
    return std::ranges::any_of(each.ranges,
                               [&](const language::Range& range) { return range.holds(rows_in(shape)); });
  });
  if (kernel == found.kernels.end())
    return fail(FailureKind::Refused, "no kernel serves it: " + found.why_gaps);
  const CardSpec card = card_for(machine, options);
  Overrides overrides{.sm_count = card.sm_count};
  overrides.sizes[Axis::M] = rows_in(shape);
  ResultRow row = row_for(shape);
  if (!machine.bench) {
    return estimate_us(kernel->text, overrides, card).map([&](double us) {
      return estimated_row(row, {kernel->source, kernel->text, kernel->knobs, us});
    });
  }
  row.source = kernel->source;
  row.text = kernel->text;
  return machine
      .bench({kernel->text, overrides, std::string(card.target->name)}, {.method = options.method},
             {.stop = options.stop})
      .map([&](const Measurement& measured) {
        row.measurement = measured;
        if (options.recorder != nullptr) {
          options.recorder->add({.source = row.source,
                                 .schedule = row.text,
                                 .libraries = machine.libraries,
                                 .method = std::string(name_of(options.method)),
                                 .measurement = measured,
                                 .name = row.name,
                                 .count = row.count});
        }
        return row;
      });
}

Result<Layer> cover_layer(const TuneMachine& machine, Layer layer, const TuneOptions& options,
                          const std::function<void(double)>& on_seconds) {
  const auto [least, most] = std::ranges::minmax_element(layer.shapes, {}, rows_in);
  CoverOptions how{.wanted = {Axis::M, {rows_in(*least), rows_in(*most)}}, .search = options};
  how.search.seconds *= searches_for(layer);
  how.progress = [&](const CoverProgress& now) { on_seconds(std::min(now.seconds, how.search.seconds)); };
  const Result<Cover> found = cover(machine, {}, *most, how);
  if (found && found->stopped) return tl::unexpected(*found->stopped);
  for (const explore::Shape& shape : layer.shapes) {
    const Result<ResultRow> row =
        found.and_then([&](const Cover& all) { return served_row(machine, all, shape, options); });
    if (!row && row.error().kind == FailureKind::Cancelled) return tl::unexpected(row.error());
    layer.rows.push_back(row ? *row : refused_row(shape, row.error()));
  }
  if (!found) return layer;
  for (const CoverKernel& kernel : found->kernels) layer.kernels.push_back(kernel.text);
  return layer;
}

}  // namespace

Result<std::vector<Layer>> layers_of(const explore::ShapeList& list,
                                     const std::vector<std::int64_t>& tokens) {
  std::vector<Layer> layers;
  for (const explore::ShapeRow& row : list.rows) {
    const explore::ShapeList alone{.rows = {row}};
    Layer& layer = layers.emplace_back();
    for (const std::int64_t count : tokens) {
      std::string sizes;
      for (const std::string& variable : alone.variables())
        sizes += fmt::format("{}{}={}", sizes.empty() ? "" : ",", variable, count);
      const Result<std::vector<explore::Shape>> shapes = explore::expand_shapes(&alone, {sizes});
      if (!shapes) return tl::unexpected(shapes.error());
      layer.shapes.push_back(shapes->at(0));
    }
  }
  return layers;
}

int searches_for(const Layer& layer) {
  const auto is_as_first = [&](const explore::Shape& shape) {
    return shape.overrides.sizes == layer.shapes.front().overrides.sizes;
  };
  return std::ranges::all_of(layer.shapes, is_as_first) ? 1 : static_cast<int>(layer.shapes.size());
}

Result<Layer> serve_layer(const TuneMachine& machine, Layer layer, Serving serving,
                          const TuneOptions& options, const std::function<void(double)>& on_seconds) {
  layer.rows.clear();
  layer.kernels.clear();
  if (serving == Serving::Covered && only_m_varies(layer))
    return cover_layer(machine, std::move(layer), options, on_seconds);
  return tune_layer(machine, std::move(layer), options, on_seconds);
}

Result<std::vector<ExportedFile>> export_layers(const std::vector<Layer>& layers, const CardSpec& card,
                                                const std::string& folder) {
  std::vector<ExportedFile> files;
  std::set<std::string> names;
  for (const Layer& layer : layers) {
    if (layer.kernels.empty()) continue;
    const std::string stem = launcher_name(layer.shapes[0].name.empty() ? "layer" : layer.shapes[0].name);
    std::string name = stem;
    for (int repeat = 2; !names.insert(name).second; ++repeat) name = fmt::format("{}_{}", stem, repeat);
    std::vector<ScheduledProgram> programs;
    for (const std::string& text : layer.kernels) {
      Result<Lowered> lowered =
          read_schedule(text, {.sm_count = card.sm_count}).and_then([&](const Schedule& schedule) {
            return lower(schedule, schedule.target != nullptr ? *schedule.target : *card.target);
          });
      if (!lowered) return tl::unexpected(lowered.error());
      programs.push_back({text, std::move(lowered->program)});
      files.push_back({fmt::format("{}/{}_{}.tw", folder, name, programs.size()), text});
    }
    const auto launcher =
        export_files(programs, ExportKind::Header, fmt::format("{}/{}.cu", folder, name), {name});
    if (!launcher) return fail(launcher.error().kind, name + ": " + launcher.error().message());
    files.insert(files.end(), launcher->begin(), launcher->end());
  }
  return files;
}

}  // namespace tilewright::jobs
