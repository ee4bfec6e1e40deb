#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "numeric/types.h"

namespace tilewright::ir {

enum class Scope : std::uint8_t { Global, Shared, Local };

/// A flat array. Buffers are told apart by address; the printers make their names unique.
struct BufferNode {
  std::string name;
  Scope scope = Scope::Local;
  DataType element = DataType::F32;  ///< A type as it is stored: never TF32.
  std::int64_t count = 0;            ///< Elements. 0 for a global buffer, whose size the plan gives.
  int alignment = 16;                ///< Of a shared buffer, in bytes. A local one is aligned for any access.
};

using Buffer = std::shared_ptr<const BufferNode>;

inline Buffer make_buffer(BufferNode node) { return std::make_shared<const BufferNode>(std::move(node)); }

}  // namespace tilewright::ir
