#include "runner/server.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "runner/frame.h"

namespace tilewright {
namespace {

Result<std::string> answer(const Handlers& handlers, std::string_view request, const Control& control) {
  const std::string_view operation = request.substr(0, request.find('\n'));
  const auto handler = handlers.find(operation);
  if (handler == handlers.end() || operation == request) {
    return fail(FailureKind::Internal, fmt::format("the worker has no operation '{}'", operation));
  }
  try {
    return handler->second(request.substr(operation.size() + 1), control);
  } catch (const std::bad_alloc&) {
    return fail(FailureKind::Internal, "the worker ran out of memory");
  } catch (const std::exception& error) {
    return fail(FailureKind::Internal, fmt::format("this is a bug in Tilewright: {}", error.what()));
  }
}

class Server {
 public:
  Server(const Handlers& handlers, const Descriptor& output) : handlers_(&handlers), frames_(output) {}

  /// Returns the exit status.
  int read_requests() {
    const Descriptor input(STDIN_FILENO);
    std::string bytes;
    for (int silent_waits = 0; silent_waits < kMostSilentWaits;) {
      const std::size_t before = bytes.size();
      if (!input.read_some(bytes, kReadWait)) return 0;
      silent_waits = bytes.size() == before ? silent_waits + 1 : 0;
      Result<std::optional<Frame>> next;
      while ((next = take_frame(bytes)) && next->has_value()) dispatch(**next);
      if (!next) {
        std::fprintf(stderr, "tilewright worker: %s\n", next.error().message().c_str());
        break;
      }
    }
    return static_cast<int>(FailureKind::Internal);
  }

  void cancel_all() {
    const std::scoped_lock lock(mutex_);
    for (auto& [id, source] : running_) source.request_stop();
  }

 private:
  void dispatch(const Frame& frame) {
    const std::scoped_lock lock(mutex_);
    if (frame.kind == Frame::Kind::Request) {
      std::thread(&Server::run, this, frame, running_[frame.id].get_token()).detach();
    } else if (frame.kind == Frame::Kind::Cancel && running_.contains(frame.id)) {
      running_[frame.id].request_stop();
    }
  }

  void run(const Frame& request, const std::stop_token& stop) {
    const Control control{
        stop, [&](const std::string& stage) { frames_.send({Frame::Kind::Progress, request.id, stage}); }};
    const Result<std::string> result = answer(*handlers_, request.body, control);
    frames_.send(result ? Frame{Frame::Kind::Answer, request.id, *result}
                        : Frame{Frame::Kind::Failure, request.id, encode(result.error())});
    const std::scoped_lock lock(mutex_);
    running_.erase(request.id);
  }

  const Handlers* handlers_;
  FrameWriter frames_;
  std::mutex mutex_;
  std::map<std::uint32_t, std::stop_source> running_;
};

}  // namespace

void serve(const Handlers& handlers, const std::function<void()>& at_end) {
  // Whatever a library prints must not land among the frames.
  const Descriptor output(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  if (!output.write_all(fmt::format("{}{}\n", kHandshakeMark, worker_version()), {})) {
    std::_Exit(static_cast<int>(FailureKind::Internal));
  }
  Server server(handlers, output);
  const int status = server.read_requests();
  server.cancel_all();
  if (at_end) at_end();
  std::_Exit(status);
}

}  // namespace tilewright
