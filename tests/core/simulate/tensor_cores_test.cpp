// Hand-written kernels for mma, wgmma and TMA. Their fragments and descriptors are spelled out from the PTX
// manual, apart from the lowering's.

#include <gmock/gmock.h>

#include "simulate/descriptor.h"
#include "workbench.h"

namespace tilewright::simulate {
namespace {

using namespace ir;  // NOLINT(*-using-namespace)
using Kind = Sync::Kind;
using testing::HasSubstr;
using testing::MatchesRegex;

Body zero(const Buffer& buffer) {
  return repeat("i", buffer->count, [&](const Expr& i) { return put(buffer, i, real(0)); });
}

/// Stores the accumulators of the 16 rows that each warp has.
Body store_results(const Workbench& w, const Buffer& sums, std::int64_t n) {
  return repeat("pair", sums->count / 2, [&](const Expr& pair) {
    const Expr row = (w.thread / 32 * 16) + (w.thread % 32 / 4) + (pair % 2 * 8);
    return statement(Store{{w.c, (row * n) + (pair / 2 * 8) + (w.thread % 4 * 2)},
                           {load(sums, pair * 2), load(sums, (pair * 2) + 1)}});
  });
}

/// Loads the fragment of A, a word at a time.
Body load_a(const Workbench& w, const Buffer& fragment, int per_word) {
  return repeat("r", 4, [&](const Expr& r) {
    const Expr row = (w.thread / 32 * 16) + (w.thread % 32 / 4) + (r % 2 * 8);
    return statement(Move{
        {fragment, r * per_word}, {w.a, ((row * 8) + (r / 2 * 4) + (w.thread % 4)) * per_word}, per_word});
  });
}

TEST(Mma, MultipliesEachType) {
  for (const DataType type : {DataType::F16, DataType::BF16, DataType::TF32}) {
    const int per_word = elements_in(4, type);
    Workbench w(type, 16, 8, 8 * per_word, 32);
    const Buffer sums = w.local("sums", DataType::F32, 4);
    const Buffer a = w.local("a", stored_as(type), 4 * per_word);
    const Buffer b = w.local("b", stored_as(type), 2 * per_word);
    w.add(zero(sums) + load_a(w, a, per_word) +
          repeat("r", 2,
                 [&](const Expr& r) {
                   return statement(Move{{b, r * per_word},
                                         {w.b, ((w.thread / 4 * 8) + (r * 4) + (w.thread % 4)) * per_word},
                                         per_word});
                 }) +
          statement(Mma{find_atom("mma", type, type), {sums, 0}, {a, 0}, {b, 0}}) +
          store_results(w, sums, 8));
    EXPECT_EQ(w.verdict(), "ok") << name_of(type);
  }
}

TEST(Mma, IsFedByLdmatrixPlainAndTransposed) {
  Workbench w(DataType::F16, 16, 8, 16, 32);
  w.program.workload.tensors[kTensorB].axes = {Axis::K, Axis::N};
  w.program.workload.tensors[kTensorC].axes = {Axis::N, Axis::M};
  const Buffer as = w.shared("As", DataType::F16, 256);
  const Buffer bs = w.shared("Bs", DataType::F16, 128);
  const Buffer cs = w.shared("Cs", DataType::F16, 128);
  const Buffer sums = w.local("sums", DataType::F32, 4);
  const Buffer a = w.local("a", DataType::F16, 8);
  const Buffer b = w.local("b", DataType::F16, 4);
  w.add(statement(Move{{as, w.thread * 8}, {w.a, w.thread * 8}, 8}) +
        statement(Move{{bs, w.thread * 4}, {w.b, w.thread * 4}, 4}) + barrier() + zero(sums) +
        statement(LoadMatrix{{a, 0}, {as, (w.thread % 16 * 16) + (w.thread / 16 * 8)}, 4}) +
        statement(LoadMatrix{{b, 0}, {bs, w.thread * 8}, 2, true}) +
        statement(Mma{find_atom("mma", DataType::F16, DataType::F16), {sums, 0}, {a, 0}, {b, 0}}) +
        statement(StoreMatrix{{cs, (w.thread % 8 * 16) + (w.thread / 8 * 8)},
                              {load(sums, 0), load(sums, 1), load(sums, 2), load(sums, 3)},
                              true}) +
        barrier() + statement(Move{{w.c, w.thread * 4}, {cs, w.thread * 4}, 4}));
  EXPECT_EQ(w.verdict(), "ok");
}

std::uint64_t descriptor_bits(int swizzle_bytes, std::uint64_t leading, std::uint64_t stride) {
  const std::uint64_t mode =
      swizzle_bytes == 0 ? 0 : 8 - std::countr_zero(static_cast<unsigned>(swizzle_bytes));
  return (mode << 62) | (stride / 16 << 32) | (leading / 16 << 16);
}

TEST(Descriptor, ReadsTheLayoutsThatRanOnHopper) {
  const Descriptor k_major((1ULL << 62) | (64ULL << 32) | ((2048 + 32) >> 4));
  EXPECT_EQ(k_major.k_major(0, 1), 2048 + 48);
  EXPECT_EQ(k_major.k_major(11, 0), 2048 + 1024 + (3 * 128) + ((2 ^ 3) * 16));
  const Descriptor mn_major((1ULL << 62) | (64ULL << 32) | (512ULL << 16));
  EXPECT_EQ(mn_major.mn_major(9, 13), 8192 + 1024 + (5 * 128) + ((1 ^ 5) * 16));
}

/// One m64n128 wgmma: A from registers, B brought by TMA in boxes one swizzle wide.
struct OneWgmma {
  DataType type = DataType::F16;
  int swizzle = 128;
  bool mn_major = false;
  int described_swizzle = swizzle;

