#include "lower/workspace.h"

#include "tile/layout.h"

namespace tilewright::lowering {
namespace {

/// TMA reads whole lines best.
constexpr std::int64_t kScratchAlignment = 256;

}  // namespace

ir::Buffer add_to_workspace(ir::Plan& plan, std::string name, DataType element, const ir::Expr& count) {
  if (is_packed(element)) return add_to_workspace(plan, std::move(name), DataType::I8, count / 2);
  const ir::Expr bytes = count * bytes_of(element);
  plan.scratch.push_back(
      {ir::make_buffer({std::move(name), ir::Scope::Global, element}), plan.workspace_bytes, bytes});
  plan.workspace_bytes = plan.workspace_bytes + ir::round_up(bytes, kScratchAlignment);
  return plan.scratch.back().buffer;
}

ir::Buffer add_counters(ir::Plan& plan, std::string name, std::int64_t count) {
  const std::int64_t bytes = round_up(count * bytes_of(DataType::I32), kScratchAlignment);
  for (ir::Scratch& later : plan.scratch) later.offset = later.offset + bytes;
  plan.scratch.insert(plan.scratch.begin(),
                      {ir::make_buffer({std::move(name), ir::Scope::Global, DataType::I32}), 0, bytes});
  plan.workspace_bytes = plan.workspace_bytes + bytes;
  plan.zeroed_bytes += bytes;
  return plan.scratch.front().buffer;
}

}  // namespace tilewright::lowering
