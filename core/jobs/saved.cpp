#include "jobs/saved.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "explore/problem_names.h"
#include "explore/stored_fields.h"
#include "jobs/report.h"
#include "language/text.h"

namespace tilewright::jobs {
namespace {

constexpr int kDeepestListing = 8;
constexpr std::size_t kLengthOfADay = 10;

/// "driver 580.1, NVRTC 13.0"
std::vector<gpu::Library> libraries_named(std::string_view text) {
  std::vector<gpu::Library> libraries;
  while (!text.empty()) {
    const std::string_view entry = text.substr(0, text.find(", "));
    const std::size_t space = std::min(entry.find(' '), entry.size());
    libraries.push_back({std::string(entry.substr(0, space)), true,
                         std::string(entry.substr(std::min(space + 1, entry.size())))});
    text.remove_prefix(std::min(text.size(), entry.size() + 2));
  }
  return libraries;
}

explore::StoredResult listed_result(const nlohmann::json& row) {
  const auto read = [&](const std::string& key, auto& value) {
    if (row.contains(key) && !row.at(key).is_null()) row.at(key).get_to(value);
  };
  explore::StoredResult result;
  explore::for_each_field(result, read);
  gpu::Baseline cublas;
  read("cublas_us", cublas.timing.median);
  read("cublas_samples", cublas.timing.samples);
  read("cublas_algorithm", cublas.algorithm);
  read("cublas_kind", cublas.kind);
  read("cublas_omits", cublas.omits);
  if (cublas.timing.median > 0) result.measurement.times.cublas = std::move(cublas);
  return result;
}

Result<std::vector<Results>> read_store_listing(std::string_view text) {
  try {
    const auto root =
        nlohmann::json::parse(text, [](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
          if (depth > kDeepestListing) throw Refusal({}, "it is nested too deeply");
          return true;
        });
    if (const int version = root.at("version").get<int>(); version > explore::kStoreVersion) {
      return fail(FailureKind::Refused,
                  fmt::format("the listing has version {}, and this Tilewright reads up to {}; update it",
                              version, explore::kStoreVersion));
    }
    std::map<std::string, std::vector<explore::StoredResult>> days;
    for (const nlohmann::json& row : root.at("results")) {
      explore::StoredResult result = listed_result(row);
      days[result.date.substr(0, kLengthOfADay)].push_back(std::move(result));
    }
    std::vector<Results> runs;
    for (const auto& day : days)
      std::ranges::move(results_from(winners_among(day.second)), std::back_inserter(runs));
    return runs;
  } catch (const Refusal& refusal) {
    return fail(FailureKind::Refused, fmt::format("the listing of the store is damaged: {}", refusal.what()));
  } catch (const nlohmann::json::exception& error) {
    return fail(FailureKind::Refused,
                fmt::format("the listing of the store is damaged: {:.200}", error.what()));
  }
}

Result<std::vector<Results>> read_by_kind(const std::string& text) {
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (start != std::string::npos && text[start] == '<')
    return read_report(text).map([](Report report) { return std::move(report.runs); });
  if (text.find("\"tilewright-store\"") != std::string::npos) return read_store_listing(text);
  return read_results(text).map([](Results results) { return std::vector{std::move(results)}; });
}

}  // namespace

Result<std::vector<Results>> read_saved_results(std::string_view text) {
  Result<std::vector<Results>> runs = read_by_kind(language::decode_text(text));
  if (!runs) return runs;
  std::erase_if(*runs, [](const Results& run) { return run.rows.empty(); });
  if (runs->empty()) return fail(FailureKind::Refused, "it holds no results");
  return runs;
}

std::vector<Results> results_from(const std::vector<explore::StoredResult>& stored) {
  std::vector<Results> runs;
  for (const explore::StoredResult& result : stored) {
    const std::optional<gpu::Method> method = gpu::method_named(result.method);
    if (!method) continue;
    const std::string& device = result.measurement.device;
    auto run = std::ranges::find_if(
        runs, [&](const Results& known) { return known.card.name == device && known.method == *method; });
    if (run == runs.end()) {
      run = runs.insert(run, {result.date,
                              result.tilewright_version,
                              {.name = device},
                              libraries_named(result.libraries),
                              *method});
    }
    ResultRow& row = run->rows.emplace_back(ResultRow{.source = result.source,
                                                      .text = result.schedule,
                                                      .name = result.name,
                                                      .count = result.count,
                                                      .measurement = result.measurement});
    // The store keeps cuBLAS's samples, and not their band.
    if (std::optional<gpu::Baseline>& cublas = row.measurement.times.cublas) {
      gpu::Timing& timing = cublas->timing;
      const gpu::Timing band =
          gpu::summarise(timing.samples.empty() ? std::vector{timing.median} : timing.samples);
      timing.p20 = band.p20;
      timing.p80 = band.p80;
    }
  }
  return runs;
}

std::vector<explore::StoredResult> winners_among(const std::vector<explore::StoredResult>& stored) {
  std::vector<explore::StoredResult> kept;
  std::map<std::string, std::size_t> places;
  for (const explore::StoredResult& result : stored) {
    const Measurement& measured = result.measurement;
    if (result.search_seconds <= 0) {
      kept.push_back(result);
      continue;
    }
    const auto& [b, m, n, k] = measured.sizes.values;
    const auto [place, is_new] = places.try_emplace(
        fmt::format("{} {} {} {} {} {} {} {} {}\n{}", b, m, n, k, measured.dtype, measured.layout,
                    result.method, measured.device, result.name, explore::problem_key(result.schedule)),
        kept.size());
    if (is_new) kept.push_back(result);
    const Measurement& best = kept[place->second].measurement;
    if (measured.ok && (!best.ok || measured.us() < best.us())) kept[place->second] = result;
  }
  return kept;
}

}  // namespace tilewright::jobs
