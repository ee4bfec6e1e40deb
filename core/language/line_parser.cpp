#include "language/line_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "language/text.h"

namespace tilewright::language {
namespace {

// These bound the depth of the tree, which everything downstream walks recursively.
constexpr int kMostOperators = 500;
constexpr std::size_t kMostItems = 1024;

struct Operator {
  std::string_view text;
  int level;
};

constexpr int kNotLevel = 3;
constexpr int kComparisonLevel = 4;
constexpr int kSignLevel = 7;
// `@` binds tightest, so that `alpha * A @ B` scales the product.
constexpr std::array<Operator, 14> kOperators{{{"or", 1},
                                               {"and", 2},
                                               {"==", 4},
                                               {"!=", 4},
                                               {"<", 4},
                                               {"<=", 4},
                                               {">", 4},
                                               {">=", 4},
                                               {"+", 5},
                                               {"-", 5},
                                               {"*", 6},
                                               {"/", 6},
                                               {"%", 6},
                                               {"@", 8}}};

std::string shortened(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  return text.size() > kLongest ? std::string(text.substr(0, kLongest)) + "..." : std::string(text);
}

std::string stray_message(std::string_view text) {
  if (text == "&") return "write 'and' for &&";
  if (text == "|") return "write 'or' for ||";
  if (text == "!") return "write 'not' for !";
  if (text == "\"" || text == "'") return "quotes go round one word, as in \"threadIdx.x\"";
  if (text >= " " && text <= "~") return fmt::format("'{}' has no meaning in a schedule", text);
  if (text < "\u00A0" || text == "\uFFFD") {
    return "this line holds a character that is not text; is the file a schedule?";
  }
  return fmt::format("'{}' can stand only in a comment; names and operators are ASCII", text);
}

}  // namespace

const Token& LineParser::peek(std::size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

bool LineParser::sees(std::string_view text, std::size_t ahead) const {
  return peek(ahead).kind != Token::Kind::Quoted && peek(ahead).text == text;
}

Span LineParser::since(const Span& first) const { return cover(first, tokens_[next_ - 1].span); }

bool LineParser::accept(std::string_view text) {
  if (!sees(text)) return false;
  ++next_;
  return true;
}

void LineParser::expect(std::string_view text, std::string_view wanted) {
  if (!accept(text)) refuse(wanted);
}

void LineParser::expect_end() const {
  if (sees(";") && peek(1).kind != Token::Kind::End) {
    throw Refusal(peek().span, "a line holds one statement; start a new line here");
  }
  if (!at_end()) refuse("the end of the line");
}

bool LineParser::more_items(std::size_t count) {
  if (count >= kMostItems && sees(",")) {
    throw Refusal(peek().span, fmt::format("a list holds at most {} items", with_commas(kMostItems)));
  }
  return accept(",");
}

Name LineParser::name(std::string_view wanted) {
  if (peek().kind != Token::Kind::Name || !is_identifier(peek().text)) refuse(wanted);
  Expression taken = word(wanted);
  return {std::move(taken.text), taken.span};
}

Expression LineParser::word(std::string_view wanted) {
  const Token& token = peek();
  if (token.kind != Token::Kind::Name && token.kind != Token::Kind::Quoted) refuse(wanted);
  if (token.text.size() > kLongestName) {
    throw Refusal(token.span, fmt::format("a name has at most {} characters", kLongestName));
  }
  ++next_;
  return {.kind = token.kind == Token::Kind::Name ? Expression::Kind::Name : Expression::Kind::Quoted,
          .text = std::string(token.text),
          .span = token.span};
}

void LineParser::refuse(std::string_view wanted) const {
  const Token& token = peek();
  if (token.kind == Token::Kind::Stray) throw Refusal(token.span, stray_message(token.text));
  if (token.kind == Token::Kind::End) {
    throw Refusal(token.span, fmt::format("expected {}, but the line ends", wanted));
  }
  if (sees("/") && (sees("/", 1) || sees("*", 1) || (next_ > 0 && tokens_[next_ - 1].text == "/"))) {
    throw Refusal(token.span, "a comment starts with #, and division is a single /");
  }
  throw Refusal(token.span, fmt::format("expected {}, found '{}'", wanted, shortened(token.text)));
}

Expression LineParser::expression() { return operation(1); }

void LineParser::count_operator() {
  if (++operators_ > kMostOperators) {
    throw Refusal(peek().span, fmt::format("a line holds at most {} operators", kMostOperators));
  }
}

Expression LineParser::operation(int level) {
  const Token& first = peek();
  Expression left;
  if (sees("-") || sees("+") || (sees("not") && level <= kNotLevel)) {
    count_operator();
    ++next_;
    left = {.kind = Expression::Kind::Operation, .text = std::string(first.text)};
    left.operands.push_back(operation(first.text == "not" ? kNotLevel : kSignLevel));
    left.span = since(first.span);
  } else {
    left = primary();
  }
  for (bool compared = false;;) {
    const auto* found = std::ranges::find_if(kOperators, [&](const Operator& op) { return sees(op.text); });
    if (found == kOperators.end() || found->level < level) return left;
    if (compared && found->level == kComparisonLevel) {
      throw Refusal(peek().span, "comparisons do not chain; join them with 'and'");
    }
    compared = found->level == kComparisonLevel;
    count_operator();
    ++next_;
    Expression joined{.kind = Expression::Kind::Operation, .text = std::string(found->text)};
    joined.operands.push_back(std::move(left));
    joined.operands.push_back(operation(found->level + 1));
    joined.span = since(first.span);
    left = std::move(joined);
  }
}

Expression LineParser::primary() {
  if (peek().kind == Token::Kind::Number) return number();
  if (sees("(") || (peek().kind == Token::Kind::Name && sees("(", 1))) return bracketed();
  return word("a number or a name");
}

Expression LineParser::bracketed() {
  const Span start = peek().span;
  if (++brackets_ > kDeepestBrackets) {
    throw Refusal(start, fmt::format("brackets nest at most {} deep", kDeepestBrackets));
  }
  Expression result;
  if (accept("(")) {
    result = expression();
  } else {
    result = word("a function");
    result.kind = Expression::Kind::Call;
    result.name_span = result.span;
    expect("(", "'('");
    if (!sees(")")) result.operands.push_back(expression());
    while (more_items(result.operands.size())) result.operands.push_back(expression());
  }
  expect(")", "')'");
  --brackets_;
  result.span = since(start);
  return result;
}

Expression LineParser::number() {
  const Token& token = tokens_[next_++];
  Expression result{.text = std::string(token.text), .span = token.span};
  std::erase(result.text, '_');
  const bool whole = result.text.find_first_not_of("0123456789") == std::string::npos;
  if (result.text.ends_with('f')) result.text.pop_back();
  const char* begin = result.text.data();
  const char* end = begin + result.text.size();
  const auto [stop, error] =
      whole ? std::from_chars(begin, end, result.integer) : std::from_chars(begin, end, result.real);
  if (stop != end) throw Refusal(token.span, fmt::format("'{}' is not a number", shortened(token.text)));
  if (error != std::errc{}) {
    throw Refusal(token.span, fmt::format("the number {} is out of range", shortened(token.text)));
  }
  result.kind = whole ? Expression::Kind::Integer : Expression::Kind::Real;
  if (whole) result.real = static_cast<double>(result.integer);
  return result;
}

}  // namespace tilewright::language
