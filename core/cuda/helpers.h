#pragma once

// The device functions that kernels call: each is one instruction, mostly as inline PTX.

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/instruction.h"
#include "target/target.h"

namespace tilewright::cuda {

/// Collects the helpers that a program uses. Each function returns the name to call.
class Helpers {
 public:
  explicit Helpers(const Target& target) : target_(target) {}

  /// One of resources/device/helpers.cuh, or a conversion: from_TYPE, to_TYPE or pack_TYPE.
  std::string use(std::string_view name);

  // Those whose text depends on the instruction.
  std::string use(const ir::TmaLoad& load);
  std::string use(const ir::TmaStore& store);
  std::string use(const ir::TmaPrefetch& prefetch);
  std::string use(const ir::LoadMatrix& load);
  std::string use(const ir::StoreMatrix& store);
  std::string use(const ir::Mma& mma);
  std::string use(const ir::Wgmma& wgmma);

  /// Their definitions, each after those that it calls.
  [[nodiscard]] std::string text() const;

 private:
  std::string add(std::string name, std::string text);
  std::string define(const std::string& stem, std::string_view parameters, const std::string& assembly);

  const Target& target_;
  std::vector<std::pair<std::string, std::string>> used_;
};

bool is_helper_name(std::string_view name);

}  // namespace tilewright::cuda
