// What lowering derives, beyond a right result: the instructions that make a kernel fast, and text that
// compiles.

#include <gmock/gmock.h>

#include <filesystem>

#include "compiler/files.h"
#include "cuda/emit.h"
#include "generator/simulation.h"
#include "lower/lower.h"

namespace tilewright {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

ir::Program program_of(const std::string& text, const Overrides& overrides = {}) {
  return lower(read_schedule(text, overrides).value(), default_target()).value().program;
}

std::string kernels_of(const std::string& text, const Overrides& overrides = {}) {
  const std::string source = emit_cuda(program_of(text, overrides)).listing.text;
  return source.substr(source.find("extern \"C\""));
}

std::string builtin(const std::string& name) { return sample("builtin/" + name); }

TEST(Lowering, GuardsOnlyWhatCanOverrun) {
  EXPECT_THAT(kernels_of(sample("dynamic_m")), HasSubstr("if (mo * 32 + 31 < m)"));
  std::string promised = sample("dynamic_m");
  promised.insert(promised.find("dynamic\n") + 7, " multiple 32");
  EXPECT_THAT(kernels_of(promised), Not(HasSubstr("< m")));
}

TEST(Lowering, ATileHasNoCopiesForAFusedLoopThatDoesNotMoveIt) {
  const auto shared_bytes = [](std::int64_t m, std::int64_t n, std::int64_t k) {
    const std::string text = contents_of("tests/cases/fused_unit_rows.tw");
    return program_of(text, {.sizes = {{std::nullopt, m, n, k}}}).kernels.front().shared_bytes;
  };
  EXPECT_EQ(shared_bytes(1, 1024, 4096), 8192);
  EXPECT_EQ(shared_bytes(1, 4096, 11008), 22016);
  // A block's 16 results lie in one row if 16 divides n, and otherwise may not.
  EXPECT_EQ(shared_bytes(3, 1024, 4096), 8192);
  EXPECT_EQ(shared_bytes(3, 1000, 4096), 16 * 8192);
}

const std::string kSmall = R"(tensor A[m, k] f16
tensor B[n, k] f16
tensor C[m, n] f32
compute C = A @ B
size m = 40
size n = 8
)";

TEST(Lowering, SeesThatNestedSplitsOfAPromisedMultipleDivide) {
  EXPECT_THAT(
      kernels_of(kSmall + "size k = 64 dynamic multiple 64\nkk, ki = split(k, 16)\nko, ks = split(kk, 4)"),
      Not(HasSubstr("if (")));
}

TEST(Lowering, NarrowsAnAsyncCopyBeforeItGivesUp) {
  const std::string text = kSmall +
                           "size k = 70 dynamic\nko, ki = split(k, 32)\nbind(m, threadIdx.x)\ncache_read(A, "
                           "shared, at=ko, via=async, vector=8)";
  EXPECT_THAT(kernels_of(text), ::testing::AllOf(HasSubstr("copy_async<16>"), HasSubstr("copy_async<4>")));
  EXPECT_EQ(generator::simulation_failure(text), "");
}

TEST(Lowering, RunsAheadThroughLoopsOfOneTripAndAcrossTiles) {
  const std::string text =
      kSmall +
      "size k = 8 dynamic max 8\nko, ks, ki = split(k, 4, 4)\nbind(m, blockIdx.x)\nbind(n, threadIdx.x)\n";
  EXPECT_EQ(
      generator::simulation_failure(text + "cache_read(A, shared, at=ks)\npipeline(ks, 2)\nstream_k(m, ko)"),
      "");
  const std::string across = kSmall +
                             "size k = 8\nbind(m, blockIdx.x)\nbind(n, threadIdx.x)\ncache_read(A, shared, "
                             "at=m, via=tma)\npipeline(m, 3)\n";
  EXPECT_THAT(generator::simulation_failure(across),
              HasSubstr("none can be filled ahead; add persistent(m)"));
  EXPECT_EQ(generator::simulation_failure(across + "persistent(m)"), "");
  EXPECT_EQ(generator::simulation_failure(across + "persistent(m)\nspecialize(m, consumers=1)"), "");
}

TEST(Lowering, LeavesRolledWhatWouldRepeatARingsFillHundredsOfTimes) {
  const auto kernel = [](const std::string& rows) {
    return kernels_of(kSmall + "size k = 4\nmo, mi = split(m, " + rows +
                      ")\nreorder(k, mi, n)\ncache_read(B, local, at=n)\npipeline(n, 2)");
  };
  const auto is_unrolled =
      ::testing::ContainsRegex(R"(#pragma unroll\s+for \(int mi = 0;[^(]*\(int n = [^(]*\(next_)");
  EXPECT_THAT(kernel("8"), is_unrolled);
  EXPECT_THAT(kernel("40"), Not(is_unrolled));
}

