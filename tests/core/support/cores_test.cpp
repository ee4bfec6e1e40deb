#include "support/cores.h"

#include <gtest/gtest.h>

#include "support/file.h"
#include "testing/scratch_folder.h"

namespace tilewright {
namespace {

TEST(CpuQuota, IsTheTightestOfAGroupAndItsAncestors) {
  const ScratchFolder root;
  ASSERT_TRUE(make_folders(root / "pod/job") && save_file(root / "pod/job/cpu.max", "max 100000\n"));
  EXPECT_EQ(cpu_quota("0::/pod/job\n", root.path()), std::nullopt);
  ASSERT_TRUE(save_file(root / "pod/cpu.max", "250000 100000\n") &&
              save_file(root / "cpu.max", "800000 100000\n"));
  EXPECT_EQ(cpu_quota("0::/pod/job\n", root.path()), 3);
  EXPECT_EQ(cpu_quota("0::/\n", root.path()), 8);
}

TEST(CpuQuota, IsFoundInVersion1UnderAnotherName) {
  const ScratchFolder root;
  const std::string membership = "5:cpuset:/docker/1f\n4:cpu,cpuacct:/docker/1f\n";
  ASSERT_TRUE(make_folders(root / "cpu") && save_file(root / "cpu/cpu.cfs_period_us", "100000\n") &&
              save_file(root / "cpu/cpu.cfs_quota_us", "-1\n"));
  EXPECT_EQ(cpu_quota(membership, root.path()), std::nullopt);
  ASSERT_TRUE(save_file(root / "cpu/cpu.cfs_quota_us", "50000\n"));
  EXPECT_EQ(cpu_quota(membership, root.path()), 1);
}

}  // namespace
}  // namespace tilewright
