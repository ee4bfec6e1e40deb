#include "schedule/steps.h"

#include "core/schedule/reading.h"
#include "language/edit.h"

namespace tilewright::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Lines 8 and 9 after kHalves: mo no:32 mi:16 ni:8 ko:6 ki:16.
const std::string kTiled = kHalves + "mo, no, mi, ni = tile(m, n, 16, 8)\nko, ki = split(k, 16)\n";

TEST(Steps, ShapeTheNest) {
  const auto order = [](const std::string& steps) { return order_of(accepted(kHalves + steps)); };
  EXPECT_EQ(order("a, c, d = split(n, 7, 3)"), "m a:13 c:7 d:3 k:96");
  EXPECT_EQ(order("a, c = split(k, parts=5)"), "m n:256 a:5 c:20");
  EXPECT_EQ(order("a, c = split(m, parts=5)"), "a:5 c n:256 k:96");
  EXPECT_EQ(order("ko, mo, ki, mi = tile(k, m, 32, 4)"), "ko:3 mo n:256 ki:32 mi:4");
  EXPECT_EQ(order("reorder(k, m)"), "k:96 n:256 m");
  EXPECT_EQ(order("mo, mi = split(m, 4)\nt = fuse(mi, n, group=3)\nt, m = split(t, 100)"),
            "mo t:11 m:100 k:96");
}

TEST(Steps, AShiftNeedsFactors) {
  EXPECT_THAT(read_schedule(kHalves + "a, c = split(n, parts=2, tail=shift)").error().message(),
              HasSubstr("give factors in place of parts="));
}

TEST(Steps, RecordTheirOptions) {
  const Nest nest =
      accepted(kTiled +
               "reorder(ko, mi, ni)\nspecialize(ko, consumers=2)\npersistent(mo)\nstream_k(mo, ko)\n"
               "bind(mo, \"blockIdx.y\")\nAp = cache_read(A, global)\n"
               "As = cache_read(Ap, shared, via=tma, evict=last)\ncompute_at(As, ko)\n"
               "cache_read(As, local, at=ko, vector=16, order=blocked, along=m)\n"
               "storage_order(As, k, m)\nstorage_align(As, 8, 2)\nswizzle(As)\nunroll(no, 2)\n"
               "pipeline(ko, stages=3)\ntensorize(mi, ni, ki, mma)\nauto_unroll(64)\noccupancy(2)\n"
               "cache_write(C, shared, via=tma, chunk=8)\noverlap_launch()\n")
          .nest;
  EXPECT_EQ(nest.loops[nest.persistence->loop].binding, Binding::BlockY);
  EXPECT_EQ(nest.loops[nest.persistence->streamed].name, "ko");
  EXPECT_EQ(nest.pipelines.at(0).specialize_step, 3);
  EXPECT_EQ(nest.pipelines.at(0).stages, 3);
  EXPECT_EQ(nest.consumers.value, 2);
  const Cache& shared = nest.caches.at(1);
  EXPECT_EQ(std::tuple(shared.source, shared.scope, shared.via, shared.eviction, shared.at),
            std::tuple(0, ir::Scope::Shared, Via::Tma, ir::Eviction::Last, nest.pipelines[0].loop));
  EXPECT_THAT(shared.storage_order, ElementsAre(Axis::K, Axis::M));
  const Cache& local = nest.caches.at(2);
  EXPECT_EQ(std::tuple(local.name, local.vector, local.share_out, *local.along),
            std::tuple("A_local", 8, ShareOut::Blocked, Axis::M));
  EXPECT_TRUE(nest.output.via_tma);
  EXPECT_EQ(nest.overlap_launch_step, 20);
}

