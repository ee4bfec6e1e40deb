#pragma once

// The user's named runners. They are the only source of commands: no schedule or results file can name one.

#include <string>
#include <string_view>
#include <vector>

#include "runner/runner.h"

namespace tilewright {

/// Where the user's runners.json is.
Result<std::string> runners_file();

/// "local" first, then those of the file, which need not exist. A damaged or newer file is refused.
Result<std::vector<RunnerSpec>> load_runners(const Result<std::string>& file = runners_file());

/// Saves all but "local", atomically. Refuses bad or repeated names, and leaves a damaged or newer file
/// alone.
Result<void> save_runners(const std::vector<RunnerSpec>& runners,
                          const Result<std::string>& file = runners_file());

/// "local" and "" need no file.
Result<RunnerSpec> find_runner(std::string_view name, const Result<std::string>& file = runners_file());

/// A prefix as one types it, and back. Quotes and backslashes work as in a shell; nothing is expanded.
Result<std::vector<std::string>> split_command(std::string_view text);
std::string join_command(const std::vector<std::string>& words);

}  // namespace tilewright
