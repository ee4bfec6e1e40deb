#include "support/interruption.h"

#include <gtest/gtest.h>

namespace tilewright {
namespace {

[[noreturn]] void spin() {
  while (true) interruption_point();
}

TEST(Interruption, EndsWorkAtItsDeadlineAndLeavesOtherWorkAlone) {
  EXPECT_FALSE(run_until({}, deadline_in(0.01), spin));
  EXPECT_TRUE(run_until({}, check_interruption));
  EXPECT_NO_THROW(check_interruption());
}

TEST(Interruption, AnOuterStopPassesThroughAnInnerCall) {
  std::stop_source source;
  bool went_on = false;
  EXPECT_FALSE(run_until(source.get_token(), [&] {
    run_until({}, [&] {
      source.request_stop();
      spin();
    });
    went_on = true;
  }));
  EXPECT_FALSE(went_on);
}

}  // namespace
}  // namespace tilewright
