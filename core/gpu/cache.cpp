#include "gpu/cache.h"

#include <fmt/core.h>
#include <utime.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <tuple>

#include "support/file.h"
#include "support/hash.h"

namespace tilewright::gpu {
namespace {

constexpr std::uintmax_t kCacheBytes = std::uintmax_t{1} << 30;
constexpr std::size_t kEntryBytes = std::size_t{1} << 28;
constexpr std::uint64_t kStoresPerTrim = 256;

/// Followed by the key, the cubin, the PTX and the log.
struct Header {
  std::uint64_t checksum;
  std::array<std::uint64_t, 4> lengths;
};

}  // namespace

std::string BinaryCache::path_of(std::string_view key) const {
  return fmt::format("{}/{:016x}.v1", folder_, stable_hash(key));
}

std::optional<Binary> BinaryCache::find(std::string_view key) const {
  const std::string path = path_of(key);
  const Result<std::string> entry = read_file(path, kEntryBytes);
  if (!entry || entry->size() < sizeof(Header)) return std::nullopt;
  Header header{};
  std::memcpy(&header, entry->data(), sizeof header);
  std::string_view rest = std::string_view(*entry).substr(sizeof header);
  if (stable_hash(rest) != header.checksum) return std::nullopt;
  std::array<std::string, 4> parts;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (header.lengths[i] > rest.size()) return std::nullopt;
    parts[i] = rest.substr(0, header.lengths[i]);
    rest.remove_prefix(header.lengths[i]);
  }
  if (parts[0] != key || !rest.empty()) return std::nullopt;
  ::utime(path.c_str(), nullptr);
  return Binary{std::move(parts[1]), std::move(parts[2]), std::move(parts[3])};
}

void BinaryCache::store(std::string_view key, const Binary& binary) const {
  std::string entry = std::string(key) + binary.cubin + binary.ptx + binary.log;
  const Header header{stable_hash(entry),
                      {key.size(), binary.cubin.size(), binary.ptx.size(), binary.log.size()}};
  entry.insert(0, reinterpret_cast<const char*>(&header), sizeof header);
  if (make_folders(folder_) && save_file(path_of(key), entry) && header.checksum % kStoresPerTrim == 0) {
    trim(kCacheBytes);
  }
}

void BinaryCache::trim(std::uintmax_t bytes) const {
  namespace fs = std::filesystem;
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::uintmax_t size = entry->file_size(error);
    if (!error) entries.emplace_back(entry->last_write_time(error), size, entry->path());
  }
  std::ranges::sort(entries, std::greater<>());
  std::uintmax_t total = 0;
  for (const auto& [used, size, path] : entries) {
    total += size;
    if (total > bytes) fs::remove(path, error);
  }
}

}  // namespace tilewright::gpu
