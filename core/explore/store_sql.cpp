#include "explore/store_sql.h"

#include "explore/stored_fields.h"

namespace tilewright::explore::sql {
namespace {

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

}  // namespace

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

void execute(sqlite3* database, const std::string& statements) {
  if (sqlite3_exec(database, statements.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    throw DatabaseError(database);
}

Statement prepared(sqlite3* database, const std::string& text) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(database, text.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    throw DatabaseError(database);
  return {statement, sqlite3_finalize};
}

std::vector<Json> query(sqlite3* database, const std::string& text, const Json& values) {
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

Json first_value(sqlite3* database, const std::string& text) { return query(database, text).at(0).front(); }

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

}  // namespace tilewright::explore::sql
