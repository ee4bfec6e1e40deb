#include "jobs/results.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <map>
#include <nlohmann/json.hpp>

#include "language/text.h"
#include "support/version.h"

namespace tilewright::jobs {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFormat = "tilewright-results";
constexpr int kDeepest = 16;
constexpr std::array<std::pair<FailureKind, std::string_view>, 5> kReasons{
    {{FailureKind::Refused, "refused"},
     {FailureKind::Missing, "missing"},
     {FailureKind::Wrong, "wrong"},
     {FailureKind::Cancelled, "cancelled"},
     {FailureKind::Internal, "internal"}}};

// ---- Writing ----

/// Six digits are beyond any timer here.
double tidy(double value) {
  return Json::parse(fmt::format("{:.6g}", std::isfinite(value) ? value : 0)).get<double>();
}

Json or_null(double value) { return value > 0 ? Json(tidy(value)) : Json(); }

void write_timing(Json& row, const std::string& side, const gpu::Timing& timing) {
  if (timing.samples.empty()) return;
  row[side + "us_p20"] = tidy(timing.p20);
  row[side + "us_p80"] = tidy(timing.p80);
  Json& samples = row[side + "samples_us"];
  for (const double sample : timing.samples) samples.push_back(tidy(sample));
}

Json write_row(const ResultRow& row, std::ptrdiff_t source) {
  const Measurement& measured = row.measurement;
  const gpu::Comparison& times = measured.times;
  Json json = Json::object();
  const auto add_text = [&](const char* key, std::string_view text) {
    if (!text.empty()) json[key] = text;
  };
  add_text("name", row.name);
  add_text("problem", row.problem);
  for (const Axis axis : kAxes) json[std::string(name_of(axis))] = measured.sizes[axis];
  json["dtype"] = measured.dtype;
  json["layout"] = measured.layout;
  if (measured.products > 1) json["products"] = measured.products;
  add_text("routing", measured.routing);
  json["count"] = row.count;
  json["ok"] = measured.ok;
  json["us"] = or_null(measured.us());
  json["tflops"] = or_null(measured.tflops());
  json["cublas_us"] = or_null(measured.cublas_us());
  json["speedup"] = or_null(measured.speedup());
  add_text("schedule", row.schedule_path);
  json["source"] = source;
  json["knobs"] = measured.knobs;
  add_text("error", measured.failure);
  if (row.not_run) {
    json["not_run"] =
        std::ranges::find(kReasons, *row.not_run, &decltype(kReasons)::value_type::first)->second;
    return json;
  }
  add_text("device", measured.device);
  const bool is_empty =
      measured.sizes[Axis::B] == 0 || measured.sizes[Axis::M] == 0 || measured.sizes[Axis::N] == 0;
  json["relative_error"] = is_empty ? Json() : Json(tidy(measured.relative_error));
  json["registers"] = measured.registers;
  json["spill_bytes"] = measured.spill_bytes;
  json["shared_bytes"] = measured.shared_bytes;
  for (const Diagnostic& warning : measured.warnings) json["warnings"].push_back(warning.message);
  json["clock_mhz"] = times.clock_mhz;
  add_text("throttle", times.throttle);
  json["calls_per_sample"] = times.calls_per_sample;
  write_timing(json, "", times.ours);
  add_text("why_no_cublas", times.why_no_cublas);
  if (times.cublas) {
    add_text("cublas_kind", times.cublas->kind);
    for (const auto& [label, us] : times.cublas->labelled_us)
      json[fmt::format("cublas_{}_us", label)] = tidy(us);
    add_text("cublas_algorithm", times.cublas->algorithm);
    add_text("cublas_omits", times.cublas->omits);
    write_timing(json, "cublas_", times.cublas->timing);
  }
  return json;
}

// ---- Reading ----

template <typename T>
void read_if_present(const Json& json, const std::string& key, T& value) {
  if (json.contains(key) && !json.at(key).is_null()) json.at(key).get_to(value);
}

std::int64_t read_size(const Json& row, const std::string& key) {
  const Json& size = row.at(key);
  if (!size.is_number_unsigned() || size.get<std::uint64_t>() > std::uint64_t{INT64_MAX}) {
    throw Refusal({}, fmt::format("'{}' is not a whole number from 0 up", key));
  }
  return size.get<std::int64_t>();
}

gpu::Timing read_timing(const Json& row, const std::string& side) {
  gpu::Timing timing;
  read_if_present(row, side + "us", timing.median);
  timing.p20 = timing.p80 = timing.median;
  read_if_present(row, side + "us_p20", timing.p20);
  read_if_present(row, side + "us_p80", timing.p80);
  read_if_present(row, side + "samples_us", timing.samples);
  if (std::min({timing.median, timing.p20, timing.p80}) < 0) throw Refusal({}, "a time is negative");
  return timing;
}

/// The numbers under keys of the form cublas_LABEL_us.
std::map<std::string, double> read_labelled_times(const Json& row) {
  constexpr std::string_view kPrefix = "cublas_";
  constexpr std::string_view kSuffix = "_us";
  std::map<std::string, double> times;
  for (const auto& item : row.items()) {
    const std::string& key = item.key();
    if (!item.value().is_number() || !key.starts_with(kPrefix)) continue;
    if (const std::string rest = key.substr(kPrefix.size()); rest.ends_with(kSuffix))
      times[rest.substr(0, rest.size() - kSuffix.size())] = item.value().get<double>();
  }
  return times;
}

ResultRow read_row(const Json& json, const Json& sources) {
  const Json& source = sources.at(read_size(json, "source"));
  ResultRow row{source.at("name").get<std::string>(), source.at("text").get<std::string>()};
  read_if_present(json, "name", row.name);
  read_if_present(json, "problem", row.problem);
  row.count = read_size(json, "count");
  read_if_present(json, "schedule", row.schedule_path);
  if (json.contains("not_run")) {
    row.not_run = FailureKind::Internal;
    for (const auto& [kind, name] : kReasons) {
      if (json.at("not_run").get<std::string>() == name) row.not_run = kind;
    }
  }
  Measurement& measured = row.measurement;
  for (const Axis axis : kAxes) measured.sizes[axis] = read_size(json, std::string(name_of(axis)));
  json.at("dtype").get_to(measured.dtype);
  json.at("layout").get_to(measured.layout);
  json.at("ok").get_to(measured.ok);
  read_if_present(json, "products", measured.products);
  read_if_present(json, "routing", measured.routing);
  read_if_present(json, "knobs", measured.knobs);
  read_if_present(json, "device", measured.device);
  read_if_present(json, "error", measured.failure);
  read_if_present(json, "relative_error", measured.relative_error);
  read_if_present(json, "registers", measured.registers);
  read_if_present(json, "spill_bytes", measured.spill_bytes);
  read_if_present(json, "shared_bytes", measured.shared_bytes);
  for (const Json& warning : json.value("warnings", Json::array())) {
    measured.warnings.push_back({{}, warning.get<std::string>(), Severity::Warning});
  }
  gpu::Comparison& times = measured.times;
  times.ours = read_timing(json, "");
  read_if_present(json, "clock_mhz", times.clock_mhz);
  read_if_present(json, "throttle", times.throttle);
  read_if_present(json, "calls_per_sample", times.calls_per_sample);
  read_if_present(json, "why_no_cublas", times.why_no_cublas);
  if (gpu::Timing cublas = read_timing(json, "cublas_"); cublas.median > 0) {
    // Version 1 had no other kind of baseline.
    times.cublas = {std::move(cublas), json.value("cublas_algorithm", ""), json.value("cublas_omits", ""),
                    json.value("cublas_kind", gpu::kPlainBaseline), read_labelled_times(json)};
  }
  return row;
}

/// Calls `field(key, member)` for what a file says of the card, besides its name.
template <typename Card, typename Field>
void visit_card(Card& card, const Field& field) {
  field("arch", card.arch);
  field("major", card.major);
  field("minor", card.minor);
  field("multiprocessors", card.multiprocessors);
  field("memory_bytes", card.memory_bytes);
  field("l2_bytes", card.l2_bytes);
  field("max_clock_mhz", card.clock_mhz);
  field("memory_bytes_per_second", card.memory_bytes_per_second);
}

Results read_root(const Json& root) {
  Results results{root.at("date").get<std::string>(), root.at("tilewright").get<std::string>()};
  root.at("device").get_to(results.card.name);
  visit_card(results.card,
             [&](const char* key, auto& member) { read_if_present(root.at("card"), key, member); });
  for (const auto& [name, version] : root.at("libraries").get_ref<const Json::object_t&>()) {
    results.libraries.push_back({name, true, version.get<std::string>()});
  }
  const std::optional<gpu::Method> method = gpu::method_named(root.at("method").get<std::string>());
  if (!method) throw Refusal({}, "its method of timing is unknown");
  results.method = *method;
  for (const Json& row : root.at("results").get_ref<const Json::array_t&>())
    results.rows.push_back(read_row(row, root.at("sources")));
  return results;
}

}  // namespace

