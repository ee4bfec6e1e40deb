#pragma once

// The protocol's framing. A worker first writes one line of greeting; after it, both sides write only frames.
// Everything ends in a newline, because srun passes output on line by line.

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "support/process.h"

namespace tilewright {

inline constexpr int kProtocolVersion = 3;
inline constexpr std::string_view kHandshakeMark = "TILEWRIGHT WORKER ";

/// What follows the mark in this build's greeting: "0.1.0, protocol 3". Client and worker must agree on it.
std::string worker_version();

/// How long a reader waits before it looks round, and how many such waits in a row mean that the peer is
/// gone. Waits are counted, not timed, so that being suspended ends nothing.
inline constexpr std::chrono::milliseconds kReadWait{100};
inline constexpr int kMostSilentWaits = 600;

struct Frame {
  enum class Kind : std::uint8_t {
    Request,  ///< The operation's name, a newline, and its arguments.
    Cancel,
    Progress,
    Answer,
    Failure,
    Heartbeat,
  };

  Kind kind = Kind::Heartbeat;
  std::uint32_t id = 0;  ///< Of the request. Answers come in any order.
  std::string body;
};

std::string write_frame(const Frame& frame);

/// Takes the first frame off `bytes`, if it is whole. Fails on anything but a frame.
Result<std::optional<Frame>> take_frame(std::string& bytes);

/// Writes frames on a thread of its own, so that no sender blocks, and a heartbeat when there are none.
class FrameWriter {
 public:
  explicit FrameWriter(const Descriptor& stream);

  void send(const Frame& frame);

 private:
  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::string queued_;
  std::jthread writer_;
};

}  // namespace tilewright
