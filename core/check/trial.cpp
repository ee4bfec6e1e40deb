#include "check/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "check/bounds.h"

namespace tilewright::check {
namespace {

/// A sum of this many terms of ±1 stays within 14 bits, but for a chance of e^-64.
constexpr std::int64_t kLongestExactWalk = std::int64_t{1} << 21;
constexpr int kLargestShift = 40;
constexpr long long kLargestInteger = 1 << 15;
constexpr long long kLargestInOperand = 127;

/// Sums of k products of integers up to r have a deviation near r²·√k / 3. Aiming that at 8,000 takes them
/// past what f16 counts exactly and keeps them from overflowing it. r²·k ≤ 2²³ keeps every partial sum exact
/// in f32, and the like holds for the terms that are added with fewer bits before a promotion.
unsigned integer_limit(const Workload& workload, std::int64_t k, std::int64_t promotion_depth) {
  // Scales spread the terms over more bits.
  const double most = workload.has_operand_formulas() ? 0x1p21 : 0x1p23;
  const auto terms = static_cast<double>(std::max<std::int64_t>(k, 1));
  double square = std::min(24000 / std::sqrt(terms), most / terms);
  if (promotion_depth > 0)
    square = std::min(square, std::ldexp(2, reduced_sum_bits(workload)) /
                                  std::min(terms, static_cast<double>(promotion_depth)));
  // A 4-bit operand takes all its values.
  const double root = std::sqrt(square);
  return std::max(1U, static_cast<unsigned>(std::min(root, square / nibble_reach(workload))));
}

/// Whether a tensor multiplies or divides a part of the formula.
bool is_factor(const Formula& formula, int tensor) {
  const bool is_term = formula.kind == Formula::Kind::Multiply || formula.is_quotient();
  return std::ranges::any_of(formula.operands, [&](const Formula& operand) {
    return operand.kind == Formula::Kind::Tensor ? is_term && operand.index == tensor
                                                 : is_factor(operand, tensor);
  });
}

/// A kernel may divide a sum, or multiply by a reciprocal. That is as exact as dividing each term only for
/// powers of two.
bool divides_exactly(const Formula& formula, const std::vector<Recipe>& recipes) {
  if (formula.is_quotient()) {
    const Formula& divisor = formula.operands[1];
    int exponent = 0;
    const bool is_power = divisor.kind == Formula::Kind::Tensor
                              ? recipes[divisor.index].contents == Contents::Powers
                              : std::abs(std::frexp(divisor.number, &exponent)) == 0.5F;
    if (!is_power) return false;
  }
  return std::ranges::all_of(formula.operands,
                             [&](const Formula& inner) { return divides_exactly(inner, recipes); });
}

Format rounding_of(const OperandPlan& operand) {
  constexpr Format kTf32{Format::Kind::Float, 19, 10};
  if (!operand.is_rounded()) return format_of(DataType::F32);
  return operand.type == DataType::TF32 ? kTf32 : format_of(operand.type);
}

/// Multiplies the elements by 2^shift, or by as much as leaves them normal numbers. Integers can only be
/// drawn smaller.
void shift_by(Recipe& recipe, int shift) {
  const Format format = recipe.format;
  if (format.is_integer()) {
    recipe.largest = std::max(recipe.largest >> std::clamp(-shift, 0, 31), 1U);
    return;
  }
  const bool reals = recipe.contents == Contents::Reals;
  const int least = 1 - format.bias() + (reals ? 4 : 0);
  const int most =
      std::ilogb(decode(format, format.largest()) / static_cast<float>(reals ? 1 : recipe.largest));
  recipe.scale =
      std::ldexp(1.0F, std::clamp(shift, std::max(least, -kLargestShift), std::min(most, kLargestShift)));
}

Axis column_axis(const Workload& workload) { return workload.tensors[kTensorC].axes.back(); }
Axis row_axis(const Workload& workload) { return column_axis(workload) == Axis::N ? Axis::M : Axis::N; }

}  // namespace

Trial::Trial(Workload workload, ir::Arguments arguments, TrialSettings settings)
    : workload_(std::move(workload)), arguments_(std::move(arguments)), settings_(std::move(settings)) {
  const ProductPlan plan = plan_product(workload_);
  for (int tensor = 0; tensor < std::ssize(workload_.tensors); ++tensor)
    recipes_.push_back(make_recipe(tensor, plan));
  rules_.resize(recipes_.size());
  for (const auto& [tensor, formula] : workload_.results()) {
    const std::vector<Operation> steps = operations(formula).steps;
    result_tensors_.push_back(tensor);
    rules_[tensor] = {.operations = static_cast<int>(steps.size()),
                      .first = static_cast<int>(formula_.size())};
    formula_.insert(formula_.end(), steps.begin(), steps.end());
  }

  const std::int64_t k = arguments_.sizes[Axis::K];
  Rules common{.exact_up_to = -1, .sum_bound = sum_error_bound(workload_, k, settings_.promotion_depth)};
  const std::vector<OperandPlan> operands = plan.all_operands();
  for (std::size_t i = 0; i < operands.size(); ++i) common.operands[i] = add_operand(operands[i]);
  const std::int64_t reach = nibble_reach(workload_);
  const bool integers = settings_.data == Data::Integers || settings_.data == Data::Positive;
  if (has_integer_sums(workload_)) {
    common.exact_up_to = static_cast<double>(format_of(plan.accumulator_type()).most());
  } else if (integers && std::min(settings_.promotion_depth, k) <= kLongestExactWalk / reach / reach) {
    for (std::size_t i = 0; i < operands.size(); ++i) common.operands[i].grain = grain_of(common.operands[i]);
    const auto grain = [&](const Contraction& product) {
      return common.of_operand(product.lhs).grain * common.of_operand(product.rhs).grain;
    };
    common.exact_up_to = 0x1p24 * std::min(grain(workload_.product), grain(workload_.product_at(1)));
  }
  for (const int tensor : result_tensors_) {
    common.operations = rules_[tensor].operations;
    common.first = rules_[tensor].first;
    common.output = recipe(tensor).format;
    rules_[tensor] = common;
  }
  poison_what_is_unread();
}

bool Trial::needs(int product) const {
  return std::ranges::any_of(formula_, [&](const Operation& step) {
    return step.code == Operation::Code::Product && step.index == product;
  });
}

void Trial::poison_what_is_unread() {
  std::vector<bool> is_read(recipes_.size());
  const auto add_tensors = [&](int first, int count) {
    for (const Operation& step : std::span(formula_).subspan(first, count)) {
      if (step.code == Operation::Code::Tensor) is_read[step.index] = true;
    }
  };
  for (const int result : result_tensors_) add_tensors(rules(result).first, rules(result).operations);
  for (int product = 0; product < workload_.products(); ++product) {
    if (!needs(product)) continue;
    for (const int operand : {workload_.product_at(product).lhs, workload_.product_at(product).rhs}) {
      is_read[operand] = true;
      add_tensors(rule_of(operand).first, rule_of(operand).operations);
    }
  }
  for (std::size_t tensor = 0; tensor < recipes_.size(); ++tensor) {
    // A kernel reads a value on the device to learn that it is zero.
    if (!is_read[tensor] && !workload_.tensors[tensor].axes.empty())
      recipes_[tensor].contents = Contents::Poison;
  }
  if (workload_.grouped()) recipes_[workload_.groups.ends].contents = Contents::Ends;
}

Operations Trial::operations(const Formula& formula) const {
  return operations_of(workload_, formula, arguments_, [&](int tensor) { return value(tensor, 0); });
}

OperandRule Trial::add_operand(const OperandPlan& operand) {
  OperandRule rule{operand.tensor, static_cast<int>(formula_.size()), 0, rounding_of(operand), 0};
  const Formula& formula = workload_.formula_of(operand.tensor);
  if (formula.kind == Formula::Kind::Tensor) return rule;
  const std::vector<Operation> steps = operations(formula).steps;
  formula_.insert(formula_.end(), steps.begin(), steps.end());
  rule.operations = static_cast<int>(steps.size());
  return rule;
}

const OperandRule& Trial::rule_of(int operand) const { return rules().of_operand(operand); }

Term Trial::term(int operand, const Position& at) const {
  return term_of(rule_of(operand), formula_.data(),
                 [&](int tensor) { return value(tensor, offset_of(tensor, at)); });
}

std::vector<double> Trial::sample_of(const OperandRule& rule) const {
  constexpr int kDraws = 128;
  std::vector<double> values;
  for (int i = 0; i < kDraws; ++i) {
    const Term term = term_of(rule, formula_.data(), [&](int tensor) { return drawn(tensor, i); });
    if (std::isfinite(term.value)) values.push_back(term.value);
  }
  return values;
}

double Trial::drawn(int tensor, int draw) const {
  return value_of(recipe(tensor).format,
                  input_bits(recipe(tensor), workload_.tensors[tensor].axes.empty() ? 0 : draw));
}

// The last place of the finest value in a sample. An element that is finer still is then not held to be
// exact.
double Trial::grain_of(const OperandRule& rule) const {
  const Recipe& own = recipe(rule.tensor);
  if (rule.operations == 0)
    return own.contents == Contents::AnyBits && own.format.is_float() ? decode(own.format, 1) : own.scale;
  if (!divides_exactly(workload_.formula_of(rule.tensor), recipes_)) return 0;
  double grain = own.scale;
  for (const double value : sample_of(rule)) {
    while (std::fmod(value, grain) != 0) grain /= 2;
  }
  return grain;
}

Recipe Trial::make_recipe(int tensor, const ProductPlan& plan) const {
  const Tensor& declared = workload_.tensors[tensor];
  const Sizes& sizes = arguments_.sizes;
  const Data data = settings_.data;
  const Format format = format_of(declared.type);
  const bool is_operand = workload_.is_operand(tensor);
  Recipe recipe{.stream = mix(settings_.seed) + (static_cast<Bits>(tensor) << 56U),
                .format = format,
                .contents = Contents::Integers,
                .scale = 1,
                .span = ir::span_of(workload_, arguments_, tensor)};
  const bool small_integers = data == Data::Integers || data == Data::Positive;
  recipe.largest =
      format.is_integer()
          ? std::min(format.most(), workload_.multiplies(tensor) ? kLargestInOperand : kLargestInteger)
          : 2U << format.fraction_bits;
  if (small_integers && !(is_operand && has_integer_sums(workload_)))
    recipe.largest =
        std::min(recipe.largest, integer_limit(workload_, sizes[Axis::K], settings_.promotion_depth));
  if (!small_integers && format.is_float()) recipe.contents = Contents::Reals;
  // With such scales the result is the same wherever a kernel applies them.
  const bool is_scale =
      !is_operand && std::ranges::any_of(plan.all_operands(), [&](const OperandPlan& operand) {
        return is_factor(workload_.formula_of(operand.tensor), tensor);
      });
  if (small_integers && is_scale && format.is_float()) recipe.contents = Contents::Powers;
  if (is_packed(declared.type)) {
    recipe.contents = Contents::AnyBits;
  } else if (is_operand) {
    if (data == Data::Positive) recipe.contents = Contents::Positive;
    if (data == Data::Infinities && format.has_infinity()) recipe.infinity_period = 4 * sizes[Axis::K];
    const int half = settings_.exponent / 2;
    if (!plan.operand(tensor).is_rounded())
      shift_by(recipe, workload_.role_of(tensor) == kTensorA ? half : settings_.exponent - half);
  }
  if (std::ranges::count(settings_.zero_tensors, tensor) > 0) recipe.contents = Contents::Zero;

  const auto extent = [&](Axis axis) { return declared.extent(axis, sizes[axis]); };
  std::int64_t elements = 1;
  for (const Axis axis : declared.axes) elements *= extent(axis);
  if (recipe.span > elements) {
    const std::vector<std::int64_t>& strides = arguments_.strides[tensor];
    const std::size_t row = strides.size() - 2;
    recipe.batch_stride = row == 0 ? 0 : strides.front();
    recipe.row_stride = strides[row];
    recipe.rows = extent(declared.axes[row]);
    recipe.columns = extent(declared.axes.back());
  }
  return recipe;
}

std::string Trial::name() const {
  constexpr std::array<std::string_view, 5> kNames{"random inputs", "integer inputs",
                                                   "positive integer inputs", "inputs with infinities",
                                                   "the given inputs"};
  return fmt::format("{}{}{}", kNames[static_cast<int>(settings_.data)],
                     settings_.exponent == 0 ? "" : fmt::format(" scaled by 2^{}", settings_.exponent),
                     settings_.remark);
}

std::string Trial::text_of_operation(int index, int result) const {
  const std::vector<ResultFormula> all = workload_.results();
  const Formula& whole = std::ranges::find(all, result, &ResultFormula::tensor)->formula;
  return formula_text(workload_, *operations(whole).parts.at(index));
}

View Trial::view(int tensor) const {
  const Sizes& blocks = workload_.tensors[tensor].blocks;
  const auto stride = [&](Axis axis) {
    Position step;
    step[axis] = blocks[axis];
    return offset_of(tensor, step);
  };
  const auto block = [&](Axis axis) { return static_cast<unsigned>(blocks[axis]); };
  const Axis row = row_axis(workload_);
  const Axis column = column_axis(workload_);
  return {nullptr,
          recipe(tensor).format,
          stride(Axis::B),
          stride(row),
          stride(column),
          stride(Axis::K),
          {block(Axis::B), block(row), block(column), block(Axis::K)}};
}

Judgement Trial::judgement(int result) const {
  const Sizes& sizes = arguments_.sizes;
  const Contraction& first = workload_.product;
  const Contraction& second = workload_.product_at(1);
  const auto left = [&](const Contraction& product) {
    return row_axis(workload_) == Axis::M ? product.lhs : product.rhs;
  };
  return {.batches = workload_.grouped() ? 1 : sizes[Axis::B],
          .rows = sizes[row_axis(workload_)],
          .columns = sizes[column_axis(workload_)],
          .depth = sizes[Axis::K],
          .products = workload_.products(),
          .left = {left(first), left(second)},
          .right = {first.other_than(left(first)), second.other_than(left(second))},
          .result = result,
          .rules = rules(result),
          .c = view(result),
          .explain = kNothing,
          .groups = {workload_.groups.ends, sizes[Axis::B], column_axis(workload_) == Axis::M}};
}

std::int64_t Trial::offset_of(int tensor, const Position& at) const {
  const std::vector<Axis>& axes = workload_.tensors[tensor].axes;
  std::int64_t offset = 0;
  const Sizes& blocks = workload_.tensors[tensor].blocks;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Axis axis = axes[i];
    offset += (blocks[axis] == 1 ? at[axis] : at[axis] / blocks[axis]) * arguments_.strides[tensor][i];
  }
  return offset;
}

