#include "export/portability.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "cuda/emit.h"
#include "export/text.h"

namespace tilewright::exporting {
namespace {

using Need = std::function<bool(const Target&)>;

/// PTX instructions, by a part of their spelling, and the targets on which ptxas takes them.
struct InstructionSet {
  std::vector<std::string_view> spellings;
  Need is_in;
};

const std::vector<InstructionSet>& instruction_sets() {
  static const std::vector<InstructionSet> kSets{
      {{"cp.async", "ldmatrix.", "mma.sync", "mbarrier.", "createpolicy", ".bf16", ".f16x2", ".tf32"},
       [](const Target&) { return true; }},
      {{"cp.async.bulk", "stmatrix.", "elect.sync", "griddepcontrol", ".try_wait", ".expect_tx",
        "fence.proxy", "fence.mbarrier_init", "barrier.cluster", "mapa."},
       [](const Target& target) { return target.has_tma; }},
      {{".multicast::"}, [](const Target& target) { return target.has_multicast; }},
      {{"wgmma.mma_async", "setmaxnreg"}, [](const Target& target) { return target.has_wgmma; }},
  };
  return kSets;
}

/// All of the program's inline PTX, and none of the user's text.
std::string helper_text(const ir::Program& program) {
  const CudaSource source = emit_cuda(program);
  std::vector<std::string_view> lines = lines_of(source.listing.text);
  lines.resize(source.first_kernel_line);
  std::string text;
  for (const std::string_view line : lines) {
    if (!line.starts_with("//")) text += line;
  }
  return text;
}

/// What a target needs for these kernels. With no needs, they compile for older GPUs than any target too.
std::vector<Need> needs_of(const ir::Program& program) {
  const std::string ptx = helper_text(program);
  std::vector<Need> needs;
  for (const InstructionSet& set : instruction_sets()) {
    const auto is_used = [&](std::string_view spelling) { return ptx.find(spelling) != std::string::npos; };
    if (std::ranges::any_of(set.spellings, is_used)) needs.push_back(set.is_in);
  }
  if (std::ranges::any_of(program.kernels, [](const ir::Kernel& kernel) { return kernel.cluster > 1; })) {
    needs.emplace_back([](const Target& target) { return target.max_cluster > 1; });
  }
  for (const Tensor& tensor : program.workload.tensors) {
    const int least = info(tensor.type).least_sm;
    if (least > all_targets().front().sm)
      needs.emplace_back([least](const Target& target) { return target.sm >= least; });
  }
  return needs;
}

/// The preprocessor's test for the architectures that meet those needs.
std::string architecture_test(const std::vector<Need>& needs) {
  const auto meets = [&](const Target& target) {
    return std::ranges::all_of(needs, [&](const Need& need) { return need(target); });
  };
  std::vector<std::string> tests;
  for (const Target& target : all_targets()) {
    if (!meets(target)) continue;
    if (std::ranges::all_of(all_targets(),
                            [&](const Target& other) { return other.sm < target.sm || meets(other); })) {
      tests.push_back(fmt::format("__CUDA_ARCH__ >= {}0", target.sm));
      break;
    }
    tests.push_back(target.name.ends_with('a') ? fmt::format("defined(__CUDA_ARCH_FEAT_SM{}_ALL)", target.sm)
                                               : fmt::format("__CUDA_ARCH__ == {}0", target.sm));
  }
  return join(tests, " || ");
}

}  // namespace

bool compiles_for(const ir::Program& program, const Target& target) {
  return std::ranges::all_of(needs_of(program), [&](const Need& need) { return need(target); });
}

bool compiles_anywhere(const ir::Program& program) { return needs_of(program).empty(); }

std::string guarded_kernels(const ir::Program& program, std::string_view name) {
  std::string kernels = emit_cuda(program, name, KernelForm::Internal).listing.text;
  const std::vector<Need> needs = needs_of(program);
  if (needs.empty()) return kernels;
  return fmt::format(
      "#if !defined(__CUDA_ARCH__) || {}\n{}#else  // The launcher recognises these, and never launches "
      "them.\n{}#endif\n",
      architecture_test(needs), kernels, emit_cuda(program, name, KernelForm::StandIn).listing.text);
}

std::string rdc_guard(const ir::Program& program) {
  return helper_text(program).find("setmaxnreg") == std::string::npos ? "" : fill("rdc_guard.cu");
}

std::string_view architecture_number(const Target& target) {
  return target.name.substr(target.name.find('_') + 1);
}

}  // namespace tilewright::exporting