  [[nodiscard]] std::string verdict() const {
    const int size = bytes_of(type);
    const int k = 32 / size;
    const int width = std::max(swizzle, 16) / size;
    const int rows = mn_major ? k : 128;
    const int columns = mn_major ? 128 : k;
    const int boxes = (columns + width - 1) / width;
    const int box_bytes = rows * width * size;
    Workbench w(type, 64, 128, k, 128);
    if (mn_major) w.program.workload.tensors[kTensorB].axes = {Axis::K, Axis::N};
    const int map = w.tensor_map({"B_map", w.b, {columns, rows}, {columns * size}, {width, rows}, swizzle});
    const Buffer bs = w.shared("Bs", stored_as(type), boxes * rows * width);
    const Ref full{w.shared("full", DataType::Mbarrier, 1), 0};
    const Buffer sums = w.local("sums", DataType::F32, 64);
    const Buffer a = w.local("a", stored_as(type), 16 / size);
    const std::uint64_t bits = mn_major && swizzle == 0
                                   ? descriptor_bits(0, 128, box_bytes)
                                   : descriptor_bits(described_swizzle, box_bytes, 8 * width * size);
    w.add(when(equal(w.thread, 0),
               statement(MbarrierInit{full}) + statement(MbarrierArrive{full, {}, boxes * box_bytes}) +
                   repeat("box", boxes,
                          [&](const Expr& box) {
                            return statement(TmaLoad{{bs, box * rows * width}, map, {box * width, 0}, full});
                          })) +
          barrier() + zero(sums) + load_a(w, a, 4 / size) + statement(MbarrierWait{full, 0}) +
          sync(Kind::WgmmaFence) +
          statement(Wgmma{
              find_atom("wgmma", type, type), 128, {sums, 0}, {a, 0}, {bs, 0}, 0, bits, false, mn_major}) +
          sync(Kind::WgmmaCommit) + sync(Kind::WgmmaWait) + store_results(w, sums, 128));
    return w.verdict();
  }
};

TEST(Wgmma, AgreesWithTmaOnEverySwizzleAndMajor) {
  for (const int swizzle : {0, 32, 64, 128}) {
    EXPECT_EQ((OneWgmma{DataType::F16, swizzle, false}.verdict()), "ok") << swizzle;
    EXPECT_EQ((OneWgmma{DataType::BF16, swizzle, true}.verdict()), "ok") << swizzle;
    EXPECT_EQ((OneWgmma{DataType::TF32, swizzle, false}.verdict()), "ok") << swizzle;
  }
}

TEST(Wgmma, AWrongDescriptorGivesAWrongResult) {
  EXPECT_THAT(OneWgmma{.described_swizzle = 64}.verdict(), HasSubstr("wrong result"));
  EXPECT_THAT((OneWgmma{DataType::TF32, 128, true}.verdict()), HasSubstr("K-major tf32"));
}

/// A cluster of two blocks with 64×64 results each. A producer warp fills a ring of two stages, and shares B
/// by multicast; a warpgroup multiplies, and stores through TMA.
struct Hopper {
  std::int64_t k = 296;
  bool barrier_at_start = true;
  bool producer_waits = true;
  bool consumer_waits = true;
  int expected_bytes = 16384;
  bool wgmma_fence = true;
  bool wait_before_release = true;
  bool last_wait = true;
  bool proxy_fence = true;
  bool store_wait = true;
  bool drains = true;
  bool barrier_at_end = true;

