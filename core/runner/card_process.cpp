#include "runner/card_process.h"

#include <fmt/core.h>

#include <cmath>
#include <future>
#include <utility>

#include "gpu/session.h"
#include "runner/server.h"

namespace tilewright {
namespace {

using namespace std::chrono_literals;

/// A cancelled operation that ends this soon spares the next one a fresh start.
constexpr std::chrono::milliseconds kCancelGrace = 1s;

/// The child times its kernels out itself; this is for a child that is stuck in the driver.
std::chrono::milliseconds driver_timeout(double timeout_seconds) {
  return 5min + std::chrono::seconds(std::lround(std::min(30 * timeout_seconds, 1e6)));
}

}  // namespace

void serve_card(int card) {
  const auto opened = std::async(std::launch::async, gpu::Session::open, card).share();
  const auto on_session = [&opened](auto work) {
    return [&opened, work](const auto& job, const Control&) {
      return opened.get().and_then(
          [&](const std::unique_ptr<gpu::Session>& session) { return work(*session, job); });
    };
  };
  serve(
      {{"load", handler_of<LoadJob>(on_session([](gpu::Session& session, const LoadJob& job) {
          return session.load(job.cubin, job.kernels);
        }))},
       {"check", handler_of<CardJob<CheckSettings>>(on_session([](gpu::Session& session, const auto& job) {
          return session.check(job.script, {job.options.seed, job.options.infinities});
        }))},
       {"time", handler_of<CardJob<BenchOptions>>(on_session([](gpu::Session& session, const auto& job) {
          return session.time(job.script, job.options);
        }))},
       {"stamps", handler_of<gpu::Script>(on_session([](gpu::Session& session, const gpu::Script& script) {
          return session.stamps(script);
        }))},
       {"profile", handler_of<CardJob<ProfileOptions>>(on_session([](gpu::Session& session, const auto& job) {
          return session.profile(job.script, job.options.cublas);
        }))}});
}

Result<std::shared_ptr<Channel>> CardProcess::connect() {
  const std::scoped_lock lock(mutex_);
  if (closed_) return fail(FailureKind::Cancelled, "cancelled");
  if (channel_) return channel_;
  // The link still leads to this very build after its file has been replaced.
  return Process::start({"/proc/self/exe", "worker", "--card", std::to_string(card_)})
      .map([&](Process&& process) {
        channel_ = std::make_shared<Channel>(std::move(process),
                                             fmt::format("the process that holds GPU {}", card_));
        return channel_;
      });
}

void CardProcess::start() { std::ignore = connect(); }

void CardProcess::discard() {
  const std::scoped_lock lock(mutex_);
  if (channel_) channel_->close();
  channel_.reset();
}

void CardProcess::close() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  discard();
}

void CardProcess::prepare_for_timing() {
  if (std::exchange(profiled_, false)) discard();
}

template <typename Answer>
Result<Answer> CardProcess::ask(std::string_view operation, const std::string& job, double timeout_seconds,
                                const std::stop_token& stop) {
  const Result<std::shared_ptr<Channel>> channel = connect();
  if (!channel) return tl::unexpected(channel.error());
  const Result<std::string> answer =
      (*channel)->call(operation, job, {stop}, {kCancelGrace, driver_timeout(timeout_seconds)});
  const bool sound =
      answer || answer.error().kind == FailureKind::Refused || answer.error().kind == FailureKind::Cancelled;
  if (!sound || (*channel)->is_over()) discard();
  return answer.and_then(decode<Answer>);
}

Result<std::vector<std::int64_t>> CardProcess::load(const LoadJob& job, const std::stop_token& stop) {
  // A process that died while idle is no reason for this kernel to fail.
  if (const auto channel = connect(); channel && (*channel)->is_over()) discard();
  return ask<std::vector<std::int64_t>>("load", encode(job), 0, stop);
}

Result<check::CheckReport> CardProcess::check(const CardJob<CheckSettings>& job,
                                              const std::stop_token& stop) {
  return ask<check::CheckReport>("check", encode(job), job.script.timeout_seconds, stop);
}

Result<gpu::Comparison> CardProcess::time(const CardJob<BenchOptions>& job, const std::stop_token& stop) {
  return ask<gpu::Comparison>("time", encode(job), job.script.timeout_seconds, stop);
}

Result<std::vector<std::uint32_t>> CardProcess::stamps(const gpu::Script& script,
                                                       const std::stop_token& stop) {
  return ask<std::vector<std::uint32_t>>("stamps", encode(script), script.timeout_seconds, stop);
}

Result<gpu::Profile> CardProcess::profile(const CardJob<ProfileOptions>& job, const std::stop_token& stop) {
  Result<gpu::Profile> profile = ask<gpu::Profile>("profile", encode(job), job.script.timeout_seconds, stop);
  profiled_ = true;
  return profile;
}

}  // namespace tilewright
