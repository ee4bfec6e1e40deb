#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ir/call.h"

namespace tilewright::analyze {

/// What a grouped kernel finds in its ends and its table under one routing; nothing for another kernel.
/// Addresses depend on that, so the sampler must know it.
class GroupContents {
 public:
  GroupContents(const ir::Program& program, const ir::Arguments& arguments);

  /// 0 for any other buffer.
  [[nodiscard]] std::int64_t at(const ir::BufferNode* buffer, std::int64_t index) const;
  /// The elements that a call touches along an axis of a tensor: along b, those of the groups that have rows.
  [[nodiscard]] std::int64_t touched(const Tensor& tensor, Axis axis) const;
  /// Tells the call how many row tiles there are, and leaves out the blocks that find none.
  void settle(ir::Call& call) const;

 private:
  const ir::Program* program_;
  Sizes sizes_;  ///< With the groups that have rows as b.
  std::int64_t row_tiles_ = 1;
  std::map<const ir::BufferNode*, std::vector<std::int64_t>> contents_;
};

}  // namespace tilewright::analyze
