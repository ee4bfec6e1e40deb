#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "jobs/jobs.h"
#include "jobs/results.h"

namespace tilewright::cli {
namespace {

Json call_json(const gpu::CallProfile& call) {
  Json object{{"launches", Json::array()}, {"counters", Json::object()}};
  for (const gpu::TracedLaunch& launch : call.launches) {
    object["launches"].push_back({{"name", launch.name},
                                  {"traced_us", launch.us},
                                  {"blocks", launch.blocks},
                                  {"threads", launch.threads},
                                  {"registers", launch.registers},
                                  {"shared_bytes", launch.shared_bytes}});
  }
  for (const gpu::Counter& counter : call.counters) object["counters"][counter.key] = counter.value;
  return object;
}

Json report_json(const ProfileReport& report) {
  const gpu::Profile& profile = report.profile;
  Json object{{"ok", true}, {"device", report.device}, {"date", jobs::date_now()}};
  object.update(to_json(report.sizes));
  object.update({{"dtype", report.dtype},
                 {"layout", report.layout},
                 {"ours", call_json(profile.ours)},
                 {"cublas", profile.cublas ? call_json(*profile.cublas) : Json()},
                 {"cublas_note", profile.cublas_note},
                 {"why_no_counters", profile.why_no_counters}});
  if (!report.routing.empty()) object["routing"] = report.routing;
  if (!profile.why_no_counters.empty())
    add_outcome(object, fail(FailureKind::Missing, profile.why_no_counters).value());
  return object;
}

std::string value_text(std::optional<double> value, const std::string& unit) {
  if (!value) return "";
  if (unit == "%") return fmt::format("{:.1f}", *value);
  return *value >= 1000 || unit == "B" ? with_commas(std::llround(*value)) : fmt::format("{:.2f}", *value);
}

std::string counter_table(const gpu::Profile& profile) {
  Table table("llrrl");
  table.add({"group", "counter", "ours", "cuBLAS", "unit"});
  std::string group;
  for (const gpu::Counter& counter : profile.ours.counters) {
    table.add(
        {std::exchange(group, counter.group) == counter.group ? "" : group, counter.label,
         value_text(counter.value, counter.unit),
         value_text(profile.cublas ? profile.cublas->value_of(counter.key) : std::nullopt, counter.unit),
         counter.unit});
  }
  return profile.ours.counters.empty() ? "" : "\n" + table.text();
}

std::string launch_table(const gpu::Profile& profile) {
  Table table("lrrrrrl");
  table.add({"", "traced us", "blocks", "threads", "registers", "shared bytes", "launch"});
  const auto add = [&](const std::string& whose, const gpu::CallProfile& call) {
    for (const gpu::TracedLaunch& launch : call.launches) {
      table.add({whose, fmt::format("{:.2f}", launch.us), with_commas(launch.blocks),
                 std::to_string(launch.threads), std::to_string(launch.registers),
                 with_commas(launch.shared_bytes), launch.name});
    }
  };
  add("ours", profile.ours);
  if (profile.cublas) add("cuBLAS", *profile.cublas);
  return table.text();
}

}  // namespace

int run_profile(const Options& options) {
  const Input input = single_input(options);
  warn_of_slow_compile(input, options);
  const ProfileReport report = must(jobs::profile(*open_runner(options), request_of(input, options),
                                                  {.cublas = !options.no_cublas}, interruptible()),
                                    input.source);
  const gpu::Profile& profile = report.profile;
  print_diagnostics(report.warnings, input.source);
  if (options.json) {
    print_json(report_json(report));
  } else {
    print(fmt::format("{} {} {} on {}\n\n{}{}", sizes_text(report.sizes), report.dtype, report.layout,
                      report.device, launch_table(profile), counter_table(profile)));
  }
  if (!profile.cublas_note.empty()) warn(profile.cublas_note);
  if (profile.why_no_counters.empty()) return 0;
  print_diagnostics({{{}, profile.why_no_counters}});
  return static_cast<int>(FailureKind::Missing);
}

}  // namespace tilewright::cli
