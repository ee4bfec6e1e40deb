#pragma once

// The bodies of frames, in CBOR. A change to any of these types, or to those inside them, needs a new
// kProtocolVersion.

#include <string>
#include <string_view>

#include "check/report.h"
#include "gpu/script.h"
#include "runner/messages.h"

namespace tilewright {

/// What a client asks of a worker.
template <typename Options>
struct Job {
  Request request;
  Options options;
};

/// What a worker asks of the process that holds a card.
struct LoadJob {
  std::string cubin;
  std::vector<gpu::KernelShape> kernels;
};

template <typename Options>
struct CardJob {
  gpu::Script script;
  Options options;
};

/// encoding.cpp lists the types.
template <typename Message>
std::string encode(const Message& message);

template <typename Message>
Result<Message> decode(std::string_view bytes);

}  // namespace tilewright
