#include "check/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>
#include <utility>

namespace tilewright::check {
namespace {

constexpr std::size_t kKeptBytes = std::size_t{1} << 26;

/// C's elements are numbered in storage order.
Bits number_of(const Trial& trial, const Position& at) {
  Bits number = 0;
  for (const Axis axis : trial.workload().tensors[kTensorC].axes)
    number = (number * trial.arguments().sizes[axis]) + at[axis];
  return number;
}

Position position_numbered(const Trial& trial, Bits number) {
  const std::vector<Axis>& axes = trial.workload().tensors[kTensorC].axes;
  Position at;
  for (std::size_t i = axes.size(); i-- > 0; number /= trial.arguments().sizes[axes[i]])
    at[axes[i]] = static_cast<std::int64_t>(number % trial.arguments().sizes[axes[i]]);
  return at;
}

std::string count_of(Bits some, std::int64_t all) {
  return fmt::format("{} of {} elements", with_commas(static_cast<std::int64_t>(some)), with_commas(all));
}

std::string describe_wrong_element(const Trial& trial, const Findings& findings, std::int64_t compared,
                                   int result) {
  if (const Position at = position_numbered(trial, findings.first_wrong); !trial.in_group(at)) {
    return fmt::format("on {}, {} was written, although its row is in no group", trial.name(),
                       trial.name_of_result(at, result));
  }
  const Expected& expected = findings.expected;
  return fmt::format(
      "on {}, {} is {} but should be {:.10g} {} ({} are wrong)", trial.name(),
      trial.name_of_result(position_numbered(trial, findings.first_wrong), result),
      std::isnan(findings.got) ? "NaN or unwritten" : fmt::format("{:.10g}", findings.got), expected.value,
      expected.tolerance == 0 ? "exactly" : fmt::format("to within {:.2g}", expected.tolerance),
      count_of(findings.wrong, compared));
}

}  // namespace

template <typename Value>
const std::vector<Value>& Judge::row(int tensor, std::map<int, Rows<Value>>& kept, const Position& at) const {
  Rows<Value>& rows = kept[tensor];
  Position start = at;
  start[Axis::K] = 0;
  const std::int64_t first = trial_->offset_of(tensor, start);
  if (const auto found = rows.find(first); found != rows.end()) return found->second;

  const std::int64_t k = trial_->arguments().sizes[Axis::K];
  if (rows.size() * (k + 16) * sizeof(Value) > kKeptBytes) rows.clear();
  start[Axis::K] = 1;
  [[maybe_unused]] const std::int64_t step = trial_->offset_of(tensor, start) - first;
  std::vector<Value>& values = rows[first];
  values.resize(k);
  for (std::int64_t i = 0; i < k; ++i) {
    if constexpr (std::is_same_v<Value, Term>) {
      start[Axis::K] = i;
      values[i] = trial_->term(tensor, start);
    } else {
      values[i] = static_cast<float>(trial_->value(tensor, first + (i * step)));
    }
  }
  return values;
}

Product Judge::product_of_formulas(const Contraction& operands, const Position& at) {
  const std::vector<Term>& a = row(operands.lhs, terms_, at);
  const std::vector<Term>& b = row(operands.rhs, terms_, at);
  Product product{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double term = a[i].value * b[i].value;
    product.sum += term;
    product.magnitude += std::abs(term);
    product.slack += slack_of(a[i], b[i]);
  }
  return product;
}

Product Judge::product(const Contraction& operands, const Position& at) {
  if (operands.has_formulas()) return product_of_formulas(operands, at);
  const std::vector<float>& a = row(operands.lhs, rows_, at);
  const std::vector<float>& b = row(operands.rhs, rows_, at);
  // Separate chains let the compiler use vector instructions without reordering a sum.
  constexpr std::size_t kChains = 8;
  std::array<double, kChains> sums{};
  std::array<double, kChains> magnitudes{};
  const auto add = [&](std::size_t chain, std::size_t i) {
    const double term = static_cast<double>(a[i]) * b[i];
    sums[chain] += term;
    magnitudes[chain] += std::abs(term);
  };
  std::size_t i = 0;
  for (; i + kChains <= a.size(); i += kChains) {
    for (std::size_t chain = 0; chain < kChains; ++chain) add(chain, i + chain);
  }
  Product product{};
  for (; i < a.size(); ++i) {
    const double term = static_cast<double>(a[i]) * b[i];
    product.sum += term;
    product.magnitude += std::abs(term);
  }
  for (std::size_t chain = 0; chain < kChains; ++chain) {
    product.sum += sums[chain];
    product.magnitude += magnitudes[chain];
  }
  return product;
}

void Judge::compare(const Position& place, double got) {
  const Trial& trial = *trial_;
  const std::optional<Position> in_group = trial.in_group(place);
  if (!in_group) {
    findings_.add_untouched(number_of(trial, place), false);
    ++compared_;
    return;
  }
  const Position& at = *in_group;
  Products products{};
  for (int i = 0; i < trial.workload().products(); ++i)
    products.of[i] = product(trial.workload().product_at(i), at);
  const Expectation expected =
      expect(trial.rules(result_), trial.formula().data(), products,
             [&](int tensor) { return trial.value(tensor, trial.offset_of(tensor, at)); });
  const Bits number = number_of(trial, at);
  findings_.add(number, expected, trial.rules(result_).output, got);
  ++compared_;
  if (findings_.first_wrong != number) return;
  findings_.expected = static_cast<const Expected&>(expected);
  findings_.got = got;
}

void Verdict::add(const Trial& trial, const Findings& findings, std::int64_t compared, int result) {
  report_.compared = report_.elements == 0 ? compared : std::min(report_.compared, compared);
  report_.elements = trial.results();
  // The bound that is shown beside it is for C's type.
  if (result == kTensorC) report_.relative_error = std::max(report_.relative_error, findings.relative_error);
  has_judged_ = has_judged_ || std::cmp_less(findings.unjudged, compared);
  product_is_hidden_ = product_is_hidden_ && trial.arguments().sizes[Axis::K] > 0 && trial.visibility() == 0;
  if (findings.wrong > 0 && !has_fault())
    add({FaultKind::WrongResult, describe_wrong_element(trial, findings, compared, result)});
  if (findings.overflowed > 0 && !std::exchange(has_told_of_overflow_, true)) {
    report_.warnings.push_back(fmt::format(
        "on {}, {} overflows f32, so {} of {} differ from the exact result; reorder the formula if your "
        "sums can be that large",
        trial.name(), trial.text_of_operation(findings.overflow - 1, result),
        count_of(findings.overflowed, compared), trial.workload().tensors[result].name));
  }
}

CheckReport Verdict::report() const {
  CheckReport report = report_;
  if (report.fault || report.elements == 0) return report;
  if (report.compared == 0) {
    report.fault =
        Fault{FaultKind::Inconclusive,
              "no element of C was finished, as the problem is too large to simulate; check smaller sizes"};
  } else if (!has_judged_) {
    report.fault =
        Fault{FaultKind::Inconclusive,
              "the formula overflows f32 or divides by zero in every element of C, so none was compared"};
  } else if (product_is_hidden_) {
    report.warnings.emplace_back(
        "C hardly depends on A @ B on any inputs of these types, so the product itself is not checked");
  }
  return report;
}

}  // namespace tilewright::check
