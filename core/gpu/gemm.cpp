#include "gpu/gemm.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "check/bounds.h"
#include "check/plan.h"
#include "target/mma.h"

namespace tilewright::gpu {
namespace {

/// cuBLASLt wants each row of 8-bit operands, and of their result, to be a multiple of this many elements.
constexpr std::int64_t kNarrowRowMultiple = 16;

bool is_narrow(const Workload& workload) { return bits_of(workload.input_type()) < 16; }
bool is_fp8(const Workload& workload) { return is_narrow(workload) && !is_integer(workload.input_type()); }

DataType baseline_output(const Workload& workload) {
  const DataType input = workload.input_type();
  const DataType output = workload.tensors[kTensorC].type;
  if (is_integer(input)) return workload.accumulator_type();
  if (!is_integer(output) && bits_of(output) >= (is_narrow(workload) ? 16 : 32)) return output;
  return is_narrow(workload) ? DataType::BF16 : stored_as(input);
}

/// The factors of the term in which the product stands.
std::vector<const Formula*> factors_beside_product(const Formula& part) {
  std::vector<const Formula*> factors = part.factors();
  if (std::ranges::count(factors, Formula::Kind::Product, &Formula::kind) > 0) return factors;
  for (const Formula& operand : part.operands) {
    if (std::vector<const Formula*> found = factors_beside_product(operand); !found.empty()) return found;
  }
  return {};
}

/// Our tensors that cuBLASLt could take as the scales of A and of B.
std::array<std::optional<int>, 2> scales_of(const Workload& workload) {
  std::array<std::optional<int>, 2> scales;
  for (const bool vectors : {true, false}) {
    for (const Formula* factor : factors_beside_product(workload.formula)) {
      if (factor->kind != Formula::Kind::Tensor ||
          stored_as(workload.tensors[factor->index].type) != DataType::F32)
        continue;
      const std::vector<Axis>& axes = workload.tensors[factor->index].axes;
      if (vectors && axes.size() == 1 && axes[0] != Axis::B)
        scales[axes[0] == Axis::M ? 0 : 1] = factor->index;
      if (!vectors && axes.empty() && !(scales[0] && scales[1])) scales[scales[0] ? 1 : 0] = factor->index;
    }
  }
  return scales;
}

int count_leaves(const Formula& part) {
  int count = part.operands.empty() ? 1 : 0;
  for (const Formula& operand : part.operands) count += count_leaves(operand);
  return count;
}

bool only_multiplies(const Formula& part) {
  return (part.operands.empty() || part.kind == Formula::Kind::Multiply) &&
         std::ranges::all_of(part.operands, only_multiplies);
}

/// Turns our problem into one of cuBLAS's, and notes each change.
class Adapter {
 public:
  Adapter(const Workload& workload, const ir::Arguments& arguments, std::int64_t promotion_depth)
      : workload_(workload),
        arguments_(arguments),
        problem_{workload, arguments, {kTensorA, kTensorB, kTensorC}} {
    problem_.workload.tensors.resize(kTensorC + 1);
    problem_.workload.scalars.clear();
    problem_.workload.formula = {};
    problem_.fast_accumulation = is_fast_accumulation(promotion_depth);
  }

  void add_scales() {
    const std::array<std::optional<int>, 2> scales = scales_of(workload_);
    const auto is_vector = [&](std::optional<int> scale) {
      return scale && !workload_.tensors[*scale].axes.empty();
    };
    const bool vectors = is_vector(scales[0]) || is_vector(scales[1]);
    if (!scales[0] && !scales[1]) return;
    if (is_vector(scales[0]) != is_vector(scales[1]))
      say("cuBLASLt has no mode for one vector of scales, so it is given one for the rows and one for the "
          "columns.");
    for (const int side : {0, 1}) {
      Workload& theirs = problem_.workload;
      const Formula scale{.kind = Formula::Kind::Tensor, .index = static_cast<int>(theirs.tensors.size())};
      theirs.tensors.push_back({side == 0 ? "a_scale" : "b_scale",
                                vectors ? std::vector{side == 0 ? Axis::M : Axis::N} : std::vector<Axis>()});
      theirs.formula = {.kind = Formula::Kind::Multiply, .operands = {theirs.formula, scale}};
      problem_.ours.push_back(scales[side]);
      scales_taken_ += scales[side] ? 1 : 0;
    }
  }

