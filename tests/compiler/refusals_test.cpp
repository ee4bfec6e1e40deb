// What lowering refuses, and that the way out which each message offers works.

#include <gmock/gmock.h>

#include "generator/simulation.h"
#include "lower/lower.h"

namespace tilewright {
namespace {

struct Refused {
  const char* name;
  std::string steps;
  const char* message;
  const char* wrong;  ///< Replacing this with `mended` follows the message's advice.
  const char* mended;
  const char* arch = "sm_90a";
};

constexpr std::string_view kProblem = R"(tensor A[m, k] f16
tensor B[n, k] f16
tensor C[m, n] f16
compute C = A @ B
size m = 128 dynamic
size n = 256
size k = 96
)";

const std::string kThreads = R"(mo, no, mi, ni = tile(m, n, 8, 8)
ko, ki = split(k, 8)
bind(mo, blockIdx.x)
bind(no, blockIdx.y)
bind(mi, threadIdx.y)
bind(ni, threadIdx.x)
)";

const std::string kWgmma = R"(mo, mw, mi = split(m, 1, 64)
no, ni = split(n, 256)
ko, ks, ki = split(k, 2, 16)
reorder(mo, no, mw, ko, ks, mi, ni, ki)
bind(mo, blockIdx.x)
bind(mw, warpgroup)
As = cache_read(A, shared, at=ko, via=tma)
Bs = cache_read(B, shared, at=ko, via=tma)
tensorize(mi, ni, ki, wgmma)
)";

const std::string kMma = R"(no, ni = split(n, 8)
ko, ki = split(k, 16)
reorder(to, no, ko, mi, ni, ki)
bind(to, blockIdx.x)
tensorize(mi, ni, ki, mma)
)";

const std::string kNarrowShift = R"(nb, ni = split(n, 3, tail=shift)
no, nt = split(nb, 8)
reorder(m, no, nt, k, ni)
bind(m, blockIdx.x)
bind(no, blockIdx.y)
bind(nt, threadIdx.x)
cache_write(C, shared, via=tma)
)";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::vector<Refused> refusals() {
  return {
      {"WarpsWithoutTensorize", replaced(kThreads, "threadIdx.y", "warp"),
       "mi is bound to warp, which goes with tensorize", "warp", "threadIdx.y"},
      {"ThreadsUnderTensorize", replaced(kWgmma, "warpgroup", "threadIdx.x"),
       "tensorize lays out the threads itself; bind it to warpgroup", "threadIdx.x", "warpgroup"},
      {"LoopInsideAnInstruction", replaced(kWgmma, "ks, mi, ni, ki)", "mi, ni, ki, ks)"),
       "ks stands inside mi; add reorder(ks, mi, ni, ki)", "tensorize", "reorder(ks, mi, ni, ki)\ntensorize"},
      {"SeveralLoopsInsideAnInstruction", replaced(kWgmma, "reorder(mo, no, mw, ko, ks, mi, ni, ki)\n", ""),
       "no, ko, ks stand inside mi; add reorder(no, ko, ks, mi, ni, ki)", "tensorize",
       "reorder(no, ko, ks, mi, ni, ki)\ntensorize"},
      {"SeveralLoopsInsideAVector", "mo, mi = split(m, 4)\nvectorize(mi)\n", "add reorder(n, k, mi)",
       "vectorize", "reorder(n, k, mi)\nvectorize"},
      {"OverrunOfAFusedLoop", "mo, mq = split(m, 24)\nt = fuse(mo, mq)\nto, mi = split(t, 16)\n" + kMma,
       "split off mi before the fuse, and fuse what is left",
       "mo, mq = split(m, 24)\nt = fuse(mo, mq)\nto, mi = split(t, 16)",
       "mo, mq, mi = split(m, 3, 16)\nto = fuse(mo, mq)"},
      {"PipelineAtAnotherBlockLoop",
       kThreads + "persistent(mo)\nAs = cache_read(A, shared, at=no)\npipeline(no, 2)",
       "make no the persistent loop in place of mo", "persistent(mo)", "persistent(no)"},
      {"OccupancyPastTheRegistersToo", kWgmma + "occupancy(20)", "so not 20 blocks of 128; try 3", "(20)",
       "(3)"},
      {"ColumnsOutsideSharedMemory", kWgmma + "Br = cache_read(Bs, local, at=ks)",
       "wgmma reads the operand of its columns, B, from shared memory; drop Br",
       "Br = cache_read(Bs, local, at=ks)", ""},
      {"TooFewRegistersForWgmma", kWgmma + "occupancy(4)",
       "a wgmma 256 wide needs 154 registers a thread, and 512 threads on an SM have 128 each",
       "split(n, 256)", "split(n, 128)"},
      {"TooManyStages", kWgmma + "pipeline(ko, 12)",
       "12 stages need 245,760 B of shared memory (As 49,152, Bs 196,608), over the 232,448 B of sm_90a; try "
       "11",
       "ko, 12", "ko, 11"},
      {"TmaBeforeHopper", kThreads + "As = cache_read(A, shared, at=ko, via=tma)",
       "TMA needs sm_90a or later, and this is for sm_80; use via=async", "tma", "async", "sm_80"},
      {"TmaRowsUnder16Bytes",
       replaced(kThreads, "(k, 8)", "(k, 4)") + "As = cache_read(A, shared, at=ko, via=tma)",
       "does not fall into runs of 8; split k by a multiple of 8", "(k, 4)", "(k, 8)"},
      {"TmaAcrossNarrowShiftedTiles", kNarrowShift,
       "this shifted tile is 3 wide; shift a tile that is a multiple of 8 wide", "(n, 3,", "(n, 24,"},
      {"TmaAcrossNarrowTilesThatNeedNoShift", kNarrowShift, "or drop tail=shift", ", tail=shift", ""},
      {"ClusterBeforeHopper",
       replaced(replaced(kThreads, "no, blockIdx.y", "no, cluster"), "8, 8)", "8, 128)"),
       "make it 1, or bind no to blockIdx.y instead", "no, cluster", "no, blockIdx.y", "sm_80"},
      {"ClusterTooLarge", replaced(kThreads, "no, blockIdx.y", "no, cluster"),
       "a cluster of 32 blocks (no 32) is over the limit of 8", "8, 8)", "8, 32)"},
      {"CacheOfRunTimeSize", "As = cache_read(A, shared, at=n)\nreorder(n, m)\nbind(n, blockIdx.x)\n",
       "As holds all of m, whose extent is known only at run time", "at=n", "at=m"},
      {"AccumulatorsOfRunTimeSize", "reorder(k, m, n)\n",
       "an accumulator for every m, whose extent is known only at run time", "(k, m, n)", "(m, k, n)"},
      {"TooManyAccumulators", "mo, mi = split(m, 32)\nreorder(k, mi, n)\n",
       "each thread needs 8,192 accumulators (mi 32 × n 256), over the limit of 4,096", "reorder",
       "bind(n, threadIdx.x)\nreorder"},
      {"SourceInsideItsReader",
       kThreads + "As = cache_read(A, shared, at=ki)\nAr = cache_read(As, local, at=ko)",
       "Ar reads As, which is filled further in, at ki", "local, at=ko", "local, at=ki"},
      {"OverrunWithinAnInstruction",
       replaced(kWgmma, "ko, ks, ki = split(k, 2, 16)", "ko, kq = split(k, 24)\nks, ki = split(kq, 16)"),
       "kq is 24 long and would end within one instruction", "ko, kq = split(k, 24)\nks, ki = split(kq, 16)",
       "kq, ki = split(k, 16)\nko, ks = split(kq, 2)"},
      {"OccupancyPastTheThreads", replaced(kThreads, "8, 8)", "32, 32)") + "occupancy(3)",
       "so not 3 blocks of 1024; try 2", "occupancy(3)", "occupancy(2)"},
  };
}

