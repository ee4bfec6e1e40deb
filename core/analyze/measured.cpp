#include "analyze/measured.h"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "trace/account.h"

namespace tilewright::analyze {
namespace {

using trace::Activity;

/// A smaller share of the time is not worth a line.
constexpr double kLeastMeasuredShare = 0.1;

class MeasuredFindings {
 public:
  MeasuredFindings(std::vector<Finding> findings, const trace::Trace& trace)
      : findings_(std::move(findings)), trace_(&trace), account_(trace::account_of(trace)) {}

  std::vector<Finding> run() {
    // Loads that go straight to registers are part of the products, where a trace cannot see them wait.
    if (std::ranges::count(findings_, FindingKind::Stalls, &Finding::kind) > 0) {
      weigh(FindingKind::Stalls, {Activity::WaitFull, Activity::Copy}, "consumers {} {:.0f}% of the time",
            "");
    } else {
      // Copies that run ahead take time to issue, but that is no wait.
      weigh(FindingKind::Stalls, {Activity::WaitFull}, "consumers {} {:.0f}% of the time",
            ": try more pipeline stages; if those do not help, memory is the limit");
    }
    if (!account_.epilogue_is_hidden && !account_.is_sampled) {
      weigh(
          FindingKind::LongEpilogue, {Activity::Epilogue}, "the {} takes {:.0f}% of the time",
          ", with no products beside it: a second block on the SM, a second consumer group or a store by TMA "
          "would overlap them");
    }
    if (largest({Activity::FixUp}) != nullptr) {
      weigh(FindingKind::LongReduction, {Activity::FixUp}, "the {} takes {:.0f}% of the time",
            ": a tile size that fills the last wave would need none");
    } else {
      weigh(FindingKind::LongReduction, {Activity::Reduction}, "the {} takes {:.0f}% of the time",
            ": split k into fewer parts");
    }
    weigh_idle_sms();
    return std::move(findings_);
  }

 private:
  [[nodiscard]] const trace::Account::Share* largest(std::initializer_list<Activity> among) const {
    const auto found = std::ranges::find_if(account_.consumers, [&](const trace::Account::Share& share) {
      return std::ranges::count(among, trace_->labels[share.label].activity) > 0;
    });
    return found == account_.consumers.end() ? nullptr : &*found;
  }

  /// It takes the place of the estimated finding of its kind, and that one's step if it has none.
  void replace(FindingKind kind, double share, const std::string& text, int step) {
    if (const auto estimated = std::ranges::find(findings_, kind, &Finding::kind);
        estimated != findings_.end()) {
      if (step < 0) step = estimated->step;
      findings_.erase(estimated);
    }
    if (share >= kLeastMeasuredShare)
      findings_.push_back(
          {.kind = kind, .text = "measured: " + text, .step = step, .weight = share, .is_measured = true});
  }

  void weigh(FindingKind kind, std::initializer_list<Activity> activities,
             fmt::format_string<const std::string&, double> form, const char* hint) {
    const trace::Account::Share* share = largest(activities);
    if (share == nullptr) return;
    const trace::Label& label = trace_->labels[share->label];
    replace(kind, share->of_time, fmt::format(form, label.text, 100 * share->of_time) + hint,
            label.origin.steps.empty() ? -1 : label.origin.steps.front());
  }

  void weigh_idle_sms() {
    if (account_.waves == 0) return;
    const double idle = account_.idle_tail;
    const bool is_one_wave = account_.waves == 1 && account_.idle_in_last_wave > 0;
    replace(FindingKind::FewBlocks, is_one_wave ? idle : 0,
            fmt::format("{:.0f}% of the SMs get no tile", 100 * account_.idle_in_last_wave), -1);
    replace(FindingKind::UnevenWaves, is_one_wave ? 0 : idle,
            fmt::format("SMs that have finished wait {:.0f}% of the call for the last", 100 * idle), -1);
  }

  std::vector<Finding> findings_;
  const trace::Trace* trace_;
  trace::Account account_;
};

}  // namespace

bool is_trace_of(const trace::Trace& trace, const Schedule& schedule) {
  const Result<Schedule> traced = read_schedule(trace.provenance.schedule);
  if (!traced) return false;
  const Workload& workload = schedule.workload;
  return traced->workload.sample_sizes().values == workload.sample_sizes().values &&
         traced->workload.layout() == workload.layout() &&
         std::ranges::equal(traced->workload.tensors, workload.tensors, {}, &Tensor::type, &Tensor::type) &&
         std::ranges::equal(traced->steps, schedule.steps, {}, &AppliedStep::text, &AppliedStep::text);
}

std::vector<Finding> with_measurements(std::vector<Finding> findings, const trace::Trace& trace) {
  return MeasuredFindings(std::move(findings), trace).run();
}

}  // namespace tilewright::analyze
