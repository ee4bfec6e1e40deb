#include "analyze/advice.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "analyze/measured.h"
#include "analyze/proposals.h"
#include "language/syntax.h"
#include "language/text.h"
#include "lower/lower.h"
#include "support/cores.h"
#include "support/interruption.h"

namespace tilewright::analyze {
namespace {

/// Every remedy gains something, so that applying one after another comes to an end.
constexpr double kLeastSpeedup = 1.002;
/// A knob changes much besides its finding, so an edit that is aimed at the finding wins a near tie.
constexpr double kAimedBonus = 1.05;
constexpr int kMostConfirmations = 3;
/// Of the time, for a quick look at every edit. The rest is for a closer look at the best.
constexpr double kScreeningShare = 0.7;

struct Assessment {
  double us = 0;
  std::vector<Finding> findings;
  std::vector<Access> accesses;

  [[nodiscard]] bool has(const Finding& finding) const {
    // A conflict too slight to be a finding still shows beside its access, where it would look unmended.
    const auto conflicts = [&](const Access& access) {
      return access.bank_ways > 1 && Subject{access.buffer, access.writes} == finding.subject;
    };
    if (finding.kind == FindingKind::BankConflicts) return std::ranges::any_of(accesses, conflicts);
    return std::ranges::any_of(findings, [&](const Finding& own) {
      const bool is_worse = own.subject.wanted_reuse < finding.subject.wanted_reuse;
      return own.kind == finding.kind && (own.subject == finding.subject || is_worse);
    });
  }
};

Result<Assessment> assess(const Schedule& schedule, const ir::Program& program, const Options& options) {
  return analyze(program, options).map([&](const Analysis& analysis) {
    return Assessment{analysis.estimated_us, diagnose(schedule, analysis), analysis.accesses};
  });
}

/// Returns whether all the work was done in time.
template <typename Work>
bool in_parallel(std::size_t count, const std::stop_token& stop, Deadline deadline, const Work& work) {
  std::atomic<std::size_t> next = 0;
  const auto drain = [&] {
    return run_until(stop, deadline, [&] {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    });
  };
  std::vector<std::future<bool>> helpers;
  const auto threads = std::min<std::size_t>(count, usable_cores());
  while (helpers.size() + 1 < threads) helpers.push_back(std::async(std::launch::async, drain));
  bool finished = count == 0 || drain();
  for (std::future<bool>& helper : helpers) finished = helper.get() && finished;
  return finished;
}

struct Candidate {
  Proposal proposal;
  std::optional<Assessment> outcome;  ///< Quick. Nothing if the edit was refused.
};

/// The candidates that lack the finding and should be faster, best first. If only a trace saw the finding,
/// the cost model cannot tell whether a knob mends it.
std::vector<const Candidate*> rank_for(const Finding& finding, const std::vector<Candidate>& candidates,
                                       double us, bool is_foreseen) {
  std::vector<const Candidate*> ranked;
  for (const Candidate& candidate : candidates) {
    const std::vector<FindingKind>& aims = candidate.proposal.aims;
    const bool is_relevant = aims.empty() ? is_foreseen : std::ranges::count(aims, finding.kind) > 0;
    if (is_relevant && candidate.outcome && !candidate.outcome->has(finding) &&
        us >= kLeastSpeedup * candidate.outcome->us)
      ranked.push_back(&candidate);
  }
  std::ranges::stable_sort(ranked, {}, [](const Candidate* candidate) {
    return candidate->outcome->us / (candidate->proposal.aims.empty() ? 1 : kAimedBonus);
  });
  return ranked;
}

}  // namespace

bool shares_remedy_with_next(const std::vector<Advice>& advice, std::size_t index) {
  if (index + 1 >= advice.size()) return false;
  const std::optional<Remedy>& own = advice[index].remedy;
  const std::optional<Remedy>& next = advice[index + 1].remedy;
  return own && next && own->text == next->text;
}

Result<AdviceList> advise(const AdviceInput& input, const Options& options, const AdviceLimits& limits) {
  const std::string text = language::decode_text(input.text);
  const Result<Assessment> now = assess(input.schedule, input.program, options);
  if (!now) return tl::unexpected(now.error());
  const std::vector<Finding> findings = input.trace != nullptr && is_trace_of(*input.trace, input.schedule)
                                            ? with_measurements(now->findings, *input.trace)
                                            : now->findings;
  // With guessed registers, as no edit has been compiled.
  const double us =
      assess(input.schedule, input.program, {.card = options.card, .quick = true}).value_or(*now).us;
  const auto assess_edit = [&](const std::string& edited, bool quick) {
    check_interruption();
    return read_schedule(edited, input.overrides).and_then([&](const Schedule& schedule) {
      return lower(schedule, input.program.target).and_then([&](const Lowered& lowered) {
        return assess(schedule, lowered.program, {.card = options.card, .quick = quick});
      });
    });
  };

  const Deadline screened = deadline_in(kScreeningShare * limits.seconds);
  const Deadline confirmed = deadline_in(limits.seconds);
  std::vector<Candidate> candidates;
  bool is_complete = run_until(limits.stop, screened, [&] {
    for (Proposal& proposal : propose(text, input.overrides, input.schedule, findings))
      candidates.push_back({std::move(proposal)});
  });
  std::mutex telling;
  int tried = 0;
  is_complete &= in_parallel(candidates.size(), limits.stop, screened, [&](std::size_t index) {
    if (Result<Assessment> outcome = assess_edit(candidates[index].proposal.text, true))
      candidates[index].outcome = *std::move(outcome);
    const std::scoped_lock lock(telling);
    if (limits.progress) limits.progress(++tried, static_cast<int>(candidates.size()));
  });

  const auto first_confirmed = [&](const Finding& finding,
                                   std::vector<const Candidate*> ranked) -> std::optional<Remedy> {
    ranked.resize(std::min<std::size_t>(ranked.size(), kMostConfirmations));
    for (const Candidate* candidate : ranked) {
      // A quick look may have missed the warp that has the flaw.
      const Result<Assessment> closer = assess_edit(candidate->proposal.text, options.quick);
      if (closer && !closer->has(finding))
        return Remedy{candidate->proposal.title, candidate->proposal.text, us / candidate->outcome->us};
    }
    return std::nullopt;
  };
  const auto adds_steps = [&](const std::string& edited) {
    return language::parse(edited).steps.size() > language::parse(text).steps.size();
  };
  std::vector<Advice> advice;
  advice.reserve(findings.size());
  for (const Finding& finding : findings) advice.push_back({finding});
  std::vector<std::optional<Remedy>> rewrites(advice.size());
  is_complete &= in_parallel(advice.size(), limits.stop, confirmed, [&](std::size_t index) {
    const Finding& finding = findings[index];
    std::vector<const Candidate*> ranked =
        rank_for(finding, candidates, us, !finding.is_measured || now->has(finding));
    const std::optional<Remedy> best = first_confirmed(finding, ranked);
    advice[index] = {finding, best};
    if (!best || !adds_steps(best->text)) return;
    std::erase_if(ranked, [&](const Candidate* candidate) {
      return candidate->proposal.aims.empty() || adds_steps(candidate->proposal.text);
    });
    rewrites[index] = first_confirmed(finding, ranked);
  });
  for (std::size_t index = 0; index < rewrites.size(); ++index) {
    if (rewrites[index]) advice.push_back({findings[index], rewrites[index]});
  }
  if (limits.stop.stop_requested()) return fail(FailureKind::Cancelled, "the advice was cancelled");
  std::ranges::stable_sort(advice, std::greater(), [](const Advice& item) {
    return std::pair(item.remedy ? item.remedy->estimated_speedup : 0, item.finding.weight);
  });
  return AdviceList{std::move(advice), is_complete};
}

}  // namespace tilewright::analyze
