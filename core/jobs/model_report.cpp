#include "jobs/model_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "explore/shapes.h"

namespace tilewright::jobs {

std::string_view handicap_of(const gpu::Card& card, const Measurement& measurement) {
  const Target* target = find_target(card.arch);
  const bool on_tensor_cores = parse_type(measurement.dtype) != DataType::F32;
  return target != nullptr && on_tensor_cores && measurement.speedup() > 0 ? tensor_core_handicap(*target)
                                                                           : "";
}

double weight_of(const ResultRow& row) {
  return row.measurement.ok ? static_cast<double>(row.count) * row.measurement.us() : 0;
}

ModelReport weigh(std::span<const ResultRow> rows) {
  ModelReport report;
  std::vector<double> speedups;
  bool baselines_complete = true;
  for (const ResultRow& row : rows) {
    report.heaviest_first.push_back(report.heaviest_first.size());
    if (!row.measurement.ok) {
      ++report.left_out;
      continue;
    }
    report.total_us += weight_of(row);
    report.cublas_total_us += static_cast<double>(row.count) * row.measurement.cublas_us();
    if (row.measurement.speedup() > 0) speedups.push_back(row.measurement.speedup());
    if (row.measurement.speedup() == 0 && weight_of(row) > 0) baselines_complete = false;
  }
  if (!baselines_complete) report.cublas_total_us = 0;
  std::ranges::stable_sort(report.heaviest_first, std::greater(),
                           [&](std::size_t i) { return weight_of(rows[i]); });
  if (speedups.empty()) return report;

  double sum_of_logs = 0;
  for (const double speedup : speedups) sum_of_logs += std::log(speedup);
  report.compared = static_cast<int>(speedups.size());
  report.geometric_mean = std::exp(sum_of_logs / report.compared);
  report.worst = std::ranges::min(speedups);
  report.median = gpu::summarise(std::move(speedups)).median;
  return report;
}

std::string write_results_csv(const Results& results) {
  using explore::csv_text;
  const auto figure = [](double value) { return value > 0 ? fmt::format("{:.4f}", value) : ""; };
  const bool has_problems =
      std::ranges::any_of(results.rows, [](const auto& row) { return !row.problem.empty(); });
  const bool has_groups =
      std::ranges::any_of(results.rows, [](const auto& row) { return !row.measurement.routing.empty(); });
  std::string text =
      "name,b,m,n,k,dtype,layout,count,ok,us,us_p20,us_p80,total_us,tflops,cublas_us,speedup,source,knobs,"
      "device,method,date,failure";
  text += fmt::format("{}{},cublas_kind,cublas_plain_us\n", has_problems ? ",problem" : "",
                      has_groups ? ",routing" : "");
  for (const ResultRow& row : results.rows) {
    const Measurement& measured = row.measurement;
    const auto& [b, m, n, k] = measured.sizes.values;
    text += fmt::format("{},{},{},{},{},{},{},{},{},", csv_text(row.name), b, m, n, k,
                        csv_text(measured.dtype), csv_text(measured.layout), row.count, measured.ok ? 1 : 0);
    for (const double value : {measured.us(), measured.times.ours.p20, measured.times.ours.p80,
                               weight_of(row), measured.tflops(), measured.cublas_us(), measured.speedup()}) {
      text += figure(value) + ",";
    }
    text += fmt::format("{},{},{},{},{},{}", csv_text(row.source),
                        csv_text(explore::knobs_text(measured.knobs)), csv_text(results.card.name),
                        gpu::name_of(results.method), csv_text(results.date), csv_text(measured.failure));
    if (has_problems) text += "," + csv_text(row.problem);
    if (has_groups) text += "," + csv_text(measured.routing);
    const gpu::Baseline cublas = measured.times.cublas.value_or(gpu::Baseline{.kind = ""});
    text += fmt::format(",{},{}\n", csv_text(cublas.kind), figure(cublas.plain_us()));
  }
  return text;
}

}  // namespace tilewright::jobs
