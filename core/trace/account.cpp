#include "trace/account.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <numeric>

namespace tilewright::trace {
namespace {

constexpr double kLeastWorthSaying = 0.02;

/// Time by label. Labels of one text count as one.
class Tally {
 public:
  explicit Tally(const Trace& trace) : trace_(&trace) {}

  void add(int label, double time) {
    by_text_.try_emplace(trace_->labels[label].text, Account::Share{label}).first->second.of_time += time;
    total_ += time;
  }

  /// Largest first.
  [[nodiscard]] std::vector<Account::Share> shares() const {
    std::vector<Account::Share> all;
    for (const auto& [text, share] : by_text_) {
      if (share.of_time > 0) all.push_back({share.label, share.of_time / total_});
    }
    std::ranges::stable_sort(all, std::greater(), &Account::Share::of_time);
    return all;
  }

 private:
  const Trace* trace_;
  std::map<std::string, Account::Share> by_text_;
  double total_ = 0;
};

/// What the detailed blocks' consumers did in the main loops of their tiles.
std::vector<Account::Share> main_loop_shares(const Trace& trace) {
  Tally tally(trace);
  for (const Block& block : trace.blocks) {
    std::vector<const Lane*> groups;
    for (const Lane& lane : block.lanes) {
      if (lane.kind == Lane::Kind::Consumers) groups.push_back(&lane);
    }
    for (const Bar& bar : trace.bars) {
      if (!bar.tile || bar.block != block.number || bar.group < 0 || bar.group >= std::ssize(groups))
        continue;
      const Interval& loop = bar.phases.front();
      const std::vector<Interval>& all = groups[bar.group]->intervals;
      for (auto one = std::ranges::upper_bound(all, loop.begin, {}, &Interval::end);
           one != all.end() && one->begin < loop.end; ++one) {
        tally.add(one->label, std::min(one->end, loop.end) - std::max(one->begin, loop.begin));
      }
    }
  }
  return tally.shares();
}

/// Every bar has its phases, where lanes may end early. So the lanes only divide up the main loop.
std::vector<Account::Share> consumer_shares(const Trace& trace) {
  const std::vector<Account::Share> within = main_loop_shares(trace);
  Tally tally(trace);
  double main_loops = 0;
  for (const Bar& bar : trace.bars) {
    if (!bar.tile) continue;
    for (const Interval& phase : bar.phases) {
      if (&phase == bar.phases.data() && !within.empty()) {
        main_loops += phase.end - phase.begin;
      } else {
        tally.add(phase.label, phase.end - phase.begin);
      }
    }
  }
  for (const Account::Share& share : within) tally.add(share.label, share.of_time * main_loops);
  return tally.shares();
}

/// The share of the epilogues' time in which products run on the same SM.
double hidden_share(const Trace& trace) {
  std::map<int, std::vector<Interval>> products;  // Of each SM, joined where they overlap.
  const auto is = [&](const Interval& phase, Activity activity) {
    return trace.labels[phase.label].activity == activity;
  };
  for (const Bar& bar : trace.bars) {
    const Interval& phase = bar.phases.front();
    if (!is(phase, Activity::Products)) continue;
    std::vector<Interval>& all = products[bar.sm];
    if (all.empty() || all.back().end < phase.begin) all.push_back(phase);
    all.back().end = std::max(all.back().end, phase.end);
  }
  double total = 0;
  double hidden = 0;
  for (const Bar& bar : trace.bars) {
    const Interval& phase = bar.phases.back();
    if (!is(phase, Activity::Epilogue)) continue;
    total += phase.end - phase.begin;
    const std::vector<Interval>& all = products[bar.sm];
    for (auto other = std::ranges::upper_bound(all, phase.begin, {}, &Interval::end);
         other != all.end() && other->begin < phase.end; ++other) {
      hidden += std::min(other->end, phase.end) - std::max(other->begin, phase.begin);
    }
  }
  return total > 0 ? hidden / total : 0;
}

/// Whether blocks are missing between those that have bars.
bool skips_blocks(const Trace& trace) {
  std::int64_t stride = 0;
  for (const Bar& bar : trace.bars) stride = bar.tile ? std::gcd(stride, bar.block) : stride;
  return stride > 1;
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string clause(const Label& label, double share) {
  switch (label.activity) {
    case Activity::WaitFull:
    case Activity::WaitEmpty:
    case Activity::Barrier:
    case Activity::Copy: return fmt::format("consumers {} {} of the time", label.text, percent(share));
    case Activity::Products: return fmt::format("products take {}", percent(share));
    default: return fmt::format("the {} takes {}", label.text, percent(share));
  }
}

}  // namespace

double Account::share(const Trace& trace, Activity activity) const {
  double total = 0;
  for (const Share& one : consumers) total += trace.labels[one.label].activity == activity ? one.of_time : 0;
  return total;
}

Account account_of(const Trace& trace) {
  struct Sm {
    int tiles = 0;
    double end = 0;
    std::map<std::int64_t, Interval> blocks;
  };
  std::map<int, Sm> sms;
  Interval main{trace.span(), 0};
  for (const Bar& bar : trace.bars) {
    Sm& sm = sms[bar.sm];
    sm.end = std::max(sm.end, bar.end());
    if (!bar.tile) continue;
    ++sm.tiles;
    Interval& life = sm.blocks.try_emplace(bar.block, Interval{bar.begin()}).first->second;
    life.end = std::max(life.end, bar.end());
    main = {std::min(main.begin, bar.begin()), std::max(main.end, bar.end())};
  }
  Account account{consumer_shares(trace)};
  if (main.end <= 0) return account;
  const bool has_side_kernels = std::ranges::any_of(trace.bars, [](const Bar& bar) { return !bar.tile; });
  account.side_kernels = has_side_kernels ? 1 - ((main.end - main.begin) / trace.span()) : 0;
  account.epilogue_is_hidden = hidden_share(trace) > 0.5;
  account.is_sampled = skips_blocks(trace);
  if (account.is_sampled) return account;

  // The blocks that an SM holds at once are those under way when its first one ends.
  int held = 1;
  for (const auto& [number, sm] : sms) {
    double first_end = main.end;
    for (const auto& [block, life] : sm.blocks) first_end = std::min(first_end, life.end);
    held = std::max(held, static_cast<int>(std::ranges::count_if(
                              sm.blocks, [&](const auto& entry) { return entry.second.begin < first_end; })));
  }
  const auto waves_of = [&](const Sm& sm) { return (sm.tiles + held - 1) / held; };
  const double count = std::max<double>(trace.provenance.sm_count, static_cast<double>(sms.size()));
  double busy = 0;
  for (const auto& [number, sm] : sms) {
    account.waves = std::max(account.waves, waves_of(sm));
    busy += sm.end;
  }
  const auto in_last_wave =
      std::ranges::count_if(sms, [&](const auto& sm) { return waves_of(sm.second) == account.waves; });
  account.idle_in_last_wave = 1 - (static_cast<double>(in_last_wave) / count);
  account.idle_tail = 1 - (busy / (count * trace.span()));
  return account;
}

std::string summary(const Trace& trace) {
  const Account account = account_of(trace);
  if (account.waves == 0 && !account.is_sampled) return "No block ran.";
  std::vector<std::string> clauses;
  for (const Account::Share& share : account.consumers) {
    if (share.of_time < kLeastWorthSaying) continue;
    const Label& label = trace.labels[share.label];
    clauses.push_back(clause(label, share.of_time));
    if (label.activity == Activity::Epilogue && account.epilogue_is_hidden)
      clauses.back() += ", mostly under other tiles' products";
  }
  if (account.side_kernels >= kLeastWorthSaying)
    clauses.push_back(fmt::format("other kernels take {} of the call", percent(account.side_kernels)));
  // Where tiles differ in length, as stream-K's do, their count says nothing of idleness; the tail does.
  const bool has_even_tiles = account.share(trace, Activity::FixUp) == 0;
  if (account.idle_tail >= kLeastWorthSaying && has_even_tiles &&
      account.idle_in_last_wave >= kLeastWorthSaying &&
      account.idle_tail * account.waves >= account.idle_in_last_wave / 2) {
    clauses.push_back(
        fmt::format("{} leaves {} of the SMs idle",
                    account.waves == 1 ? "the only wave" : fmt::format("the last of {} waves", account.waves),
                    percent(account.idle_in_last_wave)));
  } else if (account.idle_tail >= kLeastWorthSaying) {
    clauses.push_back(
        fmt::format("SMs that have finished wait {} of the call for the last", percent(account.idle_tail)));
  }
  std::string text = fmt::format("{}.", fmt::join(clauses, "; "));
  text.front() = static_cast<char>(std::toupper(text.front()));
  return text;
}

}  // namespace tilewright::trace
