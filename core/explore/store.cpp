#include "explore/store.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <nlohmann/json.hpp>

#include "explore/store_listing.h"
#include "support/file.h"
#include "support/version.h"

namespace tilewright::explore {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kApplicationId = 0x54577231;  // "TWr1"
constexpr int kPatienceMs = 30000;
constexpr int kRowsPerPiece = 1000;

constexpr const char* kSchemaOfVersion1 = R"(
CREATE TABLE schedules (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);
CREATE TABLE results (
  id INTEGER PRIMARY KEY,
  date TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
  schedule_id INTEGER NOT NULL REFERENCES schedules,
  tilewright_version TEXT, source TEXT, knobs TEXT, kernel TEXT,
  b INTEGER, m INTEGER, n INTEGER, k INTEGER, dtype TEXT, layout TEXT,
  device TEXT, libraries TEXT, method TEXT,
  ok INTEGER, failure TEXT, relative_error REAL,
  us REAL, us_p20 REAL, us_p80 REAL, samples TEXT, cublas_us REAL, cublas_samples TEXT, cublas_algorithm TEXT,
  clock_mhz INTEGER, throttle TEXT, registers INTEGER, spill_bytes INTEGER, shared_bytes INTEGER,
  search_seconds REAL);
CREATE INDEX results_by_problem ON results (schedule_id, m, n, k);
)";

// Version 1 had no other kind of baseline. Its methods, `cold` among them, keep their names.
constexpr const char* kToVersion2 = R"(
ALTER TABLE results ADD COLUMN cublas_kind TEXT;
ALTER TABLE results ADD COLUMN cublas_omits TEXT;
ALTER TABLE results ADD COLUMN cublas_labelled_us TEXT;
UPDATE results SET cublas_kind = 'plain' WHERE cublas_us IS NOT NULL;
PRAGMA user_version = 2;
)";

/// The same, for a store that cannot be written.
constexpr const char* kAsVersion2 = R"(
CREATE TEMP VIEW results AS SELECT *, CASE WHEN cublas_us IS NOT NULL THEN 'plain' END AS cublas_kind,
  NULL AS cublas_omits, NULL AS cublas_labelled_us FROM main.results;
)";

constexpr std::string_view kSelect =
    "SELECT results.*, text AS schedule FROM results JOIN schedules ON schedules.id = schedule_id";

struct DatabaseError : std::runtime_error {
  explicit DatabaseError(sqlite3* database)
      : std::runtime_error(sqlite3_errmsg(database)), code(sqlite3_errcode(database)) {}
  int code;
};

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

void execute(sqlite3* database, const std::string& statements) {
  if (sqlite3_exec(database, statements.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    throw DatabaseError(database);
}

/// Lists and objects are kept as JSON text.
int bind(sqlite3_stmt* statement, int index, const Json& value) {
  if (value.is_null()) return sqlite3_bind_null(statement, index);
  if (value.is_boolean()) return sqlite3_bind_int(statement, index, value.get<bool>() ? 1 : 0);
  if (value.is_number_integer()) return sqlite3_bind_int64(statement, index, value.get<std::int64_t>());
  if (value.is_number()) return sqlite3_bind_double(statement, index, value.get<double>());
  const std::string text = value.is_string() ? value.get<std::string>() : dump(value);
  return sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
}

Json column(sqlite3_stmt* statement, int index) {
  switch (sqlite3_column_type(statement, index)) {
    case SQLITE_NULL: return {};
    case SQLITE_INTEGER: return sqlite3_column_int64(statement, index);
    case SQLITE_FLOAT: return sqlite3_column_double(statement, index);
    default: break;
  }
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, index));
  return text == nullptr ? std::string() : std::string(text, sqlite3_column_bytes(statement, index));
}

using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

Statement prepared(sqlite3* database, const std::string& text) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(database, text.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    throw DatabaseError(database);
  return {statement, sqlite3_finalize};
}

/// Runs one statement, whose :names are keys of `values`, and returns its rows.
std::vector<Json> query(sqlite3* database, const std::string& text, const Json& values = {}) {
  const Statement owner = prepared(database, text);
  sqlite3_stmt* statement = owner.get();
  for (int i = 1; i <= sqlite3_bind_parameter_count(statement); ++i) {
    if (bind(statement, i, values.at(sqlite3_bind_parameter_name(statement, i) + 1)) != SQLITE_OK)
      throw DatabaseError(database);
  }
  std::vector<Json> rows;
  int status = 0;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    Json& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement); ++i)
      row[sqlite3_column_name(statement, i)] = column(statement, i);
  }
  if (status != SQLITE_DONE) throw DatabaseError(database);
  return rows;
}

