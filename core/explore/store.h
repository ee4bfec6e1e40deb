#pragma once

// Every measurement, kept in SQLite. docs/tuning.md gives the schema.

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runner/messages.h"
#include "support/file.h"
#include "support/result.h"

struct sqlite3;

namespace tilewright::explore {

inline constexpr int kStoreVersion = 3;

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
  std::int64_t run = 0;  ///< From Store::begin_run, or 0.
  std::string name;      ///< This and the next are those of the shape in its list.
  std::int64_t count = 1;
};

/// The careful measurements of one command on one kind of card, in brief.
struct StoredRun {
  std::int64_t id = 0;
  std::string date;
  std::string name;
  std::string device;
  std::string sources;   ///< These three list the distinct values, between commas.
  std::string problems;  ///< As problem_label gives them.
  std::string types;
  std::string sizes;  ///< "16x8192x8192", or empty if its results differ in them.
  std::int64_t results = 0;
  double best_speedup = 0;
};

struct RunFilter {
  /// Each must occur, in any case, in the run's name or in a result's schedule name, problem, shape name,
  /// type, layout or sizes ("16x8192x8192").
  std::vector<std::string> words;
  std::string device;  ///< Empty: any.
  std::string since;   ///< A date as the store has them, or empty.
  int limit = 200;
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

  Result<std::int64_t> begin_run(const std::string& name, const std::string& device);
  Result<void> rename_run(std::int64_t run, const std::string& name);
  /// With its results, the brief ones too.
  Result<void> delete_run(std::int64_t run);

  /// Newest first. A run with no careful measurement is left out.
  Result<std::vector<StoredRun>> find_runs(const RunFilter& filter);
  /// Those that have runs.
  Result<std::vector<std::string>> devices();
  /// A run's first careful measurements, oldest first.
  Result<std::vector<StoredResult>> results_of(std::int64_t run, int limit);

  /// The fastest careful measurement of any schedule that computes what the pattern's does, at its sizes, on
  /// its card and by its method.
  Result<std::optional<StoredResult>> best_known(const StoredResult& pattern);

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