TEST(Lowering, ChunksAColumnMajorC) {
  std::string text = sample("hopper_persistent");
  text.replace(text.find("C[m, n]"), 7, "C[n, m]");
  EXPECT_THAT(kernels_of(text), HasSubstr("each warp sends 64 × 16 at a time"));
  EXPECT_EQ(generator::simulation_failure(text, default_target(), {.sizes = {{std::nullopt, 264, 280, 72}}}),
            "");
}

TEST(Lowering, ShiftsTheLastTileByWhole16BytesAlongRows) {
  const auto kernel = [](const char* layout) {
    return kernels_of(builtin("hopper_cooperative"), {.sizes = {{1, 601, 601, 64}}, .layout = layout});
  };
  EXPECT_THAT(kernel("nt"), ::testing::ContainsRegex("m_start = min\\(.*, 473\\)"));
  EXPECT_THAT(kernel("tt"), ::testing::ContainsRegex("m_start = min\\(.*, 480\\)"));
  EXPECT_THAT(kernel("nt"), ::testing::ContainsRegex("n_start = min\\(.*, 352\\)"));
  EXPECT_THAT(kernels_of(builtin("hopper_cooperative")), Not(HasSubstr("m_start")));
}

TEST(Lowering, MulticastsWhatTheClusterShares) {
  const std::string kernel = kernels_of(sample("hopper_persistent"));
  EXPECT_THAT(kernel, HasSubstr("tma_load_2d(&As["));
  EXPECT_THAT(kernel, ::testing::ContainsRegex("tma_load_2d_multicast\\(\\s*&Bs"));
}

TEST(Lowering, AwaitsTheClustersLastReleasesBeforeItEnds) {
  for (const char* roles : {"0", "1"}) {
    EXPECT_THAT(kernels_of(sample("hopper_persistent"), {.knobs = {{"warp_roles", roles}}}),
                HasSubstr("for (int last = 0; last < 4;"));
  }
  EXPECT_THAT(kernels_of(sample("hopper_persistent"), {.knobs = {{"blocks", "1"}}}),
              Not(HasSubstr("int last")));
}

TEST(Lowering, ReusesTheRingForTheOutputUnlessPersistent) {
  const auto bytes = [](const char* resident) {
    return program_of(sample("hopper_persistent"), {.knobs = {{"resident", resident}}})
        .kernels[0]
        .shared_bytes;
  };
  EXPECT_EQ(bytes("0"), (4 * 49152) + 64);
  EXPECT_EQ(bytes("1"), (4 * 49152) + 32768 + 64);
}

TEST(Lowering, ReadsFragmentsWithLdmatrixInEveryLayout) {
  EXPECT_THAT(kernels_of(sample("ampere_mma"), {.layout = "nt"}),
              ::testing::ContainsRegex("ldmatrix_x4\\(\\s*&Br"));
  EXPECT_THAT(kernels_of(sample("ampere_mma"), {.layout = "tn"}), HasSubstr("ldmatrix_x4_transposed("));
}

TEST(Lowering, WidensIndicesOnlyPast31Bits) {
  const auto kernel = [](std::int64_t m) {
    return kernels_of(sample("two_level_reduction"), {.sizes = {{std::nullopt, m}}});
  };
  EXPECT_THAT(kernel(1 << 20), Not(HasSubstr("long long")));
  EXPECT_THAT(kernel(1 << 22), HasSubstr("(long long)mo"));
}

TEST(Lowering, KeepsEveryNameAnIdentifierOfItsOwn) {
  const std::string kernel = kernels_of(R"(tensor A[m, k] f32
tensor B[k, n] f32
tensor C[m, n] f32
compute C = A @ B
size m = 8
size n = 8
size k = 8
float, acc = split(m, 4)
EOF, copy = split(n, 4)
)");
  for (const char* name : {"int float_ ", "int acc ", "int EOF_ ", "int copy_ ", "float acc_2["})
    EXPECT_THAT(kernel, HasSubstr(name));
}

