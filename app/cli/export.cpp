#include "jobs/export.h"

#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "language/spelling.h"
#include "support/file.h"

namespace tilewright::cli {
namespace {

std::vector<ScheduledProgram> programs_of(const Options& options) {
  const std::vector<Source> sources = read_sources(options);
  const std::vector<explore::Shape> shapes = shapes_of(options);
  std::map<const Target*, CardSpec> cards;
  for (const Source& source : sources) {
    if (!cards.contains(source.target)) cards[source.target] = card_of(with_arch_of(source, options));
  }
  std::vector<ScheduledProgram> programs;
  for (const explore::Shape& shape : shapes) {
    for (const Source& source : sources) {
      const CardSpec& card = cards.at(source.target);
      const Input input = input_of(source, shape);
      Kernel kernel = must(lower_input(input, card), input.source);
      print_diagnostics(kernel.warnings, input.source);
      const std::string stem = stem_of(source.name);
      programs.push_back(
          {.schedule =
               must(write_overrides(must(shape.schedule_from(source.text)), on_card(shape.overrides, card))),
           .program = std::move(kernel.lowered.program),
           .label = shape.name.empty() ? stem : shape.name + (sources.size() > 1 ? " " + stem : ""),
           .count = shape.count});
    }
  }
  return programs;
}

/// "sm_89", or "sm_89 and sm_90a".
std::string architectures_of(const std::vector<ScheduledProgram>& programs) {
  std::set<std::string_view> names;
  for (const ScheduledProgram& entry : programs) names.insert(entry.program.target.name);
  return language::listed({names.begin(), names.end()}, "and");
}

jobs::ExportKind kind_of(const Options& options) {
  if (options.benchmark) return jobs::ExportKind::Benchmark;
  if (options.torch) return jobs::ExportKind::Torch;
  return options.header ? jobs::ExportKind::Header : jobs::ExportKind::Cuda;
}

void tell_routing(const std::vector<ScheduledProgram>& programs, const Options& options, Json& object) {
  const jobs::LauncherNotes notes = must(jobs::launcher_notes(programs, {"", !options.no_fallback}));
  object["ranges"] = notes.routing.served;
  object[options.no_fallback ? "refused" : "last_resort"] = notes.routing.left_over;
  object["warnings"] = notes.routing.warnings;
  if (!options.json) print_error(notes.text());
  for (const std::string& warning : notes.routing.warnings) warn(warning);
}

}  // namespace

int run_export(const Options& options) {
  const std::string name = options.name.empty() ? launcher_name(stem_of(options.output)) : options.name;
  const std::vector<ScheduledProgram> programs = programs_of(options);
  const std::string arch = architectures_of(programs);
  const std::vector<jobs::ExportedFile> files = must(
      jobs::export_files(programs, kind_of(options), options.output, {options.name, !options.no_fallback}));
  for (const jobs::ExportedFile& file : files) spare_inputs(file.path, options, Product::Export);
  if (files[0].path != options.output) must(make_folders(options.output));
  Json object{{"ok", true}, {"name", name}, {"arch", arch}};
  for (const jobs::ExportedFile& file : files) {
    must(save_file(file.path, file.text));
    object["files"].push_back(file.path);
    if (!options.json)
      print_error(fmt::format("wrote {}, for {}{}\n", file.path,
                              options.benchmark ? "" : fmt::format("{}() on ", name), arch));
  }
  if (!options.benchmark) tell_routing(programs, options, object);
  if (options.json) print_json(object);
  return 0;
}

}  // namespace tilewright::cli
