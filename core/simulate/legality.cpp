#include "simulate/legality.h"

#include <fmt/core.h>

namespace tilewright::simulate {
namespace {

using check::Fault;
using check::FaultKind;

/// The name of the statement's instruction if the target lacks it, else null.
const char* lacking_instruction(const ir::StmtNode& stmt, const Target& target) {
  if (stmt.as<ir::Wgmma>() != nullptr && !target.has_wgmma) return "wgmma";
  if (const auto* mma = stmt.as<ir::Mma>();
      mma != nullptr && target.sm < info(mma->a.buffer->element).least_sm)
    return "mma of that type";
  if (stmt.as<ir::StoreMatrix>() != nullptr && !target.has_tma) return "stmatrix";
  if ((stmt.as<ir::TmaLoad>() != nullptr || stmt.as<ir::TmaStore>() != nullptr) && !target.has_tma)
    return "TMA";
  const auto* load = stmt.as<ir::TmaLoad>();
  if (load != nullptr && load->blocks.defined() && !target.has_multicast) return "multicast";
  const auto* sync = stmt.as<ir::Sync>();
  if (sync != nullptr && sync->kind == ir::Sync::Kind::GrowRegisters && !target.has_wgmma)
    return "setmaxnreg";
  return nullptr;
}

}  // namespace

std::optional<Fault> find_illegality(const ir::Kernel& kernel, const Target& target) {
  constexpr int kDeepestBlock = 64;
  if (kernel.threads() > kMaxThreadsPerBlock || kernel.block[2] > kDeepestBlock ||
      kernel.cluster > target.max_cluster || kernel.shared_bytes > target.shared_bytes_per_block) {
    return Fault{
        FaultKind::Illegal,
        fmt::format("{} cannot launch blocks of {}×{}×{} threads and {} B of shared memory in clusters of {}",
                    target.name, kernel.block[0], kernel.block[1], kernel.block[2],
                    with_commas(kernel.shared_bytes), kernel.cluster)};
  }
  for (const ir::SharedPlacement& placement : kernel.shared) {
    const ir::BufferNode& buffer = *placement.buffer;
    if (placement.offset < 0 ||
        placement.offset + (buffer.count * bytes_of(buffer.element)) > kernel.shared_bytes) {
      return Fault{FaultKind::OutOfBounds,
                   fmt::format("{} does not fit the block's {} B of shared memory", buffer.name,
                               with_commas(kernel.shared_bytes)),
                   placement.origin};
    }
    if (placement.offset % buffer.alignment != 0) {
      return Fault{FaultKind::Misaligned,
                   fmt::format("{} lies at byte {}, but needs an alignment of {}", buffer.name,
                               placement.offset, buffer.alignment),
                   placement.origin};
    }
  }
  std::optional<Fault> fault;
  ir::visit(kernel.body, [&](const ir::Stmt& stmt) {
    if (const char* name = lacking_instruction(*stmt, target)) {
      fault = Fault{FaultKind::Illegal, fmt::format("{} has no {}", target.name, name), stmt->origin};
    }
  });
  return fault;
}

}  // namespace tilewright::simulate