using Refusing = ::testing::TestWithParam<Refused>;

TEST_P(Refusing, OffersAWayOutThatWorks) {
  const Refused& refused = GetParam();
  const Target& target = *find_target(refused.arch);
  const std::string failure = generator::simulation_failure(std::string(kProblem) + refused.steps, target);
  EXPECT_THAT(failure, ::testing::StartsWith(std::string(generator::kRefused)));
  EXPECT_THAT(failure, ::testing::HasSubstr(refused.message));
  EXPECT_EQ(generator::simulation_failure(
                std::string(kProblem) + replaced(refused.steps, refused.wrong, refused.mended), target),
            "");
}

INSTANTIATE_TEST_SUITE_P(Lowering, Refusing, ::testing::ValuesIn(refusals()),
                         [](const auto& test) { return std::string(test.param.name); });

std::vector<std::string> errors_of(const std::string& text) {
  const Result<Lowered> lowered = lower(read_schedule(text).value(), default_target());
  std::vector<std::string> messages;
  for (const Diagnostic& error : lowered ? Diagnostics{} : lowered.error().diagnostics)
    messages.push_back(error.message);
  return messages;
}

TEST(Refusals, IndependentErrorsOfDifferentPassesComeTogether) {
  using ::testing::ElementsAre;
  using ::testing::HasSubstr;
  const std::string crowded = replaced(replaced(kThreads, "8, 8)", "64, 64)"), "(k, 8)", "(k, 2048)");
  EXPECT_THAT(errors_of(std::string(kProblem) + crowded + "As = cache_read(A, shared, at=ko)"),
              ElementsAre(HasSubstr("4096 threads"), HasSubstr("262,144 B of shared memory")));
  const std::string steps = kWgmma + "pipeline(ko, 12)\ncache_write(C, shared, via=tma)";
  for (const char* k : {"k = 99", "k = 99 dynamic"}) {
    EXPECT_THAT(
        errors_of(replaced(replaced(std::string(kProblem), "k = 96", k), "n = 256", "n = 250") + steps),
        ElementsAre(HasSubstr("rows of A"), HasSubstr("rows of B"), HasSubstr("12 stages"),
                    HasSubstr("rows of C")));
  }
}

