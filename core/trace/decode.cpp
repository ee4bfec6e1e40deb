#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <tuple>
#include <utility>

#include "support/diagnostic.h"
#include "trace/clocks.h"
#include "trace/trace.h"

namespace tilewright::trace {
namespace {

using ir::Marker;
using ir::TraceLayout;
using Event = Marker::Event;
using Region = TraceLayout::Region;

/// A wait on a barrier that is already open, with the stamps round it, takes less.
constexpr int kCyclesOfNoWait = 150;
constexpr double kNever = std::numeric_limits<double>::infinity();

struct Record {
  const Marker* marker = nullptr;
  int value = 0;
  std::uint32_t cycles = 0;
  std::uint32_t x = 0;
  std::uint32_t y = 0;
  double time = 0;
  int group = 0;
};

using Records = std::vector<Record>;

class Decoder {
 public:
  Decoder(const TraceLayout& layout, std::span<const std::uint32_t> words)
      : layout_(layout), words_(words), clocks_(readings()) {}

  Trace run() {
    for (const Region& region : layout_.tiles) {
      for (std::int64_t slot = 0; slot < region.blocks; ++slot) add_bars(region, slot);
      if (region.stride > 1) note(fmt::format("the card shows one block in {}", region.stride));
    }
    stack_bars();
    for (std::int64_t slot = 0; slot < layout_.details.blocks; ++slot) add_block(slot);
    return std::move(trace_);
  }

 private:
  [[nodiscard]] Records read(std::int64_t first, std::int64_t capacity) const {
    Records records;
    for (std::int64_t index = first; index < first + capacity; ++index) {
      const auto word = words_.subspan(index * TraceLayout::kWordsPerRecord);
      const std::size_t number = word[0] % TraceLayout::kMarkerLimit;
      if (number == 0) break;
      ensure(number <= layout_.markers.size(), "a trace holds a stamp that its kernel cannot have made");
      records.push_back({&layout_.markers[number - 1], static_cast<int>(word[0] / TraceLayout::kMarkerLimit),
                         word[1], word[2], word[3]});
    }
    return records;
  }

  [[nodiscard]] std::optional<Record> header(const Region& region, std::int64_t slot) const {
    const Records records = read(region.first + (slot * region.per_block()), 1);
    return records.empty() ? std::nullopt : std::optional(records.front());
  }

  [[nodiscard]] Records lane(const Region& region, std::int64_t slot, int index) const {
    return read(region.first + (slot * region.per_block()) + region.header + (index * region.capacity),
                region.capacity);
  }

  [[nodiscard]] std::vector<Clocks::Reading> readings() const {
    ensure(std::ssize(words_) >= layout_.records * TraceLayout::kWordsPerRecord, "a trace is cut short");
    std::vector<Clocks::Reading> all;
    const auto add = [&](const Record& record) {
      all.push_back({static_cast<int>(record.y), record.cycles, record.x});
    };
    for (const Region& region : layout_.tiles) {
      for (std::int64_t slot = 0; slot < region.blocks; ++slot) {
        const std::optional<Record> start = header(region, slot);
        if (!start) continue;
        add(*start);
        const Records records = lane(region, slot, 0);
        if (!records.empty() && records.back().marker->event == Event::End) add(records.back());
      }
    }
    return all;
  }

  /// With their times. If the lane ran out, its last record is dropped, and `until` falls to the one before.
  Records timed(const Region& region, std::int64_t slot, int index, int sm, double& until) const {
    Records records = lane(region, slot, index);
    for (Record& record : records) {
      // A producer may be under way before any consumer has stamped its start.
      record.time = std::max(clocks_.at(sm, record.cycles), 0.0);
      record.group = index;
    }
    if (std::ssize(records) == region.capacity) {
      records.pop_back();
      until = std::min(until, records.empty() ? 0 : records.back().time);
    }
    return records;
  }

  int label(Activity activity, const std::string& text, const ir::Origin& origin) {
    const auto [entry, is_new] =
        labels_.try_emplace({activity, text, origin.operation}, trace_.labels.size());
    if (is_new) trace_.labels.push_back({activity, text, origin});
    return entry->second;
  }