ResultRow row_for(const explore::Shape& shape) {
  const Overrides& given = shape.overrides;
  ResultRow row{.name = shape.name,
                .count = shape.count,
                .measurement = {.layout = given.layout, .knobs = given.knobs},
                .problem = shape.problem_name()};
  for (const Axis axis : kAxes)
    row.measurement.sizes[axis] = given.sizes[axis].value_or(axis == Axis::B ? 1 : 0);
  if (given.type) row.measurement.dtype = name_of(*given.type);
  return row;
}

std::string date_now() {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> date{};
  std::strftime(date.data(), date.size(), "%FT%TZ", ::gmtime_r(&now, &utc));
  return date.data();
}

Results begin_results(const gpu::Inventory& inventory, int gpu, gpu::Method method) {
  Results results{date_now(), std::string(version()), {}, {}, method};
  if (gpu >= 0 && gpu < std::ssize(inventory.cards)) results.card = inventory.cards[gpu];
  for (const gpu::Library& library : inventory.libraries) {
    if (library.found) results.libraries.push_back({library.name, true, library.version});
  }
  return results;
}

std::string write_results(const Results& results) {
  Json root{{"format", kFormat},
            {"version", kResultsVersion},
            {"tilewright", results.tilewright_version},
            {"date", results.date},
            {"device", results.card.name}};
  visit_card(results.card, [&](const char* key, const auto& member) { root["card"][key] = member; });
  root["libraries"] = Json::object();
  for (const gpu::Library& library : results.libraries) root["libraries"][library.name] = library.version;
  root["method"] = name_of(results.method);
  root["method_description"] = describe(results.method);

  Json rows = Json::array();
  Json::array_t sources;
  for (const ResultRow& row : results.rows) {
    const Json source{{"name", row.source}, {"text", row.text}};
    const std::ptrdiff_t index = std::ranges::find(sources, source) - sources.begin();
    if (index == std::ssize(sources)) sources.push_back(source);
    rows.push_back(write_row(row, index));
  }
  root["results"] = std::move(rows);
  root["sources"] = std::move(sources);
  return root.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Result<Results> read_results(std::string_view text) {
  const auto refuse = [](std::string_view reason) {
    return fail(FailureKind::Refused, fmt::format("the results file is damaged: {}", reason));
  };
  try {
    const Json root = Json::parse(language::decode_text(text), [](int depth, Json::parse_event_t, Json&) {
      if (depth > kDeepest) throw Refusal({}, "it is nested too deeply");
      return true;
    });
    if (!root.is_object() || root.value("format", Json()) != kFormat) {
      return fail(FailureKind::Refused, "this is not a results file of Tilewright; `bench -o` writes one");
    }
    if (const std::int64_t version = read_size(root, "version"); version > kResultsVersion) {
      return fail(
          FailureKind::Refused,
          fmt::format("the results file has version {}, and this Tilewright reads up to {}; update it",
                      version, kResultsVersion));
    }
    return read_root(root);
  } catch (const Refusal& refusal) {
    return refuse(refusal.what());
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return refuse(what.substr(what.find("] ") + 2, 200));
  }
}

}  // namespace tilewright::jobs
