#include "gpu/baseline.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "check/bounds.h"
#include "check/plan.h"
#include "gpu/elementwise.h"
#include "gpu/fusion.h"
#include "gpu/padded_batch.h"
#include "gpu/timing.h"
#include "ir/operands.h"
#include "target/mma.h"

namespace tilewright::gpu {
namespace {

using baseline::Gemm;
using baseline::kNoBuffer;
using baseline::Matrix;
using baseline::Plan;
using baseline::Scaling;

/// cuBLAS's fast kernels want rows that start on multiples of this.
constexpr std::int64_t kRowBytes = 16;
/// The rows of a copy start on cache lines, unless they are shorter.
constexpr std::int64_t kLineBytes = 128;
/// cuBLASLt's GELU is no better than this.
constexpr int kMostEpilogueBits = 10;

/// How far a plan goes to suit cuBLAS.
enum class Copies : std::uint8_t {
  None,
  Rows,     ///< Tensors with misaligned rows get longer ones, and 8-bit operands get k contiguous.
  Sizes,    ///< The product itself is padded too, with zeros.
  Widened,  ///< Besides, FP8 operands become 16-bit ones.
};

std::int64_t rounded_up(std::int64_t count, std::int64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

Formula array_formula(int array) { return {.kind = Formula::Kind::Tensor, .index = array}; }

Formula with_products_in(const std::vector<int>& arrays, Formula formula) {
  if (formula.kind == Formula::Kind::Product) return array_formula(arrays.at(formula.index));
  for (Formula& operand : formula.operands) operand = with_products_in(arrays, std::move(operand));
  return formula;
}

/// With the scalars' values in it, and the operands' factors that do not vary with k in its epilogue.
Workload as_called(Workload workload, const ir::Arguments& arguments) {
  const ProductPlan plan = plan_product(workload);
  workload.formula = with_scalars(plan.epilogue, arguments.scalars);
  workload.product.lhs_formula = plan.operands[0].term();
  workload.product.rhs_formula = plan.operands[1].term();
  if (workload.second_product) {
    workload.second_product->lhs_formula = plan.operands_of(1)[0].term();
    workload.second_product->rhs_formula = plan.operands_of(1)[1].term();
  }
  workload.further_results = plan.further_results;
  for (ResultFormula& result : workload.further_results)
    result.formula = with_scalars(result.formula, arguments.scalars);
  return workload;
}

/// The type of the operands that cuBLAS is given. Where it has no kernel for ours, they are converted
/// beforehand.
DataType operand_type(const Workload& workload) {
  const ProductPlan plan = plan_product(workload);
  // A stack has one type, and neither kind of FP8 holds the other.
  if (plan.twin && plan.twin->type != plan.operands.at(plan.twin_side).type) return DataType::BF16;
  if (workload.is_plain_product()) return workload.input_type();
  const bool is_only_scaled =
      is_fp8(plan.type()) && std::ranges::none_of(plan.all_operands(), &OperandPlan::is_converted);
  return is_only_scaled || bits_of(plan.type()) >= 16 ? plan.type() : DataType::BF16;
}

/// The side of a block in cuBLASLt's FP8 block mode.
constexpr std::int64_t kScaleBlock = 128;

/// The scales of A, of B and of the twin, if they lie as that mode wants them.
std::optional<std::vector<int>> block_scales_of(const Workload& workload, const ir::Arguments& arguments) {
  // The scales of A's rows must lie as closely as those of one call.
  if (!is_fp8(operand_type(workload)) || !workload.tensors[workload.result].is_contiguous_along(Axis::N) ||
      workload.grouped())
    return std::nullopt;
  std::vector<int> scales;
  for (const OperandPlan& operand : plan_product(workload).all_operands()) {
    if (!operand.scale || operand.scale->kind != Formula::Kind::Tensor) return std::nullopt;
    const int index = scales.emplace_back(operand.scale->index);
    const Tensor& scale = workload.tensors[index];
    const bool is_left = workload.role_of(operand.tensor) == kTensorA;
    const int outer = scale.has(Axis::B) ? 1 : 0;
    if (scale.type != DataType::F32 || scale.strided ||
        !std::ranges::equal(std::span(scale.axes).subspan(outer),
                            is_left ? std::array{Axis::K, Axis::M} : std::array{Axis::N, Axis::K}) ||
        scale.blocks != Sizes{{1, 1, is_left ? 1 : kScaleBlock, kScaleBlock}} ||
        arguments.strides[index][outer] % 4 != 0)
      return std::nullopt;
  }
  return scales;
}

/// The type in which cuBLAS leaves a product for an element-wise kernel.
DataType product_type(const Workload& workload) {
  const DataType input = operand_type(workload);
  const DataType output = workload.tensors[workload.result].type;
  if (is_integer(input)) return workload.accumulator_type();
  if (!is_integer(output) && bits_of(output) >= (is_fp8(input) ? 16 : 32)) return stored_as(output);
  return is_fp8(input) ? DataType::BF16 : stored_as(input);
}

/// The cublasComputeType_t for those operands. Only the pedantic mode is true f32 whatever the environment
/// says, but it would deny halves the tensor cores.
Enumerator arithmetic_of(DataType input) {
  if (is_integer(input)) return {"CUBLAS_COMPUTE_32I", 72};
  if (input == DataType::F32 || input == DataType::TF32X3) return {"CUBLAS_COMPUTE_32F_PEDANTIC", 69};
  return input == DataType::TF32 ? Enumerator{"CUBLAS_COMPUTE_32F_FAST_TF32", 77}
                                 : Enumerator{"CUBLAS_COMPUTE_32F", 68};
}

/// Makes one plan.
class PlanBuilder {
 public:
  PlanBuilder(const Workload& workload, const ir::Arguments& arguments, bool fast_accumulation, Copies copies)
      : workload_(workload),
        result_axes_(workload.tensors[workload.result].axes),
        copies_(copies),
        sizes_(arguments.sizes),
        rows_of_groups_(rows_of_groups(arguments.ends, kDefaultMaxSize)),
        scalars_(arguments.scalars),
        fast_accumulation_(fast_accumulation) {
    for (std::size_t i = 0; i < workload.tensors.size(); ++i) {
      const Tensor& tensor = workload.tensors[i];
      Array& array =
          arrays_.emplace_back(Array{tensor.type, tensor.axes, sizes_, {}, tensor.constant, tensor.blocks});
      for (std::size_t axis = 0; axis < tensor.axes.size(); ++axis)
        array.strides[tensor.axes[axis]] = arguments.strides[i][axis];
    }
    if (copies >= Copies::Sizes) pad_sizes();
    if (workload.second_product) {
      // The second half of a stack starts on a vector, and on a block of its scale.
      const bool has_blocks = block_scales_of(workload, arguments) && stack_axis() == Axis::N;
      sizes_[stack_axis()] = rounded_up(sizes_[stack_axis()], has_blocks ? kScaleBlock : kRowBytes);
    }
    // C's contiguous axis is cuBLAS's m, and the operand that has it goes on the left.
    const int left = inner() == Axis::N ? workload.product.rhs : workload.product.lhs;
    left_ = operand(left);
    right_ = operand(workload.product.other_than(left));
  }

  /// All in one call of cuBLAS, as far as it has such a kernel.
  void fuse(const Fusion& fusion) {
    const DataType type = arrays_[workload_.result].type;
    // Beside an FP8 result, cuBLASLt reads 16 bits.
    const DataType read = is_fp8(type) ? DataType::BF16 : type;
    result_ = suits(workload_.result, type, result_axes_) ? workload_.result : temporary(type, result_axes_);
    if (result_ != workload_.result) {
      after_.push_back({workload_.result, array_formula(result_)});
      note("padded copies");
    }
    gemm_.alpha = fusion.alpha;
    gemm_.beta = fusion.beta;
    gemm_.activation = fusion.activation;
    if (fusion.addend) addend_ = conformed(*fusion.addend, read, workload_.tensors[*fusion.addend].axes);
    if (fusion.bias)
      gemm_.bias = conformed(*fusion.bias, type == DataType::I8 ? DataType::F32 : read, {inner()});
    add_scales(fusion.scales);
    if (fusion.alpha != 1 || fusion.addend || fusion.bias || !fusion.scales.empty() ||
        fusion.activation != baseline::Activation::None)
      note("fused epilogue");
  }

  /// The products, and then one kernel for the results' formulas, if there are any.
  void follow_with(const std::vector<ResultFormula>& results) {
    const DataType type = product_type(workload_);
    std::vector<int> products;
    if (workload_.second_product) {
      result_ = stack(type, result_axes_, sizes_);
      products = {result_ + 1, result_ + 2};
    } else {
      const bool in_place = suits(workload_.result, type, result_axes_) && results.size() <= 1 &&
                            (results.empty() || !results[0].formula.reads(workload_.result));
      result_ = in_place ? workload_.result : temporary(type, result_axes_);
      products = {result_};
    }
    for (const auto& [tensor, formula] : results)
      after_.push_back({tensor, with_products_in(products, formula)});
    if (!results.empty()) note("element-wise kernel");
  }

  /// Those of A and B, which are cuBLAS's right and left, and that of the twin.
  void scale_blocks(std::vector<int> scales) {
    if (workload_.second_product) {
      int& scale = scales[workload_.role_of(workload_.twin())];
      scale = stacked_scales({scale, scales.back()});
    }
    gemm_.right_scale = buffer_of(scales[kTensorA]);
    gemm_.left_scale = buffer_of(scales[kTensorB]);
    gemm_.right_scaling = Scaling::Pieces;
    gemm_.left_scaling = Scaling::Blocks;
    note("block scales");
  }

  /// Plans with the same work around the product are the same, or nearly.
  [[nodiscard]] auto extra_work() const {
    const Array& result = arrays_[result_];
    return std::tuple(prepare_.size(), before_.size(), result_ == workload_.result,
                      result.strides[outer()] * bytes_of(result.type) % kRowBytes == 0);
  }

  /// An element-wise kernel cannot find a row's group, and stacked rows would part a group.
  [[nodiscard]] bool suits_groups() const {
    const auto needs_group = [&](const Assignment& assignment) {
      const auto has_b = [&](int index) { return std::ranges::count(arrays_[index].axes, Axis::B) > 0; };
      return !has_b(assignment.to) && std::ranges::any_of(assignment.value.tensors(), has_b);
    };
    return !(workload_.second_product && stack_axis() == Axis::M) &&
           std::ranges::none_of(prepare_, needs_group) && std::ranges::none_of(before_, needs_group) &&
           std::ranges::none_of(after_, needs_group);
  }

  Plan finish(ElementwiseKernels& kernels) const {
    Plan plan{.kind = kind_.empty() ? kPlainBaseline : kind_, .is_last_resort = copies_ == Copies::Widened};
    for (std::size_t i = workload_.tensors.size(); i < arrays_.size(); ++i) {
      const Array& array = arrays_[i];
      if (array.whole == kNoBuffer)
        plan.temporaries.push_back({array.span() * bytes_of(array.type), array.constant});
    }
    plan.prepare = kernels.add(arrays_, prepare_);
    plan.before = kernels.add(arrays_, before_);
    plan.after = kernels.add(arrays_, after_);
    plan.gemms = gemms();
    return plan;
  }

 private:
  [[nodiscard]] Axis inner() const { return result_axes_.back(); }
  [[nodiscard]] Axis outer() const { return result_axes_[result_axes_.size() - 2]; }

  [[nodiscard]] Axis stack_axis() const {
    return workload_.role_of(workload_.twin()) == kTensorA ? Axis::M : Axis::N;
  }

  /// The parts of arrays have no buffers.
  [[nodiscard]] int buffer_of(int array) const {
    return static_cast<int>(std::ranges::count(std::span(arrays_).first(array), kNoBuffer, &Array::whole));
  }

  void note(const std::string& part) {
    if (kind_.find(part) == std::string::npos) kind_ += (kind_.empty() ? "" : ", ") + part;
  }

  /// cuBLASLt's fast 8-bit kernels take only operands whose k is contiguous.
  [[nodiscard]] std::vector<Axis> operand_axes(int tensor) const {
    std::vector<Axis> axes = arrays_[tensor].axes;
    if (copies_ != Copies::None && bits_of(operand_type(workload_)) == 8 && axes.back() != Axis::K)
      std::swap(axes.back(), axes[axes.size() - 2]);
    return axes;
  }

  void pad_sizes() {
    const std::int64_t multiple = elements_in(kRowBytes, operand_type(workload_));
    for (const Axis axis :
         {operand_axes(workload_.product.lhs).back(), operand_axes(workload_.product.rhs).back(), inner()})
      sizes_[axis] = rounded_up(sizes_[axis], multiple);
  }

  [[nodiscard]] bool suits(int index, DataType type, const std::vector<Axis>& axes) const {
    const Array& array = arrays_[index];
    return array.is_direct() && stored_as(array.type) == stored_as(type) && array.axes == axes &&
           std::ranges::all_of(axes, [&](Axis axis) {
             const bool is_aligned =
                 axis == axes.back() || array.strides[axis] * bytes_of(type) % kRowBytes == 0;
             return array.extents[axis] == sizes_[axis] && (copies_ == Copies::None || is_aligned);
           });
  }

  int temporary(DataType type, const std::vector<Axis>& axes) { return temporary(type, axes, sizes_); }

  int temporary(DataType type, const std::vector<Axis>& axes, const Sizes& extents) {
    Array array{type, axes, extents};
    std::int64_t stride = 1;
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
      array.strides[*axis] = std::exchange(stride, stride * extents[*axis]);
      if (axis == axes.rbegin() && copies_ != Copies::None)
        stride = rounded_up(stride,
                            elements_in(stride * bytes_of(type) > kLineBytes ? kLineBytes : kRowBytes, type));
    }
    arrays_.push_back(std::move(array));
    return static_cast<int>(arrays_.size()) - 1;
  }

  /// A new array of two halves with those extents. The halves are the next two arrays.
  int stack(DataType type, const std::vector<Axis>& axes, const Sizes& extents) {
    Sizes both = extents;
    both[stack_axis()] *= 2;
    const int whole = temporary(type, axes, both);
    for (const int second : {0, 1}) {
      const Sizes strides = arrays_[whole].strides;
      arrays_.push_back({.type = type,
                         .axes = axes,
                         .extents = extents,
                         .strides = strides,
                         .whole = whole,
                         .offset = second * extents[stack_axis()] * strides[stack_axis()]});
    }
    return whole;
  }

  /// A user keeps the two in one tensor, so stacking them is not timed, unless it converts what may change.
  int stacked_operands(int first, DataType type) {
    const std::vector<int> tensors = workload_.tensors_like(first);
    std::vector<Formula> values;
    bool is_free = true;
    for (const int tensor : tensors) {
      const Formula& value = values.emplace_back(
          is_fp8(type) ? array_formula(tensor) : with_scalars(workload_.formula_of(tensor), scalars_));
      const bool is_copy =
          value.kind == Formula::Kind::Tensor && stored_as(arrays_[tensor].type) == stored_as(type);
      is_free = is_free && (is_copy || is_constant(value));
    }
    const int whole = stack(type, operand_axes(first), sizes_);
    arrays_[whole].constant = is_free;
    for (int half = whole; Formula& value : values)
      (is_free ? prepare_ : before_).push_back({++half, std::move(value)});
    note(first == kTensorB ? "stacked weights" : "stacked operands");
    if (!is_free) note("converted copies");
    return whole;
  }

  int stacked_scales(const std::array<int, 2>& scales) {
    const Tensor& declared = workload_.tensors[scales[0]];
    Sizes given;
    Sizes padded;
    for (const Axis axis : kAxes) {
      given[axis] = declared.extent(axis, arrays_[scales[0]].extents[axis]);
      padded[axis] = declared.extent(axis, sizes_[axis]);
    }
    const int whole = stack(declared.type, declared.axes, padded);
    arrays_[whole].constant = true;
    for (int half = whole; const int scale : scales) {
      arrays_.push_back({.type = declared.type,
                         .axes = declared.axes,
                         .extents = given,
                         .strides = arrays_[scale].strides,
                         .whole = scale});
      prepare_.push_back({++half, array_formula(static_cast<int>(arrays_.size()) - 1), given});
    }
    return whole;
  }

  [[nodiscard]] bool is_constant(const Formula& value) const {
    return std::ranges::all_of(value.tensors(), [&](int index) { return arrays_[index].constant; });
  }

  /// A new array that holds `value` before the product. `kind` names that work, if it is timed.
  int computed(const Formula& value, DataType type, const std::vector<Axis>& axes, const std::string& kind) {
    const int index = temporary(type, axes);
    arrays_[index].constant = is_constant(value);
    (is_constant(value) ? prepare_ : before_).push_back({index, value});
    note(is_constant(value) ? "prepared constants" : kind);
    return index;
  }

  int conformed(int tensor, DataType type, const std::vector<Axis>& axes) {
    if (suits(tensor, type, axes)) return tensor;
    const char* kind = arrays_[tensor].axes != axes ? "transposed copies" : "padded copies";
    if (stored_as(arrays_[tensor].type) != stored_as(type)) kind = "converted copies";
    return computed(array_formula(tensor), type, axes, kind);
  }

  int operand(int tensor) {
    DataType type = operand_type(workload_);
    if (copies_ == Copies::Widened)
      type = product_type(workload_) == DataType::F16 ? DataType::F16 : DataType::BF16;
    const bool is_stacked = workload_.tensors_like(tensor).size() > 1;
    if (is_fp8(type) && is_stacked) return stacked_operands(tensor, arrays_[tensor].type);
    if (is_fp8(type)) return conformed(tensor, arrays_[tensor].type, operand_axes(tensor));
    if (!workload_.is_plain_product()) note(fmt::format("{} operands", name_of(stored_as(type))));
    input_ = type;
    if (is_stacked) return stacked_operands(tensor, type);
    const Formula& formula = workload_.product.formula_of(tensor);
    if (formula.kind == Formula::Kind::Tensor) return conformed(tensor, type, operand_axes(tensor));
    return computed(with_scalars(formula, scalars_), type, operand_axes(tensor), "converted copies");
  }

  /// The product of those tensors, as f32 along `axes`.
  int scale(const std::vector<int>& factors, const std::vector<Axis>& axes) {
    if (factors.size() == 1 && arrays_[factors[0]].axes == axes)
      return conformed(factors[0], DataType::F32, axes);
    Formula value{.kind = Formula::Kind::Number, .number = 1};
    for (const int factor : factors)
      value = {.kind = Formula::Kind::Multiply, .operands = {value, array_formula(factor)}};
    return computed(value, DataType::F32, axes, "converted copies");
  }

  void add_scales(const std::vector<int>& scales) {
    std::array<std::vector<int>, 2> sides;
    for (const int index : scales) {
      if (const std::vector<Axis>& axes = arrays_[index].axes; !axes.empty())
        sides[axes[0] == inner() ? 0 : 1].push_back(index);
    }
    const bool vectors = !sides[0].empty() || !sides[1].empty();
    for (const int index : scales) {
      if (arrays_[index].axes.empty()) sides[sides[0].empty() ? 0 : 1].push_back(index);
    }
    if (vectors) gemm_.left_scaling = gemm_.right_scaling = Scaling::Lines;
    if (vectors || !sides[0].empty())
      gemm_.left_scale = scale(sides[0], vectors ? std::vector{inner()} : std::vector<Axis>());
    if (vectors || !sides[1].empty())
      gemm_.right_scale = scale(sides[1], vectors ? std::vector{outer()} : std::vector<Axis>());
  }

  /// `first` is the axis that is contiguous when the matrix is not transposed.
  [[nodiscard]] Matrix matrix(int index, Axis first) const {
    const Array& array = arrays_[index];
    return {buffer_of(index), info(array.type).blas.value, array.axes.back() != first,
            array.strides[array.axes[array.axes.size() - 2]], array.strides[Axis::B]};
  }

  /// A call for each batch, or for each group that has rows.
  [[nodiscard]] Gemm in_parts(Gemm gemm) const {
    gemm.batches = 1;
    std::int64_t first_row = 0;
    for (std::int64_t batch = 0; batch < sizes_[Axis::B]; ++batch) {
      if (!rows_of_groups_.empty() && rows_of_groups_[batch] == 0) continue;
      baseline::Part& part = gemm.parts.emplace_back(baseline::Part{gemm.m, gemm.n, {}});
      for (const Array& array : arrays_) {
        if (array.whole == kNoBuffer)
          part.offsets.push_back(
              bytes_for((batch * array.strides[Axis::B]) + (first_row * array.strides[Axis::M]), array.type));
      }
      if (!workload_.grouped()) continue;
      (inner() == Axis::M ? part.m : part.n) = rows_of_groups_[batch];
      first_row += rows_of_groups_[batch];
    }
    return gemm;
  }

  [[nodiscard]] std::vector<Gemm> gemms() const {
    const DataType input = input_.value_or(arrays_[left_].type);
    Gemm gemm = gemm_;
    std::tie(gemm.batches, gemm.m, gemm.n, gemm.k) =
        std::tie(sizes_[Axis::B], sizes_[inner()], sizes_[outer()], sizes_[Axis::K]);
    if (workload_.second_product) (stack_axis() == inner() ? gemm.m : gemm.n) *= 2;
    gemm.left = matrix(left_, inner());
    gemm.right = matrix(right_, Axis::K);
    gemm.result = matrix(result_, inner());
    gemm.addend = matrix(addend_.value_or(result_), inner());
    if (!addend_ && is_fp8(arrays_[result_].type)) {
      gemm.addend.buffer = kNoBuffer;
      gemm.addend.type = info(DataType::BF16).blas.value;
    }
    gemm.arithmetic = arithmetic_of(input).value;
    if (copies_ == Copies::Widened) gemm.remark = fmt::format(", in {}", name_of(input));
    if (is_fp8(input)) {
      gemm.fast_accumulation = fast_accumulation_;
      gemm.remark = fast_accumulation_ ? ", fast accumulation" : ", with promotion";
      if (gemm.left_scale != kNoBuffer && gemm.left_scaling != Scaling::Blocks)
        gemm.remark +=
            gemm.left_scaling == Scaling::Lines ? " and outer-vector scales" : " and per-tensor scales";
    }

    if (workload_.grouped() || (gemm.batches > 1 && gemm.left_scaling == Scaling::Blocks))
      return {in_parts(gemm)};
    const auto continues = [&](const Matrix& each) {
      return !each.transposed && each.batch_stride == gemm.n * each.leading;
    };
    if (gemm.batches == 1 || gemm.left_scaling != Scaling::Whole || gemm.left.batch_stride != 0 ||
        !std::ranges::all_of(std::array{gemm.right, gemm.addend, gemm.result}, continues))
      return {gemm};
    Gemm folded = gemm;
    folded.n *= std::exchange(folded.batches, 1);
    folded.remark += ", with the batch as one product";
    return {gemm, folded};
  }

  const Workload& workload_;
  const std::vector<Axis>& result_axes_;
  Copies copies_;
  Sizes sizes_;                               ///< Of the product that cuBLAS computes.
  std::vector<std::int64_t> rows_of_groups_;  ///< Empty without groups.
  std::vector<float> scalars_;
  bool fast_accumulation_;
  std::vector<Array> arrays_;
  std::vector<Assignment> prepare_, before_, after_;
  int left_ = 0, right_ = 0, result_ = 0;
  std::optional<int> addend_;
  std::optional<DataType> input_;  ///< Of both operands, unless they are FP8.
  Gemm gemm_;                      ///< So far, its epilogue.
  std::string kind_;
};

bool is_single(const Workload& workload) {
  return workload.products() == 1 && workload.further_results.empty();
}

bool has_fp8_scales(const Workload& workload) {
  return is_fp8(operand_type(workload)) && !workload.is_plain_product();
}

bool is_one_plain_call(const Workload& workload) {
  return is_single(workload) && !has_fp8_scales(workload) &&
         workload.formula.kind == Formula::Kind::Product &&
         product_type(workload) == stored_as(workload.tensors[workload.result].type);
}

/// The first is for the product alone.
std::vector<Plan> plans_for(const Workload& workload, const ir::Arguments& arguments, bool fast_accumulation,
                            ElementwiseKernels& kernels) {
  const Formula& formula = workload.formula;
  std::optional<Fusion> fusion = is_single(workload) ? fusion_of(workload, formula) : std::nullopt;
  if (fusion && !fusion->scales.empty() && !workload.is_plain_product()) fusion.reset();
  const bool is_plain = is_one_plain_call(workload);
  kernels.set_sizes(arguments.sizes);
  std::vector<Plan> plans;
  const auto begin = [&](Copies copies) {
    return PlanBuilder(workload, arguments, fast_accumulation, copies);
  };
  // Adds the plans that end alike, and differ in their copies.
  const auto add_family = [&](std::initializer_list<Copies> family, const auto& end) {
    std::vector<decltype(begin(Copies::None).extra_work())> seen;
    for (const Copies copies : family) {
      PlanBuilder builder = begin(copies);
      end(builder);
      if (workload.grouped() && !builder.suits_groups()) continue;
      if (std::ranges::count(seen, builder.extra_work()) > 0) continue;
      seen.push_back(builder.extra_work());
      plans.push_back(builder.finish(kernels));
    }
  };
  const auto fuse = [&](PlanBuilder& builder) { builder.fuse(*fusion); };
  const auto follow = [&](PlanBuilder& builder) { builder.follow_with(workload.results()); };

  if (!is_plain) {
    add_family({Copies::None}, [](PlanBuilder& builder) { builder.follow_with({}); });
    for (Plan& plan : plans) plan.is_whole = false;
  }
  if (!has_fp8_scales(workload)) {
    if (fusion) add_family({Copies::None, Copies::Sizes, Copies::Rows}, fuse);
    if (!is_plain) add_family({Copies::None, Copies::Sizes, Copies::Rows}, follow);
  } else if (const auto scales = block_scales_of(workload, arguments)) {
    add_family({Copies::None}, [&](PlanBuilder& builder) {
      builder.scale_blocks(*scales);
      return fusion ? fuse(builder) : follow(builder);
    });
  }
  if (is_fp8(operand_type(workload))) {
    if (fusion && fusion->scales.empty()) add_family({Copies::Widened}, fuse);
    if (!is_plain) add_family({Copies::Widened}, follow);
  }
  return plans;
}

/// Adds the plans that make a batch of the groups, and says of all that they know the routing.
void complete_for_groups(std::vector<Plan>& plans, const Workload& workload, const ir::Arguments& arguments,
                         bool fast_accumulation, ElementwiseKernels& kernels) {
  const auto label = [](Plan& plan, std::string_view way) {
    plan.kind = fmt::format("the routing known beforehand, {}{}", way,
                            plan.kind == kPlainBaseline ? "" : ", " + plan.kind);
  };
  for (Plan& plan : plans) label(plan, "a call for each group");
  const std::optional<PaddedBatch> batch = PaddedBatch::of(workload, arguments);
  if (!batch) return;
  for (Plan& plan : plans_for(batch->workload(), batch->arguments(), fast_accumulation, kernels)) {
    if (!plan.is_whole && !plans.empty()) continue;
    batch->surround(plan, kernels);
    label(plan, "rows moved into a padded batch");
    plans.push_back(std::move(plan));
  }
}

/// How often cuBLASLt promotes is not documented, so its FP8 is held only to the bound of never doing so.
std::vector<check::Trial> trials_for_cublas(const Workload& workload, const ir::Arguments& arguments) {
  const bool adds_fewer_bits = check::reduced_sum_bits(workload) < format_of(DataType::F32).fraction_bits;
  return check::plan_trials(workload, arguments, adds_fewer_bits ? arguments.sizes[Axis::K] : 0,
                            {.other_routings = false});
}

}  // namespace

bool is_fast_accumulation(std::int64_t promotion_depth) { return promotion_depth > kPromotionDepth; }

Baselines plan_baselines(const Workload& written, const ir::Arguments& arguments,
                         std::int64_t promotion_depth, std::string_view name) {
  Baselines baselines;
  if (std::ranges::count(arguments.sizes.values, 0) > 0) return baselines;
  const Workload workload = as_called(written, arguments);
  const bool is_fast = is_fast_accumulation(promotion_depth);
  ElementwiseKernels kernels(name, arguments.sizes);
  baselines.plans = plans_for(workload, arguments, is_fast, kernels);
  if (workload.grouped()) complete_for_groups(baselines.plans, workload, arguments, is_fast, kernels);
  if (baselines.plans.empty()) return baselines;
  baselines.plans.front().label = kPlainBaseline;
  baselines.symbols = kernels.symbols();
  baselines.source = kernels.source();

  baselines.trials = trials_for_cublas(written, arguments);
  if (!is_one_plain_call(workload) || written.formula.kind != Formula::Kind::Product ||
      !written.is_plain_product()) {
    baselines.trials.erase(baselines.trials.begin() + 1, baselines.trials.end());
    const Format format = format_of(product_type(workload));
    baselines.slack = std::ldexp(1, -(format.bits == 16 ? format.fraction_bits : kMostEpilogueBits));
    // Each operand may be rounded to bf16 too.
    if (!workload.is_plain_product()) baselines.slack += 0x1p-7;
  }
  return baselines;
}

check::Rules loosened(check::Rules rules, double slack) {
  if (slack == 0) return rules;
  rules.exact_up_to = -1;
  rules.sum_bound += slack;
  return rules;
}

}  // namespace tilewright::gpu
