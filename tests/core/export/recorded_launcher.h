#pragma once

// Builds an exported launcher against a runtime that only records, and holds its launches to ir::plan_call.

#include <array>
#include <cstdint>
#include <vector>

#include "core/export/nvcc_test.h"
#include "ir/call.h"

namespace tilewright {

struct MockGpu {
  int device = 0;  ///< A launcher remembers what it has learnt of each.
  int sm = 90;
  int shared_bytes = 232448;
  int stand_ins = 0;  ///< That many of the next kernels that are asked about were compiled as stand-ins.
};

inline constexpr int kInvalidValue = 1;
inline constexpr int kNoKernelImage = 209;

struct Addresses {
  std::array<std::int64_t, 4> tensors{0x1000000, 0x2000000, 0x3000000, 0x4000000};
  std::int64_t workspace = 0x9000000;
};

struct RecordedCall {
  int error = 0;
  int program = -1;          ///< Whose kernels were launched, if any were.
  std::vector<bool> bit_85;  ///< Of each tensor map that was passed. The mock driver always sets it.
};

class Launcher : public NvccTest {
 protected:
  /// The programs' first kernels must differ in their block or shared memory, or take no call in common.
  void build(std::vector<ScheduledProgram> programs);

  RecordedCall call(const ir::Arguments& arguments, const Addresses& addresses = {});
  RecordedCall call_at(const Sizes& sizes, const Addresses& addresses = {});

  MockGpu& gpu();
  void* symbol(const char* name);

  std::vector<ScheduledProgram> programs_;

 private:
  void* library_ = nullptr;
};

}  // namespace tilewright