TEST(Lowering, TracesThePassesUpToARefusal) {
  const auto trace = [](const char* stages) {
    return trace_passes(read_schedule(sample("hopper_persistent"), {.knobs = {{"stages", stages}}}).value(),
                        default_target());
  };
  EXPECT_EQ(trace("4").back().name, "finish");
  EXPECT_EQ(trace("5").back().name, "select instructions");
}

TEST(BuiltIns, AreRightAsWritten) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator("samples/builtin")) {
    EXPECT_EQ(generator::simulation_failure(contents_of(entry.path())), "") << entry.path();
    ++files;
  }
  EXPECT_GE(files, 10);
}

TEST(Lowering, StagesTheEpiloguesInputsByTmaWhereTheirRowsAllow) {
  const std::string text = contents_of("tests/cases/staged_inputs_in_turn.tw");
  EXPECT_THAT(kernels_of(text), testing::AllOf(HasSubstr("of R by TMA"), HasSubstr("of bias by TMA"),
                                               HasSubstr("from_f16(R_tile_held[7])")));
  std::string odd_rows = text;
  odd_rows.replace(odd_rows.find("R[m, n]"), 7, "R[n, m]");
  EXPECT_THAT(kernels_of(odd_rows), HasSubstr("128 threads copy 192 × 64 of R"));
  std::string scaled = text;
  scaled.replace(scaled.find("+ R"), 3, "+ beta * R\nscalar beta = 0");
  EXPECT_THAT(kernels_of(scaled), Not(HasSubstr("R_tile")));
}

TEST(Lowering, TwoConsumerGroupsShareAStagedTile) {
  const ir::Program program = program_of(contents_of("tests/cases/staged_inputs_in_turn.tw"));
  std::int64_t elements = 0;
  for (const ir::SharedPlacement& placed : program.kernels.front().shared)
    elements += placed.buffer->name == "R_tile" ? placed.buffer->count : 0;
  EXPECT_EQ(elements, 64 * 192);
}

TEST(BuiltIns, RepackWhatTmaCannotRead) {
  const Overrides odd{.sizes = {{std::nullopt, 300, 301, 133}}};
  EXPECT_EQ(program_of(builtin("hopper_cooperative")).kernels.size(), 1);
  EXPECT_EQ(program_of(builtin("hopper_cooperative"), odd).kernels.size(), 2);
  EXPECT_EQ(generator::simulation_failure(builtin("hopper_cooperative"), default_target(), odd), "");
}

TEST(BuiltIns, OverlapOnlyTheirOwnKernelsUnlessAsked) {
  const auto overlaps = [](const char* name, Overrides overrides, int overlap) {
    overrides.knobs["overlap"] = std::to_string(overlap);
    std::vector<bool> early;
    for (const ir::Kernel& kernel : program_of(builtin(name), overrides).kernels)
      early.push_back(kernel.overlaps_predecessor);
    return early;
  };
  const Overrides odd{.sizes = {{std::nullopt, 128, 128, 32767}}};
  EXPECT_EQ(overlaps("hopper_cooperative", {}, 0), std::vector{false});
  EXPECT_EQ(overlaps("hopper_cooperative", {}, 1), std::vector{true});
  EXPECT_EQ(overlaps("hopper_split_k", odd, 0), (std::vector{false, true, true}));
  EXPECT_EQ(overlaps("hopper_split_k", odd, 1), (std::vector{true, true, true}));
}

TEST(BuiltIns, MmaFedByTmaIsRightWithAndWithoutWgmmaAtHand) {
  for (const char* arch : {"sm_120", "sm_90a"}) {
    for (const Overrides& overrides :
         {Overrides{.sizes = {{1, 200, 136, 203}}, .layout = "nn"},
          {.sizes = {{2, 130, 264, 72}}, .knobs = {{"resident", "1"}, {"stages", "2"}}, .sm_count = 2},
          {.sizes = {{1, 100, 72, 1032}},
           .knobs = {{"fill", "1"}},
           .type = DataType::TF32,
           .layout = "tn"}}) {
      EXPECT_EQ(generator::simulation_failure(builtin("tma_mma"), *find_target(arch), overrides), "") << arch;
    }
  }
}

TEST(BuiltIns, ZigzagAcrossTilesOfARaggedProblem) {
  const Overrides overrides{
      .sizes = {{5, 300, 700, 21}},
      .knobs = {
          {"turning", "1"}, {"resident", "1"}, {"m_warps", "2"}, {"m_patches", "1"}, {"n_patches", "1"}}};
  EXPECT_EQ(generator::simulation_failure(builtin("register_tiles"), default_target(), overrides), "");
}

}  // namespace
}  // namespace tilewright