TEST(Steps, EachMistakeIsOneError) {
  const std::vector<std::array<std::string_view, 2>> cases{
      {"a, c = split(ni, 0)", "10:18: 'factor' must be at least 1, but is 0"},
      {"a, c = split(ni, 2, 2)", "makes 3 loops, but 2 are named"},
      {"split(ni, 2)", "makes 2 loops, but none is named"},
      {"a, c = split(ni)", "either inner extents"},
      {"a, c = split(ni, 2, tail=shift)", "ni was made by an earlier step; move it to the first split of n"},
      {"m, a = split(mi, 4)\nc, d = split(m, 2, tail=shift)", "m was made by an earlier step"},
      {"a, c = split(ki, parts=2, tail=shift)", "would add some products twice; drop tail=shift"},
      {"a, c = split(ki, 2, tail=shift)", "a shifted tile of ki would add some products twice"},
      {"a, a = split(ni, 2)", "two results are called a"},
      {"a, mi = split(ni, 2)", "'mi' is already a loop (line 8)"},
      {"a, c = split(m, 2)", "used up by the tile on line 8; use mo, no, mi or ni"},
      {"a, c = split(ni, mi)", "expected a number, but 'mi' is a loop"},
      {"a, c = split(A, 2)", "expected a loop, but 'A' is a tensor"},
      {"a, c, d = split(ni, 2000000, 2000000)", "factors multiply to over"},
      {"a, c = split(ni, 2000000000)\nd, e = split(a, 2000000000)", "over the limit of 2^52"},
      {"if 1: a, c = split(ni, 2)", "cannot define a name"},
      {"unroll(ni)\na, c = split(ni, 2)", "ni is unrolled (line 10), so it can no longer be split"},
      {"As = cache_read(A, shared, at=ko)\nt = fuse(ko, ki)", "ko is the place of As"},
      {"t = fuse(mo, mi)", "no stands between them; put reorder(mi, no)"},
      {"t = fuse(no, mo)", "outermost first"},
      {"t = fuse(ni, ko)", "ni is spatial and ko is reducing"},
      {"t = fuse(mo)", "two or more"},
      {"t = fuse(mo, no, mi, group=2)", "two loops in bands, not 3"},
      {"reorder(mo, no, mo)", "named twice"},
      {"bind(mo, threadIdx.x)", "known only at run time"},
      {"bind(mi, threadIdx.x)\nbind(ni, threadIdx.x)", "has mi (line 10); use threadIdx.y"},
      {"bind(mi, warp)\nbind(mi, vthread)", "already bound"},
      {"bind(mi, lane)", "'lane' cannot be the target"},
      {"bind(mi)", "lacks its argument 'target'"},
      {"bind(mi, warp, 2)", "no place for this argument"},
      {"x = bind(mi, warp)", "no result to name"},
      {"bind(mi, warp)\nunroll(mi)", "both bound (line 10) and unrolled"},
      {"rfactor(mi)", "mi is spatial"},
      {"unroll(mo)", "give a factor"},
      {"vectorize(mi)", "mi has 16 iterations"},
      {"cache_read(C, shared)", "only A and B are staged"},
      {"cache_read(A, shared, vector=3)", "not 3; try 2"},
      {"cache_read(A, shared, at=ko, at=ko)", "'at' is given twice"},
      {"cache_read(A, shared, along=n)", "A has no axis n"},
      {"cache_read(A, local, via=async)", "this cache is local"},
      {"cache_read(A, global, at=ko)", "remove at="},
      {"cache_read(A, shared, evict=first)", "add via=tma"},
      {"As = cache_read(A, shared)\ncache_read(As, shared, via=tma)", "As is shared"},
      {"As = cache_read(A, shared)\ncache_read(As, global)", "repacks the tensor itself"},
      {"As = cache_read(A, shared)\ncache_read(A, local)", "read from As"},
      {"Ar = cache_read(A, local)\ncache_read(Ar, shared)", "own registers"},
      {"Ar = cache_read(A, local)\nswizzle(Ar)", "Ar is local"},
      {"Ap = cache_read(A, global)\ncompute_at(Ap, ko)", "cannot be moved"},
      {"As = cache_read(A, shared)\nstorage_order(As, k, n)", "has the axes m and k"},
      {"As = cache_read(A, shared)\nstorage_align(As, 8, 8)", "less than the modulus"},
      {"swizzle(A)", "expected a cache made by cache_read"},
      {"cache_write(A, local)", "only C is written"},
      {"cache_write(C, local, via=tma)", "out of a shared tile"},
      {"cache_write(C, local)\ncache_write(C, shared)", "line 10 already has cache_write(C, local)"},
      {"tensorize(mi, ni, ko, mma)", "sums 16 terms of f16, but ko has 6 iterations"},
      {"tensorize(mi, ni, ki, wgmma)", "has 64 rows, but mi has 16"},
      {"tensorize(mi, ki, ni, mma)", "ki is reducing"},
      {"tensorize(no, ni, ki, mma)", "from m alone"},
      {"tensorize(mi, ni, ki, mma)\nrfactor(ki)", "both tensorized (line 10) and factored"},
      {"pipeline(ko, 2)", "no cache stands at ko"},
      {"specialize(ko)", "ko has no pipeline"},
      {"cache_read(A, shared, at=ko)\npipeline(ko, 2)\nspecialize(ko, consumers=2)", "persistent loop"},
      {"persistent(mo)", "mo is serial; bind it"},
      {"stream_k(mo, no)", "no is spatial"},
      {"occupancy(33)", "at most 32"},
      {"decompose_reduction(ko)", "TVM's decompose_reduction is not a step here: accumulators"},
      {"tensorize(mi, ni, ki, wmma)", "'wmma' cannot be the instruction; 'mma' does its job"},
      {"tensorize(mi, ni, ki, umma)", "'umma' cannot be the instruction; write mma or wgmma"},
      {"if 0: pipline(ko, 2)", "did you mean 'pipeline'?"},
  };
  for (const auto& [steps, message] : cases) {
    const std::string errors = errors_of(kTiled + std::string(steps));
    EXPECT_THAT(errors, HasSubstr(std::string(message))) << steps;
    EXPECT_EQ(std::ranges::count(errors, '\n'), 1) << errors;
  }
  EXPECT_THAT(errors_of(kTiled + "tensorize(mi, ni, ki, mma)", {.type = DataType::F32}),
              HasSubstr("no true f32"));
  EXPECT_THAT(errors_of(kTiled + "tensorize(mi, ni, ki, mma)", {.type = DataType::TF32}),
              HasSubstr("8 terms of tf32"));
  EXPECT_THAT(
      errors_of(kHalves + "mo, mi = split(m, 64)\nno, ni = split(n, 40)\nko, ki "
                          "= split(k, 32)\ntensorize(mi, ni, ki, wgmma)",
                {.type = DataType::I8}),
      HasSubstr("and for i8 past 32 a multiple of 16, but ni has 40 iterations; split so that it has 32"));
}