TEST(Refusals, EachLineGetsItsOwnErrorAndNoneFollowsFromAnother) {
  const std::string both = std::string(kProblem) + kThreads + "As = cache_read(A, shared, at=ko, via=tma)\n" +
                           "Bs = cache_read(B, shared, at=ko, via=tma)";
  EXPECT_EQ(lower(read_schedule(both).value(), *find_target("sm_80")).error().diagnostics.size(), 2U);
  EXPECT_THAT(errors_of(std::string(kProblem) + "ko, kt = split(k, 60000)\nbind(kt, threadIdx.x)"),
              ::testing::ElementsAre(::testing::HasSubstr("60000 threads")));
}

TEST(Refusals, TmaNamesTheStrideThatItCannotTake) {
  const auto with_stride = [](const std::string& stride) {
    return errors_of(replaced(std::string(kProblem), "A[m, k] f16", "A[m, k] f16 strided " + stride) + kWgmma)
        .at(0);
  };
  EXPECT_THAT(with_stride("203"), ::testing::HasSubstr("(a stride of 203 makes them 406 B)"));
  EXPECT_THAT(with_stride("1099511627776"), ::testing::HasSubstr("less than 2⁴⁰ bytes apart"));
}

TEST(Refusals, ScratchForSumsGivesWayToTheOutputTile) {
  const std::string steps = R"(mo, mi = split(m, 64)
no, ni = split(n, 128)
ko, kw, ks, ki = split(k, 2, 2, 16)
reorder(mo, no, kw, ko, ks, mi, ni, ki)
t = fuse(mo, no)
bind(t, blockIdx.x)
bind(kw, warpgroup)
tensorize(mi, ni, ki, wgmma)
As = cache_read(A, shared, at=ko, via=tma)
Bs = cache_read(B, shared, at=ko, via=tma)
persistent(t)
specialize(ko, consumers=2)
cache_write(C, shared, via=tma, chunk=32)
)";
  const std::string text = replaced(std::string(kProblem), "C[m, n] f16", "C[m, n] f32") + steps;
  for (const char* stages : {"3", "4", "7"})
    EXPECT_EQ(generator::simulation_failure(text + "pipeline(ko, " + stages + ")"), "") << stages;
  EXPECT_THAT(errors_of(text + "pipeline(ko, 9)").at(0), ::testing::EndsWith("try 7"));
}

TEST(Refusals, AProducerBesideACopyOfACopyIsNoReason) {
  const std::string text =
      std::string(kProblem) + kWgmma + "Bt = cache_read(Bs, shared, at=ks)\npipeline(ks, 2)\nspecialize(ks)";
  EXPECT_EQ(generator::simulation_failure(text), "");
  EXPECT_THAT(lower(read_schedule(text).value(), default_target()).value().warnings.at(0).message,
              ::testing::HasSubstr("the consumers run those at ks"));
}

TEST(Refusals, OfferNoGridDimensionWhenAllAreTaken) {
  const std::string text = std::string(kProblem) + R"(mo, mc, mi = split(m, 2, 8)
no, ni = split(n, 8)
bind(mo, blockIdx.x)
bind(no, blockIdx.y)
bind(mi, blockIdx.z)
bind(mc, cluster)
)";
  EXPECT_THAT(lower(read_schedule(text).value(), *find_target("sm_80")).error().message(),
              ::testing::EndsWith("this is for sm_80; make it 1"));
}

TEST(Refusals, NameATypeThatTheCardLacks) {
  const Schedule schedule = read_schedule(std::string(kProblem) + kThreads, {.type = DataType::E4M3}).value();
  EXPECT_EQ(lower(schedule, *find_target("sm_86")).error().message(),
            "e4m3 needs sm_89 or later, and this is for sm_86; give A another type");
  EXPECT_TRUE(lower(schedule, *find_target("sm_89")));
}

TEST(Refusals, ATmaStoreMayNotEndWithin16Bytes) {
  const std::string text = replaced(std::string(kProblem), "C[m, n] f16", "C[m, n] f16 strided 264") +
                           kWgmma + "cache_write(C, shared, via=tma)";
  EXPECT_EQ(generator::simulation_failure(text), "");
  EXPECT_THAT(generator::simulation_failure(replaced(text, "n = 256", "n = 250")),
              ::testing::HasSubstr("would write past the end of each row of C; make n a multiple of 8"));
}

}  // namespace
}  // namespace tilewright
