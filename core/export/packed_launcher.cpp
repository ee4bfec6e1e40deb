#include "export/packed_launcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "export/signature.h"
#include "export/text.h"
#include "ir/packing.h"

namespace tilewright::exporting {
namespace {

/// The first tensor that a program without pack_constants() could not read in its packed form, or null.
const Tensor* read_otherwise(const ir::Program& program) {
  const Workload& workload = program.workload;
  for (int i = 0; i < std::ssize(workload.tensors); ++i) {
    if (!describe_packing(workload, i).empty()) return &workload.tensors[i];
  }
  return nullptr;
}

std::string form_text(const packing_rules::Form& form) {
  return fmt::format("{{{}, {{{}, {}, {}}}, {{{}, {}, {}}}, {}, Order({})}}", form.bits, form.axes[0],
                     form.axes[1], form.axes[2], form.blocks[0], form.blocks[1], form.blocks[2],
                     form.contiguous, static_cast<int>(form.order));
}

}  // namespace

bool reads_packed(std::span<const ScheduledProgram> programs) {
  const auto packs = [](const ScheduledProgram& entry) { return entry.program.plan.reads_packed; };
  if (std::ranges::none_of(programs, packs)) return false;
  for (const ScheduledProgram& entry : programs) {
    const Tensor* tensor = packs(entry) ? nullptr : read_otherwise(entry.program);
    if (tensor == nullptr) continue;
    throw Refusal(
        {}, fmt::format("these schedules cannot share a launcher: one reads {} packed, and another{} as "
                        "declared; give it pack_constants() too, or export them to separate files",
                        tensor->name, entry.label.empty() ? "" : " (" + entry.label + ")"));
  }
  return true;
}

std::string packing_code(const Workload& workload, std::int64_t zeroed_bytes, const std::string& takes) {
  std::string forms;
  std::string copies;
  std::string packs;
  for (int i = 0; i < std::ssize(workload.tensors); ++i) {
    const std::optional<Packing> packing = packing_of(workload, i);
    if (!packing) continue;
    const Tensor& tensor = workload.tensors[i];
    const std::string name = tensor_name(workload, i);
    forms += fmt::format("  static const Form form_{0}{1};\n  if (tensor == {0}) return &form_{0};\n", i,
                         form_text(packing->form));
    copies += fmt::format("  packed.{0} = copy_of({1}, call.{0});\n", name, i);
    std::vector<std::string> strides;
    for (int axis = 0; tensor.strided && axis + 1 < std::ssize(tensor.axes); ++axis)
      strides.push_back("settled." + stride_name(workload, i, axis));
    if (tensor.strided) packs += fmt::format("    const int64_t strides_{}[] = {{{}}};\n", i, join(strides));
    packs += fmt::format("    if (const cudaError_t error = pack_one({}, call.{}, {})) return error;\n", i,
                         name, tensor.strided ? fmt::format("strides_{}", i) : "nullptr");
  }
  const std::string rules =
      std::regex_replace(shared_text("packing_rules.h"), std::regex("TW_PORTABLE"), "__host__ __device__");
  return fill("packing.cu", {{"RULES", rules},
                             {"FORMS", forms},
                             {"TAKES", takes},
                             {"ZEROED", std::to_string(zeroed_bytes)},
                             {"COPIES", copies},
                             {"PACKS", packs}});
}

std::string packing_functions(const Workload& workload, std::string_view name, bool with_bodies) {
  std::string tensors;
  for (int i = 0; i < std::ssize(workload.tensors); ++i) {
    if (const std::optional<Packing> packing = packing_of(workload, i))
      tensors += fmt::format(" *   {} (tensor {}): {}\n", workload.tensors[i].name, i,
                             packing->describe(workload.tensors[i]));
  }
  constexpr std::string_view kSizes = "int64_t b, int64_t m, int64_t n, int64_t k";
  const std::string packed = fmt::format("{}_packed", name);
  const std::vector<std::pair<std::string, std::string>> functions{
      {fmt::format("size_t {}_bytes(int tensor, {})", packed, kSizes), "packed_bytes(tensor, b, m, n, k)"},
      {fmt::format("cudaError_t {}_pack(\n    int tensor, const void* declared, const int64_t* strides, "
                   "void* packed,\n"
                   "    {}, cudaStream_t stream)",
                   name, kSizes),
       "pack(tensor, declared, strides, packed, b, m, n, k, stream)"},
      {launcher_prototype(workload, packed), fmt::format("run({{{}}})", parameter_names(workload))},
      {workspace_prototype(packed), "workspace_bytes(b, m, n, k)"}};
  std::vector<std::string> texts;
  for (const auto& [prototype, call] : functions) {
    const std::string value = fmt::format("{}_host::{}", name, call);
    texts.push_back(
        !with_bodies
            ? prototype + ";\n"
            : fmt::format("extern \"C\" {} {{\n  return {};\n}}\n", prototype,
                          prototype.starts_with("size_t") ? "static_cast<size_t>(" + value + ")" : value));
  }
  return "\n" + fill("packing_interface.txt", {{"NAME", std::string(name)}, {"TENSORS", tensors}}) +
         join(texts, "\n");
}

}  // namespace tilewright::exporting