TEST(Steps, IndependentErrorsAreAllReportedAndNoOthers) {
  EXPECT_EQ(
      errors_of(kHalves + "mo, mi = split(m, 0)\nko, ki = splt(k, 8)\nno, ni = split(n, 8\n"
                          "reorder(mo, no, mi, ni)\nt = fuse(mo, no)\nbind(t, blokIdx.x)\npersistent(t)\n"
                          "As = cache_read(A, shared, at=ko)\nswizzle(As)\npipeline(ko, 3)\n"),
      "8:19: 'factor' must be at least 1, but is 0\n"
      "9:10: there is no step 'splt'; did you mean 'split'?\n"
      "10:20: expected ',' or ')', but the line ends\n"
      "13:9: 'blokIdx.x' cannot be the target; did you mean 'blockIdx.x'?\n");
}

TEST(Steps, AChainOfFusesIsLimited) {
  std::string text = kHalves;
  for (int i = 0; i < 400; ++i) text += "t = fuse(m, n, group=2)\nm, n = split(t, 3)\n";
  EXPECT_EQ(errors_of(text),
            "20:10: m already descends from a chain of 6 fuses, which is the limit; one fuse can take many "
            "loops\n");
}

TEST(Steps, AFixMendsItsError) {
  for (const std::string steps :
       {"bnid(mo, blockIdx.x)", "bind(moo, blockIdx.x)", "cache_read(A, shraed)",
        "cache_read(A, shared, vektor=2)", "cache_read(A, shared, vector=6)", "x = unroll(ki)",
        "bind(mi, threadIdx.x)\nbind(ni, threadIdx.x)", "As = cache_read(A, shared)\ncache_read(A, local)",
        "cache_write(C, local, chunk=8)", "stages = 4"}) {
    const Draft draft = read_draft(kTiled + steps);
    EXPECT_EQ(errors_of(language::apply_fix(kTiled + steps, draft.errors.at(0).fixes.at(0))), "") << steps;
  }
}

TEST(Steps, ALimitStopsBeforeWhatLaterStepsSupply) {
  const std::string text = kTiled + "if 0: unroll(ki)\npersistent(mo)\nbind(mo, blockIdx.x)\n";
  EXPECT_EQ(order_of(read_schedule(text, {}, 0).value()), "m n:256 k:96");
  EXPECT_EQ(read_schedule(text, {}, 3).value().steps.back().text, "persistent(mo)");
  EXPECT_EQ(read_schedule(text, {}, 9).value().steps.size(), 4U);
}

TEST(Steps, EveryExampleUsesItsStep) {
  for (const StepInfo& step : all_steps()) {
    const std::string text = example_context(step).append(step.example);
    EXPECT_EQ(accepted(text).steps.back().name, step.name);
  }
}

}  // namespace
}  // namespace tilewright::testing
