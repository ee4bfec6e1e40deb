#include "jobs/report.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "jobs/saved.h"
#include "support/file.h"

namespace tilewright::cli {

int run_report(const Options& options) {
  spare_inputs(options.output, options);
  jobs::Report page{options.name, {}};
  std::size_t rows = 0;
  for (const std::string& path : options.files) {
    const std::string text = must(read_file(path, jobs::kLargestResults));
    for (jobs::Results& run : must(jobs::read_saved_results(text), {path, ""})) {
      if (run.card.name.empty())
        throw refusal(fmt::format("{} holds no measurement, only estimates or failures", path));
      rows += run.rows.size();
      page.runs.push_back(std::move(run));
    }
  }
  must(save_file(options.output, jobs::write_report(page)));
  if (options.json) {
    print_json({{"ok", true}, {"file", options.output}, {"runs", page.runs.size()}, {"rows", rows}});
  } else {
    print_error(fmt::format("wrote {}\n", options.output));
  }
  return 0;
}

}  // namespace tilewright::cli
