#pragma once

// The rules applied on the CPU, and the report that any judge's findings add up to. Nothing here has seen a
// schedule or a kernel.

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "check/report.h"
#include "check/trial.h"

namespace tilewright::check {

/// Compares elements that one call left in a result with the reference. It keeps a bounded number of rows of
/// A and B; the trial must outlive it.
class Judge {
 public:
  explicit Judge(const Trial& trial, int result = kTensorC) : trial_(&trial), result_(result) {}

  void compare(const Position& place, double got);

  [[nodiscard]] const Findings& findings() const { return findings_; }
  [[nodiscard]] std::int64_t compared() const { return compared_; }

 private:
  template <typename Value>
  using Rows = std::unordered_map<std::int64_t, std::vector<Value>>;
  template <typename Value>
  const std::vector<Value>& row(int tensor, std::map<int, Rows<Value>>& kept, const Position& at) const;
  Product product_of_formulas(const Contraction& operands, const Position& at);
  Product product(const Contraction& operands, const Position& at);

  const Trial* trial_;
  int result_;
  std::map<int, Rows<float>> rows_;  ///< By operand.
  std::map<int, Rows<Term>> terms_;
  Findings findings_;
  std::int64_t compared_ = 0;
};

/// Gathers the findings of a check's calls.
class Verdict {
 public:
  Verdict(std::string ran_on, std::uint64_t seed) : report_{.ran_on = std::move(ran_on), .seed = seed} {}

  /// `findings` are of `compared` elements of that result.
  void add(const Trial& trial, const Findings& findings, std::int64_t compared, int result = kTensorC);
  void add(Fault fault) { report_.fault = std::move(fault); }

  [[nodiscard]] bool has_fault() const { return !report_.ok(); }
  /// It is inconclusive if C has elements and none was judged.
  [[nodiscard]] CheckReport report() const;

 private:
  CheckReport report_;
  bool has_judged_ = false;
  bool product_is_hidden_ = true;
  bool has_told_of_overflow_ = false;
};

}  // namespace tilewright::check