std::optional<Position> Trial::position_of(int tensor, std::int64_t offset) const {
  const std::vector<Axis>& axes = workload_.tensors[tensor].axes;
  Position at;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t stride = arguments_.strides[tensor][i];
    if (stride == 0) continue;
    at[axes[i]] = offset / stride * workload_.tensors[tensor].blocks[axes[i]];
    offset %= stride;
    if (at[axes[i]] >= arguments_.sizes[axes[i]]) return std::nullopt;
  }
  return at;
}

std::string Trial::name_of_result(const Position& at, int result) const {
  const Tensor& c = workload_.tensors[result];
  std::string text;
  for (const Axis axis : c.axes)
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name_of(axis), at[axis]);
  return fmt::format("{}[{}]", c.name, text);
}

std::int64_t Trial::results() const {
  const Sizes& sizes = arguments_.sizes;
  return (workload_.grouped() ? 1 : sizes[Axis::B]) * sizes[Axis::M] * sizes[Axis::N];
}

std::optional<Position> Trial::in_group(Position at) const {
  if (!workload_.grouped()) return at;
  const Ends& ends = arguments_.ends;
  at[Axis::B] = group_of(ends.data(), std::ssize(ends), at[Axis::M]);
  return at[Axis::B] < std::ssize(ends) ? std::optional(at) : std::nullopt;
}

