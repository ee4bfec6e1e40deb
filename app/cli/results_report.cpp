#include "cli/results_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "jobs/model_report.h"
#include "support/file.h"

namespace tilewright::cli {
namespace {

using jobs::ModelReport;
using jobs::ResultRow;

struct Group {
  std::string source;  ///< Empty if the rows have several.
  std::vector<ResultRow> rows;
};

std::vector<Group> groups_of(const jobs::Results& results, Totals totals) {
  std::vector<Group> groups;
  for (const ResultRow& row : results.rows) {
    const std::string source = totals == Totals::PerSchedule ? row.source : "";
    const auto group = std::ranges::find(groups, source, &Group::source);
    (group == groups.end() ? groups.emplace_back(Group{source, {}}) : *group).rows.push_back(row);
  }
  return groups;
}

std::string figure(double value) { return value > 0 ? fmt::format("{:.2f}", value) : ""; }

std::string speedup_text(double speedup) {
  return speedup > 0 ? fmt::format("{:.3f}{}", speedup, jobs::is_tie(speedup) ? " tie" : "") : "";
}

std::vector<std::string> cells_of(const ResultRow& row, const Group& group, const ModelReport* model) {
  const Measurement& measured = row.measurement;
  const gpu::Timing& ours = measured.times.ours;
  std::vector<std::string> cells{
      row.name,       stem_of(row.problem), sizes_text(measured.sizes),
      measured.dtype, measured.layout,      group.source.empty() ? stem_of(row.source) : ""};
  if (!measured.ok) {
    cells.emplace_back(row.not_run ? "not run" : "FAILED");
    return cells;
  }
  cells.insert(cells.end(),
               {figure(measured.us()), fmt::format("{:.2f}-{:.2f}", ours.p20, ours.p80),
                figure(measured.tflops()), figure(measured.cublas_us()), speedup_text(measured.speedup())});
  const gpu::Baseline cublas = measured.times.cublas.value_or(gpu::Baseline{});
  const bool adds_work = cublas.kind != gpu::kPlainBaseline;
  cells.insert(cells.end(), {adds_work ? cublas.kind : "", adds_work ? figure(cublas.plain_us()) : ""});
  if (model != nullptr && model->total_us > 0) {
    cells.insert(cells.end(), {with_commas(row.count), figure(jobs::weight_of(row)),
                               fmt::format("{:.1f}%", 100 * jobs::weight_of(row) / model->total_us)});
  }
  return cells;
}

std::string summary_text(const ModelReport& model) {
  std::string text;
  if (model.compared > 1) {
    text += fmt::format("Speedup over {} shapes: geometric mean {:.3f}, median {:.3f}, worst {:.3f}.\n",
                        model.compared, model.geometric_mean, model.median, model.worst);
  }
  text += fmt::format("Total of count x time: {:.2f} us", model.total_us);
  if (model.cublas_total_us > 0) {
    text +=
        fmt::format("; cuBLAS {:.2f} us; speedup {}", model.cublas_total_us, speedup_text(model.speedup()));
  }
  return text +
         (model.left_out > 0 ? fmt::format(". It leaves out {} without a time.\n", model.left_out) : ".\n");
}

std::string group_text(const Group& group) {
  const ModelReport model = jobs::weigh(group.rows);
  const bool weighted = std::ranges::any_of(group.rows, [](const ResultRow& row) { return row.count != 1; });
  Table table("llrlllrrrrllrrrr");
  table.add({"name", "problem", "[bx]mxnxk", "dtype", "layout", "schedule", "us", "p20-p80", "TFLOPS",
             "cuBLAS us", "speedup", "cuBLAS with", "plain us", "count", "count x us", "share"});
  for (std::size_t i = 0; i < group.rows.size(); ++i) {
    table.add(
        cells_of(group.rows[weighted ? model.heaviest_first[i] : i], group, weighted ? &model : nullptr));
  }
  return fmt::format("\n{}{}{}", group.source.empty() ? "" : group.source + "\n", table.text(),
                     group.rows.size() > 1 && model.total_us > 0 ? summary_text(model) : "");
}

std::string conditions_text(const jobs::Results& results) {
  int clock = 0;
  std::set<std::string> notes;
  for (const ResultRow& row : results.rows) {
    const gpu::Comparison& times = row.measurement.times;
    if (times.clock_mhz > 0) clock = clock == 0 ? times.clock_mhz : std::min(clock, times.clock_mhz);
    if (!times.throttle.empty()) notes.insert("The clock was held down: " + times.throttle + ".");
    if (!row.measurement.routing.empty()) notes.insert("Routing: " + row.measurement.routing + ".");
    notes.insert(times.cublas ? times.cublas->omits : times.why_no_cublas);
  }
  notes.erase("");
  std::string text = fmt::format("{}{}. Method {}: {}\n", results.card.name,
                                 clock > 0 ? fmt::format(", {} MHz at the lowest", clock) : "",
                                 name_of(results.method), gpu::describe(results.method));
  for (const std::string& note : notes) text += note + "\n";
  return text;
}

std::string_view handicap_in(const jobs::Results& results) {
  for (const ResultRow& row : results.rows) {
    if (const std::string_view reason = jobs::handicap_of(results.card, row.measurement); !reason.empty())
      return reason;
  }
  return {};
}

}  // namespace

std::string results_text(const jobs::Results& results, Totals totals) {
  std::string text = conditions_text(results);
  for (const Group& group : groups_of(results, totals)) text += group_text(group);
  if (const std::string_view reason = handicap_in(results); !reason.empty())
    text += fmt::format("Expect speedups well below 1 on large products: {}.\n", reason);
  return text;
}

Json results_json(const jobs::Results& results, Totals totals) {
  Json object = Json::parse(jobs::write_results(results));
  const auto known = [](double value) { return value > 0 ? Json(value) : Json(); };
  if (const std::string_view reason = handicap_in(results); !reason.empty()) object["handicap"] = reason;
  object["totals"] = Json::array();
  for (const Group& group : groups_of(results, totals)) {
    const ModelReport model = jobs::weigh(group.rows);
    object["totals"].push_back({{"source", group.source},
                                {"us", known(model.total_us)},
                                {"cublas_us", known(model.cublas_total_us)},
                                {"speedup", known(model.speedup())},
                                {"geometric_mean", known(model.geometric_mean)},
                                {"median", known(model.median)},
                                {"worst", known(model.worst)},
                                {"left_out", model.left_out}});
  }
  return object;
}

std::optional<Failure> failure_of(const jobs::Results& results, const std::optional<Failure>& stopped) {
  if (stopped) return stopped;
  for (const FailureKind kind : {FailureKind::Wrong, FailureKind::Internal, FailureKind::Missing,
                                 FailureKind::Refused, FailureKind::Cancelled}) {
    const auto failed_so = [&](const ResultRow& row) {
      return !row.measurement.ok && row.not_run.value_or(FailureKind::Wrong) == kind;
    };
    if (const auto row = std::ranges::find_if(results.rows, failed_so); row != results.rows.end())
      return fail(kind, fmt::format("on {}: {}", problem_text(*row), row->measurement.failure)).value();
  }
  return std::nullopt;
}

std::string problem_text(const ResultRow& row) {
  const Measurement& measured = row.measurement;
  return fmt::format("{}{}{}{}{} {} {}", row.name, row.name.empty() ? "" : " ", stem_of(row.problem),
                     row.problem.empty() ? "" : " ", sizes_text(measured.sizes), measured.dtype,
                     measured.layout);
}

}  // namespace tilewright::cli
