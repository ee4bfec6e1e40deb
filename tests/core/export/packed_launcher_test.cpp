// A launcher whose kernels read packed constants: what it launches, and on which memory.

#include "export/packed_launcher.h"

#include <cstring>

#include "core/export/recorded_launcher.h"
#include "ir/packing_rules.h"

namespace tilewright {
namespace {

using std::int64_t;
using ::testing::HasSubstr;

std::string scaled_weights(std::string_view steps) {
  return "tensor A[m, k] f32\ntensor B[n, k] i8 constant\ntensor C[m, n] f32\ntensor s[n, k/32] f16 "
         "constant\n"
         "compute C = A @ (B * s)\nsize m = 4 dynamic\nsize n = 20\nsize k = 64\n"
         "bind(m, blockIdx.x)\nbind(n, threadIdx.x)\n" +
         std::string(steps);
}

/// The pointers that a kernel was given: a tensor and its copy, or A, B, C and s.
std::vector<std::vector<int64_t>> launched_pointers;

void record_pointers(const unsigned* /*grid*/, const unsigned* block, std::size_t /*shared*/,
                     bool /*overlaps*/, void** arguments) {
  const bool packs = block[0] == packing_rules::kThreads;
  for (int64_t& pointer : launched_pointers.emplace_back(packs ? 2 : 4))
    std::memcpy(&pointer, (arguments++)[packs ? 1 : 0], sizeof pointer);
}

TEST_F(Launcher, PacksInEachCallUnlessItIsGivenTheCopies) {
  ASSERT_NO_FATAL_FAILURE(build(with_fallback({scheduled(scaled_weights("pack_constants()\n"))})));
  *static_cast<decltype(&record_pointers)*>(symbol("on_launch")) = record_pointers;
  using W = int64_t;
  using Pointers = std::vector<std::vector<W>>;
  constexpr W kA = 0x1000, kB = 0x2000, kC = 0x3000, kS = 0x4000,
              kWorkspace = 0x10000;  // NOLINT(*-isolate-*)
  const auto launches = [&](const char* name, W k, W workspace, int error = 0) {
    launched_pointers.clear();
    const auto launcher = reinterpret_cast<int (*)(W, W, W, W, W, W, W, W, W, W)>(symbol(name));
    EXPECT_EQ(launcher(kA, kB, kC, kS, 1, 4, 20, k, workspace, 0), error) << name;
    return launched_pointers;
  };
  const auto packed_bytes = reinterpret_cast<W (*)(int, W, W, W, W)>(symbol("gemm_packed_bytes"));
  const auto workspace_bytes = [&](const char* name, W k) {
    return reinterpret_cast<W (*)(W, W, W, W)>(symbol(name))(1, 4, 20, k);
  };

  // Only the scales need a copy: 2 rows of 24.
  EXPECT_EQ(packed_bytes(kTensorB, 1, 0, 20, 64), 0);
  EXPECT_EQ(packed_bytes(3, 1, 0, 20, 64), 96);
  EXPECT_EQ(packed_bytes(3, 1, 0, -20, 64), 0);
  EXPECT_EQ(launches("gemm", 64, kWorkspace),
            (Pointers{{kS, kWorkspace + 256}, {kA, kB, kC, kWorkspace + 256}}));
  EXPECT_EQ(workspace_bytes("gemm_workspace_bytes", 64), 256 + 96);
  EXPECT_EQ(launches("gemm", 64, 0, kInvalidValue), Pointers{});
  EXPECT_EQ(launches("gemm_packed", 64, 0), (Pointers{{kA, kB, kC, kS}}));
  EXPECT_EQ(workspace_bytes("gemm_packed_workspace_bytes", 64), 0);

  // The last resort takes this k, and B's rows grow to 80 bytes.
  EXPECT_EQ(packed_bytes(kTensorB, 1, 0, 20, 65), 20 * 80);
  const W b_copy = kWorkspace + 256;
  const W s_copy = kWorkspace + 2048;
  EXPECT_EQ(launches("gemm", 65, kWorkspace),
            (Pointers{{kB, b_copy}, {kS, s_copy}, {kA, b_copy, kC, s_copy}}));
  EXPECT_GE(workspace_bytes("gemm_workspace_bytes", 65), 2048 + packed_bytes(3, 1, 0, 20, 65));
}

TEST(PackedLauncher, RefusesKernelsThatReadATensorInTwoForms) {
  std::vector programs{scheduled(scaled_weights("pack_constants()\n")), scheduled(scaled_weights(""))};
  programs[1].label = "old.tw";
  EXPECT_THAT(
      export_cuda(programs, "gemm").error().message(),
      HasSubstr("one reads s packed, and another (old.tw) as declared; give it pack_constants() too"));
  EXPECT_THAT(export_header({&programs[1], 1}, "gemm").value(), testing::Not(HasSubstr("gemm_pack")));
}

}  // namespace
}  // namespace tilewright
