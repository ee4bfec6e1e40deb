#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/output.h"
#include "target/card.h"

namespace tilewright::cli {

int run_cards(const Options& options) {
  constexpr std::array<std::pair<const char*, double Rates::*>, 5> kTypes{{{"f32", &Rates::f32},
                                                                           {"tf32", &Rates::tf32},
                                                                           {"f16", &Rates::f16},
                                                                           {"fp8", &Rates::fp8},
                                                                           {"i8", &Rates::i8}}};
  Json object{{"ok", true}};
  Table table("llrrrrrrrr");
  table.add({"card", "arch", "SMs", "shared KiB", "GB/s", "f32", "tf32", "f16", "fp8", "i8"});
  for (const CardSpec& card : all_cards()) {
    Json entry{{"name", card.name},
               {"arch", card.target->name},
               {"multiprocessors", card.sm_count},
               {"shared_bytes_per_sm", card.target->shared_bytes_per_sm},
               {"memory_bytes_per_second", card.dram_bytes_per_second}};
    std::vector<std::string> cells{card.name, std::string(card.target->name), std::to_string(card.sm_count),
                                   std::to_string(card.target->shared_bytes_per_sm >> 10),
                                   fmt::format("{:.0f}", card.dram_bytes_per_second / 1e9)};
    for (const auto& [type, rate] : kTypes) {
      const double tflops = 2 * card.per_second(card.rates.*rate) / 1e12;
      entry["tflops"][type] = tflops > 0 ? Json(tflops) : Json();
      cells.push_back(tflops > 0 ? fmt::format("{:.0f}", tflops) : "");
    }
    object["cards"].push_back(std::move(entry));
    table.add(std::move(cells));
  }
  options.json
      ? print_json(object)
      : print("Shared memory is an SM's. Rates are dense peaks in TFLOPS, with 32-bit accumulators.\n\n" +
              table.text());
  return 0;
}

}  // namespace tilewright::cli
