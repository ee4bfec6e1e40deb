#include "ui/timeline/level.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

#include "trace/account.h"
#include "ui/common/text.h"
#include "ui/timeline/time_axis.h"

namespace tilewright::ui {
namespace {

/// Saved times are rounded to the nanosecond.
constexpr double kRounding = 1e-3;

void append(Track& track, Track::Item item) {
  if (!track.items.empty()) item.begin = std::max(item.begin, track.items.back().end);
  if (item.end > item.begin) track.items.push_back(item);
}

/// Tracks for `bars`, which are in order of time, with as many to an SM as overlap on any.
void add_stacked(const std::vector<const trace::Bar*>& bars, std::vector<Track>& tracks) {
  std::map<int, std::vector<Track>> by_sm;
  std::size_t deepest = 1;
  for (const trace::Bar* bar : bars) {
    std::vector<Track>& stack = by_sm[bar->sm];
    const auto free = std::ranges::find_if(stack, [&](const Track& track) {
      return track.items.empty() || track.items.back().end <= bar->begin() + kRounding;
    });
    Track& track = free == stack.end() ? stack.emplace_back() : *free;
    const bool shaded = !track.items.empty() && !track.items.back().shaded;
    for (const trace::Interval& phase : bar->phases) append(track, {phase, bar, shaded});
    deepest = std::max(deepest, stack.size());
  }
  for (auto& [sm, stack] : by_sm) {
    for (int place = 0; Track& track : stack) {
      track.height = 1.0 / static_cast<double>(deepest);
      track.top = sm + (place++ * track.height);
      tracks.push_back(std::move(track));
    }
  }
}

trace::Interval life_of(const trace::Block& block) {
  trace::Interval life{std::numeric_limits<double>::max(), 0};
  for (const trace::Lane& lane : block.lanes) {
    if (lane.intervals.empty()) continue;
    life = {std::min(life.begin, lane.intervals.front().begin),
            std::max(life.end, lane.intervals.back().end)};
  }
  return {std::min(life.begin, life.end), life.end};
}

double distance(const trace::Interval& interval, double time) {
  return std::max({interval.begin - time, time - interval.end, 0.0});
}

QString times_text(double begin, double end) {
  return QString("%1, from %2 µs").arg(duration_text(end - begin)).arg(begin, 0, 'f', 3);
}

}  // namespace

std::size_t Track::first_after(double time) const {
  return std::ranges::upper_bound(items, time, {}, &Item::end) - items.begin();
}

QString Level::title() const {
  if (block != nullptr) return QString("Block %1 on SM %2").arg(block->number).arg(block->sm);
  return "The card: " + count_text(rows.size(), "SM") + (is_sampled ? ", sampled: a gap may be busy" : "");
}

Level::Hit Level::hit(double from_row, double to_row, double time, double reach) const {
  Hit nearest;
  for (const Track& track : tracks) {
    if (track.top > to_row || track.top + track.height <= from_row) continue;
    const std::size_t after = track.first_after(time);
    for (std::size_t index = after > 0 ? after - 1 : 0; index <= after && index < track.items.size();
         ++index) {
      if (const double away = distance(track.items[index], time); away <= reach) {
        reach = away;
        nearest = {&track, &track.items[index]};
      }
    }
  }
  return nearest;
}

QString Level::describe(const Hit& hit) const {
  const std::vector<trace::Label>& labels = traced.trace->labels;
  const trace::Bar* bar = hit.item->bar;
  const QString row = rows.value(static_cast<int>(hit.track->top));
  if (bar == nullptr) {
    const trace::Label& label = labels[hit.item->label];
    QStringList lines{qt(label.text), times_text(hit.item->begin, hit.item->end), row};
    if (label.activity == trace::Activity::Prefetched) lines << "The copy landed at some time in this span.";
    return lines.join('\n');
  }
  QString what = "Side kernel";
  if (bar->tile) {
    what = QString("Tile at row %1, column %2").arg(bar->tile->m).arg(bar->tile->n);
    if (bar->tile->b > 0) what += QString(" of matrix %1").arg(bar->tile->b);
  }
  QStringList lines{what, times_text(bar->begin(), bar->end()),
                    QString("block %1 on %2").arg(bar->block).arg(row)};
  if (bar->group > 0) lines.back() += QString(", consumer group %1").arg(bar->group);
  for (const trace::Interval& phase : bar->phases)
    lines << qt(labels[phase.label].text) + ": " + duration_text(phase.end - phase.begin);
  return lines.join('\n');
}

Level card_level(const Traced& traced) {
  Level level{.traced = traced, .extent = {0, traced.trace->span()}};
  level.lasts_until = level.extent.end;
  level.is_sampled = trace::account_of(*traced.trace).is_sampled;
  int sms = traced.trace->provenance.sm_count;
  std::array<std::vector<const trace::Bar*>, 2> side_then_main;
  for (const trace::Bar& bar : traced.trace->bars) {
    side_then_main[bar.tile ? 1 : 0].push_back(&bar);
    sms = std::max(sms, bar.sm + 1);
  }
  for (auto& bars : side_then_main) {
    std::ranges::stable_sort(bars, {}, &trace::Bar::begin);
    add_stacked(bars, level.tracks);
  }
  for (int sm = 0; sm < sms; ++sm) level.rows << QString("SM %1").arg(sm);
  return level;
}

Level block_level(const Traced& traced, const trace::Block& block) {
  Level level{.traced = traced, .block = &block, .extent = life_of(block)};
  level.lasts_until = level.extent.end;
  for (const trace::Bar& bar : traced.trace->bars) {
    if (bar.tile && bar.block == block.number && bar.end() > level.lasts_until + kRounding)
      level.lasts_until = bar.end();
  }
  for (const trace::Lane& lane : block.lanes) {
    Track& track = level.tracks.emplace_back(Track{.top = static_cast<double>(level.rows.size())});
    for (const trace::Interval& interval : lane.intervals) append(track, {interval});
    level.rows << qt(lane.name);
  }
  return level;
}

const trace::Block* nearest_block(const trace::Trace& trace, double sm, double time) {
  const auto found = std::ranges::min_element(trace.blocks, {}, [&](const trace::Block& block) {
    return std::pair(std::abs(block.sm - sm), distance(life_of(block), time));
  });
  return found == trace.blocks.end() ? nullptr : &*found;
}

}  // namespace tilewright::ui
