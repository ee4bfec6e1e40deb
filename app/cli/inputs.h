#pragma once

// From the common options to schedules, problems and a machine.

#include <memory>
#include <optional>
#include <vector>

#include "cli/interrupt.h"
#include "cli/options.h"
#include "cli/output.h"
#include "explore/shapes.h"
#include "jobs/cover.h"
#include "jobs/recorder.h"
#include "lower/lower.h"
#include "runner/messages.h"
#include "runner/runner.h"

namespace tilewright::cli {

/// The schedules of the FILE arguments. An exported file gives those that it holds.
std::vector<Source> read_sources(const Options& options);

/// Reads --shapes and prints its warnings.
explore::ShapeList read_list(const Options& options);

/// That of --cover, if it is given.
std::optional<jobs::CoverRange> range_to_cover(const Options& options);

/// The problems that --shapes, --problem, --size, --samples, --dtype and --layout give, each with the knobs
/// of --set. Along the axis of --cover, they have the range's last size.
std::vector<explore::Shape> shapes_of(const Options& options);

/// One schedule on one problem.
struct Input {
  Source source;
  Overrides overrides;
};

/// The shape's problem is written into the source, whose lines stay where they are in its file.
Input input_of(const Source& source, const explore::Shape& shape);

Input single_input(const Options& options);

/// The runners of --runner, or this machine.
std::vector<std::unique_ptr<Runner>> open_runners(const Options& options);
/// Refuses more than one.
std::unique_ptr<Runner> open_runner(const Options& options);

/// For a command that runs no kernel on a GPU, a schedule's own architecture stands in for --arch.
Options with_arch_of(const Source& source, Options options);

/// That of --card, if it is given.
std::optional<CardSpec> named_card(const Options& options);

/// That of --card; else the runner's GPU, unless --arch names another architecture; else the typical card of
/// --arch or of the default.
CardSpec card_of(const Options& options, Runner& runner);
CardSpec card_of(const Options& options);

Overrides on_card(Overrides overrides, const CardSpec& card);

Request request_of(const Input& input, const Options& options);

struct Kernel {
  Schedule schedule;
  Lowered lowered;
  Diagnostics warnings;  ///< Of both.
};

Result<Kernel> lower_input(const Input& input, const CardSpec& card);

/// For a command to call before the worker compiles, as the worker answers only afterwards. Returns what it
/// printed.
Diagnostics warn_of_slow_compile(const Input& input, const Options& options);

/// Null under --no-store.
std::unique_ptr<jobs::Recorder> open_recorder(const Options& options);

enum class Product : std::uint8_t { Schedule, Export, Other };

/// Refuses to write over one of the command's inputs, unless with a file of the same kind.
void spare_inputs(const std::string& path, const Options& options, Product product = Product::Other);

}  // namespace tilewright::cli
