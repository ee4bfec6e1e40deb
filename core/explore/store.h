#pragma once

// Every measurement, kept in SQLite. docs/tuning.md gives the schema.

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runner/messages.h"
#include "support/file.h"
#include "support/result.h"

struct sqlite3;

namespace tilewright::explore {

inline constexpr int kStoreVersion = 2;

struct StoredResult {
  std::string date;  ///< This and the next are filled in by Store::add.
  std::string tilewright_version;
  std::string source;     ///< The schedule's file name.
  std::string schedule;   ///< Its text. The measurement has the knobs, the problem and the card.
  std::string kernel;     ///< A hash of the CUDA text, or empty.
  std::string libraries;  ///< "driver 580.178.04, NVRTC 13.0, ..."
  std::string method;
  double search_seconds = 0;  ///< The share of a search's time that went into it.
  Measurement measurement;
};

enum class Listing : std::uint8_t { Csv, Json };

/// Any number of threads and processes may use one store at once. A result is on disk when `add` returns.
class Store {
 public:
  static Result<std::string> default_path();

  /// Creates the store if there is none, and migrates an older one. One that is damaged, newer or not ours is
  /// refused and left as it is.
  static Result<std::unique_ptr<Store>> open(const Result<std::string>& path = default_path());
  ~Store();
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  Result<void> add(const StoredResult& result);

  /// Oldest first: the results with the same schedule, sizes, type, layout, card, libraries and method.
  Result<std::vector<StoredResult>> find_like(const StoredResult& pattern);

  /// Writes the results, oldest first, in pieces of whole rows: CSV under its header, or the items of a JSON
  /// list. A search's quick measurements are left out unless they failed, or `all`. The store is not locked
  /// while `sink` runs, so a slow reader holds up no writer.
  Result<void> list(Listing format, bool all, const TextSink& sink);

 private:
  explicit Store(std::string path) : path_(std::move(path)) {}

  template <typename Work>
  auto guarded(const Work& work) -> Result<decltype(work())>;
  void prepare();
  void migrate();

  std::string path_;
  std::mutex mutex_;
  sqlite3* database_ = nullptr;
};

/// What StoredResult::libraries holds for that machine.
std::string library_versions(const std::vector<gpu::Library>& libraries);

}  // namespace tilewright::explore
