#include <gtest/gtest.h>

#include "gpu/library.h"
#include "support/file.h"
#include "testing/scratch_folder.h"

namespace tilewright::gpu {
namespace {

TEST(Toolkits, TheFirstThatTheDriverRunsGivesEveryLibrary) {
  const ScratchFolder root;
  for (const std::string file :
       {"old/lib64/libnvrtc.so.11.2", "new/lib64/libnvrtc.so.13", "conda/lib/libnvrtc.so.12"})
    ASSERT_TRUE(make_folders(root / file.substr(0, file.rfind('/'))) && save_file(root / file, ""));
  const std::vector<std::string> folders{root / "old", root / "new", root / "conda"};
  EXPECT_EQ(choose_toolkit(folders, 0).path_of("libcublas"), root / "new/lib64/libcublas.so.13");
  EXPECT_EQ(choose_toolkit(folders, 13).major, 13);
  EXPECT_EQ(choose_toolkit(folders, 12).path_of("libcublas"), root / "conda/lib/libcublas.so.12");
  EXPECT_EQ(choose_toolkit(folders, 11).major, 13);
}

TEST(Toolkits, TheWheelsOfCuda12LieSideBySide) {
  const Toolkit wheels{"/site/nvidia/cuda_nvrtc/lib/", 12};
  EXPECT_EQ(wheels.path_of("libnvrtc"), "/site/nvidia/cuda_nvrtc/lib/libnvrtc.so.12");
  EXPECT_EQ(wheels.path_of("libcublasLt"), "/site/nvidia/cublas/lib/libcublasLt.so.12");
}

}  // namespace
}  // namespace tilewright::gpu
