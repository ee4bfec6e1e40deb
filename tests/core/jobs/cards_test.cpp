#include "jobs/cards.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "jobs/model_report.h"
#include "testing/scratch_folder.h"
#include "testing/workers.h"

namespace tilewright::jobs {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Cards, AreRememberedWhileTheSameOnesAreVisible) {
  const ScratchFolder folder;
  const auto seen_with = [&](const char* cards) {
    Runner runner(pretending(cards));
    const gpu::Inventory inventory = remembered_devices(runner, folder / "cache/cards").value();
    std::vector<std::string> names;
    names.reserve(inventory.cards.size());
    for (const gpu::Card& card : inventory.cards) names.push_back(card.name + " " + card.arch);
    return names;
  };
  EXPECT_THAT(seen_with(""), IsEmpty());
  EXPECT_THAT(seen_with("A100,H100"), ElementsAre("A100 sm_80", "H100 sm_90a"));
  EXPECT_THAT(seen_with("H100"), ElementsAre("A100 sm_80", "H100 sm_90a"));
  ::setenv("SLURM_JOB_ID", "another", 1);
  EXPECT_THAT(seen_with("H100"), ElementsAre("H100 sm_90a"));
  ::unsetenv("SLURM_JOB_ID");
}

TEST(Cards, ARatioWithoutTcgen05HasARemark) {
  const gpu::Card b200{.arch = "sm_100a"};
  Measurement measured{.dtype = "bf16", .ok = true, .times = {{200}, gpu::Baseline{{100}}}};
  EXPECT_THAT(std::string(handicap_of(b200, measured)), testing::HasSubstr("tcgen05"));
  EXPECT_EQ(handicap_of({.arch = "sm_120"}, measured), "");
  measured.dtype = "f32";
  EXPECT_EQ(handicap_of(b200, measured), "");
}

}  // namespace
}  // namespace tilewright::jobs