  /// To the layout, sizes and types that cuBLASLt's 8-bit kernels take. False if it has them already.
  bool conform() {
    const std::size_t said = problem_.differences.size();
    std::vector<Tensor>& tensors = problem_.workload.tensors;
    Sizes& sizes = problem_.arguments.sizes;
    if (workload_.layout() != "nt")
      say("cuBLASLt takes these types only with k contiguous, so its A and B are laid out so.");
    bool is_aligned = true;
    for (const int index : {kTensorA, kTensorB, kTensorC}) {
      std::vector<Axis>& axes = tensors[index].axes;
      if (index != kTensorC && axes.back() != Axis::K) std::swap(axes.back(), axes[axes.size() - 2]);
      is_aligned = is_aligned && (!tensors[index].strided ||
                                  arguments_.strides[index][axes.size() - 2] % kNarrowRowMultiple == 0);
      tensors[index].strided = false;
      sizes[axes.back()] =
          (sizes[axes.back()] + kNarrowRowMultiple - 1) / kNarrowRowMultiple * kNarrowRowMultiple;
    }
    if (!is_aligned || sizes != arguments_.sizes) {
      say(fmt::format(
          "cuBLASLt needs aligned rows, so it computes a dense {}x{}x{}; no time for padding is counted.",
          sizes[Axis::M], sizes[Axis::N], sizes[Axis::K]));
    }
    if (tensors[kTensorA].type == DataType::E5M2 && tensors[kTensorB].type == DataType::E5M2) {
      tensors[kTensorB].type = DataType::E4M3;
      say("cuBLASLt cannot multiply e5m2 by e5m2, so its B is e4m3.");
    }
    return problem_.differences.size() > said;
  }

  void widen() {
    for (const int operand : {kTensorA, kTensorB}) problem_.workload.tensors[operand].type = DataType::BF16;
    problem_.fast_accumulation = false;
    say(fmt::format(
        "cuBLAS has no {} kernel for this problem, so it multiplies bf16: this is not like with like.",
        name_of(workload_.input_type())));
  }

  BaselineProblem finish() {
    Workload& theirs = problem_.workload;
    if (!only_multiplies(workload_.formula) || count_leaves(workload_.formula) > 1 + scales_taken_) {
      say(fmt::format(
          "cuBLAS computes only A @ B{}: its time leaves out the {}epilogue, which ours includes.",
          scales_taken_ > 0 ? " and its scales" : "", scales_taken_ > 0 ? "rest of the " : ""));
    }
    const DataType wanted = theirs.tensors[kTensorC].type;
    if (const DataType output = baseline_output(theirs); output != wanted) {
      theirs.tensors[kTensorC].type = output;
      say(fmt::format("cuBLAS has no {} output for {} inputs{}, so it writes {}.", name_of(wanted),
                      name_of(theirs.input_type()), is_narrow(theirs) ? " in this mode" : "",
                      name_of(output)));
    }
    const Sizes sizes = problem_.arguments.sizes;
    problem_.arguments = ir::sample_arguments(theirs, sizes);
    for (std::size_t i = 0; i < theirs.tensors.size(); ++i) {
      std::optional<int>& ours = problem_.ours[i];
      if (!ours) continue;
      const Tensor& tensor = workload_.tensors[*ours];
      // What has not changed keeps the strides of our call.
      if (theirs.tensors[i].strided) problem_.arguments.strides[i] = arguments_.strides[*ours];
      const bool is_same = sizes == arguments_.sizes && tensor.axes == theirs.tensors[i].axes &&
                           stored_as(tensor.type) == stored_as(theirs.tensors[i].type) &&
                           arguments_.strides[*ours] == problem_.arguments.strides[i];
      if (!is_same) ours.reset();
    }
    return problem_;
  }

 private:
  void say(const std::string& sentence) {
    problem_.differences += (problem_.differences.empty() ? "" : " ") + sentence;
  }

