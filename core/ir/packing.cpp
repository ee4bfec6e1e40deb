#include "ir/packing.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "ir/operands.h"

namespace tilewright {
namespace {

/// The axis along which the main loop reads the tensor best, if it reads the tensor at all.
std::optional<Axis> best_contiguous_axis(const Workload& workload, int index) {
  const Tensor& tensor = workload.tensors[index];
  if (!workload.multiplies(index) || !tensor.has(Axis::K)) return std::nullopt;
  const ProductPlan plan = plan_product(workload);
  const std::vector<int> scales = plan.scale_tensors();
  if (std::ranges::count(scales, index) == 0) {
    // Tensor cores and ldmatrix transpose only 16-bit elements.
    const bool is_tf32 = plan.type() == DataType::TF32 || plan.type() == DataType::TF32X3;
    return bits_of(tensor.type) <= 8 || is_tf32 ? Axis::K : tensor.axes.back();
  }
  // A step of k takes few scales of each row, and TMA moves no run of under 16 bytes.
  for (const Axis side : {Axis::M, Axis::N}) {
    if (tensor.has(side) && tensor.blocks[side] == 1 && tensor.blocks[Axis::K] > 1) return side;
  }
  return std::nullopt;
}

packing_rules::Order best_order(const Workload& workload, int index) {
  const ProductPlan plan = plan_product(workload);
  const bool is_widened = bits_of(workload.tensors[index].type) <= 8 && bits_of(plan.type()) == 16 &&
                          std::ranges::count(plan.scale_tensors(), index) == 0;
  return is_widened ? packing_rules::Order::Fragments : packing_rules::Order::Declared;
}

std::array<long long, 4> as_longs(const Sizes& sizes) {
  const auto [b, m, n, k] = sizes.values;
  return {b, m, n, k};
}

}  // namespace

ir::Expr Packing::pitch(const ir::Expr& elements) const {
  const ir::Expr columns = ir::round_up(elements, form.bits == 4 ? 2 : 1);
  const int piece = packing_rules::kPieceBits / form.bits;
  const ir::Expr is_long = ir::logical_and(ir::negate(ir::equal(columns % piece, 0)),
                                           ir::less((packing_rules::kLongRowBits / form.bits) - 1, columns));
  return ir::select(is_long, ir::round_up(columns, packing_rules::kLineBits / form.bits),
                    ir::round_up(columns, piece));
}

std::string Packing::describe(const Tensor& declared) const {
  std::string indices;
  for (const Axis axis : axes) indices += (indices.empty() ? "" : ", ") + declared.index_text(axis);
  return fmt::format("[{}], {}{}rows padded to whole 16 bytes", indices,
                     form.contiguous != 2 ? "transposed, " : "", is_interleaved() ? "interleaved, " : "");
}

ir::Expr interleaved_index(const ir::Expr& index, int piece) {
  return (index / piece * piece) + (index % 8 * (piece / 8)) + (index % piece / 8);
}

std::optional<Packing> packing_of(const Workload& workload, int tensor) {
  const Tensor& declared = workload.tensors[tensor];
  const std::optional<Axis> last = declared.constant ? best_contiguous_axis(workload, tensor) : std::nullopt;
  if (!last) return std::nullopt;
  Packing packing{declared.axes,
                  {bits_of(declared.type), {-1, -1, -1}, {1, 1, 1}, 2, best_order(workload, tensor)}};
  std::erase(packing.axes, *last);
  packing.axes.push_back(*last);
  for (int i = 3 - static_cast<int>(declared.axes.size()); const Axis axis : declared.axes) {
    if (axis == *last) packing.form.contiguous = i;
    packing.form.axes[i] = static_cast<int>(axis);
    packing.form.blocks[i++] = declared.blocks[axis];
  }
  // Whoever passes strides has padded the rows already.
  if (declared.strided && !packing.moves_elements()) return std::nullopt;
  return packing;
}

bool has_packing(const Workload& workload) {
  for (int tensor = 0; tensor < std::ssize(workload.tensors); ++tensor) {
    if (packing_of(workload, tensor)) return true;
  }
  return false;
}

std::string describe_packing(const Workload& workload, int tensor) {
  const std::optional<Packing> packing = packing_of(workload, tensor);
  if (!packing) return "";
  const Tensor& declared = workload.tensors[tensor];
  const Axis last = declared.axes.back();
  const Size& size = workload.sizes[last];
  const std::int64_t piece = packing_rules::kPieceBits / packing->form.bits;
  const bool is_whole = size.dynamic ? size.multiple % (declared.blocks[last] * piece) == 0
                                     : declared.extent(last, size.value) % piece == 0;
  return is_whole && !packing->moves_elements() ? "" : packing->describe(declared);
}

Tensor as_read(const Workload& workload, int tensor, bool packed) {
  Tensor read = workload.tensors[tensor];
  if (const std::optional<Packing> packing = packed ? packing_of(workload, tensor) : std::nullopt) {
    read.axes = packing->axes;
    read.strided = false;
  }
  return read;
}

std::optional<PackedTensor> packed_copy(const Workload& workload, const ir::Arguments& arguments,
                                        int tensor) {
  const std::optional<Packing> packing = packing_of(workload, tensor);
  const std::array sizes = as_longs(arguments.sizes);
  const std::int64_t bytes = packing ? packing_rules::copy_bytes(packing->form, sizes.data()) : 0;
  if (!packing || bytes == 0) return std::nullopt;
  const std::vector<long long> strides(arguments.strides[tensor].begin(), arguments.strides[tensor].end());
  return PackedTensor{packing_rules::lay_out(packing->form, sizes.data(),
                                             workload.tensors[tensor].strided ? strides.data() : nullptr),
                      bytes};
}

void pack_on_host(const PackedTensor& copy, const void* declared, std::byte* packed) {
  const auto read = [&](long long offset) {
    return packing_rules::element_at(declared, copy.layout.bits, offset);
  };
  for (long long i = 0; i < packing_rules::pieces_of(copy.layout); ++i) {
    const packing_rules::Piece piece = packing_rules::piece_at(copy.layout, i, read);
    std::memcpy(packed + (i * sizeof piece), &piece, sizeof piece);
  }
}

}  // namespace tilewright
