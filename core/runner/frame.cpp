#include "runner/frame.h"

#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "support/version.h"

namespace tilewright {
namespace {

constexpr std::chrono::seconds kHeartbeat{5};
constexpr std::uint32_t kMark = 0x31465754;  // "TWF1"
constexpr std::uint32_t kLongestBody = 1U << 30;

/// Little-endian, like every host that CUDA runs on.
struct Header {
  std::uint32_t mark;
  std::uint32_t kind;
  std::uint32_t id;
  std::uint32_t length;
};

}  // namespace

std::string worker_version() { return fmt::format("{}, protocol {}", version(), kProtocolVersion); }

std::string write_frame(const Frame& frame) {
  const Header header{kMark, static_cast<std::uint32_t>(frame.kind), frame.id,
                      static_cast<std::uint32_t>(frame.body.size())};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + frame.body + '\n';
}

Result<std::optional<Frame>> take_frame(std::string& bytes) {
  if (bytes.size() < sizeof(Header)) return std::nullopt;
  Header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  const std::size_t end = sizeof header + header.length;
  if (header.mark != kMark || header.kind > static_cast<std::uint32_t>(Frame::Kind::Heartbeat) ||
      header.length > kLongestBody || (bytes.size() > end && bytes[end] != '\n')) {
    return fail(FailureKind::Internal, "the stream holds something other than Tilewright's protocol");
  }
  if (bytes.size() <= end) return std::nullopt;
  Frame frame{static_cast<Frame::Kind>(header.kind), header.id, bytes.substr(sizeof header, header.length)};
  bytes.erase(0, end + 1);
  return frame;
}

FrameWriter::FrameWriter(const Descriptor& stream)
    : writer_([this, &stream](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          std::unique_lock lock(mutex_);
          filled_.wait_for(lock, stop, kHeartbeat, [&] { return !queued_.empty(); });
          const std::string bytes = queued_.empty() ? write_frame({}) : std::exchange(queued_, {});
          lock.unlock();
          if (!stream.write_all(bytes, stop)) return;
        }
      }) {}

void FrameWriter::send(const Frame& frame) {
  const std::scoped_lock lock(mutex_);
  queued_ += write_frame(frame);
  filled_.notify_one();
}

}  // namespace tilewright
