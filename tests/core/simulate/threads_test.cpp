// Hand-written kernels of plain threads, whole and with one thing wrong.

#include <gmock/gmock.h>

#include "workbench.h"

namespace tilewright::simulate {
namespace {

using namespace ir;  // NOLINT(*-using-namespace)
using Kind = Sync::Kind;
using testing::HasSubstr;
using testing::MatchesRegex;

/// Tiles of 8×8 results, one a thread, with both operands staged 8 deep.
struct Staged {
  std::int64_t m = 20;
  std::int64_t n = 16;
  std::int64_t k = 24;
  bool async = false;
  bool wait = true;
  bool barrier_after_fill = true;
  bool barrier_after_use = true;
  bool guard_loads = true;
  bool guard_stores = true;
  bool zero = true;

  [[nodiscard]] Workbench build() const {
    Workbench w(DataType::F32, m, n, k, 64);
    w.kernel().grid[0] = (m + 7) / 8 * (n / 8);
    const Buffer as = w.shared("As", DataType::F32, 64);
    const Buffer bs = w.shared("Bs", DataType::F32, 64);
    const Buffer sum = w.local("sum", DataType::F32, 1);
    const Expr row = (w.block / (n / 8) * 8) + (w.thread / 8);
    const Expr first_column = w.block % (n / 8) * 8;
    const auto copy = [&](const Ref& to, const Ref& from, const Expr& valid) {
      return async ? statement(AsyncCopy{to, from, 1, valid}) : statement(Move{to, from, 1, valid});
    };
    w.add(only_if(zero, put(sum, 0, real(0))));
    w.add(repeat("ko", k / 8, [&](const Expr& ko) {
      const Expr depth = (ko * 8) + (w.thread % 8);
      return copy({as, w.thread}, {w.a, (row * k) + depth}, guard_loads ? less(row, m) : Expr()) +
             copy({bs, w.thread}, {w.b, ((first_column + (w.thread / 8)) * k) + depth}, {}) +
             sync(Kind::AsyncCommit) + only_if(wait, sync(Kind::AsyncWait)) +
             only_if(barrier_after_fill, barrier()) +
             repeat("ki", 8,
                    [&](const Expr& ki) {
                      return put(sum, 0,
                                 fma(load(as, (w.thread / 8 * 8) + ki), load(bs, (w.thread % 8 * 8) + ki),
                                     load(sum, 0)));
                    }) +
             only_if(barrier_after_use, barrier());
    }));
    w.add(
        when(guard_stores ? less(row, m) : boolean(true),
             with_origin(put(w.c, (row * n) + first_column + (w.thread % 8), load(sum, 0)), {.steps = {7}})));
    return w;
  }
  [[nodiscard]] std::string verdict() const { return build().verdict(); }
};

TEST(Threads, RightKernelsPass) {
  const check::CheckReport report = Staged{}.build().report();
  EXPECT_EQ(verdict_of(report), "ok");
  EXPECT_EQ(report.compared, 320);
  EXPECT_EQ(report.coverage, "");
  EXPECT_THAT(report.relative_error, testing::AllOf(testing::Gt(0), testing::Lt(1e-6)));
  EXPECT_EQ(Staged{.async = true}.verdict(), "ok");
}

TEST(Threads, AMissingBarrierIsNamedWhicheverSideRunsFirst) {
  EXPECT_THAT(
      Staged{.barrier_after_fill = false}.verdict(),
      MatchesRegex("unordered access: thread 1 of block .0, 0, 0. reads As.0., which thread 0 writes.*"));
  EXPECT_THAT(Staged{.barrier_after_use = false}.verdict(),
              MatchesRegex("unordered access: .* writes As.*, which warp . reads.*"));
}

TEST(Threads, AMissingGuardIsNamedWithItsOrigin) {
  EXPECT_THAT(Staged{.guard_loads = false}.verdict(),
              MatchesRegex("out of bounds: .* reads A.480., outside its 480 elements"));
  const check::CheckReport report = Staged{.guard_stores = false}.build().report();
  EXPECT_THAT(verdict_of(report), MatchesRegex("out of bounds: .* writes C.*"));
  EXPECT_THAT(report.fault->origin.steps, testing::ElementsAre(7));
}

TEST(Threads, AMissingWaitIsNamed) {
  EXPECT_THAT((Staged{.async = true, .wait = false}.verdict()),
              MatchesRegex("missing wait: .* reads As.* while a cp.async .*"));
}

TEST(Threads, AnUnzeroedSumIsNamed) {
  EXPECT_THAT(Staged{.zero = false}.verdict(), MatchesRegex("uninitialised read: .* reads sum.0. before .*"));
}

TEST(Threads, WrongAndMissingResultsAreNamed) {
  Workbench w = Staged{}.build();
  w.kernel().grid[0] = 5;
  EXPECT_EQ(w.verdict(), "wrong result: C[m=16, n=8] was never written");
  w = Staged{}.build();
  w.add(when(equal(w.thread + w.block, 0), put(w.c, 0, real(100))));
  EXPECT_THAT(w.verdict(), HasSubstr("C[m=0, n=0] is 100 but should be"));
}

TEST(Threads, ALargeProblemIsSampledAtItsEdgesAndSaysSo) {
  const Options options{.budget = 4'000'000};
  const check::CheckReport report = Staged{.m = 100'001, .n = 65'536}.build().report(options);
  EXPECT_EQ(verdict_of(report), "ok");
  EXPECT_THAT(report.coverage, HasSubstr("of 102,408,192 blocks"));
  EXPECT_GT(report.compared, 64);
  EXPECT_THAT(verdict_of(Staged{.m = 100'001, .n = 65'536, .guard_stores = false}.build().report(options)),
              HasSubstr("out of bounds"));
}

TEST(Threads, ACheckCanBeCancelled) {
  const Program program = Staged{}.build().program;
  const std::stop_source source;
  source.request_stop();
  const auto result = check(program, sample_arguments(program.workload, program.workload.sample_sizes()), {},
                            source.get_token());
  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().kind, FailureKind::Cancelled);
}

/// A right program for an empty sum, to which a test adds what it is about.
Workbench empty_sum(int threads, int blocks = 1) {
  Workbench w(DataType::F32, blocks, threads, 0, threads);
  w.kernel().grid[0] = blocks;
  w.add(put(w.c, (w.block * threads) + w.thread, real(0)));
  return w;
}

TEST(Threads, LanesOfOneWarpNeedASyncToo) {
  for (const bool synced : {true, false}) {
    Workbench w = empty_sum(26);
    const Buffer s = w.shared("S", DataType::F32, 26);
    w.add(put(s, w.thread, real(0)) + only_if(synced, sync(Kind::Warp)) +
          put(w.c, w.thread, load(s, (w.thread + 1) % 26)));
    EXPECT_THAT(w.verdict(), HasSubstr(synced ? "ok" : "unordered access"));
  }
}

TEST(Threads, OverlappingBuffersAreOneMemory) {
  Workbench w = empty_sum(64);
  const Buffer first = w.shared("First", DataType::F32, 64);
  const Buffer second = w.shared("Second", DataType::F16, 128);
  w.kernel().shared.back().offset = 0;
  w.add(put(first, w.thread, real(0)) + put(second, 127 - w.thread, real(0)));
  EXPECT_THAT(w.verdict(),
              MatchesRegex("unordered access: .* writes First.*, which thread .* writes as Second.*"));
}

TEST(Threads, UnwrittenAndMisalignedSharedMemoryIsNamed) {
  Workbench w = empty_sum(32);
  const Buffer s = w.shared("S", DataType::F32, 256);
  Workbench misaligned = w;
  w.add(put(w.c, w.thread, load(s, w.thread)));
  EXPECT_THAT(w.verdict(), MatchesRegex("uninitialised read: .* reads S.0. .*"));
  misaligned.add(statement(Store{{s, (w.thread * 2) + 1}, {real(0), real(0)}}));
  EXPECT_THAT(misaligned.verdict(), MatchesRegex("misaligned access: .* 8 bytes at S.1., .*"));
}

TEST(Threads, DivergentBarriersAreNamed) {
  for (const int reaching : {16, 32}) {
    Workbench w = empty_sum(64);
    w.add(when(less(w.thread, reaching), barrier()));
    EXPECT_THAT(w.verdict(), MatchesRegex(reaching == 16 ? "divergent barrier: .* only 16 of 32 lanes"
                                                         : "divergent barrier: .* only 1 of 2 warps reach"));
  }
}

TEST(Threads, TwoGroupsMayNotShareANamedBarrier) {
  for (const bool apart : {true, false}) {
    Workbench w = empty_sum(128);
    w.add(statement(Barrier{apart ? 1 + (w.thread / 64) : Expr(1), 64}));
    EXPECT_THAT(w.verdict(), HasSubstr(apart ? "ok" : "before its previous use is over"));
  }
}

TEST(Threads, BrokenPromisesAreNamed) {
  Workbench w = empty_sum(32);
  Workbench odd = w;
  w.add(statement(Let{make_var("row", {0, 30}), w.thread}));
  EXPECT_THAT(w.verdict(),
              MatchesRegex("value out of range: thread 31 .* row = 31, outside its declared 0 to 30"));
  const Var even = make_var("even", {0, 100}, 2);
  odd.add(statement(Let{even, 0, true}) + statement(Assign{even, even + 3}));
  EXPECT_THAT(odd.verdict(), HasSubstr("even = 3, which was declared a multiple of 2"));
}

TEST(Threads, LoopsFollowAssignmentsAndEndLaneByLane) {
  Workbench w = empty_sum(32);
  const Var count = make_var("count", {0, 1000});
  const Var i = make_var("i", {0, 31});
  const Var j = make_var("j", {0, 1000});
  // The first loop counts to the thread's number; the second takes steps that it changes as it goes.
  w.add(statement(Let{count, 0, true}) +
        statement(For{i, 0, w.thread, 1, statement(Assign{count, count + 1})}) +
        put(w.c, w.thread, select(equal(count, w.thread), real(0), real(1))) + statement(Assign{count, 0}) +
        statement(For{j, 0, 10, count, statement(Assign{count, count + 1})}) +
        when(negate(equal(count, 4)), put(w.c, w.thread, real(2))));
  EXPECT_EQ(w.verdict(), "ok");
}

/// Two blocks each write a partial sum; the last to arrive adds them.
struct LastArriver {
  bool fence = true;
  bool barrier_before_count = true;
  bool coherent = true;
  bool reset = true;

