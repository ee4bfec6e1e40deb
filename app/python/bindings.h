#pragma once

// What the parts of the extension share. The package in tilewright/ is its only user.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>

#include "explore/shapes.h"
#include "runner/runner.h"
#include "support/result.h"
#include "target/card.h"

namespace tilewright::python {

namespace nb = nanobind;

/// Runs without the interpreter's lock, so it must not touch a Python object.
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

/// Reaches Python as one of tilewright.errors.
struct Raised {
  Failure failure;
  std::string file;  ///< What the diagnostics point into.
  std::string text;
};

template <typename T>
T must(Result<T> result, const std::string& file = "tilewright", const std::string& text = {}) {
  if (!result) throw Raised{result.error(), file, text};
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

[[noreturn]] void refuse(std::string message);

/// Each as a tilewright.Diagnostic.
nb::list to_python(const Diagnostics& diagnostics, const std::string& file, const std::string& text);

/// Lets one thread follow and stop what another is doing.
class Job {
 public:
  void stop() { source_.request_stop(); }
  void tell(const std::string& status);
  [[nodiscard]] std::string status() const;
  [[nodiscard]] Control control();

 private:
  std::stop_source source_;
  mutable std::mutex mutex_;
  std::string status_;
};

/// The command line's common options. An empty one is not given.
struct Settings {
  std::map<std::string, std::int64_t> sizes;
  std::map<std::string, std::string> knobs;
  std::string problem;  ///< A name, a path or, if it has several lines, the text.
  std::string dtype;
  std::string layout;
  std::string arch;
  std::string card;
  std::string routing;  ///< As --routing takes it.

  [[nodiscard]] explore::Shape shape() const;
  /// That of `card`; else the runner's GPU, unless `arch` or `own` is another architecture.
  [[nodiscard]] CardSpec card_for(Runner& runner, const Target* own) const;
};

inline constexpr const char* kRoutingNeedsGroups = "routing needs a problem with groups, such as \"moe\"";

Axis axis_named(const std::string& name);

void bind_schedules(nb::module_& module);
void bind_tuning(nb::module_& module);
void bind_launching(nb::module_& module);

}  // namespace tilewright::python
