#include "gpu/elementwise.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>

#include "numeric/functions.h"
#include "support/embedded.h"

namespace tilewright {
std::vector<EmbeddedFile> elementwise_files();
}

namespace tilewright::gpu {
namespace {

constexpr int kVectorBytes = 16;
constexpr std::int64_t kBandRows = 32;

std::int64_t pieces_of(std::int64_t count, std::int64_t piece) { return (count + piece - 1) / piece; }

/// An array's axes as batch, row and column.
class Frame {
 public:
  explicit Frame(const std::vector<Axis>& axes) { std::ranges::copy_backward(axes, axes_.end()); }

  [[nodiscard]] std::array<std::int64_t, 3> pick(const Sizes& values, std::int64_t absent) const {
    std::array<std::int64_t, 3> picked{};
    std::ranges::transform(axes_, picked.begin(),
                           [&](std::optional<Axis> axis) { return axis ? values[*axis] : absent; });
    return picked;
  }

  [[nodiscard]] std::string spell(const Sizes& values, std::int64_t absent) const {
    const auto [batch, row, column] = pick(values, absent);
    return fmt::format("{{{}, {}, {}}}", batch, row, column);
  }

 private:
  std::array<std::optional<Axis>, 3> axes_;
};

/// In terms of a kernel's parameters.
std::string address_of(const std::vector<Array>& arrays, int index) {
  const Array& array = arrays[index];
  if (array.whole == baseline::kNoBuffer) return fmt::format("buffer{}", index);
  return fmt::format("((char*)buffer{} + {})", array.whole, bytes_for(array.offset, array.type));
}

}  // namespace

std::int64_t Array::span() const {
  std::int64_t last = 0;
  for (const Axis axis : axes) last += (extents[axis] - 1) * strides[axis];
  return last + 1;
}

std::string_view elementwise_library() { return elementwise_files().front().text; }

ElementwiseKernels::ElementwiseKernels(std::string_view name, const Sizes& sizes)
    : name_(name), sizes_(sizes), helpers_(default_target()) {}

std::string ElementwiseKernels::expression_of(const std::vector<Array>& arrays, const Formula& part) {
  using Kind = Formula::Kind;
  if (part.kind == Kind::Number) {
    return std::isfinite(part.number)
               ? fmt::format("float({})", part.number)
               : fmt::format("__uint_as_float({:#x}u)", std::bit_cast<std::uint32_t>(part.number));
  }
  if (part.kind == Kind::Tensor) {
    const ScalarType& type = info(arrays[part.index].type);
    const std::string widen =
        type.cuda.widen.empty() ? "float" : helpers_.use(fmt::format("from_{}", type.name));
    return fmt::format("{}(x{}.at[i])", widen, part.index);
  }
  ensure(part.kind != Kind::Product && part.kind != Kind::Scalar, "an element-wise kernel has only arrays");
  const char* separator = ", ";
  if (part.kind == Kind::Add) separator = " + ";
  if (part.kind == Kind::Subtract) separator = " - ";
  if (part.kind == Kind::Multiply) separator = " * ";
  std::string text =
      part.kind == Kind::Function ? helpers_.use(element_functions()[part.index].device_name) : "";
  for (const Formula& operand : part.operands)
    text += (&operand == part.operands.data() ? "(" : separator) + expression_of(arrays, operand);
  return text + ")";
}

std::int64_t ElementwiseKernels::write(const std::vector<Array>& arrays, const Assignment& assignment,
                                       std::int64_t first_block) {
  const Array& to = arrays[assignment.to];
  const Frame frame(to.axes);
  int length = elements_in(kVectorBytes, to.type);
  bool transposes = false;
  std::string reads;
  for (int i = 0; i < std::ssize(arrays); ++i) {
    if (!assignment.value.reads(i)) continue;
    const Array& from = arrays[i];
    length = std::max(length, static_cast<int>(kVectorBytes / bytes_for(1, from.type)));
    if (!from.is_direct()) {
      reads += fmt::format("    const auto x{0} = run.gather((const {1}*){5}, {2}, {3}, {4});\n", i,
                           is_packed(from.type) ? "unsigned char" : info(from.type).cuda.element,
                           frame.spell(from.strides, 0), frame.spell(from.blocks, 1), is_packed(from.type),
                           address_of(arrays, i));
      continue;
    }
    transposes = transposes || frame.pick(from.strides, 0)[2] > 1;
    reads += fmt::format("    const auto x{0} = run.read((const {1}*){4}, {2}, {3});\n", i,
                         info(from.type).cuda.element, frame.spell(from.strides, 0), from.span(),
                         address_of(arrays, i));
  }

  const ScalarType& type = info(to.type);
  const Formula& formula = assignment.value;
  std::string value;
  if (formula.kind == Formula::Kind::Tensor && stored_as(arrays[formula.index].type) == type.stored_as) {
    value = fmt::format("x{}.at[i]", formula.index);
  } else {
    value = expression_of(arrays, formula);
    if (!type.cuda.narrow.empty()) value = helpers_.use(fmt::format("to_{}", type.name)) + "(" + value + ")";
  }

  const auto [batches, rows, columns] = frame.pick(to.extents, 1);
  const auto [batch_stride, row_stride, column_stride] = frame.pick(to.strides, 0);
  const bool is_aligned = batch_stride % length == 0 && row_stride % length == 0;
  const std::int64_t runs = pieces_of(columns + (is_aligned ? 0 : length - 1), length);
  const std::int64_t band = transposes ? kBandRows : 1;
  const std::int64_t blocks =
      pieces_of(batches * pieces_of(rows, band) * band * runs, baseline::kPassThreads);
  kernels_ += fmt::format(
      "  if (blockIdx.x < {}) {{\n"
      "    const Run<{}> run(blockIdx.x - {}, /*runs*/ {}, /*band*/ {}, {}, {}, {});\n{}"
      "    run.write(({}*){}, [&](int i) {{ return {}; }});\n"
      "    return;\n  }}\n",
      first_block + blocks, length, first_block, runs, band, frame.spell(to.extents, 1),
      frame.spell(to.strides, 0), frame.spell(assignment.sizes.value_or(sizes_), 1), reads, type.cuda.element,
      address_of(arrays, assignment.to), value);
  return blocks;
}

baseline::Pass ElementwiseKernels::add(const std::vector<Array>& arrays,
                                       const std::vector<Assignment>& assignments) {
  if (assignments.empty()) return {};
  baseline::Pass pass{static_cast<int>(symbols_.size())};
  std::string parameters;
  int least_sm = 0;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].whole == baseline::kNoBuffer)
      parameters += fmt::format("{}void* buffer{}", i == 0 ? "" : ", ", i);
    least_sm = std::max(least_sm, info(arrays[i].type).least_sm);
  }
  kernels_ +=
      fmt::format("extern \"C\" __global__ void {}({}) {{\n#if __CUDA_ARCH__ >= {}0\n",
                  symbols_.emplace_back(fmt::format("{}_pass_{}", name_, pass.kernel)), parameters, least_sm);
  for (const Assignment& assignment : assignments) pass.blocks += write(arrays, assignment, pass.blocks);
  kernels_ += "#endif\n}\n\n";
  return pass;
}

