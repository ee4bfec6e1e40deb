#include "language/syntax.h"

#include <gmock/gmock.h>

#include "language/spelling.h"
#include "language/text.h"

namespace tilewright::language {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;

std::string widened(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

std::string bracketed(const Expression& e) {
  if (e.operands.empty()) return e.text;
  std::string result = "(" + e.text;
  for (const Expression& operand : e.operands) result += " " + bracketed(operand);
  return result + ")";
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

std::string only_error(const std::string& text) {
  const SyntaxTree tree = parse(text);
  EXPECT_EQ(tree.errors.size(), 1U) << text.substr(0, 80);
  return tree.errors.empty() ? "" : tree.errors[0].message;
}

TEST(Text, EveryEncodingDecodesAlike) {
  const std::string clean = "# é×😀\nsize m = 1\n";
  EXPECT_EQ(decode_text(clean), clean);
  EXPECT_EQ(decode_text("\xEF\xBB\xBF# é×😀\r\nsize m = 1\r"), clean);
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(decode_text(widened(u"\uFEFF# é×😀\r\nsize m = 1\r\n", big_endian)), clean);
    EXPECT_EQ(decode_text(widened(u"# é×😀\nsize m = 1\n", big_endian)), clean);
  }
  EXPECT_EQ(decode_text("\xFF\xFE\0\0#\0\0\0\xE9\0\0\0"s), "#é");
  EXPECT_EQ(decode_text("# caf\xE9\n"), "# café\n");
  EXPECT_EQ(decode_text("# é \xE9\xC3"), "# é éÃ");
  EXPECT_EQ(decode_text(widened(u"#\xD83Dx", false) + "\n"), "#\uFFFDx");
  EXPECT_EQ(decode_text("# \0\r\r\n"s), "# \uFFFD\n\n");
}

TEST(Text, SpansCountCharacters) {
  EXPECT_EQ(text_of("a\né×b c\n", {2, 3, 1}), "b");
  EXPECT_EQ(text_of("ab\ncd", {1, 2, 9}), "b");
  EXPECT_EQ(text_of("ab", {5, 1, 1}), "");
}

TEST(Syntax, OperatorsBindAsUsual) {
  const auto read = [](const std::string& text) {
    return bracketed(parse("require " + text).requirements.at(0).condition);
  };
  EXPECT_EQ(read("1 - 2 - 3 * -x % 4"), "(- (- 1 2) (% (* 3 (- x)) 4))");
  EXPECT_EQ(read("not a < 2 or b and min(1, (c))"), "(or (not (< a 2)) (and b (min 1 c)))");
  EXPECT_EQ(read("-alpha * A @ B"), "(* (- alpha) (@ A B))");
  EXPECT_EQ(read("1e-3 + .5 + 1_000"), "(+ (+ 1e-3 .5) 1000)");
}

TEST(Syntax, AStepKeepsItsSpans) {
  const SyntaxTree tree = parse("\n\tif on: f(\u201Cshared\u201D,\u00A0at = ko,);  # why\n");
  ASSERT_TRUE(tree.errors.empty());
  const StepStatement& step = *tree.step_at(2);
  EXPECT_EQ(step.condition->text, "on");
  EXPECT_EQ(step.arguments.at(0).value.text, "shared");
  EXPECT_EQ(text_of(tree.text, step.arguments.at(1).span), "at = ko");
  EXPECT_EQ(step.span, (Span{2, 2, 28}));
}

TEST(Syntax, KeywordsMayNameResults) {
  const SyntaxTree tree = parse("size, split = split(m, 4)");
  EXPECT_TRUE(tree.errors.empty());
  EXPECT_EQ(tree.steps.at(0).results.size(), 2U);
}

TEST(Syntax, ErrorsSayWhatWasExpected) {
  EXPECT_EQ(only_error("split(m, 4"), "expected ',' or ')', but the line ends");
  EXPECT_EQ(only_error("size m = 4,096"), "expected 'dynamic' or the end of the line, found ','");
  EXPECT_EQ(only_error("size m = 4k"), "'4k' is not a number");
  EXPECT_THAT(only_error("size m = 99999999999999999999"), HasSubstr("out of range"));
  EXPECT_THAT(only_error("tensr A[m, k] f16"), HasSubstr("did you mean 'tensor'?"));
  EXPECT_THAT(only_error("stages = 4"), HasSubstr("'param'"));
  EXPECT_THAT(only_error("// note"), HasSubstr("a comment starts with #"));
  EXPECT_THAT(only_error("require a && b"), HasSubstr("write 'and'"));
  EXPECT_THAT(only_error("require 1 < a < 3"), HasSubstr("do not chain"));
  EXPECT_THAT(only_error("f(); g()"), HasSubstr("one statement"));
  EXPECT_THAT(only_error("split(m, 2 × 4)"), HasSubstr("'×'"));
  EXPECT_THAT(only_error("\x01\x02"), HasSubstr("not text"));
}

TEST(Syntax, ANewerFormatIsTheOnlyError) {
  EXPECT_TRUE(parse("# note\nversion 1\n").errors.empty());
  EXPECT_THAT(only_error("version 3\nnew { syntax }\n"), HasSubstr("version 3 of the format"));
  EXPECT_THAT(only_error("size m = 1\nversion 1\n"), HasSubstr("first statement"));
}

TEST(Syntax, LimitsAreRefused) {
  EXPECT_THAT(only_error(std::string(kLongestText + 1, '#')), HasSubstr("1 MiB"));
  EXPECT_TRUE(parse(repeated("f()\n", 1000)).errors.empty());
  EXPECT_THAT(only_error(repeated("f()\n", 1500)), HasSubstr("1,000 steps"));
  EXPECT_THAT(only_error(repeated("require 1\n", 1500)), HasSubstr("1,000 declarations"));
  EXPECT_TRUE(parse("require " + repeated("(", 64) + "1" + repeated(")", 64)).errors.empty());
  EXPECT_THAT(only_error("require " + repeated("(", 65)), HasSubstr("64 deep"));
  EXPECT_THAT(only_error("require " + repeated("-", 50000) + "1"), HasSubstr("500 operators"));
  EXPECT_THAT(only_error("require 1" + repeated("+1", 50000)), HasSubstr("500 operators"));
  EXPECT_THAT(only_error("f(" + repeated("1,", 5000) + ")"), HasSubstr("1,024 items"));
  EXPECT_THAT(only_error(repeated("x", 5000) + "()"), HasSubstr("100 characters"));
  EXPECT_EQ(parse(repeated("?\n", 500)).errors.size(), kMostErrors);
}

TEST(Spelling, OnlyACloseNameIsSuggested) {
  EXPECT_EQ(nearest("spilt", {"tile", "split"}), "split");
  EXPECT_EQ(nearest("mj", {"nj", "mi"}), "mi");
  EXPECT_EQ(nearest("M", {"n", "m"}), "m");
  EXPECT_EQ(nearest("x", {"m", "n"}), std::nullopt);
  EXPECT_EQ(nearest("banana", {"bind", "tile"}), std::nullopt);
}

}  // namespace
}  // namespace tilewright::language
