#include "jobs/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include <map>
#include "explore/problem_names.h"
#include "jobs/curves.h"
#include "jobs/model_report.h"
#include "jobs/report_plots.h"
#include "language/text.h"
#include "support/embedded.h"
#include "support/file.h"

namespace tilewright {
/// resources/report.css
std::vector<EmbeddedFile> report_files();
}  // namespace tilewright

namespace tilewright::jobs {
namespace {

constexpr std::string_view kReportFormat = "tilewright-report";
constexpr std::string_view kReportDataTag = R"(<script type="application/json" id="tilewright-report">)";
constexpr int kDeepestReport = 20;

/// The schedules of all runs, each once, numbered from 1.
class ScheduleList {
 public:
  std::ptrdiff_t number_of(const ResultRow& row) {
    const auto known = std::ranges::find_if(rows_, [&](const ResultRow* other) {
      return other->source == row.source && other->text == row.text;
    });
    if (known != rows_.end()) return known - rows_.begin() + 1;
    rows_.push_back(&row);
    return std::ssize(rows_);
  }

  [[nodiscard]] std::string html() const {
    std::string page =
        "<h2>Schedules</h2>\n<p>A row's sizes and knobs take the place of those in its schedule.</p>\n";
    for (int number = 1; const ResultRow* row : rows_) {
      page += fmt::format(
          "<details id=\"schedule{0}\"{1}><summary>{0}. {2}</summary><pre>{3}</pre></details>\n", number++,
          rows_.size() <= 2 ? " open" : "", html_text(stem_of(row->source)), html_text(row->text));
    }
    return page;
  }

 private:
  std::vector<const ResultRow*> rows_;
};

std::string report_title(const Report& report) {
  if (!report.title.empty()) return report.title;
  std::set<std::string> cards;
  for (const Results& run : report.runs) cards.insert(run.card.name);
  std::string names;
  for (const std::string& card : cards) names += (names.empty() ? "" : " and ") + card;
  return "Kernels on " + names;
}

/// For each curve, its speed against cuBLAS in large type.
std::string report_headlines(const Report& report) {
  constexpr int kMostHeadlines = 8;
  std::string tiles;
  int count = 0;
  std::map<std::string, int> uses;
  for (const Results& run : report.runs) {
    for (const std::vector<ResultRow>& rows : curves_in(run.rows)) {
      const ModelReport model = weigh(rows);
      if (model.total_us <= 0) continue;
      const std::string name = numbered_name(curve_name(rows), uses);
      if (model.compared == 0) continue;
      const bool is_weighted = model.speedup() > 0 &&
                               std::ranges::any_of(rows, [](const ResultRow& row) { return row.count != 1; });
      std::string meaning =
          fmt::format("{} of {} points; the worst is {}×", is_weighted ? "weighted total" : "geometric mean",
                      model.compared, brief_number(model.worst));
      if (rows.size() == 1) meaning = sizes_text(rows[0].measurement.sizes);
      if (model.left_out > 0) meaning += fmt::format("; without {} that failed", model.left_out);
      tiles += fmt::format("<div><b>{}× <small>cuBLAS</small></b>{}<p>{}</p></div>\n",
                           brief_number(is_weighted ? model.speedup() : model.geometric_mean),
                           html_text(name), meaning);
      ++count;
    }
  }
  return count == 0 || count > kMostHeadlines ? ""
                                              : "<section class=\"headlines\">\n" + tiles + "</section>\n";
}

std::string report_conditions(const Results& run) {
  std::string card = run.card.name;
  if (run.card.multiprocessors > 0)
    card += fmt::format(", {}, {} SMs", run.card.arch, run.card.multiprocessors);
  std::string software = "Tilewright " + run.tilewright_version;
  for (const gpu::Library& library : run.libraries)
    software += fmt::format(", {} {}", library.name, library.version);
  std::set<std::string> notes;
  for (const ResultRow& row : run.rows) {
    const gpu::Comparison& times = row.measurement.times;
    if (!times.throttle.empty()) notes.insert("The clock was held down: " + times.throttle + ".");
    notes.insert(times.cublas ? times.cublas->omits : times.why_no_cublas);
    notes.emplace(handicap_of(run.card, row.measurement));
  }
  std::string list;
  const auto add = [&](std::string_view term, std::string_view text) {
    if (!text.empty()) list += fmt::format("<dt>{}</dt><dd>{}</dd>", term, html_text(text));
  };
  add("Card", card);
  add("Date", run.date);
  add("Method", fmt::format("{}: {}", name_of(run.method), describe(run.method)));
  add("Software", software);
  for (const std::string& note : notes) add("Note", note);
  return "<dl>" + list + "</dl>\n";
}

struct ReportColumn {
  std::string_view title;
  bool is_number = false;
  std::vector<std::string> cells;  ///< As markup.
};

std::vector<ReportColumn> report_columns(const Results& run, ScheduleList& schedules) {
  std::vector<ReportColumn> columns;
  for (const ResultRow& row : run.rows) {
    std::size_t next = 0;
    const auto add = [&](std::string_view title, std::string markup, bool is_number = false) {
      if (next == columns.size()) columns.push_back({title, is_number, {}});
      columns[next++].cells.push_back(std::move(markup));
    };
    const Measurement& measured = row.measurement;
    const auto add_number = [&](std::string_view title, double value) {
      add(title, measured.ok && value > 0 ? brief_number(value) : "", true);
    };
    const gpu::Baseline cublas = measured.times.cublas.value_or(gpu::Baseline{});
    add("Name", html_text(row.name));
    add("Problem", html_text(explore::problem_label(row.text)));
    add("m×n×k", sizes_text(measured.sizes));
    add("Type", html_text(measured.dtype + " " + measured.layout));
    add("Count", row.count == 1 ? "" : with_commas(row.count), true);
    add_number("µs", measured.us());
    add("20% to 80%",
        measured.ok ? brief_number(measured.times.ours.p20) + "–" + brief_number(measured.times.ours.p80)
                    : "",
        true);
    add_number("TFLOPS", measured.tflops());
    add_number("GB/s", has_few_rows(row) && measured.us() > 0 ? least_bytes(row) / measured.us() / 1e3 : 0);
    add_number("cuBLAS µs", measured.cublas_us());
    add_number("× cuBLAS", measured.speedup());
    add("cuBLAS with", cublas.kind == gpu::kPlainBaseline ? "" : html_text(cublas.kind));
    add("Failure", measured.ok ? "" : "<em>" + html_text(measured.failure) + "</em>");
    add("Schedule", row.text.empty() ? ""
                                     : fmt::format("<a href=\"#schedule{}\">{}</a>", schedules.number_of(row),
                                                   html_text(stem_of(row.source))));
    std::string knobs = explore::knobs_text(measured.knobs);
    std::ranges::replace(knobs, ',', ' ');
    add("Knobs", knobs.empty() ? "" : "<details><summary>show</summary>" + html_text(knobs) + "</details>");
  }
  std::erase_if(columns, [](const ReportColumn& column) {
    return std::ranges::all_of(column.cells, &std::string::empty);
  });
  return columns;
}

std::string report_table(const Results& run, ScheduleList& schedules) {
  const std::vector<ReportColumn> columns = report_columns(run, schedules);
  const auto style = [](const ReportColumn& column) { return column.is_number ? " class=\"number\"" : ""; };
  std::string table = "<div class=\"table\"><table>\n<tr>";
  for (const ReportColumn& column : columns)
    table += fmt::format("<th{}>{}</th>", style(column), column.title);
  for (std::size_t row = 0; row < run.rows.size(); ++row) {
    table += "</tr>\n<tr>";
    for (const ReportColumn& column : columns)
      table += fmt::format("<td{}>{}</td>", style(column), column.cells[row]);
  }
  return table + "</tr>\n</table></div>\n";
}

/// JSON in which nothing can end the element that holds it.
std::string report_data(const Report& report) {
  nlohmann::ordered_json data{
      {"format", kReportFormat}, {"version", kReportVersion}, {"title", report.title}};
  data["runs"] = nlohmann::ordered_json::array();
  for (const Results& run : report.runs)
    data["runs"].push_back(nlohmann::ordered_json::parse(write_results(run)));
  std::string text;
  for (const char letter : data.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace))
    letter == '<' ? text += "\\u003c" : text += letter;
  return text;
}

}  // namespace

