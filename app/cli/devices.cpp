#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "jobs/jobs.h"

namespace tilewright::cli {
namespace {

Json inventory_json(const gpu::Inventory& inventory) {
  Json object{{"ok", true},
              {"host", inventory.host},
              {"cores", inventory.cores},
              {"gpus", Json::array()},
              {"why_no_gpu", inventory.why_no_gpu}};
  for (const gpu::Card& card : inventory.cards) {
    object["gpus"].push_back({{"index", card.index},
                              {"name", card.name},
                              {"compute_capability", fmt::format("{}.{}", card.major, card.minor)},
                              {"arch", card.arch},
                              {"multiprocessors", card.multiprocessors},
                              {"memory_bytes", card.memory_bytes},
                              {"l2_bytes", card.l2_bytes},
                              {"clock_mhz", card.clock_mhz}});
  }
  for (const gpu::Library& library : inventory.libraries) {
    object["libraries"].push_back({{"name", library.name},
                                   {"found", library.found},
                                   {"version", library.version},
                                   {"path", library.path},
                                   {"problem", library.problem}});
  }
  return object;
}

std::string inventory_text(const gpu::Inventory& inventory) {
  std::string text = fmt::format("{}, {} cores\n\n", inventory.host, inventory.cores);
  for (const gpu::Card& card : inventory.cards) {
    text += fmt::format("GPU {}: {}, {}, {} SMs at {} MHz, {} MiB, {} MiB of L2\n", card.index, card.name,
                        card.arch.empty() ? "not supported" : card.arch, card.multiprocessors, card.clock_mhz,
                        with_commas(card.memory_bytes >> 20), card.l2_bytes >> 20);
  }
  if (!inventory.why_no_gpu.empty()) text += inventory.why_no_gpu + "\n";
  Table table("lll");
  table.add({"library", "version", ""});
  for (const gpu::Library& library : inventory.libraries) {
    table.add({library.name, library.found ? library.version : "missing",
               library.found ? library.path : library.problem});
  }
  return text + "\n" + table.text();
}

}  // namespace

int run_devices(const Options& options) {
  const gpu::Inventory inventory = must(jobs::devices(*open_runner(options), interruptible()));
  options.json ? print_json(inventory_json(inventory)) : print(inventory_text(inventory));
  return 0;
}

}  // namespace tilewright::cli
