#include "jobs/export.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "support/file.h"

namespace tilewright::cli {
namespace {

std::vector<ScheduledProgram> programs_of(const Options& options, const CardSpec& card) {
  const std::vector<Source> sources = read_sources(options);
  std::vector<ScheduledProgram> programs;
  for (const explore::Shape& shape : shapes_of(options)) {
    for (const Source& source : sources) {
      Kernel kernel = must(lower_input({source, shape.overrides}, card), source);
      print_diagnostics(kernel.warnings, source);
      const std::string stem = stem_of(source.name);
      programs.push_back(
          {.schedule = must(write_overrides(source.text, on_card(shape.overrides, card)), source),
           .program = std::move(kernel.lowered.program),
           .label = shape.name.empty() ? stem : shape.name + (sources.size() > 1 ? " " + stem : ""),
           .count = shape.count});
    }
  }
  return programs;
}

jobs::ExportKind kind_of(const Options& options) {
  if (options.benchmark) return jobs::ExportKind::Benchmark;
  if (options.torch) return jobs::ExportKind::Torch;
  return options.header ? jobs::ExportKind::Header : jobs::ExportKind::Cuda;
}

}  // namespace

int run_export(const Options& options) {
  const std::string name = options.name.empty() ? launcher_name(stem_of(options.output)) : options.name;
  const std::vector<jobs::ExportedFile> files =
      must(jobs::export_files(programs_of(options, card_of(options)), kind_of(options), options.output,
                              {options.name, !options.no_fallback}));
  for (const jobs::ExportedFile& file : files) spare_inputs(file.path, options, Product::Export);
  if (files[0].path != options.output) must(make_folders(options.output));
  Json object{{"ok", true}, {"name", name}};
  for (const jobs::ExportedFile& file : files) {
    must(save_file(file.path, file.text));
    object["files"].push_back(file.path);
    if (!options.json)
      print_error(
          fmt::format("wrote {}{}\n", file.path, options.benchmark ? "" : fmt::format(", for {}()", name)));
  }
  if (options.json) print_json(object);
  return 0;
}

}  // namespace tilewright::cli
