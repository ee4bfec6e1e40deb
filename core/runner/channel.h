#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runner/control.h"
#include "runner/frame.h"

namespace tilewright {

struct Timeouts {
  /// If set, a cancelled call waits this long for its answer, and without one gives the worker up.
  std::chrono::milliseconds after_cancel{0};
  /// How long a call waits at all, or 0 for as long as the worker lives.
  std::chrono::milliseconds total{0};
};

/// A connection to one worker process, which ends with it. Any number of threads may call at once.
class Channel {
 public:
  enum class State : std::uint8_t { Starting, Open, Lost, NotInstalled, OtherVersion };

  /// `name` is for messages: "the worker of runner h100". The worker starts up in the background.
  Channel(Process process, std::string name);
  ~Channel() { close(); }
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  Result<std::string> call(std::string_view operation, std::string_view arguments, const Control& control,
                           const Timeouts& timeouts = {});

  /// Fails the calls under way, and returns when the process has ended. For one thread at a time.
  void close();

  [[nodiscard]] State state() const;
  [[nodiscard]] bool is_over() const { return state() > State::Open; }

 private:
  struct Pending {
    std::deque<std::string> stages;
    std::optional<Result<std::string>> outcome;
  };

  void listen();
  void read_errors();
  void take_handshake(std::string& bytes);
  void take_frames(std::string& bytes);
  void note_exit();
  void lose(State state, std::string message);

  Process process_;
  std::string name_;
  std::string errors_;  ///< The end of the process's standard error. The listener's own.

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  State state_ = State::Starting;
  std::string why_lost_;
  std::map<std::uint32_t, Pending> pending_;
  std::uint32_t last_id_ = 0;
  std::optional<FrameWriter> frames_;  ///< From the greeting on.
  std::jthread listener_;
};

}  // namespace tilewright
