#include "explore/store.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include "explore/problem_names.h"
#include "explore/store_listing.h"
#include "explore/store_sql.h"
#include "support/file.h"
#include "support/version.h"

namespace tilewright::explore {
namespace {

using sql::DatabaseError;
using sql::execute;
using sql::first_value;
using sql::query;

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

// Version 2 had no runs. A day's careful measurements on one card by one method become one.
constexpr const char* kToVersion3 = R"(
CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  date TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
  name TEXT NOT NULL DEFAULT '', device TEXT NOT NULL DEFAULT '');
ALTER TABLE results ADD COLUMN run_id INTEGER REFERENCES runs;
ALTER TABLE results ADD COLUMN name TEXT;
ALTER TABLE results ADD COLUMN count INTEGER;
ALTER TABLE results ADD COLUMN products INTEGER NOT NULL DEFAULT 1;
ALTER TABLE results ADD COLUMN problem TEXT;
ALTER TABLE results ADD COLUMN routing TEXT;
CREATE TEMP TABLE days AS SELECT substr(date, 1, 10) AS day, device, method, min(date) AS date FROM results
  WHERE method NOT LIKE '%quick' GROUP BY 1, 2, 3 ORDER BY 4;
CREATE INDEX temp.days_by_key ON days (day, device, method);
INSERT INTO runs (id, date, name, device) SELECT rowid, date, 'Results of ' || day, ifnull(device, '') FROM days;
UPDATE results SET run_id = (SELECT rowid FROM days WHERE day = substr(results.date, 1, 10)
  AND days.device IS results.device AND days.method = results.method) WHERE method NOT LIKE '%quick';
DROP TABLE days;
CREATE INDEX results_by_run ON results (run_id, source, problem, name, dtype, layout, b, m, n, k, us, cublas_us, method)
  WHERE method NOT LIKE '%quick';
CREATE INDEX results_by_size ON results (m, n, k, us) WHERE method NOT LIKE '%quick';
PRAGMA user_version = 3;
)";

/// What stands in for those changes in a store that cannot be written. It shows no runs.
constexpr const char* kAsLatestVersion = R"(
CREATE TEMP TABLE runs (id, date, name, device);
CREATE TEMP VIEW results AS SELECT *, {} NULL AS run_id, NULL AS name, NULL AS count, 1 AS products,
  NULL AS problem, NULL AS routing FROM main.results;
)";
constexpr const char* kColumnsOfVersion2 =
    "CASE WHEN cublas_us IS NOT NULL THEN 'plain' END AS cublas_kind, NULL AS cublas_omits, NULL AS "
    "cublas_labelled_us,";

}  // namespace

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
      execute(database_, fmt::format("{} PRAGMA application_id = {}; {} {}", kSchemaOfVersion1,
                                     kApplicationId, kToVersion2, kToVersion3));
    }
    execute(database_, "COMMIT");
  }
  if (const sql::Json found = first_value(database_, "PRAGMA user_version"); found > kStoreVersion) {
    throw Refusal({}, fmt::format("has version {}, and this Tilewright reads up to {}; use a newer one",
                                  sql::dump(found), kStoreVersion));
  }
  if (first_value(database_, "PRAGMA application_id") != kApplicationId) {
    throw Refusal({}, "is another program's database; move it away to start a new one");
  }
  if (first_value(database_, "PRAGMA quick_check(1)") != "ok")
    throw Refusal({}, "is damaged; move it away to start a new one");
  migrate();
}

void Store::migrate() {
  const auto is_before = [&](int wanted) { return first_value(database_, "PRAGMA user_version") < wanted; };
  if (!is_before(kStoreVersion)) return;
  if (sqlite3_db_readonly(database_, "main") == 1)
    return execute(database_, fmt::format(kAsLatestVersion, is_before(2) ? kColumnsOfVersion2 : ""));
  // Another process may be migrating it too.
  execute(database_, "BEGIN IMMEDIATE");
  if (is_before(2)) execute(database_, kToVersion2);
  if (is_before(3)) execute(database_, kToVersion3);
  execute(database_, "COMMIT");
}

Store::~Store() { sqlite3_close(database_); }

Result<void> Store::add(const StoredResult& result) {
  return guarded([&] {
    sql::Json row = sql::to_row(result);
    row["tilewright_version"] = version();
    row["problem"] = problem_label(result.schedule);
    if (result.run == 0) row["run_id"] = nullptr;
    std::string columns = "schedule_id";
    std::string values = "(SELECT id FROM schedules WHERE text = :schedule)";
    for (const auto& item : row.items()) {
      if (item.key() == "schedule" || item.key() == "date") continue;
      columns += ", " + item.key();
      values += ", :" + item.key();
    }
    execute(database_, "BEGIN IMMEDIATE");
    // The run may have been deleted since it began.
    if (result.run != 0)
      query(database_, "INSERT OR IGNORE INTO runs (id, device) VALUES (:run_id, :device)", row);
    query(database_, "INSERT OR IGNORE INTO schedules (text) VALUES (:schedule)", row);
    query(database_, fmt::format("INSERT INTO results ({}) VALUES ({})", columns, values), row);
    execute(database_, "COMMIT");
  });
}

Result<std::vector<StoredResult>> Store::find_like(const StoredResult& pattern) {
  return guarded([&] {
    return sql::from_rows(query(
        database_,
        fmt::format("{} WHERE text = :schedule AND (b, m, n, k, dtype, layout, device, libraries, method) = "
                    "(:b, :m, :n, :k, :dtype, :layout, :device, :libraries, :method) ORDER BY results.id",
                    sql::kSelect),
        sql::to_row(pattern)));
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
      const sql::Statement statement = sql::prepared(database_, select);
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
