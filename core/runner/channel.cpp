#include "runner/channel.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "runner/encoding.h"

namespace tilewright {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kKeptErrorBytes = 2000;
constexpr std::size_t kLongestBanner = 1 << 20;
/// An hour: a Slurm job may stand long in its queue, and the user can cancel.
constexpr int kMostWaitsToStart = 36000;
constexpr int kCommandNotFound = 127;

/// Another program's words, fit for one line of a message.
std::string excerpt(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) > ' ' && letter != '\x7f') {
      line += letter;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

}  // namespace

Channel::Channel(Process process, std::string name)
    : process_(std::move(process)), name_(std::move(name)), listener_([this] { listen(); }) {}

void Channel::close() {
  if (!listener_.joinable()) return;
  const bool was_open = state() == State::Open;
  lose(State::Lost, "closed");
  frames_.reset();
  // A worker ends when its input does.
  process_.input.close();
  listener_.join();
  process_.end(was_open ? 5s : 0s);
}

Channel::State Channel::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void Channel::lose(State state, std::string message) {
  const std::scoped_lock lock(mutex_);
  if (state_ > State::Open) return;
  state_ = state;
  why_lost_ = std::move(message);
  changed_.notify_all();
}

void Channel::read_errors() {
  std::string fresh;
  process_.errors.read_some(fresh, 0ms);
  errors_ += fresh;
  errors_.erase(0, errors_.size() - std::min(errors_.size(), kKeptErrorBytes));
  const std::scoped_lock lock(mutex_);
  // "srun: job 17 queued and waiting for resources" tells the user why nothing happens.
  if (state_ != State::Starting || !fresh.starts_with("srun: ")) return;
  for (auto& [id, pending] : pending_) pending.stages.push_back(excerpt(fresh));
  changed_.notify_all();
}

void Channel::take_handshake(std::string& bytes) {
  const std::size_t mark = bytes.find(kHandshakeMark);
  const std::size_t end = bytes.find('\n', mark);
  if (end == std::string::npos) {
    if (bytes.size() > kLongestBanner) lose(State::Lost, name_ + " writes text without end, and no greeting");
    return;
  }
  const std::string version = bytes.substr(mark + kHandshakeMark.size(), end - mark - kHandshakeMark.size());
  bytes.erase(0, end + 1);
  if (version.ends_with('\r')) {
    lose(State::Lost,
         name_ + " runs on a terminal, which garbles the protocol; leave out ssh's -t or srun's --pty");
  } else if (version != worker_version()) {
    lose(State::OtherVersion,
         fmt::format("{} is Tilewright {}, but this is {}", name_, excerpt(version), worker_version()));
  }
  const std::scoped_lock lock(mutex_);
  if (state_ != State::Starting) return;
  errors_.clear();
  frames_.emplace(process_.input);
  state_ = State::Open;
  changed_.notify_all();
}

void Channel::take_frames(std::string& bytes) {
  Result<std::optional<Frame>> next;
  while ((next = take_frame(bytes)) && next->has_value()) {
    Frame& frame = **next;
    const std::scoped_lock lock(mutex_);
    const auto found = pending_.find(frame.id);
    if (found == pending_.end()) continue;
    Pending& pending = found->second;
    if (frame.kind == Frame::Kind::Progress)
      pending.stages.push_back(std::move(frame.body));
    else if (frame.kind == Frame::Kind::Answer)
      pending.outcome = std::move(frame.body);
    else if (frame.kind == Frame::Kind::Failure) {
      const Result<Failure> failure = decode<Failure>(frame.body);
      pending.outcome = tl::unexpected(failure ? *failure : failure.error());
    }
    changed_.notify_all();
  }
  if (!next) lose(State::Lost, fmt::format("lost {}: {}", name_, next.error().message()));
}

void Channel::note_exit() {
  const int status = process_.end(5s);
  read_errors();
  std::string how = status > 128 && status < 128 + NSIG ? fmt::format("it ended on signal {}", status - 128)
                                                        : fmt::format("it ended with status {}", status);
  if (const std::string said = excerpt(errors_); !said.empty()) how += ", saying: " + said;
  if (state() == State::Starting) {
    lose(status == kCommandNotFound ? State::NotInstalled : State::Lost,
         fmt::format("{} did not start: {}", name_, how));
  } else {
    lose(State::Lost, fmt::format("lost {}: {}", name_, how));
  }
}

void Channel::listen() {
  std::string bytes;
  for (int silent_waits = 0; !is_over();) {
    const std::size_t before = bytes.size();
    if (!process_.output.read_some(bytes, kReadWait)) {
      note_exit();
      return;
    }
    silent_waits = bytes.size() == before ? silent_waits + 1 : 0;
    read_errors();
    if (state() == State::Starting) take_handshake(bytes);
    if (state() == State::Open) take_frames(bytes);
    if (silent_waits > (state() == State::Starting ? kMostWaitsToStart : kMostSilentWaits)) {
      lose(State::Lost, fmt::format("lost {}: it has been silent for {} s", name_,
                                    silent_waits * kReadWait.count() / 1000));
    }
  }
}

Result<std::string> Channel::call(std::string_view operation, std::string_view arguments,
                                  const Control& control, const Timeouts& timeouts) {
  const auto deadline =
      std::chrono::steady_clock::now() + (timeouts.total > 0ms ? timeouts.total : 24h * 365);
  std::unique_lock lock(mutex_);
  const std::uint32_t id = ++last_id_;
  Pending& pending = pending_[id];
  bool sent = false;
  const auto finished = [&] { return pending.outcome || state_ > State::Open; };
  const auto has_news = [&] {
    return finished() || !pending.stages.empty() || (!sent && state_ == State::Open);
  };
  while (changed_.wait_until(lock, control.stop, deadline, has_news) && !control.stop.stop_requested()) {
    if (!pending.stages.empty()) {
      const std::string stage = std::move(pending.stages.front());
      pending.stages.pop_front();
      lock.unlock();
      if (control.progress) control.progress(stage);
      lock.lock();
    } else if (finished()) {
      break;
    } else {
      frames_->send({Frame::Kind::Request, id, fmt::format("{}\n{}", operation, arguments)});
      sent = true;
    }
  }
  if (sent && !finished()) {
    frames_->send({Frame::Kind::Cancel, id, ""});
    if (timeouts.after_cancel > 0ms && !changed_.wait_for(lock, timeouts.after_cancel, finished)) {
      state_ = State::Lost;
      why_lost_ = name_ + " did not stop when it was asked to";
    }
  }
  std::optional<Result<std::string>> outcome = std::move(pending.outcome);
  pending_.erase(id);
  if (outcome) return std::move(*outcome);
  if (control.stop.stop_requested()) return fail(FailureKind::Cancelled, "cancelled");
  if (state_ > State::Open) return fail(FailureKind::Internal, why_lost_);
  return fail(FailureKind::Internal,
              fmt::format("{} gave no answer within {} s", name_, timeouts.total.count() / 1000));
}

}  // namespace tilewright
