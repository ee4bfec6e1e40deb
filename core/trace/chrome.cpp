#include "trace/chrome.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

namespace tilewright::trace {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
/// The card is process 0, with a thread for each row of each SM. Each detailed block is a process after it.
constexpr int kRowsPerSm = 256;
constexpr int kMostSms = 4096;

constexpr std::array<std::string_view, 13> kActivities{
    "set_up", "products", "copy",        "wait_full", "wait_empty", "barrier", "reduction",
    "fix_up", "epilogue", "side_kernel", "in_flight", "prefetched", "in_use"};
static_assert(kActivities.size() == static_cast<std::size_t>(Activity::InUse) + 1);
constexpr std::array<std::string_view, 3> kLaneKinds{"producer", "consumers", "stage"};

struct Malformed {
  std::string what;
};

template <typename Enum, std::size_t count>
Enum named(const std::array<std::string_view, count>& names, const Json& name) {
  const auto found = std::ranges::find(names, name.get<std::string>());
  if (found == names.end()) throw Malformed{fmt::format("it has the unknown word {}", name.dump())};
  return static_cast<Enum>(found - names.begin());
}

double to_nanosecond(double microseconds) { return std::round(microseconds * 1000) / 1000; }

Json header_of(const Trace& trace) {
  const Provenance& from = trace.provenance;
  Json header{{"version", kVersion},         {"schedule", from.schedule},
              {"device", from.device},       {"arch", from.arch},
              {"date", from.date},           {"sm_count", from.sm_count},
              {"notes", trace.notes},        {"untraced_us", from.untraced_us},
              {"traced_us", from.traced_us}, {"labels", Json::array()},
              {"blocks", Json::array()}};
  for (const Axis axis : kAxes) header[std::string(name_of(axis))] = from.sizes[axis];
  for (const Label& label : trace.labels) {
    header["labels"].push_back({{"activity", name_of(label.activity)},
                                {"text", label.text},
                                {"steps", label.origin.steps},
                                {"loop", label.origin.loop},
                                {"operation", label.origin.operation}});
  }
  for (const Block& block : trace.blocks) {
    Json lanes = Json::array();
    for (const Lane& lane : block.lanes)
      lanes.push_back({{"kind", kLaneKinds.at(static_cast<std::size_t>(lane.kind))}, {"name", lane.name}});
    header["blocks"].push_back({{"number", block.number}, {"sm", block.sm}, {"lanes", lanes}});
  }
  return header;
}

Trace read_header(const Json& header) {
  if (const int version = header.at("version"); version != kVersion)
    throw Malformed{
        fmt::format("it is of version {}, and this Tilewright reads version {}", version, kVersion)};
  Trace trace{.provenance = {.schedule = header.at("schedule"),
                             .device = header.at("device"),
                             .arch = header.at("arch"),
                             .date = header.at("date"),
                             .sm_count = header.at("sm_count"),
                             .untraced_us = header.at("untraced_us"),
                             .traced_us = header.at("traced_us")},
              .notes = header.at("notes").get<std::vector<std::string>>()};
  if (trace.provenance.sm_count < 0 || trace.provenance.sm_count > kMostSms)
    throw Malformed{"no card has that many SMs"};
  for (const Axis axis : kAxes) trace.provenance.sizes[axis] = header.at(std::string(name_of(axis)));
  for (const Json& label : header.at("labels")) {
    trace.labels.push_back(
        {named<Activity>(kActivities, label.at("activity")),
         label.at("text"),
         {label.at("steps").get<std::vector<int>>(), label.at("loop"), label.at("operation")}});
  }
  for (const Json& block : header.at("blocks")) {
    trace.blocks.push_back({block.at("number"), block.at("sm")});
    for (const Json& lane : block.at("lanes"))
      trace.blocks.back().lanes.push_back({named<Lane::Kind>(kLaneKinds, lane.at("kind")), lane.at("name")});
  }
  return trace;
}

void read_event(const Json& event, Trace& trace) {
  const Json& arguments = event.at("args");
  const double begin = event.at("ts");
  const Interval interval{begin, begin + event.at("dur").get<double>(), arguments.at("label")};
  const int process = event.at("pid");
  const int thread = event.at("tid");
  if (interval.label < 0 || interval.label >= std::ssize(trace.labels) || interval.end < begin ||
      process < 0 || process > std::ssize(trace.blocks) || thread < 0 ||
      thread >= (process == 0 ? kMostSms * kRowsPerSm : std::ssize(trace.blocks[process - 1].lanes))) {
    throw Malformed{"an event belongs to no lane or label, or ends before it begins"};
  }
  if (process > 0) return trace.blocks[process - 1].lanes[thread].intervals.push_back(interval);
  // A bar's first phase says whose it is.
  if (arguments.contains("block")) {
    trace.bars.push_back(
        {thread / kRowsPerSm, thread % kRowsPerSm, arguments.at("block"), arguments.at("group")});
    if (arguments.contains("m"))
      trace.bars.back().tile = {arguments.at("b"), arguments.at("m"), arguments.at("n")};
  }
  if (trace.bars.empty()) throw Malformed{"an event belongs to no block"};
  trace.bars.back().phases.push_back(interval);
}

}  // namespace