  [[nodiscard]] std::string verdict() const {
    Workbench w(DataType::F32, 1, 64, 2, 64);
    w.kernel().grid[0] = 2;
    const Buffer counter = w.scratch("arrivals", DataType::I32, 1);
    const Buffer parts = w.scratch("parts", DataType::F32, 128);
    w.program.plan.zeroed_bytes = 4;
    const Buffer flag = w.shared("flag", DataType::I32, 1);
    const Buffer got = w.local("got", DataType::F32, 2);
    const Var before = make_var("before", {0, 1});
    const Expr leader = equal(w.thread, 0);
    w.add(put(parts, (w.block * 64) + w.thread, load(w.a, w.block) * load(w.b, (w.thread * 2) + w.block)) +
          only_if(fence, sync(Kind::DeviceFence)) + only_if(barrier_before_count, barrier()) +
          when(leader, statement(AtomicIncrement{before, {counter, 0}}) + put(flag, 0, before)) + barrier() +
          when(equal(load_index(flag, 0), 1),
               repeat("part", 2,
                      [&](const Expr& part) {
                        return statement(Move{{got, part}, {parts, (part * 64) + w.thread}, 1, {}, coherent});
                      }) +
                   put(w.c, w.thread, load(got, 0) + load(got, 1)) +
                   only_if(reset, when(leader, put(counter, 0, 0)))));
    return w.verdict();
  }
};

TEST(Threads, BlocksHandOverPartialSumsOnlyByTheRules) {
  EXPECT_EQ(LastArriver{}.verdict(), "ok");
  EXPECT_THAT(LastArriver{.fence = false}.verdict(), MatchesRegex("missing fence: .* reads parts.*"));
  EXPECT_THAT(LastArriver{.barrier_before_count = false}.verdict(),
              MatchesRegex("missing fence: .* reads parts.*"));
  EXPECT_THAT(LastArriver{.coherent = false}.verdict(), HasSubstr("through L1"));
  EXPECT_THAT(LastArriver{.reset = false}.verdict(), HasSubstr("dirty workspace"));
}

TEST(Threads, UnwrittenWorkspaceIsNamed) {
  Workbench w = empty_sum(32);
  w.add(put(w.c, w.thread, load(w.scratch("parts", DataType::F32, 32), w.thread)));
  EXPECT_THAT(w.verdict(), MatchesRegex("uninitialised read: .* reads parts.0. .*"));
}

TEST(Threads, AStoreToAnotherBlockNeedsItsMbarrierOnBothSides) {
  const auto verdict = [](bool await_cluster, bool await_bytes) {
    Workbench w = empty_sum(32, 2);
    w.kernel().cluster = 2;
    const Buffer s = w.shared("S", DataType::F32, 32);
    const Ref landed{w.shared("landed", DataType::Mbarrier, 1), 0};
    const Buffer sum = make_buffer({"sum", Scope::Local, DataType::F32, 1});
    const Expr leader = equal(w.thread, 0);
    w.add(when(leader, statement(MbarrierInit{landed}) + sync(Kind::MbarrierInitFence)) + barrier() +
          sync(Kind::ClusterArrive) + statement(Alloc{sum}) + put(sum, 0, real(0)) +
          when(leader, statement(MbarrierArrive{landed, {}, 128})) +
          only_if(await_cluster, sync(Kind::ClusterWait)) +
          statement(AsyncStore{{s, w.thread}, {sum, 0}, 1, 1 - w.block, landed}) +
          only_if(await_bytes, statement(MbarrierWait{landed, 0, true})) +
          put(w.c, (w.block * 32) + w.thread, load(s, w.thread)));
    return w.verdict();
  };
  EXPECT_EQ(verdict(true, true), "ok");
  EXPECT_THAT(verdict(false, true), HasSubstr("with no barrier to say that it is initialised"));
  EXPECT_THAT(verdict(true, false),
              MatchesRegex("unordered access: .* writes S.0., which .* of rank 1 reads.*"));
}

}  // namespace
}  // namespace tilewright::simulate
