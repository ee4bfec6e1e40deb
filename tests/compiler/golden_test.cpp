// Generated text is reviewed as a diff. TILEWRIGHT_UPDATE_GOLDEN=1 rewrites the files instead of comparing.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "compiler/files.h"
#include "compiler/reference_page.h"
#include "cuda/emit.h"
#include "lower/lower.h"

namespace tilewright {
namespace {

void expect_file(const std::string& path, const std::string& text) {
  if (std::getenv("TILEWRIGHT_UPDATE_GOLDEN") != nullptr) {
    ASSERT_TRUE(save_file(path, text)) << path;
  }
  EXPECT_EQ(read_file(path, 1 << 24).value_or(""), text)
      << path << " is out of date; if the change is meant, run with TILEWRIGHT_UPDATE_GOLDEN=1";
}

void expect_golden(std::string_view name) {
  const Result<Lowered> lowered = lower(read_schedule(sample(name)).value(), default_target());
  ASSERT_TRUE(lowered) << name << ": " << lowered.error().message();
  const std::string stem = "tests/golden/" + std::string(name);
  expect_file(stem + ".nest", lowered->nest.text);
  expect_file(stem + ".cu.txt", emit_cuda(lowered->program).listing.text);
}

using Golden = ::testing::TestWithParam<std::string_view>;

TEST_P(Golden, NestAndCudaAreAsReviewed) { expect_golden(GetParam()); }

INSTANTIATE_TEST_SUITE_P(Samples, Golden, ::testing::ValuesIn(kSamples),
                         [](const auto& test) { return std::string(test.param); });

/// The schedules of a folder of samples, as "builtin/warp_mma".
std::vector<std::string> schedules_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator("samples/" + folder))
    names.push_back(folder + "/" + entry.path().stem().string());
  std::ranges::sort(names);
  return names;
}

TEST(GoldenBuiltIns, NestAndCudaAreAsReviewed) {
  for (const std::string& name : schedules_in("builtin")) expect_golden(name);
}

TEST(GoldenDocs, TheStepReferenceIsCurrent) { expect_file("docs/steps.md", reference_page()); }

}  // namespace
}  // namespace tilewright
