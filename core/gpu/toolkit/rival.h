#pragma once

// Chooses the baseline among plans and algorithms. An exported benchmark holds the text of this namespace,
// so it is plain C++17.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gpu/timing_method.h"
#include "gpu/toolkit/cublas_calls.h"

namespace tilewright::baseline {

// Makes one set of tensors ready, and gives the work that queues a call on it.
using Binder = std::function<std::function<void()>(int set)>;

// What the worker, or an exported benchmark, lends for one problem. It must outlive the Rival.
class Testbed {
 public:
  virtual ~Testbed() = default;

  virtual std::shared_ptr<void> allocate(std::int64_t bytes) = 0;
  virtual void launch(const Pass& pass, Addresses buffers) = 0;
  // One set of the problem's tensors, with random inputs.
  virtual Addresses tensors_of(int set) = 0;
  [[nodiscard]] virtual std::int64_t most_sets() const = 0;
  virtual timing_method::Side side_of(const Binder& bind) = 0;
  // What is wrong with a call on the problem's tensors; empty if nothing is.
  virtual std::string fault_of(const std::function<void(const Addresses&)>& call) = 0;
};

// A plan with its memory. All calls share the temporaries that they write, as they would in a user's program.
class PlanOnCard {
 public:
  PlanOnCard(Plan plan, Testbed& testbed) : plan_(std::move(plan)), testbed_(&testbed) {
    for (const Temporary& temporary : plan_.temporaries)
      shared_.push_back(temporary.is_prepared ? nullptr : allocate(temporary));
  }

  // The plan's buffers for those tensors, with its constants prepared.
  Addresses complete(Addresses buffers) {
    for (std::size_t i = 0; i < shared_.size(); ++i) {
      const Temporary& temporary = plan_.temporaries[i];
      buffers.push_back(shared_[i] != nullptr ? shared_[i] : allocate(temporary));
      if (temporary.stands_for != kNoBuffer) std::swap(buffers.back(), buffers[temporary.stands_for]);
    }
    launch(plan_.gather, buffers);
    launch(plan_.prepare, buffers);
    return buffers;
  }

  Addresses buffers_of(int set) {
    if (sets_.count(set) == 0) sets_[set] = complete(testbed_->tensors_of(set));  // NOLINT(*-contains)
    return sets_[set];
  }

  // False if cuBLAS turns it down.
  bool call(const Choice& choice, const Addresses& buffers) {
    launch(plan_.gather, buffers);
    launch(plan_.before, buffers);
    if (!choice.call(buffers)) return false;
    launch(plan_.after, buffers);
    launch(plan_.scatter, buffers);
    return true;
  }

  [[nodiscard]] const Plan& plan() const { return plan_; }

 private:
  void* allocate(const Temporary& temporary) {
    return memory_.emplace_back(testbed_->allocate(temporary.bytes)).get();
  }

  void launch(const Pass& pass, const Addresses& buffers) {
    if (pass.blocks > 0) testbed_->launch(pass, buffers);
  }

  Plan plan_;
  Testbed* testbed_;
  std::vector<std::shared_ptr<void>> memory_;
  Addresses shared_;
  std::map<int, Addresses> sets_;
};

// One plan with one algorithm.
struct Contender {
  std::shared_ptr<PlanOnCard> on_card;
  Choice choice;
  timing_method::Samples samples;

  [[nodiscard]] double us() const { return timing_method::percentile(samples, 0.5); }
  [[nodiscard]] Binder binder() const {
    return [plan = on_card, algorithm = choice](int set) {
      return [plan, algorithm, buffers = plan->buffers_of(set)] { plan->call(algorithm, buffers); };
    };
  }
};

// Those of a plan that cuBLAS takes, timed.
inline std::vector<Contender> contenders_of(const Plan& plan, const Cublas& cublas, Testbed& testbed) {
  std::shared_ptr<PlanOnCard> on_card;
  std::vector<Contender> contenders;
  std::vector<timing_method::Side> sides;
  for (const Gemm& gemm : plan.gemms) {
    for (const Choice& choice : cublas.choices(gemm)) {
      if (!on_card) on_card = std::make_shared<PlanOnCard>(plan, testbed);
      // The first call also loads its kernels, which cannot be done while the stream is held.
      if (!on_card->call(choice, on_card->buffers_of(0))) continue;
      contenders.push_back({on_card, choice, {}});
      sides.push_back(testbed.side_of(contenders.back().binder()));
    }
  }
  std::vector<timing_method::Samples> samples = timing_method::sample_choices(sides, testbed.most_sets());
  for (std::size_t i = 0; i < contenders.size(); ++i) contenders[i].samples = std::move(samples[i]);
  return contenders;
}

struct Rival {
  // The fastest whole plan that passes the check; failing that, the plain product, if cuBLAS takes it.
  std::optional<Contender> best;
  std::string why_not_whole;                  // Empty if it is whole.
  std::map<std::string, double> labelled_us;  // The best time of each plan that has a label.

  // Of one that has a `best`.
  [[nodiscard]] std::string omits() const {
    return why_not_whole.empty() ? "" : "The baseline is A @ B alone, as " + why_not_whole + ".";
  }
};

inline Rival choose_rival(const std::vector<Plan>& plans, const Cublas& cublas, Testbed& testbed) {
  Rival rival{std::nullopt, "cuBLAS does not support the whole problem", {}};
  const auto is_faster = [](const Contender& one, const Contender& other) { return one.us() < other.us(); };
  for (const bool last_resort : {false, true}) {
    std::vector<Contender> whole;
    for (const Plan& plan : plans) {
      if (plan.is_last_resort != last_resort) continue;
      const std::vector<Contender> contenders = contenders_of(plan, cublas, testbed);
      if (contenders.empty()) continue;
      const Contender& fastest =
          *std::min_element(contenders.begin(), contenders.end(), is_faster);  // NOLINT(*-use-ranges)
      if (!plan.label.empty()) rival.labelled_us[plan.label] = fastest.us();
      if (plan.is_whole) whole.insert(whole.end(), contenders.begin(), contenders.end());
      if (!plan.is_whole && !rival.best) rival.best = fastest;
    }
    std::stable_sort(whole.begin(), whole.end(), is_faster);  // NOLINT(*-use-ranges)
    for (const Contender& each : whole) {
      const std::string fault = testbed.fault_of([&](const Addresses& tensors) {
        each.on_card->call(each.choice, each.on_card->complete(tensors));
      });
      if (fault.empty()) return {each, "", rival.labelled_us};
      rival.why_not_whole = "cuBLAS fails the check: " + fault;
    }
  }
  return rival;
}

}  // namespace tilewright::baseline