/// Calls `field(column, value)` for each column that is a plain member. Reading and writing share this list.
template <typename Stored, typename Field>
void for_each_field(Stored& result, const Field& field) {
  auto& measured = result.measurement;
  field("source", result.source);
  for (const Axis axis : kAxes) field(std::string(name_of(axis)), measured.sizes[axis]);
  field("dtype", measured.dtype);
  field("layout", measured.layout);
  field("knobs", measured.knobs);
  field("ok", measured.ok);
  field("failure", measured.failure);
  field("relative_error", measured.relative_error);
  field("us", measured.times.ours.median);
  field("us_p20", measured.times.ours.p20);
  field("us_p80", measured.times.ours.p80);
  field("samples", measured.times.ours.samples);
  field("device", measured.device);
  field("clock_mhz", measured.times.clock_mhz);
  field("throttle", measured.times.throttle);
  field("libraries", result.libraries);
  field("method", result.method);
  field("registers", measured.registers);
  field("spill_bytes", measured.spill_bytes);
  field("shared_bytes", measured.shared_bytes);
  field("kernel", result.kernel);
  field("search_seconds", result.search_seconds);
  field("tilewright_version", result.tilewright_version);
  field("date", result.date);
  field("schedule", result.schedule);
}

Json to_row(const StoredResult& result) {
  Json row;
  for_each_field(result, [&](const std::string& name, const auto& value) { row[name] = value; });
  const std::optional<gpu::Baseline>& cublas = result.measurement.times.cublas;
  row["cublas_us"] = cublas ? Json(cublas->timing.median) : Json();
  row["cublas_samples"] = cublas ? Json(cublas->timing.samples) : Json();
  row["cublas_algorithm"] = cublas ? Json(cublas->algorithm) : Json();
  row["cublas_kind"] = cublas ? Json(cublas->kind) : Json();
  row["cublas_omits"] = cublas ? Json(cublas->omits) : Json();
  row["cublas_labelled_us"] = cublas ? Json(cublas->labelled_us) : Json();
  return row;
}

template <typename T>
void read_value(const Json& stored, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = stored.get<int>() != 0;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    // SQLite keeps a NaN as NULL.
    if (!stored.is_null()) stored.get_to(value);
  } else {
    Json::parse(stored.get<std::string>()).get_to(value);
  }
}

std::vector<StoredResult> from_rows(const std::vector<Json>& rows) {
  std::vector<StoredResult> results;
  for (const Json& row : rows) {
    StoredResult& result = results.emplace_back();
    for_each_field(result, [&](const std::string& name, auto& value) { read_value(row.at(name), value); });
    if (row.at("cublas_us").is_null()) continue;
    gpu::Baseline& cublas = result.measurement.times.cublas.emplace(gpu::Baseline{});
    read_value(row.at("cublas_us"), cublas.timing.median);
    read_value(row.at("cublas_samples"), cublas.timing.samples);
    read_value(row.at("cublas_algorithm"), cublas.algorithm);
    read_value(row.at("cublas_kind"), cublas.kind);
    read_value(row.at("cublas_omits"), cublas.omits);
    if (!row.at("cublas_labelled_us").is_null()) read_value(row.at("cublas_labelled_us"), cublas.labelled_us);
  }
  return results;
}

Json first_value(sqlite3* database, const std::string& text) { return query(database, text).at(0).front(); }

}  // namespace

template <typename Work>
auto Store::guarded(const Work& work) -> Result<decltype(work())> {
  const std::scoped_lock lock(mutex_);
  std::string problem;
  const auto damaged = [](const char* what) {
    return fmt::format("is damaged ({}); move it away to start a new one", what);
  };
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      return {};
    } else {
      return work();
    }
  } catch (const DatabaseError& error) {
    const bool is_damage =
        error.code == SQLITE_CORRUPT || error.code == SQLITE_NOTADB || error.code == SQLITE_ERROR;
    problem = is_damage ? damaged(error.what()) : fmt::format("cannot be used: {}", error.what());
  } catch (const Json::exception&) {
    problem = damaged("a value is of the wrong kind");
  } catch (const Refusal& refusal) {
    problem = refusal.what();
  }
  if (sqlite3_get_autocommit(database_) == 0) sqlite3_exec(database_, "ROLLBACK", nullptr, nullptr, nullptr);
  return fail(FailureKind::Refused, fmt::format("the results store {} {}", path_, problem));
}

Result<std::string> Store::default_path() { return data_path("results.sqlite"); }

Result<std::unique_ptr<Store>> Store::open(const Result<std::string>& path) {
  if (!path) return tl::unexpected(path.error());
  if (const std::size_t slash = path->rfind('/'); slash != std::string::npos && slash > 0) {
    if (const Result<void> made = make_folders(path->substr(0, slash)); !made)
      return tl::unexpected(made.error());
  }
  std::unique_ptr<Store> store(new Store(*path));
  if (const Result<void> ready = store->guarded([&] { store->prepare(); }); !ready)
    return tl::unexpected(ready.error());
  return store;
}