  /// Appends what `from` began, joined to the interval before if that is the same thing.
  void extend(std::vector<Interval>& intervals, const Record& from, double end) {
    const int what = label(from.marker->activity, from.marker->label, from.marker->origin);
    if (!intervals.empty() && intervals.back().label == what && from.marker->activity != Activity::WaitFull) {
      intervals.back().end = end;
    } else {
      intervals.push_back({from.time, end, what});
    }
  }

  /// A wait holds nothing up for as long as the wgmmas of the step before still run, so that part of it
  /// counts as products. They began when their own wait ended, or when the step before theirs was released.
  std::vector<Interval> intervals_of(const Records& records) {
    std::vector<Interval> intervals;
    const Marker* products = nullptr;
    double busy_until = 0;
    int held = 0;
    for (std::size_t i = 0; i + 1 < records.size(); ++i) {
      Record record = records[i];
      const Marker& marker = *record.marker;
      const double end = records[i + 1].time;
      if (marker.event == Event::TileStart) products = &marker;
      if (marker.event == Event::TileEnd) std::tie(busy_until, held) = std::pair(0.0, 0);
      const bool waits = marker.activity == Activity::WaitFull || marker.activity == Activity::WaitEmpty ||
                         marker.activity == Activity::Barrier;
      const bool is_covered = waits && products != nullptr && busy_until > record.time;
      if (is_covered) {
        extend(intervals, {.marker = products, .time = record.time}, std::min(busy_until, end));
        record.time = busy_until;
      }
      if (!is_covered || record.time < end) extend(intervals, record, end);

      if (marker.event != Event::Wait && marker.event != Event::Release) continue;
      const double step = layout_.pipelines[marker.pipeline].cycles_in_flight * clocks_.cycle();
      if (step == 0) continue;
      held += marker.event == Event::Wait ? 1 : -1;
      busy_until = held > 0 ? (marker.event == Event::Wait ? end : record.time) + step : 0;
    }
    return intervals;
  }

  void note(const std::string& text) {
    if (std::ranges::find(trace_.notes, text) == trace_.notes.end()) trace_.notes.push_back(text);
  }

  void add_bars(const Region& region, std::int64_t slot) {
    std::optional<Record> start = header(region, slot);
    if (!start) return;
    const int sm = static_cast<int>(start->y);
    start->time = clocks_.at(sm, start->cycles);
    for (int group = 0; group < region.lanes; ++group) {
      double until = kNever;
      Records records = timed(region, slot, group, sm, until);
      if (until != kNever)
        note("some blocks have more tiles than the trace has room for; their later ones are missing");
      records.insert(records.begin(), *start);
      std::optional<Bar> bar;
      for (std::size_t i = 0; i + 1 < records.size(); ++i) {
        const Record& record = records[i];
        const bool starts_tile = record.marker->event == Event::TileStart;
        if (starts_tile || record.marker->activity == Activity::SideKernel)
          bar = Bar{.sm = sm, .block = slot * region.stride, .group = group};
        if (!bar) continue;
        if (starts_tile) bar->tile = {record.value, record.x, record.y};
        extend(bar->phases, record, records[i + 1].time);
        const Event next = records[i + 1].marker->event;
        if (next == Event::TileEnd || next == Event::End) trace_.bars.push_back(*std::exchange(bar, {}));
      }
    }
  }

  void stack_bars() {
    std::ranges::stable_sort(trace_.bars, {}, [](const Bar& bar) { return std::pair(bar.sm, bar.begin()); });
    std::map<int, std::vector<double>> ends;
    for (Bar& bar : trace_.bars) {
      std::vector<double>& rows = ends[bar.sm];
      const auto free = std::ranges::find_if(rows, [&](double end) { return end <= bar.begin(); });
      bar.row = static_cast<int>(free - rows.begin());
      (free == rows.end() ? rows.emplace_back() : *free) = bar.end();
    }
  }