std::string_view name_of(Activity activity) { return kActivities.at(static_cast<std::size_t>(activity)); }

std::string to_chrome_json(const Trace& trace) {
  std::string events;
  const auto dump = [](const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  const auto add = [&](const Json& event) { events += (events.empty() ? "\n" : ",\n") + dump(event); };
  const auto name = [&](const char* what, int process, int thread, const std::string& text) {
    add({{"ph", "M"}, {"name", what}, {"pid", process}, {"tid", thread}, {"args", {{"name", text}}}});
  };
  const auto span = [&](int process, int thread, const Interval& interval, Json arguments) {
    arguments["label"] = interval.label;
    const double begin = to_nanosecond(interval.begin);
    add({{"ph", "X"},
         {"name", trace.labels[interval.label].text},
         {"pid", process},
         {"tid", thread},
         {"ts", begin},
         {"dur", to_nanosecond(to_nanosecond(interval.end) - begin)},
         {"args", std::move(arguments)}});
  };

  name("process_name", 0, 0, trace.provenance.device);
  std::map<int, int> sm_of_thread;
  for (const Bar& bar : trace.bars) {
    const int thread = (bar.sm * kRowsPerSm) + bar.row;
    if (sm_of_thread.try_emplace(thread, bar.sm).second)
      name("thread_name", 0, thread, fmt::format("SM {}", bar.sm));
    Json whose{{"block", bar.block}, {"group", bar.group}};
    if (bar.tile) whose.update({{"b", bar.tile->b}, {"m", bar.tile->m}, {"n", bar.tile->n}});
    for (const Interval& phase : bar.phases) span(0, thread, phase, std::exchange(whose, Json::object()));
  }
  for (int process = 1; const Block& block : trace.blocks) {
    name("process_name", process, 0, fmt::format("block {} on SM {}", block.number, block.sm));
    for (int thread = 0; const Lane& lane : block.lanes) {
      name("thread_name", process, thread, lane.name);
      for (const Interval& interval : lane.intervals) span(process, thread, interval, Json::object());
      ++thread;
    }
    ++process;
  }
  return fmt::format("{{\"displayTimeUnit\":\"ns\",\n\"tilewright\":{},\n\"traceEvents\":[{}\n]}}\n",
                     dump(header_of(trace)), events);
}

Result<Trace> from_chrome_json(std::string_view text) {
  const auto refuse = [](std::string_view why) {
    return fail(FailureKind::Refused, fmt::format("this is no trace that Tilewright saved: {}", why));
  };
  try {
    const Json file = Json::parse(text);
    if (!file.contains("tilewright")) return refuse("it has no key \"tilewright\"");
    Trace trace = read_header(file.at("tilewright"));
    for (const Json& event : file.at("traceEvents")) {
      if (event.at("ph") == "X") read_event(event, trace);
    }
    return trace;
  } catch (const Json::exception& error) {
    return refuse(error.what());
  } catch (const Malformed& malformed) {
    return refuse(malformed.what);
  }
}

}  // namespace tilewright::trace
