#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "support/file.h"

namespace tilewright::cli {
namespace {

/// The object is whole even if the listing breaks off, and then says why.
Result<void> list_as_json(explore::Store& store, bool all, const TextSink& rows, const TextSink& frame) {
  Result<void> listed =
      frame(fmt::format("{{\n  \"format\": \"tilewright-store\",\n  \"version\": {},\n  \"results\": [",
                        explore::kStoreVersion))
          .and_then([&] { return store.list(explore::Listing::Json, all, rows); });
  Json outcome;
  add_outcome(outcome, listed ? std::nullopt : std::optional(listed.error()));
  const Result<void> closed = frame("\n  ]," + json_text(outcome).substr(1));
  return listed ? closed : listed;
}

}  // namespace

int run_results(const Options& options) {
  const std::unique_ptr<explore::Store> store = must(explore::Store::open());
  const std::stop_token stop = interruptible().stop;
  const bool saves = !options.output.empty();
  bool printed = false;
  const auto write = [&](const TextSink& file) {
    const TextSink sink = [&](std::string_view piece) {
      printed = !saves || options.json;
      if (printed) print(piece);
      return saves ? file(piece) : Result<void>();
    };
    std::int64_t bytes = 0;
    const TextSink rows = [&](std::string_view piece) -> Result<void> {
      if (stop.stop_requested() || (!saves && output_is_closed())) return tl::unexpected(interruption());
      bytes += std::ssize(piece);
      if (!printed) show_progress(fmt::format("listing: {} MB", with_commas(bytes / 1'000'000)));
      return sink(piece);
    };
    return options.json || options.output.ends_with(".json")
               ? list_as_json(*store, options.all, rows, sink)
               : store->list(explore::Listing::Csv, options.all, rows);
  };
  const Result<void> written = saves ? save_streamed(options.output, write) : write({});
  if (written || (!saves && output_is_closed())) return 0;
  return report({written.error(), {}}, options.json && !printed);
}

}  // namespace tilewright::cli