  void add_block(std::int64_t slot) {
    const Region& tiles = layout_.tiles[layout_.main_kernel];
    const Region& details = layout_.details;
    const std::int64_t number = slot * details.stride;
    std::optional<Record> start =
        number / tiles.stride < tiles.blocks ? header(tiles, number / tiles.stride) : std::nullopt;
    if (!start) return;
    Block block{number, static_cast<int>(start->y)};
    start->time = clocks_.at(block.sm, start->cycles);

    double until = kNever;
    std::vector<Records> lanes;
    for (int index = 0; index < details.lanes; ++index) {
      Records records;
      if (index < tiles.lanes) {
        records = timed(tiles, number / tiles.stride, index, block.sm, until);
        records.insert(records.begin(), *start);
      }
      std::ranges::copy(timed(details, slot, index, block.sm, until), std::back_inserter(records));
      std::ranges::stable_sort(records, {}, &Record::time);
      lanes.push_back(std::move(records));
    }
    if (until != kNever)
      note(fmt::format("a block's lanes end after {} stamps each", with_commas(details.capacity)));

    Records all;
    for (int index = 0; Records& records : lanes) {
      std::erase_if(records, [&](const Record& record) { return record.time > until; });
      const bool is_producer = index >= tiles.lanes;
      Lane lane{is_producer ? Lane::Kind::Producer : Lane::Kind::Consumers,
                is_producer ? "producer" : "consumers"};
      if (!is_producer && tiles.lanes > 1) lane.name = fmt::format("consumer group {}", index);
      lane.intervals = intervals_of(records);
      for (std::size_t i = 0; i + 1 < records.size(); ++i) {
        all.push_back(records[i]);
        // What matters to a stage is when the wait for it ended.
        if (records[i].marker->event == Event::Wait) {
          all.back().time = records[i + 1].time;
          all.back().cycles = records[i + 1].cycles - records[i].cycles;
        }
      }
      block.lanes.insert(is_producer ? block.lanes.begin() : block.lanes.end(), std::move(lane));
      ++index;
    }
    std::ranges::stable_sort(all, {}, &Record::time);
    for (int pipeline = 0; pipeline < std::ssize(layout_.pipelines); ++pipeline)
      add_stages(pipeline, all, block);
    trace_.blocks.push_back(std::move(block));
  }

  /// A lane for each stage, from the fills, the ends of waits (whose `cycles` are their length) and the
  /// releases.
  void add_stages(int index, const Records& records, Block& block) {
    const TraceLayout::Pipeline& pipeline = layout_.pipelines[index];
    std::map<int, Lane> lanes;
    std::map<int, double> filled;
    std::map<int, std::deque<int>> held;  // By each group, oldest first.
    const auto begin = [&](int stage, double time, Activity activity, const char* text) {
      std::vector<Interval>& intervals = lanes[stage].intervals;
      if (!intervals.empty()) intervals.back().end = std::min(intervals.back().end, time);
      intervals.push_back(
          {time, records.back().time, label(activity, pipeline.name + text, pipeline.origin)});
    };
    const auto release = [&](int group, double time) {
      if (held[group].empty()) return;
      Interval& last = lanes[held[group].front()].intervals.back();
      last.end = std::min(last.end, time);
      held[group].pop_front();
    };
    for (const Record& record : records) {
      if (record.marker->pipeline != index) continue;
      const int stage = record.value + (pipeline.per_group ? record.group * pipeline.stages : 0);
      if (record.marker->event == Event::Fill) filled[stage] = record.time;
      if (record.marker->event == Event::Release) release(record.group, record.time);
      if (record.marker->event != Event::Wait) continue;
      if (!pipeline.has_releases) release(record.group, record.time - (record.cycles * clocks_.cycle()));
      if (const auto fill = filled.extract(stage)) {
        const bool waited = record.cycles > kCyclesOfNoWait;
        begin(stage, fill.mapped(), waited ? Activity::InFlight : Activity::Prefetched,
              waited ? " in flight" : " prefetched");
      }
      begin(stage, record.time, Activity::InUse, " in use");
      held[record.group].push_back(stage);
    }
    for (auto& [stage, lane] : lanes) {
      lane.kind = Lane::Kind::Stage;
      lane.name = fmt::format("{} stage {}", pipeline.name, stage);
      block.lanes.push_back(std::move(lane));
    }
  }

  const TraceLayout& layout_;
  std::span<const std::uint32_t> words_;
  Clocks clocks_;
  Trace trace_;
  std::map<std::tuple<Activity, std::string, int>, int> labels_;
};

}  // namespace

double Trace::span() const {
  double end = 0;
  for (const Bar& bar : bars) end = std::max(end, bar.end());
  return end;
}

Trace decode(const TraceLayout& layout, std::span<const std::uint32_t> words) {
  return Decoder(layout, words).run();
}

}  // namespace tilewright::trace
