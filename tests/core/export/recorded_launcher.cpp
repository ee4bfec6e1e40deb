#include "core/export/recorded_launcher.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "export/launcher.h"

namespace tilewright {
namespace {

using std::int64_t;

template <typename T>
int64_t read_as(const void* bytes, std::size_t index = 0) {
  T value{};
  std::memcpy(&value, static_cast<const char*>(bytes) + (index * sizeof value), sizeof value);
  return value;
}

/// Finds whose plan a call follows, and checks each launch against it as it is made.
struct Recorder {
  const std::vector<ScheduledProgram>& programs;
  const ir::Arguments& arguments;
  Addresses addresses;
  RecordedCall recorded{};
  ir::Call call{};
  int64_t workspace_offset = 0;
  std::size_t launched = 0;

  [[nodiscard]] const ir::Program& program() const { return programs[recorded.program].program; }

  void identify(const unsigned* block, int64_t shared) {
    for (const ScheduledProgram& entry : programs) {
      const std::vector<ir::Kernel>& kernels = entry.program.kernels;
      const Result<ir::Call> planned = ir::plan_call(
          entry.program, arguments, [&](int kernel) { return kernels[kernel].cluster > 1 ? 7 : 30; });
      if (!planned || planned->launches.empty()) continue;
      const ir::Kernel& first = kernels[planned->launches[0].kernel];
      if (first.shared_bytes != shared || !std::equal(block, block + 3, first.block.begin())) continue;
      recorded.program = static_cast<int>(&entry - programs.data());
      call = *planned;
      workspace_offset =
          exporting::shared_zeroed_bytes(programs) - exporting::shared_zeroed_bytes({&entry, 1});
    }
  }

  [[nodiscard]] int64_t address_of(const ir::Buffer& buffer) const {
    const ir::Plan& plan = program().plan;
    for (const ir::Scratch& scratch : plan.scratch) {
      if (scratch.buffer != buffer) continue;
      return addresses.workspace + workspace_offset + ir::evaluate(scratch.offset, call.bindings);
    }
    const auto tensor = std::ranges::find(plan.tensors, buffer, &ir::TensorArgument::buffer);
    const int index = static_cast<int>(tensor - plan.tensors.begin());
    if (ir::span_of(program().workload, arguments, index) > 0) {
      EXPECT_EQ(addresses.tensors.at(index) % tensor->alignment, 0);
    }
    return addresses.tensors.at(index);
  }

  void check_map(const ir::TensorMap& map, const void* bytes) {
    recorded.bit_85.push_back((read_as<int64_t>(bytes, 1) >> 21 & 1) != 0);
    const auto value = [&](const ir::Expr& expr) { return ir::evaluate(expr, call.bindings); };
    if (std::ranges::count(map.extents, 0, value) > 0) return;
    EXPECT_EQ(read_as<int64_t>(bytes), address_of(map.buffer));
    for (std::size_t i = 0; i < map.extents.size(); ++i)
      EXPECT_EQ(read_as<int64_t>(bytes, 2 + i), value(map.extents[i]));
    for (std::size_t i = 0; i < map.strides.size(); ++i) {
      EXPECT_EQ(read_as<int64_t>(bytes, 6 + i), value(map.strides[i]));
      EXPECT_EQ(value(map.strides[i]) % 16, 0);
    }
  }