baseline::Pass ElementwiseKernels::add_moves(int buffers, int ends, const std::vector<GroupMove>& moves,
                                             bool into_batch) {
  baseline::Pass pass{static_cast<int>(symbols_.size())};
  std::string parameters;
  for (int i = 0; i < buffers; ++i) parameters += fmt::format("{}void* buffer{}", i == 0 ? "" : ", ", i);
  kernels_ += fmt::format("extern \"C\" __global__ void {}({}) {{\n",
                          symbols_.emplace_back(fmt::format("{}_pass_{}", name_, pass.kernel)), parameters);
  for (GroupMove move : moves) {
    const GroupMove::Strides& flat = move.flat_strides;
    if (!move.rows_are_last && (move.others * move.unit | flat.row | flat.group) % kVectorBytes == 0) {
      move.others = move.others * move.unit / kVectorBytes;
      move.unit = kVectorBytes;
      move.flat_strides.other = move.padded_strides.other = kVectorBytes;
    }
    const auto spell = [](const GroupMove::Strides& strides) {
      return fmt::format("{{{}, {}, {}}}", strides.group, strides.row, strides.other);
    };
    const std::int64_t first = std::exchange(
        pass.blocks, pass.blocks + pieces_of(move.groups * move.rows * move.others, baseline::kPassThreads));
    kernels_ += fmt::format(
        "  if (blockIdx.x < {}) {{\n"
        "    tilewright::elementwise::move_rows<{}, /*rows are last*/ {}, /*into the batch*/ {}>(\n"
        "        blockIdx.x - {}, (const int*)buffer{}, {{{}, {}, {}}}, (char*)buffer{}, {}, "
        "(char*)buffer{}, {});\n"
        "    return;\n  }}\n",
        pass.blocks, move.unit, move.rows_are_last, into_batch, first, ends, move.groups, move.rows,
        move.others, move.flat, spell(move.flat_strides), move.padded, spell(move.padded_strides));
  }
  kernels_ += "}\n\n";
  return pass;
}

std::string ElementwiseKernels::source() const {
  if (symbols_.empty()) return "";
  return fmt::format(
      "namespace {0}_passes {{\n\nusing tilewright::elementwise::Run;\n\n{1}{2}}}  // namespace "
      "{0}_passes\n\n",
      name_, helpers_.text(), kernels_);
}

}  // namespace tilewright::gpu
