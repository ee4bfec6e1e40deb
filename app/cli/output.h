#pragma once

// What a command prints, and how it ends.

#include <array>
#include <exception>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/workload.h"
#include "support/result.h"
#include "target/target.h"

namespace tilewright::cli {

using Json = nlohmann::ordered_json;

/// A file that diagnostics point into. One without a name stands for the command line.
struct Source {
  std::string name;
  std::string text;
  const Target* target = nullptr;  ///< The architecture that a schedule names, or was exported for.
};

/// Ends a command with a failure.
struct Stop : std::exception {
  Stop(Failure reason, Source place) : failure(std::move(reason)), source(std::move(place)) {}
  [[nodiscard]] const char* what() const noexcept override { return failure.message().c_str(); }

  Failure failure;
  Source source;
};

Stop refusal(std::string message);
Failure interruption();

template <typename T>
T must(Result<T> result, const Source& source = {}) {
  if (!result) throw Stop(std::move(result.error()), source);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

/// Adds `ok` to a command's object, and after a failure the keys that every failure has.
void add_outcome(Json& object, const std::optional<Failure>& failure, const std::string& file = "");

/// Prints the failure, as JSON too if asked and no object is out yet, and returns the exit status.
int report(const Stop& stop, bool json);

/// Runs a command and reports whatever it throws.
int run_guarded(const std::function<int()>& command, bool json);

void print(std::string_view text);
void print_json(const Json& object);
/// Whether standard output takes no more, as when `head` has read enough. The command goes on, to save its
/// files.
bool output_is_closed();

/// Bytes that are not UTF-8, as in some file names, become U+FFFD.
std::string json_text(const Json& object);

/// These write to standard error, above the progress line.
void print_error(std::string_view text);
void print_diagnostics(const Diagnostics& diagnostics, const Source& source = {});
void warn(std::string message);

/// Replaces the progress line of a terminal; elsewhere it prints a line every few seconds.
void show_progress(std::string_view text);

Json to_json(const Diagnostics& diagnostics);
/// An object with b, m, n and k.
Json to_json(const Sizes& sizes);

/// "4096x4096x512", after the batch if there is one.
std::string sizes_text(const Sizes& sizes);

/// Columns of text; the first row is the header.
class Table {
 public:
  /// `alignment` has an 'l' or an 'r' for each column.
  explicit Table(std::string alignment) : alignment_(std::move(alignment)) {}

  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  /// Leaves out the columns that have only a header.
  [[nodiscard]] std::string text() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tilewright::cli
