#include "check/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "check/bounds.h"
#include "check/routings.h"

namespace tilewright::check {
namespace {

constexpr double kEnoughVisibility = 0.25;
constexpr int kLargestExponent = 80;

/// The trial with A @ B scaled as little as lets it show in C: relu(A @ B - 100000) wants larger sums, and
/// tanh or an 8-bit C smaller ones.
Trial brought_into_view(const Trial& trial) {
  Trial best = trial;
  double most = trial.visibility();
  TrialSettings settings = trial.settings();
  for (int step = 2; step < 2 * kLargestExponent && most < kEnoughVisibility; ++step) {
    settings.exponent = step % 2 == 0 ? -step / 2 : step / 2;
    Trial scaled(trial.workload(), trial.arguments(), settings);
    if (const double visibility = scaled.visibility(); visibility > most) {
      most = visibility;
      best = std::move(scaled);
    }
  }
  return best;
}

/// Whether sums of positive integers stay exact in the accumulator that was promised, and might not in a
/// narrower one.
bool positive_sums_tell(const Workload& workload, std::int64_t k, std::int64_t promotion_depth) {
  if (has_integer_sums(workload)) {
    const long long term = format_of(plan_product(workload).type()).most() + 1;
    return k < format_of(workload.accumulator_type()).most() / term / term;
  }
  return promotion_depth > 0 && promotion_depth < k &&
         promotion_depth <= (2 << reduced_sum_bits(workload)) / nibble_reach(workload);
}

bool holds_product(const Formula& part) {
  return part.kind == Formula::Kind::Product || std::ranges::any_of(part.operands, holds_product);
}

/// The scalars, and the tensors with no axes, that are factors of terms with tensors.
using Factors = std::set<std::pair<Formula::Kind, int>>;

void find_factors(const Workload& workload, const Formula& term, bool of_product, Factors& found) {
  if (workload.is_scalar(term)) return;
  for (const Formula* factor : term.factors()) {
    const bool is_named = factor->kind == Formula::Kind::Scalar || factor->kind == Formula::Kind::Tensor;
    if (is_named && workload.is_scalar(*factor) && holds_product(term) == of_product)
      found.emplace(factor->kind, factor->index);
    for (const Formula& inner : factor->operands) find_factors(workload, inner, of_product, found);
  }
}

class Planner {
 public:
  Planner(const Workload& workload, const ir::Arguments& arguments, std::int64_t promotion_depth,
          std::uint64_t seed)
      : workload_(workload), arguments_(arguments), promotion_depth_(promotion_depth), seed_(mix(seed)) {}

  Trial trial(Data data) { return {workload_, arguments_, settings(data)}; }

  Trial routed(Data data, const TrialRouting& routing) {
    ir::Arguments changed = arguments_;
    changed.ends = routing.ends;
    TrialSettings how = settings(data);
    how.remark = routing.remark;
    return brought_into_view({workload_, changed, how});
  }

  /// The sample's zeros hide terms that other calls compute, so this trial has none.
  std::optional<Trial> without_zeros() {
    ir::Arguments changed = arguments_;
    TrialSettings how = settings(Data::Integers);
    for (std::size_t i = 0; i < changed.scalars.size(); ++i) {
      if (changed.scalars[i] != 0) continue;
      changed.scalars[i] = 2;
      remark(how, workload_.scalars.at(i).name, 2);
    }
    if (how.remark.empty()) return std::nullopt;
    return brought_into_view({workload_, changed, how});
  }

  /// With the factors of the product at zero, or else those of the other terms.
  std::optional<Trial> with_zeros(bool of_product) {
    Factors factors;
    for (const ResultFormula& result : workload_.results())
      find_factors(workload_, result.formula, of_product, factors);
    ir::Arguments changed = arguments_;
    TrialSettings how = settings(Data::Random);
    for (const auto& [kind, index] : factors) {
      if (kind == Formula::Kind::Tensor) {
        how.zero_tensors.push_back(index);
        remark(how, workload_.tensors[index].name, 0);
      } else if (std::exchange(changed.scalars[index], 0) != 0) {
        remark(how, workload_.scalars.at(index).name, 0);
      }
    }
    if (how.remark.empty()) return std::nullopt;
    return Trial(workload_, changed, how);
  }

 private:
  TrialSettings settings(Data data) { return {data, seed_++, promotion_depth_}; }

  static void remark(TrialSettings& how, const std::string& name, int value) {
    how.remark += fmt::format("{} {} = {}", how.remark.empty() ? " with" : " and", name, value);
  }

  const Workload& workload_;
  const ir::Arguments& arguments_;
  std::int64_t promotion_depth_;
  std::uint64_t seed_;
};

}  // namespace

std::vector<Trial> plan_trials(const Workload& workload, const ir::Arguments& arguments,
                               std::int64_t promotion_depth, const CheckOptions& options) {
  Planner planner(workload, arguments, promotion_depth, options.seed);
  std::vector<Trial> trials{planner.trial(Data::Random)};
  const auto add = [&](std::optional<Trial> trial) {
    if (trial) trials.push_back(std::move(*trial));
  };
  // Random integers are exact already, and serve as the second call in any case.
  const bool has_reals = !has_integer_sums(workload);
  if (Trial scaled = brought_into_view(planner.trial(Data::Random));
      scaled.settings().exponent != 0 || !has_reals)
    add(scaled);
  std::vector<TrialRouting> routings;
  if (workload.grouped() && options.other_routings)
    routings = trial_routings(arguments.sizes[Axis::B], arguments.sizes[Axis::M], options.seed);
  // Each trial costs a reference, so the routings share those that there are anyway.
  const auto add_routed = [&](Data data) {
    if (routings.empty()) return add(brought_into_view(planner.trial(data)));
    add(planner.routed(data, routings.front()));
    routings.erase(routings.begin());
  };
  if (has_reals) add_routed(Data::Integers);
  if (positive_sums_tell(workload, arguments.sizes[Axis::K], promotion_depth)) add_routed(Data::Positive);
  add(planner.without_zeros());
  add(planner.with_zeros(false));
  while (!routings.empty()) add_routed(has_reals ? Data::Integers : Data::Random);
  if (!options.infinities) return trials;

  Trial infinities = planner.trial(Data::Infinities);
  if (infinities.recipe(workload.product.lhs).infinity_period +
          infinities.recipe(workload.product.rhs).infinity_period >
      0)
    add(std::move(infinities));
  add(planner.with_zeros(true));
  return trials;
}

std::uint64_t fresh_seed() { return std::random_device{}(); }

}  // namespace tilewright::check
