#include "gpu/plan_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "gpu/cublas_modes.h"
#include "gpu/timing.h"

namespace tilewright::gpu {

using baseline::Gemm;
using baseline::kNoBuffer;
using baseline::Matrix;
using baseline::Plan;
using baseline::Scaling;

namespace {

/// cuBLAS's fast kernels want rows that start on multiples of this.
constexpr std::int64_t kRowBytes = 16;
/// The rows of a copy start on cache lines, unless they are shorter.
constexpr std::int64_t kLineBytes = 128;

std::int64_t rounded_up(std::int64_t count, std::int64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

Formula array_formula(int array) { return {.kind = Formula::Kind::Tensor, .index = array}; }

Formula with_products_in(const std::vector<int>& arrays, Formula formula) {
  if (formula.kind == Formula::Kind::Product) return array_formula(arrays.at(formula.index));
  for (Formula& operand : formula.operands) operand = with_products_in(arrays, std::move(operand));
  return formula;
}

}  // namespace

PlanBuilder::PlanBuilder(const Workload& workload, const ir::Arguments& arguments, bool fast_accumulation,
                         Copies copies)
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

void PlanBuilder::fuse(const Fusion& fusion) {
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

void PlanBuilder::follow_with(const std::vector<ResultFormula>& results) {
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

void PlanBuilder::scale_blocks(std::vector<int> scales) {
  if (workload_.second_product) {
    int& scale = scales[workload_.role_of(workload_.twin())];
    scale = copied_scales({scale, scales.back()});
  }
  if (arrays_[scales[kTensorB]].strides[Axis::N] % kScaleRowMultiple != 0)
    scales[kTensorB] = copied_scales({scales[kTensorB]});
  gemm_.right_scale = buffer_of(scales[kTensorA]);
  gemm_.left_scale = buffer_of(scales[kTensorB]);
  gemm_.right_scaling = Scaling::Pieces;
  gemm_.left_scaling = Scaling::Blocks;
  note("block scales");
}

PlanBuilder::ExtraWork PlanBuilder::extra_work() const {
  const Array& result = arrays_[result_];
  return {prepare_.size(), before_.size(), result_ == workload_.result,
          result.strides[outer()] * bytes_of(result.type) % kRowBytes == 0};
}

bool PlanBuilder::suits_groups() const {
  const auto needs_group = [&](const Assignment& assignment) {
    const auto has_b = [&](int index) { return std::ranges::count(arrays_[index].axes, Axis::B) > 0; };
    return !has_b(assignment.to) && std::ranges::any_of(assignment.value.tensors(), has_b);
  };
  return !(workload_.second_product && stack_axis() == Axis::M) &&
         std::ranges::none_of(prepare_, needs_group) && std::ranges::none_of(before_, needs_group) &&
         std::ranges::none_of(after_, needs_group);
}

Plan PlanBuilder::finish(ElementwiseKernels& kernels) const {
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

Axis PlanBuilder::stack_axis() const {
  return workload_.role_of(workload_.twin()) == kTensorA ? Axis::M : Axis::N;
}

int PlanBuilder::buffer_of(int array) const {
  return static_cast<int>(std::ranges::count(std::span(arrays_).first(array), kNoBuffer, &Array::whole));
}

void PlanBuilder::note(const std::string& part) {
  if (kind_.find(part) == std::string::npos) kind_ += (kind_.empty() ? "" : ", ") + part;
}

std::vector<Axis> PlanBuilder::operand_axes(int tensor) const {
  std::vector<Axis> axes = arrays_[tensor].axes;
  if (copies_ != Copies::None && bits_of(operand_type(workload_)) == 8 && axes.back() != Axis::K)
    std::swap(axes.back(), axes[axes.size() - 2]);
  return axes;
}

void PlanBuilder::pad_sizes() {
  const std::int64_t multiple = elements_in(kRowBytes, operand_type(workload_));
  for (const Axis axis :
       {operand_axes(workload_.product.lhs).back(), operand_axes(workload_.product.rhs).back(), inner()})
    sizes_[axis] = rounded_up(sizes_[axis], multiple);
}

bool PlanBuilder::suits(int index, DataType type, const std::vector<Axis>& axes) const {
  const Array& array = arrays_[index];
  return array.is_direct() && stored_as(array.type) == stored_as(type) && array.axes == axes &&
         std::ranges::all_of(axes, [&](Axis axis) {
           const bool is_aligned =
               axis == axes.back() || array.strides[axis] * bytes_of(type) % kRowBytes == 0;
           return array.extents[axis] == sizes_[axis] && (copies_ == Copies::None || is_aligned);
         });
}

int PlanBuilder::temporary(DataType type, const std::vector<Axis>& axes, const Sizes& extents) {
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

int PlanBuilder::stack(DataType type, const std::vector<Axis>& axes, const Sizes& extents) {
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

int PlanBuilder::stacked_operands(int first, DataType type) {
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

int PlanBuilder::copied_scales(const std::vector<int>& scales) {
  const Tensor& declared = workload_.tensors[scales[0]];
  Sizes given;
  Sizes padded;
  for (const Axis axis : kAxes) {
    given[axis] = declared.extent(axis, arrays_[scales[0]].extents[axis]);
    padded[axis] = declared.extent(axis, sizes_[axis]);
  }
  if (declared.axes.back() == Axis::K) padded[Axis::K] = rounded_up(padded[Axis::K], kScaleRowMultiple);
  const bool is_stack = scales.size() > 1;
  const int whole = is_stack ? stack(declared.type, declared.axes, padded)
                             : temporary(declared.type, declared.axes, padded);
  const bool is_free = is_stack || declared.constant;
  arrays_[whole].constant = is_free;
  if (!is_stack) note(is_free ? "prepared constants" : "padded copies");
  for (int part = is_stack ? whole + 1 : whole; const int scale : scales) {
    arrays_.push_back({.type = declared.type,
                       .axes = declared.axes,
                       .extents = given,
                       .strides = arrays_[scale].strides,
                       .whole = scale});
    (is_free ? prepare_ : before_)
        .push_back({part++, array_formula(static_cast<int>(arrays_.size()) - 1), given});
  }
  return whole;
}

bool PlanBuilder::is_constant(const Formula& value) const {
  return std::ranges::all_of(value.tensors(), [&](int index) { return arrays_[index].constant; });
}

int PlanBuilder::computed(const Formula& value, DataType type, const std::vector<Axis>& axes,
                          const std::string& kind) {
  const int index = temporary(type, axes);
  arrays_[index].constant = is_constant(value);
  (is_constant(value) ? prepare_ : before_).push_back({index, value});
  note(is_constant(value) ? "prepared constants" : kind);
  return index;
}

int PlanBuilder::conformed(int tensor, DataType type, const std::vector<Axis>& axes) {
  if (suits(tensor, type, axes)) return tensor;
  const char* kind = arrays_[tensor].axes != axes ? "transposed copies" : "padded copies";
  if (stored_as(arrays_[tensor].type) != stored_as(type)) kind = "converted copies";
  return computed(array_formula(tensor), type, axes, kind);
}

int PlanBuilder::operand(int tensor) {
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

int PlanBuilder::scale(const std::vector<int>& factors, const std::vector<Axis>& axes) {
  if (factors.size() == 1 && arrays_[factors[0]].axes == axes)
    return conformed(factors[0], DataType::F32, axes);
  Formula value{.kind = Formula::Kind::Number, .number = 1};
  for (const int factor : factors)
    value = {.kind = Formula::Kind::Multiply, .operands = {value, array_formula(factor)}};
  return computed(value, DataType::F32, axes, "converted copies");
}

void PlanBuilder::add_scales(const std::vector<int>& scales) {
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

Matrix PlanBuilder::matrix(int index, Axis first) const {
  const Array& array = arrays_[index];
  return {buffer_of(index), info(array.type).blas.value, array.axes.back() != first,
          array.strides[array.axes[array.axes.size() - 2]], array.strides[Axis::B]};
}

Gemm PlanBuilder::in_parts(Gemm gemm) const {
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

std::vector<Gemm> PlanBuilder::gemms() const {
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

}  // namespace tilewright::gpu
