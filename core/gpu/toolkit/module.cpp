#include "gpu/toolkit/module.h"

#include <fmt/core.h>

#include <bit>

#include "check/trial.h"
#include "gpu/toolkit/tensor_map.h"

namespace tilewright::gpu {
namespace {

using Kind = Operand::Kind;

CUlaunchConfig configure(const KernelShape& shape, const std::array<std::int64_t, 3>& grid) {
  CUlaunchConfig config{};
  std::tie(config.gridDimX, config.gridDimY, config.gridDimZ) = std::tuple_cat(grid);
  std::tie(config.blockDimX, config.blockDimY, config.blockDimZ) = std::tuple_cat(shape.block);
  config.sharedMemBytes = shape.shared_bytes;
  return config;
}

/// An argument's bits. The host is little-endian, so a narrow one lies at the start of them.
std::uint64_t bits_of(const Operand& operand, const Buffers& buffers) {
  switch (operand.kind) {
    case Kind::Tensor: return buffers.tensors[operand.value];
    case Kind::Workspace: return buffers.workspace + operand.value;
    case Kind::Scalar: return std::bit_cast<std::uint32_t>(buffers.scalars[operand.value]);
    default: return operand.value;
  }
}

}  // namespace

Module::Module(Card card, const std::string& cubin, std::vector<KernelShape> shapes)
    : card_(std::move(card)), shapes_(std::move(shapes)) {
  CUmodule module = nullptr;
  TW_CU(cuModuleLoadData, &module, cubin.data());
  module_ = TW_OWN(driver, cuModuleUnload, module);
  CUdevice device = 0;
  TW_CU(cuDeviceGet, &device, card_.index);
  const int limit = attribute_of(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  for (const KernelShape& shape : shapes_) {
    if (shape.shared_bytes > limit) {
      throw Error(FailureKind::Missing,
                  fmt::format("the kernel needs {} B of shared memory, and the {} gives a block {} B",
                              with_commas(shape.shared_bytes), card_.name, with_commas(limit)));
    }
    CUfunction& function = functions_.emplace_back();
    TW_CU(cuModuleGetFunction, &function, module, shape.symbol.c_str());
    TW_CU(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shape.shared_bytes);
  }
}

std::vector<std::int64_t> Module::residency() const {
  std::vector<std::int64_t> counts;
  for (std::size_t i = 0; i < shapes_.size(); ++i) {
    const KernelShape& shape = shapes_[i];
    int count = 0;
    if (shape.cluster > 1) {
      const CUlaunchConfig config = configure(shape, {shape.cluster, 1, 1});
      TW_CU(cuOccupancyMaxActiveClusters, &count, functions_[i], &config);
    } else {
      TW_CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &count, functions_[i],
            shape.block[0] * shape.block[1] * shape.block[2], shape.shared_bytes);
      count *= card_.multiprocessors;
    }
    counts.push_back(count);
  }
  return counts;
}

void Module::enqueue(const Script& script, const Buffers& buffers, CUstream stream) const {
  const int sm = (10 * card_.major) + card_.minor;
  std::vector<CUtensorMap> maps;
  maps.reserve(script.tensor_maps.size());
  for (const auto& [address, shape] : script.tensor_maps) {
    check_driver(encode_tensor_map(TW_FUNCTION(driver, cuTensorMapEncodeTiled), sm, shape,
                                   reinterpret_cast<void*>(bits_of(address, buffers)), &maps.emplace_back()),
                 "cuTensorMapEncodeTiled");
  }

  for (const ScriptedLaunch& launch : script.launches) {
    std::vector<std::uint64_t> values(launch.operands.size());
    std::vector<void*> arguments;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Operand& operand = launch.operands[i];
      values[i] = bits_of(operand, buffers);
      arguments.push_back(operand.kind == Kind::TensorMap ? static_cast<void*>(&maps[operand.value])
                                                          : &values[i]);
    }
    const KernelShape& shape = shapes_[launch.kernel];
    CUlaunchAttribute overlap{};
    overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    overlap.value.programmaticStreamSerializationAllowed = 1;
    CUlaunchConfig config = configure(shape, launch.grid);
    config.hStream = stream;
    config.attrs = &overlap;
    config.numAttrs = shape.overlaps_predecessor ? 1 : 0;
    TW_CU(cuLaunchKernelEx, &config, functions_[launch.kernel], arguments.data(), nullptr);
  }
}

void Module::launch(std::int64_t blocks, void** arguments, CUstream stream) const {
  CUlaunchConfig config = configure(shapes_.front(), {blocks, 1, 1});
  config.hStream = stream;
  TW_CU(cuLaunchKernelEx, &config, functions_.front(), arguments, nullptr);
}

Memory make_workspace(const Context& context, const Script& script) {
  Memory workspace = context.guarded(script.workspace_bytes);
  context.set_bytes(workspace.address(), script.workspace_bytes, static_cast<unsigned char>(check::kPoison));
  context.set_bytes(workspace.address(), script.zeroed_bytes, 0);
  return workspace;
}

}  // namespace tilewright::gpu
