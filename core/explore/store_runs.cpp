// The store as a library of runs. Finding them reads an index of the careful measurements, and no row.

#include <fmt/core.h>

#include "explore/problem_names.h"
#include "explore/store.h"
#include "explore/store_sql.h"

namespace tilewright::explore {
namespace {

constexpr std::string_view kSizesInSql =
    "CASE WHEN b = 1 THEN '' ELSE b || 'x' END || m || 'x' || n || 'x' || k";

StoredRun summarise_run(sqlite3* database, const sql::Json& run) {
  const sql::Json sums =
      sql::query(
          database,
          fmt::format("SELECT count(*) AS results, ifnull(group_concat(DISTINCT source), '') AS sources, "
                      "ifnull(group_concat(DISTINCT nullif(problem, '')), '') AS problems, "
                      "ifnull(group_concat(DISTINCT dtype), '') AS types, "
                      "ifnull(CASE WHEN (min(b), min(m), min(n), min(k)) = (max(b), max(m), max(n), max(k)) "
                      "THEN {} END, '') AS sizes, ifnull(max(cublas_us / nullif(us, 0)), 0) AS best "
                      "FROM results WHERE run_id = :id AND {}",
                      kSizesInSql, sql::kCareful),
          run)
          .at(0);
  StoredRun summary;
  run.at("id").get_to(summary.id);
  run.at("date").get_to(summary.date);
  run.at("name").get_to(summary.name);
  run.at("device").get_to(summary.device);
  sums.at("sources").get_to(summary.sources);
  sums.at("problems").get_to(summary.problems);
  sums.at("types").get_to(summary.types);
  sums.at("sizes").get_to(summary.sizes);
  sums.at("results").get_to(summary.results);
  sums.at("best").get_to(summary.best_speedup);
  return summary;
}

std::string measured_problem(const StoredResult& result) {
  return problem_key(write_overrides(result.schedule, overrides_of(result.measurement)).value_or(""));
}

}  // namespace

Result<std::int64_t> Store::begin_run(const std::string& name, const std::string& device) {
  return guarded([&]() -> std::int64_t {
    sql::query(database_, "INSERT INTO runs (name, device) VALUES (:name, :device)",
               {{"name", name}, {"device", device}});
    return sqlite3_last_insert_rowid(database_);
  });
}

Result<void> Store::rename_run(std::int64_t run, const std::string& name) {
  return guarded([&] {
    sql::query(database_, "UPDATE runs SET name = :name WHERE id = :id", {{"name", name}, {"id", run}});
  });
}

Result<void> Store::delete_run(std::int64_t run) {
  return guarded([&] {
    sql::execute(database_, "BEGIN IMMEDIATE");
    sql::query(database_, "DELETE FROM results WHERE run_id = :id", {{"id", run}});
    sql::query(database_, "DELETE FROM runs WHERE id = :id", {{"id", run}});
    sql::execute(database_, "COMMIT");
  });
}

Result<std::vector<StoredRun>> Store::find_runs(const RunFilter& filter) {
  return guarded([&] {
    sql::Json values{{"device", filter.device}, {"since", filter.since}, {"most", filter.limit}};
    std::string matches;
    for (std::size_t i = 0; i < filter.words.size(); ++i) {
      values[fmt::format("word{}", i)] = filter.words[i];
      matches += fmt::format(
          " AND instr(lower(runs.name || ' ' || source || ' ' || ifnull(problem, '') || ' ' || "
          "ifnull(results.name, '') || ' ' || dtype || ' ' || layout || ' ' || {}), lower(:word{}))",
          kSizesInSql, i);
    }
    std::vector<StoredRun> runs;
    for (const sql::Json& run : sql::query(
             database_,
             fmt::format(
                 "SELECT * FROM runs WHERE :device IN ('', device) AND date >= :since AND EXISTS (SELECT 1 "
                 "FROM results WHERE run_id = runs.id AND {}{}) ORDER BY id DESC LIMIT :most",
                 sql::kCareful, matches),
             values)) {
      runs.push_back(summarise_run(database_, run));
    }
    return runs;
  });
}

Result<std::vector<std::string>> Store::devices() {
  return guarded([&] {
    std::vector<std::string> names;
    for (const sql::Json& row : sql::query(database_, "SELECT DISTINCT device FROM runs ORDER BY 1"))
      names.push_back(row.front().get<std::string>());
    return names;
  });
}

Result<std::vector<StoredResult>> Store::results_of(std::int64_t run, int limit) {
  return guarded([&] {
    return sql::from_rows(sql::query(
        database_,
        fmt::format(
            "{} WHERE results.id IN (SELECT id FROM results WHERE run_id = :id AND {} ORDER BY id LIMIT "
            ":most) ORDER BY results.id",
            sql::kSelect, sql::kCareful),
        {{"id", run}, {"most", limit}}));
  });
}

Result<std::optional<StoredResult>> Store::best_known(const StoredResult& pattern) {
  return guarded([&]() -> std::optional<StoredResult> {
    const std::string wanted = measured_problem(pattern);
    // SQLite takes the id from the row that has the minimum.
    for (const sql::Json& fastest : sql::query(
             database_,
             fmt::format(
                 "SELECT id, min(us) FROM results WHERE m = :m AND n = :n AND k = :k AND {} AND ok AND "
                 "(b, dtype, layout, device, method) = (:b, :dtype, :layout, :device, :method) "
                 "GROUP BY +schedule_id ORDER BY 2",
                 sql::kCareful),
             sql::to_row(pattern))) {
      StoredResult result =
          sql::from_rows(
              sql::query(database_, fmt::format("{} WHERE results.id = :id", sql::kSelect), fastest))
              .at(0);
      if (measured_problem(result) == wanted) return result;
    }
    return std::nullopt;
  });
}

}  // namespace tilewright::explore