  [[nodiscard]] std::string verdict() const {
    Workbench w(DataType::F16, 100, 56, k, 160);
    w.kernel().cluster = 2;
    w.kernel().grid[0] = 2;
    const int a_map = w.tensor_map({"A_map", w.a, {k, 100}, {k * 2}, {64, 64}, 128});
    const int b_map = w.tensor_map({"B_map", w.b, {k, 56}, {k * 2}, {64, 32}, 128});
    const int c_map = w.tensor_map({"C_map", w.c, {56, 100}, {112}, {64, 16}, 128});
    const Buffer as = w.shared("As", DataType::F16, 8192);
    const Buffer bs = w.shared("Bs", DataType::F16, 8192);
    const Buffer cs = w.shared("Cs", DataType::F16, 4096);
    const Buffer full = w.shared("full", DataType::Mbarrier, 2);
    const Buffer empty = w.shared("empty", DataType::Mbarrier, 2);
    const Buffer sums = w.local("sums", DataType::F32, 32);
    const Expr lane = w.thread % 32;
    const Expr warp = w.thread / 32;
    const std::int64_t steps = (k + 63) / 64;
    const std::uint64_t bits = descriptor_bits(128, 0, 1024);

    const auto await_free = [&](const Expr& ko) {
      return statement(MbarrierWait{{empty, ko % 2}, 1 - (ko / 2 % 2)});
    };
    Body producer = repeat("ko", steps, [&](const Expr& ko) {
      const Expr slot = ko % 2;
      return only_if(producer_waits, await_free(ko)) +
             statement(MbarrierArrive{{full, slot}, {}, expected_bytes}) +
             statement(TmaLoad{{as, slot * 4096}, a_map, {ko * 64, w.block * 64}, {full, slot}}) +
             statement(TmaLoad{
                 {bs, (slot * 4096) + (w.block * 2048)}, b_map, {ko * 64, w.block * 32}, {full, slot}, 3});
    });
    // The last slot is never released.
    producer += only_if(drains, await_free(steps));
    const Body products = repeat("ko", steps, [&](const Expr& ko) {
      return only_if(consumer_waits, statement(MbarrierWait{{full, ko % 2}, ko / 2 % 2})) +
             only_if(wgmma_fence, sync(Kind::WgmmaFence)) +
             repeat("ks", 4,
                    [&](const Expr& ks) {
                      const Expr at = (ko % 2 * 4096) + (ks * 16);
                      return statement(Wgmma{find_atom("wgmma", DataType::F16, DataType::F16),
                                             64,
                                             {sums, 0},
                                             {as, at},
                                             {bs, at},
                                             bits,
                                             bits});
                    }) +
             sync(Kind::WgmmaCommit) + sync(Kind::WgmmaWait, wait_before_release ? 1 : 2) +
             when(logical_and(less(0, ko), less(lane, 2)),
                  statement(MbarrierArrive{{empty, (ko + 1) % 2}, lane}));
    });
    const Body epilogue =
        repeat("q", 4,
               [&](const Expr& q) {
                 std::vector<Expr> values(8);
                 for (int i = 0; i < 8; ++i) values[i] = load(sums, (q * 8) + i);
                 return statement(StoreMatrix{
                     {cs, (((warp * 16) + (lane % 16)) * 64) + ((((q * 2) + (lane / 16)) ^ (lane % 8)) * 8)},
                     values});
               }) +
        only_if(proxy_fence, sync(Kind::ProxyFence)) + sync(Kind::Warp) +
        when(equal(lane, 0),
             statement(TmaStore{{cs, warp * 1024}, c_map, {0, (w.block * 64) + (warp * 16)}}) +
                 sync(Kind::BulkCommit) + only_if(store_wait, sync(Kind::BulkWaitRead)));

    w.add(when(less(w.thread, 2), statement(MbarrierInit{{full, w.thread}, 1}) +
                                      statement(MbarrierInit{{empty, w.thread}, 8}) +
                                      sync(Kind::MbarrierInitFence)) +
          barrier() + only_if(barrier_at_start, sync(Kind::ClusterRelaxed)) +
          when(equal(warp, 4), when(make_builtin(Builtin::Elected), producer),
               zero(sums) + products + only_if(last_wait, sync(Kind::WgmmaWait)) + epilogue) +
          only_if(barrier_at_end, sync(Kind::ClusterRelaxed)));
    return w.verdict();
  }
};

TEST(Hopper, ARightKernelPasses) { EXPECT_EQ(Hopper{}.verdict(), "ok"); }

TEST(Hopper, EachMissingWaitIsNamed) {
  EXPECT_THAT(Hopper{.consumer_waits = false}.verdict(), MatchesRegex("missing wait: .* As.*"));
  EXPECT_THAT(Hopper{.wait_before_release = false}.verdict(),
              MatchesRegex("missing wait: .* writes As.* while a wgmma .* reading it.*"));
  EXPECT_THAT(Hopper{.last_wait = false}.verdict(), HasSubstr("reads sums[0] while a wgmma still holds it"));
  EXPECT_THAT(Hopper{.producer_waits = false}.verdict(), HasSubstr("full[0]"));
}

TEST(Hopper, EachMissingFenceIsNamed) {
  EXPECT_THAT(Hopper{.proxy_fence = false}.verdict(),
              MatchesRegex("missing fence: .* reads Cs.* no proxy fence .*"));
  EXPECT_THAT(Hopper{.wgmma_fence = false}.verdict(), HasSubstr("no wgmma.fence"));
}

TEST(Hopper, BlocksMayNeitherStartNorEndAlone) {
  EXPECT_THAT(Hopper{.barrier_at_start = false}.verdict(), HasSubstr("mbarrier full[0] of rank 1"));
  EXPECT_THAT((Hopper{.drains = false, .barrier_at_end = false}.verdict()),
              MatchesRegex("early exit: .* arrives at empty of rank 0, which may end first.*"));
  EXPECT_THAT(Hopper{.drains = false}.verdict(),
              MatchesRegex("early exit: .* arrives at empty of rank 0, which may end first.*"));
  EXPECT_THAT(Hopper{.store_wait = false}.verdict(), MatchesRegex("early exit: .* TMA store .*"));
}

TEST(Hopper, ExpectingTooManyBytesIsADeadlock) {
  EXPECT_THAT(Hopper{.expected_bytes = 16400}.verdict(),
              MatchesRegex("deadlock: .* at full.0., whose phase 0 lacks 0 of 1 arrivals and 16 bytes"));
}

TEST(Hopper, TensorMapsAreValidated) {
  EXPECT_THAT(Hopper{.k = 516}.verdict(), HasSubstr("the tensor map A_map has a stride of 1032 bytes"));
}

TEST(Mbarrier, AWaiterThatCouldMissItsPhaseIsNamed) {
  Workbench w(DataType::F32, 1, 1, 0, 64);
  const Ref ready{w.shared("ready", DataType::Mbarrier, 1), 0};
  const Expr leader = equal(w.thread, 0);
  const Body arrive = when(leader, statement(MbarrierArrive{ready}));
  // Whether warp 1 looks between the two arrivals is up to the order of the warps.
  w.add(when(leader, put(w.c, 0, real(0)) + statement(MbarrierInit{ready})) + barrier() +
        when(less(w.thread, 32), arrive + arrive, statement(MbarrierWait{ready, 0})));
  EXPECT_THAT(w.verdict(), MatchesRegex("deadlock: .*ready.0.*"));
}

}  // namespace
}  // namespace tilewright::simulate
