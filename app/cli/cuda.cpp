#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cuda/emit.h"

namespace tilewright::cli {

int run_cuda(const Options& options) {
  const Input input = single_input(options);
  const CardSpec card = card_of(with_arch_of(input.source, options));
  const Kernel kernel = must(lower_input(input, card), input.source);
  print_diagnostics(kernel.warnings, input.source);
  const std::string text = emit_cuda(kernel.lowered.program).listing.text;
  options.json ? print_json({{"ok", true}, {"arch", card.target->name}, {"cuda", text}}) : print(text);
  return 0;
}

}  // namespace tilewright::cli