  const Workload& workload_;
  const ir::Arguments& arguments_;
  BaselineProblem problem_;
  int scales_taken_ = 0;
};

/// `first` is the axis that is contiguous when the operand is not transposed.
GemmOperand operand_of(const BaselineProblem& problem, int tensor, Axis first) {
  const std::vector<Tensor>& tensors = problem.workload.tensors;
  const std::vector<Axis>& axes = tensors[tensor].axes;
  const std::vector<std::int64_t>& strides = problem.arguments.strides[tensor];
  const int scale = kTensorC + 1 + tensor;
  return {tensor,
          tensors[tensor].type,
          axes.back() != first,
          std::max<std::int64_t>(strides[axes.size() - 2], 1),
          axes.front() == Axis::B ? strides.front() : 0,
          scale < std::ssize(tensors) ? std::optional(scale) : std::nullopt};
}

}  // namespace

bool is_fast_accumulation(std::int64_t promotion_depth) { return promotion_depth > kPromotionDepth; }

std::vector<BaselineProblem> baseline_problems(const Workload& workload, const ir::Arguments& arguments,
                                               std::int64_t promotion_depth) {
  const Adapter plain(workload, arguments, promotion_depth);
  if (!is_narrow(workload)) return {Adapter(plain).finish()};
  std::vector<BaselineProblem> problems;
  for (const bool scaled : {true, false}) {
    if (scaled && (!is_fp8(workload) || scales_of(workload) == decltype(scales_of(workload))())) continue;
    Adapter adapter = plain;
    if (scaled) adapter.add_scales();
    problems.push_back(Adapter(adapter).finish());
    if (adapter.conform()) problems.push_back(adapter.finish());
  }
  Adapter wide = plain;
  wide.widen();
  problems.push_back(wide.finish());
  return problems;
}

std::vector<Gemm> gemms_of(const BaselineProblem& problem) {
  // C's contiguous axis is cuBLAS's m, and the operand that has it goes on the left.
  const std::vector<Tensor>& tensors = problem.workload.tensors;
  const Axis inner = tensors[kTensorC].axes.back();
  const bool row_major = inner == Axis::N;
  const Sizes& sizes = problem.arguments.sizes;
  const Gemm gemm{sizes[Axis::B],
                  sizes[inner],
                  sizes[row_major ? Axis::M : Axis::N],
                  sizes[Axis::K],
                  operand_of(problem, row_major ? kTensorB : kTensorA, inner),
                  operand_of(problem, row_major ? kTensorA : kTensorB, Axis::K),
                  operand_of(problem, kTensorC, inner),
                  tensors.back().axes.size() == 1,
                  problem.fast_accumulation};
  const auto continues = [&](const GemmOperand& operand) {
    return !operand.transposed && operand.batch_stride == gemm.n * operand.leading;
  };
  if (gemm.batches == 1 || gemm.has_vector_scales || gemm.left.batch_stride != 0 || !continues(gemm.right) ||
      !continues(gemm.result)) {
    return {gemm};
  }
  Gemm folded = gemm;
  folded.n *= gemm.batches;
  folded.batches = 1;
  return {gemm, folded};
}

std::vector<check::Trial> trials_for(const BaselineProblem& problem) {
  // How often cuBLASLt promotes is not documented, so its FP8 is held only to the bound of never doing so.
  const bool adds_fewer_bits =
      check::reduced_sum_bits(problem.workload) < format_of(DataType::F32).fraction_bits;
  return check::plan_trials(problem.workload, problem.arguments,
                            adds_fewer_bits ? problem.arguments.sizes[Axis::K] : 0, {});
}

// Only the pedantic mode is true f32 whatever the environment says, but it would deny halves the tensor
// cores.
Enumerator arithmetic_of(DataType input) {
  if (is_integer(input)) return {"CUBLAS_COMPUTE_32I", 72};
  if (input == DataType::F32) return {"CUBLAS_COMPUTE_32F_PEDANTIC", 69};
  return input == DataType::TF32 ? Enumerator{"CUBLAS_COMPUTE_32F_FAST_TF32", 77}
                                 : Enumerator{"CUBLAS_COMPUTE_32F", 68};
}

std::string mode_of(const Gemm& gemm) {
  if (bits_of(gemm.left.type) > 8 || is_integer(gemm.left.type)) return "";
  std::string mode = gemm.fast_accumulation ? ", fast accumulation" : ", with promotion";
  if (gemm.left.scale) mode += gemm.has_vector_scales ? " and outer-vector scales" : " and per-tensor scales";
  return mode;
}

}  // namespace tilewright::gpu
