#include "support/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace tilewright {
namespace {

namespace fs = std::filesystem;

class OpenFile {
 public:
  OpenFile(const std::string& path, int flags) : descriptor_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (is_open()) ::close(descriptor_);
  }

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] bool write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return false;
      if (count > 0) bytes.remove_prefix(count);
    }
    return true;
  }

 private:
  int descriptor_;
};

tl::unexpected<Failure> cannot(std::string_view verb, std::string_view path, int error = errno) {
  return fail(FailureKind::Refused,
              fmt::format("cannot {} {}: {}", verb, path, std::generic_category().message(error)));
}

/// Where a chain of links ends, even if nothing is there yet.
fs::path follow_links(fs::path path) {
  constexpr int kLongestChain = 40;
  std::error_code error;
  for (int link = 0; link < kLongestChain && fs::is_symlink(path, error); ++link) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

Result<std::string> user_path(const char* variable, std::string_view below_home, std::string_view name) {
  // The XDG specification has a relative path ignored.
  if (const char* base = std::getenv(variable); base != nullptr && base[0] == '/')
    return (fs::path(base) / "tilewright" / name).string();
  const char* home = std::getenv("HOME");
  if (home == nullptr || home[0] == '\0') {
    const passwd* user = ::getpwuid(::getuid());
    home = user != nullptr ? user->pw_dir : "";
  }
  if (home[0] == '/') return (fs::path(home) / below_home / "tilewright" / name).string();
  return fail(FailureKind::Refused,
              fmt::format("there is no home folder in which to keep {}; set HOME or {} to a full path", name,
                          variable));
}

}  // namespace

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  const OpenFile file(path, O_RDONLY);
  if (!file.is_open()) return cannot("read", path);
  std::string contents;
  std::array<char, 1 << 16> block;
  while (contents.size() <= limit) {
    const ssize_t count = ::read(file.descriptor(), block.data(), block.size());
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) return cannot("read", path);
    if (count > 0) contents.append(block.data(), count);
  }
  return fail(FailureKind::Refused, fmt::format("{} is larger than the limit of {} bytes", path,
                                                with_commas(static_cast<std::int64_t>(limit))));
}

Result<void> save_file(const std::string& path, std::string_view contents) {
  return save_streamed(path, [&](const TextSink& sink) { return sink(contents); });
}

Result<void> save_streamed(const std::string& path,
                           const std::function<Result<void>(const TextSink&)>& write) {
  const auto fill = [&](const OpenFile& file) {
    return write(
        [&](std::string_view piece) { return file.write(piece) ? Result<void>() : cannot("write", path); });
  };
  struct stat old = {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    const OpenFile device(path, O_WRONLY);
    return device.is_open() ? fill(device) : cannot("write", path);
  }
  // A rename would replace a file that its owner has protected.
  if (exists && ::access(path.c_str(), W_OK) != 0) return cannot("write", path);

  static std::atomic<int> serial = 0;
  const fs::path target = follow_links(path);
  const fs::path folder = target.has_parent_path() ? target.parent_path() : ".";
  const std::string draft = folder / fmt::format(".tilewright-{}-{}.tmp", ::getpid(), serial++);
  const OpenFile file(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (!file.is_open()) return cannot("write", path);
  // Some file systems have no permissions to keep.
  if (exists) ::fchmod(file.descriptor(), old.st_mode & ALLPERMS);
  Result<void> saved = fill(file);
  if (saved && (::fsync(file.descriptor()) != 0 || ::rename(draft.c_str(), target.c_str()) != 0))
    saved = cannot("write", path);
  if (!saved) ::unlink(draft.c_str());
  return saved;
}

Result<void> make_folders(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return cannot("create the folder", path, error.value());
  return {};
}

std::string stem_of(std::string_view path) { return fs::path(path).stem(); }

std::string with_extension(std::string_view path, std::string_view extension) {
  return fs::path(path).replace_extension(extension);
}

Result<std::string> data_path(std::string_view name) {
  return user_path("XDG_DATA_HOME", ".local/share", name);
}
Result<std::string> cache_path(std::string_view name) { return user_path("XDG_CACHE_HOME", ".cache", name); }
Result<std::string> config_path(std::string_view name) {
  return user_path("XDG_CONFIG_HOME", ".config", name);
}

}  // namespace tilewright