// The journal stays SQLite's default: a write-ahead log does not work on the network homes of clusters.
void Store::prepare() {
  // mutex_ guards the connection, so SQLite need not lock it for every cell.
  constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  if (sqlite3_open_v2(path_.c_str(), &database_, kFlags, nullptr) != SQLITE_OK)
    throw DatabaseError(database_);
  sqlite3_busy_timeout(database_, kPatienceMs);
  const auto is_blank = [&] {
    return first_value(database_, "SELECT count(*) FROM sqlite_master") == 0 &&
           first_value(database_, "PRAGMA user_version") == 0;
  };
  if (is_blank()) {
    // Another process may be creating it too.
    execute(database_, "BEGIN IMMEDIATE");
    if (is_blank()) {
      execute(database_, fmt::format("{} PRAGMA application_id = {}; {}", kSchemaOfVersion1, kApplicationId,
                                     kToVersion2));
    }
    execute(database_, "COMMIT");
  }
  if (const Json found = first_value(database_, "PRAGMA user_version"); found > kStoreVersion) {
    throw Refusal({}, fmt::format("has version {}, and this Tilewright reads up to {}; use a newer one",
                                  dump(found), kStoreVersion));
  }
  if (first_value(database_, "PRAGMA application_id") != kApplicationId) {
    throw Refusal({}, "is another program's database; move it away to start a new one");
  }
  if (first_value(database_, "PRAGMA quick_check(1)") != "ok")
    throw Refusal({}, "is damaged; move it away to start a new one");
  migrate();
}

void Store::migrate() {
  const auto is_old = [&] { return first_value(database_, "PRAGMA user_version") < kStoreVersion; };
  if (!is_old()) return;
  if (sqlite3_db_readonly(database_, "main") == 1) return execute(database_, kAsVersion2);
  // Another process may be migrating it too.
  execute(database_, "BEGIN IMMEDIATE");
  if (is_old()) execute(database_, kToVersion2);
  execute(database_, "COMMIT");
}

Store::~Store() { sqlite3_close(database_); }

Result<void> Store::add(const StoredResult& result) {
  return guarded([&] {
    Json row = to_row(result);
    row["tilewright_version"] = version();
    std::string columns = "schedule_id";
    std::string values = "(SELECT id FROM schedules WHERE text = :schedule)";
    for (const auto& item : row.items()) {
      if (item.key() == "schedule" || item.key() == "date") continue;
      columns += ", " + item.key();
      values += ", :" + item.key();
    }
    execute(database_, "BEGIN IMMEDIATE");
    query(database_, "INSERT OR IGNORE INTO schedules (text) VALUES (:schedule)", row);
    query(database_, fmt::format("INSERT INTO results ({}) VALUES ({})", columns, values), row);
    execute(database_, "COMMIT");
  });
}

Result<std::vector<StoredResult>> Store::find_like(const StoredResult& pattern) {
  return guarded([&] {
    return from_rows(query(
        database_,
        fmt::format("{} WHERE text = :schedule AND (b, m, n, k, dtype, layout, device, libraries, method) = "
                    "(:b, :m, :n, :k, :dtype, :layout, :device, :libraries, :method) ORDER BY results.id",
                    kSelect),
        to_row(pattern)));
  });
}

Result<void> Store::list(Listing format, bool all, const TextSink& sink) {
  ListingWriter writer(format);
  const std::string select = fmt::format(
      "SELECT results.id, {} FROM results CROSS JOIN schedules ON schedules.id = schedule_id WHERE "
      "results.id > ? "
      "AND ({:d} OR method NOT LIKE '%quick' OR NOT ok) ORDER BY results.id LIMIT {}",
      writer.columns(), all, kRowsPerPiece);
  std::int64_t last = 0;
  for (bool more = true; more;) {
    const Result<int> rows = guarded([&] {
      const Statement statement = prepared(database_, select);
      sqlite3_bind_int64(statement.get(), 1, last);
      int count = 0;
      int status = 0;
      for (; (status = sqlite3_step(statement.get())) == SQLITE_ROW; ++count) {
        last = sqlite3_column_int64(statement.get(), 0);
        writer.add_row(statement.get(), 1);
      }
      if (status != SQLITE_DONE) throw DatabaseError(database_);
      return count;
    });
    if (!rows) return tl::unexpected(rows.error());
    if (Result<void> written = sink(writer.take()); !written) return written;
    more = *rows == kRowsPerPiece;
  }
  return {};
}

std::string library_versions(const std::vector<gpu::Library>& libraries) {
  std::string text;
  for (const gpu::Library& library : libraries) {
    if (!library.version.empty())
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", library.name, library.version);
  }
  return text;
}

}  // namespace tilewright::explore
