#include "tile/ops.h"

namespace tilewright::lowering {

Body tile(op::Any operation, ir::Origin origin) {
  return statement(ir::Tile{std::make_shared<const ir::TileOp>(ir::TileOp{std::move(operation)})},
                   std::move(origin));
}

const op::Any* as_tile(const ir::Stmt& stmt) {
  const auto* node = stmt->as<ir::Tile>();
  return node != nullptr ? &node->op->kind : nullptr;
}

}  // namespace tilewright::lowering