  void check_launch(const unsigned* grid, const unsigned* block, std::size_t shared, bool overlaps,
                    void** values) {
    if (launched == 0) identify(block, static_cast<int64_t>(shared));
    ASSERT_LT(launched, call.launches.size()) << "no plan that takes this call has such a launch";
    const ir::Launch& launch = call.launches[launched++];
    const ir::Kernel& kernel = program().kernels[launch.kernel];
    ASSERT_THAT(launch.grid, testing::ElementsAreArray(grid, 3));
    ASSERT_THAT(kernel.block, testing::ElementsAreArray(block, 3));
    ASSERT_EQ(shared, kernel.shared_bytes);
    EXPECT_EQ(overlaps, kernel.overlaps_predecessor);
    for (const ir::Parameter& parameter : kernel.parameters) {
      const void* bytes = *values++;
      if (parameter.buffer) {
        EXPECT_EQ(read_as<int64_t>(bytes), address_of(parameter.buffer));
      } else if (parameter.tensor_map >= 0) {
        check_map(program().plan.tensor_maps[parameter.tensor_map], bytes);
      } else {
        EXPECT_EQ(parameter.var->range.fits_32_bits() ? read_as<int>(bytes) : read_as<int64_t>(bytes),
                  ir::evaluate(parameter.var, launch.integers));
      }
    }
  }
};

Recorder* current_recorder = nullptr;

}  // namespace

void Launcher::build(std::vector<ScheduledProgram> programs) {
  programs_ = std::move(programs);
  std::string wraps;
  for (const char* name : {"LaunchKernelExC", "FuncGetAttributes", "FuncSetAttribute", "GetDevice",
                           "DeviceGetAttribute", "OccupancyMaxActiveClusters",
                           "OccupancyMaxActiveBlocksPerMultiprocessor", "GetDriverEntryPointByVersion"}) {
    wraps += fmt::format("{}--wrap=cuda{}", wraps.empty() ? "-Xlinker=" : ",", name);
  }
  // Nothing runs on a GPU, so the kernels are compiled no further than to PTX.
  ASSERT_NO_FATAL_FAILURE(
      run_nvcc(export_cuda(programs_, "gemm").value() + text_at("tests/core/export/recorder.cu"),
               {"-gencode=arch=compute_90a,code=compute_90a", "-shared", "-Xcompiler=-fPIC", wraps}));
  library_ = ::dlopen((folder_ / "gemm").c_str(), RTLD_NOW);
  ASSERT_NE(library_, nullptr) << ::dlerror();
  gpu() = {};
  using Hook = void (*)(const unsigned*, const unsigned*, std::size_t, bool, void**);
  *static_cast<Hook*>(::dlsym(library_, "on_launch")) = [](auto... launch) {
    current_recorder->check_launch(launch...);
  };
}

MockGpu& Launcher::gpu() { return *static_cast<MockGpu*>(symbol("mock_gpu")); }

void* Launcher::symbol(const char* name) { return ::dlsym(library_, name); }

RecordedCall Launcher::call(const ir::Arguments& arguments, const Addresses& addresses) {
  SCOPED_TRACE(testing::PrintToString(arguments.sizes.values) + testing::PrintToString(arguments.strides));
  // Pointers and sizes are all passed as 64-bit words, so one type serves every launcher without scalars.
  const std::vector<Tensor>& tensors = programs_[0].program.workload.tensors;
  std::vector<int64_t> w(addresses.tensors.begin(), addresses.tensors.begin() + std::ssize(tensors));
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].strided) w.insert(w.end(), arguments.strides[i].begin(), arguments.strides[i].end() - 1);
  }
  const auto [b, m, n, k] = arguments.sizes.values;
  w.insert(w.end(), {b, m, n, k, addresses.workspace});
  w.resize(13);
  using W = int64_t;
  const auto launcher =
      reinterpret_cast<int (*)(W, W, W, W, W, W, W, W, W, W, W, W, W)>(::dlsym(library_, "gemm"));
  const auto workspace_bytes = reinterpret_cast<W (*)(W, W, W, W)>(::dlsym(library_, "gemm_workspace_bytes"));

  Recorder recorder{programs_, arguments, addresses};
  current_recorder = &recorder;
  const int error = launcher(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12]);
  current_recorder = nullptr;
  recorder.recorded.error = error;
  EXPECT_EQ(recorder.launched, recorder.call.launches.size());
  EXPECT_EQ(recorder.launched > 0, error == 0 && b > 0 && m > 0 && n > 0);
  if (recorder.call.workspace_bytes > 0) {
    EXPECT_GE(workspace_bytes(b, m, n, k), recorder.workspace_offset + recorder.call.workspace_bytes);
  }
  return recorder.recorded;
}

RecordedCall Launcher::call_at(const Sizes& sizes, const Addresses& addresses) {
  return call(ir::sample_arguments(programs_[0].program.workload, sizes), addresses);
}

}  // namespace tilewright
