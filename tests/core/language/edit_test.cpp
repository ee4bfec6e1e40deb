#include "language/edit.h"

#include <gtest/gtest.h>

namespace tilewright::language {
namespace {

TEST(Edit, DeclarationsChangeInPlace) {
  EXPECT_EQ(set_knob("param  a = 2*4 in 8, 16  # é\n", "a", "16"), "param  a = 16 in 8, 16  # é\n");
  EXPECT_EQ(set_size("size m = 4 dynamic\n", "m", 100), "size m = 100 dynamic\n");
  EXPECT_EQ(set_size("size m = 4\nf()\n", "b", 2), "size b = 2\nsize m = 4\nf()\n");
  EXPECT_EQ(set_dynamic("size m = 4 # x\n", "m", true), "size m = 4 dynamic # x\n");
  EXPECT_EQ(set_dynamic("size m = 4 dynamic max 8 # x\n", "m", false), "size m = 4 # x\n");
  EXPECT_EQ(set_tensor_type("tensor A[m,k] f32 strided", "A", "f16"), "tensor A[m,k] f16 strided");
  EXPECT_EQ(set_tensor_axes("tensor A[m,k] f32", "A", "bkm"), "tensor A[b, k, m] f32");
}

TEST(Edit, ADynamicSizeGainsAndLosesItsRangesAndItsLimit) {
  const std::string plain = "size m = 4 dynamic  # x\n";
  const std::string both = set_served_ranges(set_size_max(plain, "m", 64), "m", {{1, 16}, {24, 24}});
  EXPECT_EQ(both, "size m = 4 dynamic max 64 serves 1..16, 24  # x\n");
  EXPECT_EQ(set_size_max(both, "m", std::nullopt), "size m = 4 dynamic serves 1..16, 24  # x\n");
  EXPECT_EQ(set_served_ranges(both, "m", parse_ranges(" 2 .. 3,7").value()),
            "size m = 4 dynamic max 64 serves 2..3, 7  # x\n");
  EXPECT_EQ(set_size_max(set_served_ranges(both, "m", {}), "m", std::nullopt), plain);
  EXPECT_EQ(set_served_ranges("size m = 4\n", "m", {{1, 4}}), "size m = 4\n");
}

TEST(Edit, ArgumentsAndOptions) {
  EXPECT_EQ(set_argument("a, b = split(m,  t / 2) # x", 1, 1, "8"), "a, b = split(m,  8) # x");
  EXPECT_EQ(set_option("f(A, at=ko)", 1, "at", "ki"), "f(A, at=ki)");
  EXPECT_EQ(set_option("f(A, at=ko)", 1, "via", "tma"), "f(A, at=ko, via=tma)");
  EXPECT_EQ(set_option("f(A, at=ko, via=tma)", 1, "at", ""), "f(A, via=tma)");
  EXPECT_EQ(set_option("f(at=ko, via=tma)", 1, "at", ""), "f(via=tma)");
  EXPECT_EQ(set_option("f()", 1, "a", "1"), "f(a=1)");
}

TEST(Edit, StatementsComeAndGoAndCommentsStay) {
  EXPECT_EQ(insert_statement("f()\ng()", 1, "h()"), "f()\nh()\ng()\n");
  EXPECT_EQ(insert_statement("f()", 0, "h()"), "h()\nf()\n");
  EXPECT_EQ(append_statement("f()\n\n# end\n", "g()"), "f()\ng()\n\n# end\n");
  EXPECT_EQ(replace_statement("  f(1)   # why\n", 1, "g()"), "  g()   # why\n");
  EXPECT_EQ(remove_statement("f()\n g()\nh()\n", 2), "f()\nh()\n");
  EXPECT_EQ(remove_statement("f()\ng()  # why\n", 2), "f()\n# why\n");
}

TEST(Edit, ANumberBecomesAKnob) {
  EXPECT_EQ(make_knob("# about\n\nf(m, 64)\n", 3, 7, "t", "32, 64"),
            "# about\n\nparam t = 64 in 32, 64\n\nf(m, t)\n");
  EXPECT_EQ(make_knob("param a = 1\nf(2)\n", 2, 3, "t"), "param a = 1\nparam t = 2\nf(t)\n");
  EXPECT_EQ(make_knob("param a = 2 * 3\n", 1, 11, "t"), "param t = 2\nparam a = t * 3\n");
  EXPECT_EQ(number_at("scalar a = 1.5", 1, 12), std::nullopt);
  EXPECT_EQ(unused_name("mo, mo2 = f() # mo3", "mo"), "mo3");
}

TEST(Edit, AMissingTargetChangesNothing) {
  const std::string text = "f(1)\n# note\n";
  EXPECT_EQ(set_knob(text, "a", "1"), text);
  EXPECT_EQ(set_argument(text, 1, 3, "1"), text);
  EXPECT_EQ(replace_statement(text, 2, "g()"), text);
  EXPECT_EQ(remove_statement(text, 9), text);
  EXPECT_EQ(make_knob(text, 2, 1, "t"), text);
}

}  // namespace
}  // namespace tilewright::language
