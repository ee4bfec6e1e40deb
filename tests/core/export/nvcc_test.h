#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "core/export/programs.h"
#include "support/process.h"
#include "testing/scratch_folder.h"

namespace tilewright {

inline const std::string kHopperOnly = "-gencode=arch=compute_90a,code=sm_90a";

/// For tests that build exported files. Any warning fails a build.
class NvccTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!find_program("nvcc")) GTEST_SKIP() << "it needs nvcc";
  }

  /// Saves `source` as NAME.cu, and makes NAME of it.
  Finished try_nvcc(const std::string& source, std::vector<std::string> options,
                    const std::string& name = "gemm") {
    EXPECT_TRUE(save_file(folder_ / (name + ".cu"), source));
    options.insert(options.begin(),
                   {"nvcc", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror,-Wno-psabi",
                    folder_ / (name + ".cu"), "-o", folder_ / name});
    return run_process(options).value();
  }

  void run_nvcc(const std::string& source, const std::vector<std::string>& options,
                const std::string& name = "gemm") {
    const Finished built = try_nvcc(source, options, name);
    ASSERT_EQ(built.status, 0) << built.errors;
    // What ptxas says when it ignores setmaxnreg or serialises wgmma.
    EXPECT_THAT(built.output + built.errors, testing::Not(testing::HasSubstr("Performance Loss")));
  }

  ScratchFolder folder_;
};

}  // namespace tilewright