unsigned Trial::bits(int tensor, std::int64_t offset) const {
  if (tensor == workload_.groups.ends) return static_cast<unsigned>(arguments_.ends.at(offset));
  if (settings_.data != Data::Given || !is_input(tensor)) return input_bits(recipe(tensor), offset);
  return encode(recipe(tensor).format,
                settings_.given(tensor, position_of(tensor, offset).value_or(Position{})));
}

void Trial::fill(int tensor, std::int64_t first, std::span<std::byte> bytes) const {
  std::ranges::fill(bytes, kPoison);
  if (!is_input(tensor)) return;
  const DataType type = workload_.tensors[tensor].type;
  const int width = bytes_of(type);
  const std::int64_t count =
      std::min<std::int64_t>(elements_in(std::ssize(bytes), type), span(tensor) - first);
  for (std::int64_t i = 0; i < count; ++i) {
    if (is_padding(recipe(tensor), first + i)) continue;
    const unsigned element = bits(tensor, first + i);
    if (is_packed(type)) bytes[i / 2] &= static_cast<std::byte>(~((~element & 15U) << (i % 2 * 4)));
    for (int byte = 0; byte < width; ++byte)
      bytes[(i * width) + byte] = static_cast<std::byte>(element >> (8 * byte));
  }
}

Trial::Distribution Trial::sums_of(int product) const {
  const auto terms = static_cast<double>(arguments_.sizes[Axis::K]);
  double mean = terms;
  double deviation = std::sqrt(terms);
  for (const int operand : {workload_.product_at(product).lhs, workload_.product_at(product).rhs}) {
    const Recipe& made = recipe(operand);
    if (rule_of(operand).operations > 0 || made.contents == Contents::AnyBits) {
      const std::vector<double> values = sample_of(rule_of(operand));
      const auto count = static_cast<double>(std::max<std::size_t>(values.size(), 1));
      const double average = std::accumulate(values.begin(), values.end(), 0.0) / count;
      const double size =
          std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count);
      // A small average is the sample's own chance.
      mean *= std::abs(average) > size / 3 ? average : 0;
      deviation *= size;
      continue;
    }
    const double top = made.scale * (made.contents == Contents::Reals ? 1.0 : made.largest);
    const bool is_positive =
        made.contents == Contents::Positive || made.format.kind == Format::Kind::Unsigned;
    mean *= is_positive ? 0.55 * top : 0;
    deviation *= 0.6 * top;
  }
  return {mean, deviation};
}

