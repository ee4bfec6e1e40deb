#include "cli/inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "analyze/compile_time.h"
#include "explore/routings.h"
#include "explore/shapes/cells.h"
#include "export/export.h"
#include "gpu/inventory.h"
#include "jobs/cards.h"
#include "jobs/jobs.h"
#include "language/text.h"
#include "runner/settings.h"
#include "schedule/groups.h"
#include "schedule/way_out.h"
#include "support/file.h"

namespace tilewright::cli {
namespace {

std::string joined(const std::vector<std::string>& repeats) {
  std::string text;
  for (const std::string& repeat : repeats) text += (text.empty() ? "" : ",") + repeat;
  return text;
}

Overrides base_overrides(const Options& options) {
  Overrides overrides{.type = explore::data_type_named(options.dtype),
                      .layout = explore::lowercase(options.layout)};
  if (!overrides.type && !options.dtype.empty()) {
    throw refusal(fmt::format("--dtype is '{}'; the types are {}", options.dtype, listed_types()));
  }
  const std::string& layout = overrides.layout;
  if (!layout.empty() && (layout.size() != 2 || layout.find_first_not_of("nt") != std::string::npos)) {
    throw refusal(fmt::format("--layout is '{}'; it must be nn, nt, tn or tt", options.layout));
  }
  const std::string settings = joined(options.knobs);
  for (const std::string_view setting : explore::split_at(settings, ',')) {
    if (setting.empty()) continue;
    const std::vector<std::string_view> sides = explore::split_at(setting, '=');
    if (sides.size() != 2 || sides[0].empty() || sides[1].empty()) {
      throw refusal(fmt::format("--set has '{}'; write it like tile_m=64,stages=3", setting));
    }
    overrides.knobs[std::string(sides[0])] = sides[1];
  }
  const std::optional<CardSpec> card = named_card(options);
  return card ? on_card(std::move(overrides), *card) : overrides;
}

std::shared_ptr<const ProblemFile> named_problem(const Options& options) {
  if (options.problem.empty()) return nullptr;
  auto problem = std::make_shared<const ProblemFile>(must(find_problem(options.problem)));
  const Source file{problem->name, problem->text};
  print_diagnostics(must(check_problem(file.text), file), file);
  return problem;
}

std::optional<GroupRouting> named_routing(const Options& options) {
  if (options.routing.empty()) return std::nullopt;
  const bool is_file = options.routing.find('=') == std::string::npos;
  return must(explore::find_routing(options.routing), {is_file ? options.routing : "", ""});
}

void route(std::vector<explore::Shape>& shapes, const Options& options) {
  const std::optional<GroupRouting> routing = named_routing(options);
  if (!routing) return;
  const bool own_are_grouped = std::ranges::any_of(read_sources(options), has_groups, &Source::text);
  bool is_used = false;
  for (explore::Shape& shape : shapes) {
    if (!(shape.problem ? has_groups(shape.problem->text) : own_are_grouped)) continue;
    shape = explore::routed(std::move(shape), *routing);
    is_used = true;
  }
  if (!is_used) throw refusal("--routing needs a problem with groups, such as --problem moe");
}

const Target* named_target(const Options& options) {
  if (options.arch.empty()) return options.card.empty() ? nullptr : must(find_card(options.card)).target;
  if (const Target* target = find_target(options.arch)) return target;
  std::string names;
  for (const Target& target : all_targets())
    names += fmt::format("{}{}", names.empty() ? "" : ", ", target.name);
  throw refusal(fmt::format("--arch is '{}'; it must be one of {}", options.arch, names));
}

}  // namespace

std::vector<Source> read_sources(const Options& options) {
  std::vector<Source> sources;
  for (const std::string& path : options.files) {
    if (std::error_code unknown; std::filesystem::is_directory(path, unknown)) {
      throw refusal(fmt::format("{} is a folder; for the schedules in it, give {}", path,
                                (std::filesystem::path(path) / "*.tw").string()));
    }
    const Source file{path, must(read_file(path, kLargestExport), {path, ""})};
    const std::vector<std::string> schedules = must(schedules_in(file.text), file);
    const bool exported = schedules.front() != file.text;
    if (!exported && path.ends_with(".cu")) {
      throw Stop(refusal("this CUDA file holds no schedule; only one that Tilewright exported does").failure,
                 file);
    }
    if (options.pick > std::ssize(schedules)) {
      throw refusal(fmt::format("--pick is {}, but {} holds {}", options.pick, path, schedules.size()));
    }
    const std::vector<const Target*> targets = exported_targets(file.text);
    for (int i = 1; i <= std::ssize(schedules); ++i) {
      if (options.pick != 0 && options.pick != i) continue;
      const std::string& text = schedules[i - 1];
      const Target* target = declared_target(text);
      // Lines are counted within the schedule, so the name must not pass for the .cu's own.
      sources.push_back({exported ? fmt::format("{}#{}", path, i) : path, language::decode_text(text),
                         target == nullptr && exported ? targets.at(i - 1) : target});
    }
  }
  if (const std::optional<GroupRouting> routing = named_routing(options)) {
    for (Source& source : sources) source.text = write_routing(source.text, *routing);
  }
  return sources;
}

void spare_inputs(const std::string& path, const Options& options, Product product) {
  const auto spare = [&](const std::string& input) {
    std::error_code absent;
    if (std::filesystem::equivalent(path, input, absent))
      throw refusal(fmt::format("the output would replace {}; give -o another name", input));
  };
  for (const std::string& input : options.files) {
    if (product != (input.ends_with(".cu") ? Product::Export : Product::Schedule)) spare(input);
  }
  spare(options.shapes);
  spare(options.problem);
  spare(options.routing);
  spare(options.trace);
}

explore::ShapeList read_list(const Options& options) {
  const Source file{options.shapes, ""};
  std::optional<DataType> type = explore::data_type_named(options.dtype);
  if (type && bits_of(*type) < 16) type.reset();
  const explore::ListSettings settings{options.tensor_parallel, type, options.only_prints_shapes};
  explore::ShapeList list = must(explore::read_shape_list(options.shapes, settings), file);
  print_diagnostics(list.warnings, file);
  return list;
}

std::optional<jobs::CoverRange> range_to_cover(const Options& options) {
  if (options.cover.empty()) return std::nullopt;
  return must(jobs::parse_cover_range(options.cover));
}

std::vector<explore::Shape> shapes_of(const Options& options) {
  const Overrides base = base_overrides(options);
  const explore::SizeOptions sizes{joined(options.sizes), options.samples, options.seed.value_or(1)};
  const std::shared_ptr<const ProblemFile> problem = named_problem(options);
  explore::ShapeList list = options.shapes.empty() ? explore::ShapeList() : read_list(options);
  const std::optional<jobs::CoverRange> wanted = range_to_cover(options);
  for (explore::ShapeRow& row : list.rows) {
    if (wanted) row.sizes[wanted->axis] = std::to_string(wanted->range.last);
  }
  std::vector<explore::Shape> shapes =
      must(explore::expand_shapes(options.shapes.empty() ? nullptr : &list, sizes, base));
  for (explore::Shape& shape : shapes) {
    if (!shape.problem) shape.problem = problem;
    if (wanted) shape.overrides.sizes[wanted->axis] = wanted->range.last;
  }
  const auto differs = [&](const explore::Shape& shape) {
    return (base.type && shape.overrides.type != base.type) ||
           (!base.layout.empty() && shape.overrides.layout != base.layout) ||
           (problem && shape.problem->text != problem->text);
  };
  if (std::ranges::any_of(shapes, differs))
    warn(std::string(problem ? "--problem, " : "") +
         "--dtype and --layout apply only to the rows that give none");
  route(shapes, options);
  return shapes;
}

Input input_of(const Source& source, const explore::Shape& shape) {
  return {{source.name, must(shape.schedule_from(source.text, true), source), source.target},
          shape.overrides};
}

Input single_input(const Options& options) {
  std::vector<explore::Shape> shapes = shapes_of(options);
  if (shapes.size() != 1)
    throw refusal("this command takes one value for each size; bench and tune take ranges");
  std::vector<Source> sources = read_sources(options);
  if (sources.size() > 1) {
    warn(fmt::format("{} holds {} schedules; this is the first, and --pick chooses another", options.files[0],
                     sources.size()));
  }
  return input_of(sources[0], shapes[0]);
}

std::vector<std::unique_ptr<Runner>> open_runners(const Options& options) {
  std::vector<std::unique_ptr<Runner>> runners;
  const std::string names = options.runners.empty() ? "local" : joined(options.runners);
  for (const std::string_view name : explore::split_at(names, ',')) {
    if (std::ranges::any_of(runners, [&](const auto& runner) { return runner->spec().name == name; }))
      continue;
    runners.push_back(
        std::make_unique<Runner>(name == "local" ? this_program_as_runner() : must(find_runner(name))));
  }
  return runners;
}

std::unique_ptr<Runner> open_runner(const Options& options) {
  std::vector<std::unique_ptr<Runner>> runners = open_runners(options);
  if (runners.size() > 1) throw refusal("this command takes one runner; tune takes several");
  return std::move(runners[0]);
}

Options with_arch_of(const Source& source, Options options) {
  if (source.target != nullptr && options.arch.empty() && options.card.empty())
    options.arch = source.target->name;
  return options;
}

std::optional<CardSpec> named_card(const Options& options) {
  if (options.card.empty()) return std::nullopt;
  CardSpec card = must(find_card(options.card));
  if (named_target(options) != card.target)
    throw refusal(fmt::format("--arch is {}, but the {} is {}", options.arch, card.name, card.target->name));
  return card;
}

CardSpec card_of(const Options& options, Runner& runner) {
  if (std::optional<CardSpec> card = named_card(options)) return *std::move(card);
  const Target* target = named_target(options);
  const bool is_here = runner.spec() == this_program_as_runner();
  gpu::Inventory inventory;
  if (!is_here || gpu::has_driver()) {
    const Result<std::string> record = cache_path("cards");
    const Result<gpu::Inventory> found =
        is_here && record ? jobs::remembered_devices(runner, *record) : jobs::devices(runner);
    // With --arch, nothing depends on reaching the runner.
    if (found || target == nullptr) inventory = must(found);
  }
  const gpu::Card* card = options.gpu < std::ssize(inventory.cards) ? &inventory.cards[options.gpu] : nullptr;
  if (target == nullptr && card != nullptr) target = find_target(card->arch);
  return gpu::spec_for(target != nullptr ? *target : default_target(), card);
}

CardSpec card_of(const Options& options) { return card_of(options, *open_runner(options)); }

Overrides on_card(Overrides overrides, const CardSpec& card) {
  overrides.sm_count = card.sm_count;
  return overrides;
}

Request request_of(const Input& input, const Options& options) {
  const Target* target = named_target(options);
  return {input.source.text, input.overrides,         target != nullptr ? std::string(target->name) : "",
          options.gpu,       options.timeout_seconds, options.compile_seconds.value_or(kCompileSeconds)};
}

Result<Kernel> lower_input(const Input& input, const CardSpec& card) {
  Result<Schedule> schedule = read_or_suggest(input.source.text, on_card(input.overrides, card));
  if (!schedule) return tl::unexpected(schedule.error());
  Result<Lowered> lowered = lower(*schedule, *card.target);
  if (!lowered) return tl::unexpected(lowered.error());
  Diagnostics warnings = schedule->warnings;
  for (const Diagnostics& more :
       {lowered->warnings, analyze::slow_compile_warnings(*schedule, lowered->program)})
    warnings.insert(warnings.end(), more.begin(), more.end());
  return Kernel{std::move(*schedule), std::move(*lowered), std::move(warnings)};
}

Diagnostics warn_of_slow_compile(const Input& input, const Options& options) {
  const Target* target = named_target(options);
  const Result<Kernel> kernel =
      lower_input(input, typical_card(target != nullptr ? *target : default_target()));
  if (!kernel) return {};
  Diagnostics warnings = analyze::slow_compile_warnings(kernel->schedule, kernel->lowered.program);
  print_diagnostics(warnings, input.source);
  return warnings;
}

std::unique_ptr<jobs::Recorder> open_recorder(const Options& options) {
  return options.no_store ? nullptr : std::make_unique<jobs::Recorder>();
}

}  // namespace tilewright::cli
