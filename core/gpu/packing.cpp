#include "gpu/packing.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "gpu/compiler.h"
#include "support/embedded.h"

namespace tilewright {

std::vector<EmbeddedFile> packing_files();

std::string gpu::packing_source() {
  const std::vector<EmbeddedFile> files = packing_files();
  const auto text_of = [&](std::string_view name) {
    return std::string(std::ranges::find(files, name, &EmbeddedFile::name)->text);
  };
  const std::string rules = text_of("packing_rules.h");
  return "#define TW_PORTABLE __host__ __device__\n" + rules.substr(rules.find("\nnamespace ")) +
         text_of("pack.cu");
}

Result<std::unique_ptr<gpu::LoadedKernels>> gpu::load_packer(const Card& card) {
  return compile({packing_source(), fmt::format("sm_{}{}", card.major, card.minor)})
      .and_then([&](const Binary& binary) {
        return LoadedKernels::load(card, binary.cubin,
                                   {{"tilewright_pack", {packing_rules::kThreads, 1, 1}}});
      });
}

Result<void> gpu::enqueue_packing(const LoadedKernels& packer, PackedTensor copy, std::uint64_t declared,
                                  std::uint64_t packed, std::uint64_t stream) {
  std::array<void*, 3> arguments{&copy.layout, &declared, &packed};
  return packer.launch(packing_rules::blocks_for(copy.layout), arguments.data(), stream);
}

}  // namespace tilewright
