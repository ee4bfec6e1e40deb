#pragma once

// What the store's sources share: SQLite's calls, with rows as JSON objects.

#include <fmt/core.h>
#include <sqlite3.h>

#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "explore/store.h"

namespace tilewright::explore {
namespace sql {

using Json = nlohmann::ordered_json;
using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

/// What from_rows reads.
inline constexpr std::string_view kSelect =
    "SELECT results.*, text AS schedule FROM results JOIN schedules ON schedules.id = schedule_id";
/// Leaves out a search's brief timings. A query must spell it so to use the indices that have no others.
inline constexpr std::string_view kCareful = "method NOT LIKE '%quick'";

struct DatabaseError : std::runtime_error {
  explicit DatabaseError(sqlite3* database)
      : std::runtime_error(sqlite3_errmsg(database)), code(sqlite3_errcode(database)) {}
  int code;
};

std::string dump(const Json& value);
void execute(sqlite3* database, const std::string& statements);
Statement prepared(sqlite3* database, const std::string& text);

/// Runs one statement, whose :names are keys of `values`, and returns its rows.
std::vector<Json> query(sqlite3* database, const std::string& text, const Json& values = {});
Json first_value(sqlite3* database, const std::string& text);

Json to_row(const StoredResult& result);
std::vector<StoredResult> from_rows(const std::vector<Json>& rows);

}  // namespace sql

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
  } catch (const sql::DatabaseError& error) {
    const bool is_damage =
        error.code == SQLITE_CORRUPT || error.code == SQLITE_NOTADB || error.code == SQLITE_ERROR;
    problem = is_damage ? damaged(error.what()) : fmt::format("cannot be used: {}", error.what());
  } catch (const sql::Json::exception&) {
    problem = damaged("a value is of the wrong kind");
  } catch (const Refusal& refusal) {
    problem = refusal.what();
  }
  if (sqlite3_get_autocommit(database_) == 0) sqlite3_exec(database_, "ROLLBACK", nullptr, nullptr, nullptr);
  return fail(FailureKind::Refused, fmt::format("the results store {} {}", path_, problem));
}

}  // namespace tilewright::explore
