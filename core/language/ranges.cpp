#include "language/ranges.h"

#include <fmt/core.h>

#include "language/line_parser.h"
#include "language/tokens.h"

namespace tilewright::language {
namespace {

std::int64_t range_end(LineParser& in) {
  if (in.at_end()) in.refuse("a size, as in 1..16");
  const Expression value = in.expression();
  if (value.kind != Expression::Kind::Integer || value.integer < 0)
    throw Refusal(value.span, "a range has a whole number at each end, as in 1..16");
  return value.integer;
}

}  // namespace

std::string ranges_text(const std::vector<Range>& ranges) {
  std::string text;
  for (const Range& range : ranges) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", range.first);
    if (range.last != range.first) text += fmt::format("..{}", range.last);
  }
  return text;
}

std::vector<Range> read_ranges(LineParser& in) {
  std::vector<Range> ranges;
  do {
    const Span start = in.peek().span;
    const std::int64_t first = range_end(in);
    const Range range{first, in.accept("..") ? range_end(in) : first};
    if (range.last < range.first) {
      throw Refusal(in.since(start),
                    fmt::format("{0}..{1} is empty; write {1}..{0}", range.first, range.last));
    }
    if (!ranges.empty() && range.first <= ranges.back().last) {
      throw Refusal(in.since(start), fmt::format("ranges must rise and not overlap, but {} follows {}",
                                                 ranges_text({range}), ranges_text({ranges.back()})));
    }
    ranges.push_back(range);
  } while (in.more_items(ranges.size()));
  return ranges;
}

Result<std::vector<Range>> parse_ranges(std::string_view text) {
  return capture_failure([&] {
    LineParser in(tokenize(text, 1));
    std::vector<Range> ranges = read_ranges(in);
    in.expect_end();
    return ranges;
  });
}

}  // namespace tilewright::language