std::string write_report(const Report& report) {
  ScheduleList schedules;
  std::string runs;
  for (int number = 1; const Results& run : report.runs) {
    runs += report.runs.size() == 1
                ? "<h2>Measurements</h2>\n"
                : fmt::format("<h2>Measurements, {} of {}</h2>\n", number++, report.runs.size());
    runs += report_conditions(run) + report_table(run, schedules);
  }
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
      "'unsafe-inline'\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<title>{0}</title>\n<style>\n{1}</style>\n</head>\n<body>\n<h1>{0}</h1>\n{2}"
      "<section class=\"plots\">\n{3}</section>\n{4}{5}"
      "<footer>Each kernel was checked against a float64 reference before it was timed. Bands span the 20th "
      "to the "
      "80th percentile. Open this file in Tilewright to get the curves and schedules back.</footer>\n"
      "{6}{7}</script>\n</body>\n</html>\n",
      html_text(report_title(report)), report_files().front().text, report_headlines(report),
      report_plots(report.runs), runs, schedules.html(), kReportDataTag, report_data(report));
}

Result<Report> read_report(std::string_view page) {
  const std::string text = language::decode_text(page);
  const std::size_t tag = text.find(kReportDataTag);
  if (tag == std::string::npos)
    return fail(FailureKind::Refused, "this page is not a report of Tilewright; `report` writes one");
  const std::size_t begin = tag + kReportDataTag.size();
  const auto damaged = [](std::string_view reason) {
    return fail(FailureKind::Refused, fmt::format("the report is damaged: {:.200}", reason));
  };
  try {
    const auto data = nlohmann::ordered_json::parse(
        text.substr(begin, text.find("</script>", begin) - begin),
        [](int depth, nlohmann::ordered_json::parse_event_t, nlohmann::ordered_json&) {
          if (depth > kDeepestReport) throw Refusal({}, "it is nested too deeply");
          return true;
        });
    if (const auto version = data.at("version").get<std::int64_t>(); version > kReportVersion) {
      return fail(FailureKind::Refused,
                  fmt::format("the report has version {}, and this Tilewright reads up to {}; update it",
                              version, kReportVersion));
    }
    Report report{data.at("title").get<std::string>(), {}};
    for (const auto& run : data.at("runs")) {
      Result<Results> results = read_results(run.dump());
      if (!results) return tl::unexpected(results.error());
      report.runs.push_back(*std::move(results));
    }
    return report;
  } catch (const Refusal& refusal) {
    return damaged(refusal.what());
  } catch (const nlohmann::ordered_json::exception& error) {
    const std::string_view what = error.what();
    return damaged(what.substr(what.find("] ") + 2));
  }
}

}  // namespace tilewright::jobs
