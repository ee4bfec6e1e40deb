#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "support/result.h"

namespace tilewright {

/// The bytes of a file or a pipe. One of more than `limit` bytes is refused without being read to its end.
Result<std::string> read_file(const std::string& path, std::size_t limit);

/// Writes `contents` so that `path` holds either its old bytes or the new ones, whatever stops the process.
/// An existing file keeps its permissions, a symbolic link is followed, and a device or pipe is written to.
Result<void> save_file(const std::string& path, std::string_view contents);

/// Takes the next piece of a long text. A failure stops the writer.
using TextSink = std::function<Result<void>(std::string_view piece)>;

/// save_file for contents that `write` makes piece by piece. If that fails, the old file stays.
Result<void> save_streamed(const std::string& path,
                           const std::function<Result<void>(const TextSink&)>& write);

/// Creates a folder and its parents.
Result<void> make_folders(const std::string& path);

/// "tile" for "samples/tile.tw".
std::string stem_of(std::string_view path);

/// `path` with another ending, such as ".h".
std::string with_extension(std::string_view path, std::string_view extension);

/// Where Tilewright keeps `name`, under XDG_DATA_HOME, XDG_CACHE_HOME or XDG_CONFIG_HOME or else the home
/// folder. The folder may not exist yet. Fails if the user has no home folder.
Result<std::string> data_path(std::string_view name);
Result<std::string> cache_path(std::string_view name);
Result<std::string> config_path(std::string_view name);

}  // namespace tilewright
