#include "check/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "check/hash.h"

namespace tilewright::check {
namespace {

std::int64_t count_elements(const Sizes& sizes) { return sizes[Axis::B] * sizes[Axis::M] * sizes[Axis::N]; }

/// `count` indices below `size`: both ends, then one from each of equal stretches between them.
std::set<std::int64_t> sample_indices(std::int64_t size, std::int64_t count, std::uint64_t seed) {
  std::set<std::int64_t> indices{0, size - 1};
  const std::int64_t between = std::min(size, count) - 2;
  for (std::int64_t i = 0; i < between; ++i) {
    const auto edge = [&](std::int64_t part) {
      return 1 + ((size - 2) / between * part) + std::min(part, (size - 2) % between);
    };
    indices.insert(edge(i) + static_cast<std::int64_t>(mix(seed + i) % (edge(i + 1) - edge(i))));
  }
  return indices;
}

}  // namespace

std::string name_element(const Trial& trial, const Position& at) {
  const Tensor& c = trial.workload().tensors[kTensorC];
  std::string text;
  for (const Axis axis : c.axes)
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name_of(axis), at[axis]);
  return fmt::format("{}[{}]", c.name, text);
}

void Judge::compare(const Position& at, float got, const Product& product) {
  const Expected expected = apply_formula(*trial_, at, product);
  ++compared_;
  const double error = std::abs(got - expected.value);
  if (std::isfinite(error) && expected.magnitude > 0) {
    relative_error_ = std::max(relative_error_, error / expected.magnitude);
  }
  if (accepts(expected, trial_->workload().tensors[kTensorC].type, got)) return;
  ++wrong_;
  if (fault_) return;
  const std::string margin =
      expected.tolerance == 0 ? "exactly" : fmt::format("to within {:.2g}", expected.tolerance);
  fault_ = Fault{FaultKind::WrongResult,
                 fmt::format("on {}, {} is {} but should be {:.9g} {}", name_of(trial_->data()),
                             name_element(*trial_, at), got, expected.value, margin)};
}

void Judge::scan_for_poison(std::span<const std::byte> c) {
  const Tensor& tensor = trial_->workload().tensors[kTensorC];
  const int width = bytes_of(tensor.type);
  const std::int64_t span = trial_->span(kTensorC);
  const std::int64_t row =
      trial_->has_padding(kTensorC) ? trial_->arguments().sizes[tensor.axes.back()] : span;
  const auto is_poison = [&](std::int64_t offset) {
    const std::byte* at = &c[offset * width];
    return at[width - 1] == kPoison && at[width - 2] == kPoison && at[0] == kPoison && at[1] == kPoison;
  };
  for (std::int64_t offset = 0; offset < span && !fault_;) {
    if (!trial_->position_of(kTensorC, offset)) {
      if (!is_poison(offset)) {
        fault_ = Fault{FaultKind::OutOfBounds,
                       fmt::format("the padding between the rows of {} was written, at element {}",
                                   tensor.name, offset)};
      }
      ++offset;
      continue;
    }
    for (const std::int64_t end = offset + row; offset < end; ++offset) {
      if (!is_poison(offset)) continue;
      const Position at = trial_->position_of(kTensorC, offset).value_or(Position{});
      // Arithmetic on a CPU may hand on a NaN with these bits, where a NaN is the right answer.
      if (std::isnan(reference_.expected(at).value)) continue;
      fault_ = Fault{FaultKind::WrongResult, fmt::format("{} was never written", name_element(*trial_, at))};
      return;
    }
  }
}

void Judge::compare_all(std::span<const std::byte> c, std::int64_t budget) {
  const DataType element = stored_as(trial_->workload().tensors[kTensorC].type);
  const int width = bytes_of(element);
  ensure(std::ssize(c) >= trial_->span(kTensorC) * width, "C is shorter than its span");
  scan_for_poison(c);

  constexpr std::int64_t kCostOfAnElement = 64;  // in multiplications, apart from its sum
  const Sizes& sizes = trial_->arguments().sizes;
  const std::int64_t count = budget / (sizes[Axis::K] + kCostOfAnElement);
  for (const Position& at : sample_positions(sizes, count, mix(count))) {
    compare(at, decode(element, &c[trial_->offset_of(kTensorC, at) * width]));
  }
}

void Judge::conclude(CheckReport& report) const {
  report.relative_error = std::max(report.relative_error, relative_error_);
  report.compared = compared_;
  report.elements = count_elements(trial_->arguments().sizes);
  if (report.coverage.empty() && compared_ < report.elements && !fault_) {
    report.coverage = fmt::format("compared a sample of {} of the {} elements, edges included",
                                  with_commas(compared_), with_commas(report.elements));
  }
  if (report.fault || !fault_) return;
  report.fault = fault_;
  if (wrong_ > 1) {
    report.fault->message +=
        fmt::format(" ({} of {} elements are wrong)", with_commas(wrong_), with_commas(compared_));
  }
}

std::vector<Position> sample_positions(const Sizes& sizes, std::int64_t count, std::uint64_t seed) {
  if (count_elements(sizes) == 0) return {};
  Sizes taken = sizes;
  while (count_elements(taken) > std::max<std::int64_t>(count, 8)) {
    // Rows and columns are what a kernel gets wrong; a few batches will do.
    Axis widest = taken[Axis::M] > taken[Axis::N] ? Axis::M : Axis::N;
    if (taken[Axis::B] > 2 && taken[Axis::B] * 16 > taken[widest]) widest = Axis::B;
    taken[widest] -= (taken[widest] + 7) / 8;
  }
  const auto indices = [&](Axis axis) {
    return sample_indices(sizes[axis], taken[axis], mix(seed + static_cast<int>(axis)));
  };
  const std::set<std::int64_t> rows = indices(Axis::M);
  const std::set<std::int64_t> columns = indices(Axis::N);
  std::vector<Position> positions;
  for (const std::int64_t b : indices(Axis::B)) {
    for (const std::int64_t m : rows) {
      for (const std::int64_t n : columns) positions.push_back({{b, m, n, 0}});
    }
  }
  return positions;
}

}  // namespace tilewright::check