// It tries the formula on sums that are spread as the real ones are, and costs nothing that grows with the
// problem.
double Trial::visibility(int product, int result) const {
  constexpr int kSamples = 32;
  const auto sum_at = [](const Distribution& sums, int rank) {
    // The logistic distribution is near enough to the normal one.
    return Product{sums.mean + (0.6 * sums.deviation * std::log((rank + 0.5) / (kSamples - rank - 0.5))), 1,
                   0};
  };
  const std::array sums{sums_of(0), sums_of(1)};
  Rules exact = rules(result);
  exact.sum_bound = 0;
  int visible = 0;
  for (int i = 0; i < kSamples; ++i) {
    // The two products are independent, so the second's ranks are shuffled.
    Products products{{sum_at(sums[0], i), sum_at(sums[1], i * 13 % kSamples)}};
    const auto read = [&](int tensor) { return drawn(tensor, i); };
    const Expectation right = expect(exact, formula_.data(), products, read);
    products.of[product].sum += sums.at(product).deviation / 4;
    const Expectation off = expect(exact, formula_.data(), products, read);
    const bool is_judged = right.tolerance < kUnbounded && right.overflow == 0;
    if (is_judged && !is_acceptable(right, exact.output, as_stored(exact.output, off.value))) ++visible;
  }
  return static_cast<double>(visible) / kSamples;
}

double Trial::visibility() const {
  std::optional<double> least;
  for (int product = 0; product < workload_.products(); ++product) {
    if (!needs(product)) continue;
    double most = 0;
    for (const int result : result_tensors_) most = std::max(most, visibility(product, result));
    least = std::min(least.value_or(most), most);
  }
  return least.value_or(0);
}

}  // namespace tilewright::check
