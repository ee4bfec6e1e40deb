#pragma once

// The form in which a kernel with pack_constants() reads its constant tensors. It follows from their
// declarations and the formula alone, so all kernels behind one launcher share it, whatever their schedules
// and whichever sizes they compile in.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "ir/call.h"
#include "ir/packing_rules.h"

namespace tilewright {

struct Packing {
  std::vector<Axis> axes;  ///< In packed order.
  packing_rules::Form form{};

  /// The distance between rows of so many elements, as packing_rules::lay_out has it.
  [[nodiscard]] bool is_interleaved() const { return form.order == packing_rules::Order::Fragments; }
  [[nodiscard]] ir::Expr pitch(const ir::Expr& elements) const;
  /// Whether it differs from the declared tensor at every size, and not only in padding.
  [[nodiscard]] bool moves_elements() const {
    return form.contiguous != 2 || form.order != packing_rules::Order::Declared;
  }
  /// "[k/128, n], transposed, rows padded to whole 16 bytes"
  [[nodiscard]] std::string describe(const Tensor& declared) const;
};

/// Where Order::Fragments puts the element of that index, in pieces of so many.
ir::Expr interleaved_index(const ir::Expr& index, int piece);

/// Nothing for a tensor that is read as declared at every size.
std::optional<Packing> packing_of(const Workload& workload, int tensor);
/// Whether any tensor has one.
bool has_packing(const Workload& workload);

/// As Packing::describe. Empty for a tensor that is read as declared at every size
/// that the workload allows.
std::string describe_packing(const Workload& workload, int tensor);

/// The tensor as a kernel sees it that reads `packed` constants or not: with its axes in that order.
Tensor as_read(const Workload& workload, int tensor, bool packed);

/// A packed tensor in one call.
struct PackedTensor {
  packing_rules::Layout layout{};
  std::int64_t bytes = 0;
};

/// Nothing if the declared tensor serves as it is at these sizes.
std::optional<PackedTensor> packed_copy(const Workload& workload, const ir::Arguments& arguments, int tensor);

/// Fills `copy.bytes` of the CPU's memory.
void pack_on_host(const PackedTensor& copy, const void* declared, std::byte* packed);

}  // namespace tilewright
