#include <gmock/gmock.h>

#include "gpu/metrics.h"
#include "gpu/timing.h"

namespace tilewright::gpu {
namespace {

using testing::HasSubstr;

TEST(Timing, InterpolatesPercentilesAndKeepsTheSamplesInOrder) {
  const Timing timing = summarise({60, 10, 40, 20, 50, 30});
  EXPECT_DOUBLE_EQ(timing.median, 35);
  EXPECT_DOUBLE_EQ(timing.p20, 20);
  EXPECT_DOUBLE_EQ(timing.p80, 50);
  EXPECT_EQ(timing.samples.front(), 60);
  EXPECT_EQ(summarise({7}).p80, 7);
}

TEST(Counters, AddCountsAndWeighRatesByDuration) {
  const auto kernel = [](double duration, double hit_rate, double sectors, double requests) {
    return MetricValues{{"gpu__time_duration.sum", duration},
                        {"lts__t_sector_hit_rate.pct", hit_rate},
                        {"dram__bytes_op_read.sum", 100},
                        {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", sectors},
                        {"l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", requests},
                        {"l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", 0},
                        {"l1tex__t_requests_pipe_lsu_mem_global_op_st.sum", 0}};
  };
  const CallProfile call{{}, counters_of({kernel(3, 80, 32, 1), kernel(1, 40, 8, 3)})};
  EXPECT_EQ(call.value_of("l2_hit_rate"), 70);
  EXPECT_EQ(call.value_of("dram_read_bytes"), 200);
  EXPECT_EQ(call.value_of("sectors_per_load"), 10);
  EXPECT_FALSE(call.value_of("sectors_per_store")) << "there were no requests";
  EXPECT_FALSE(call.value_of("stall_gmma")) << "the chip lacks it";
}

TEST(Counters, ADeniedPermissionComesWithItsRemedy) {
  EXPECT_THAT(explain_profiler_error(35, ""), HasSubstr("NVreg_RestrictProfilingToAdminUsers=0"));
  EXPECT_THAT(explain_profiler_error(999, "a call returned 999"), HasSubstr("a call returned 999"));
}

}  // namespace
}  // namespace tilewright::gpu
