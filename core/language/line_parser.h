#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "language/syntax.h"
#include "language/tokens.h"

namespace tilewright::language {

/// Walks the tokens of one line and parses its expressions. It throws a Refusal at the first error.
class LineParser {
 public:
  explicit LineParser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  /// Whether that token is the symbol or the unquoted word `text`.
  [[nodiscard]] bool sees(std::string_view text, std::size_t ahead = 0) const;
  [[nodiscard]] bool at_end() const { return peek().kind == Token::Kind::End || sees(";"); }
  /// From the start of `first` to the end of the last token taken.
  [[nodiscard]] Span since(const Span& first) const;

  bool accept(std::string_view text);
  void expect(std::string_view text, std::string_view wanted);
  void expect_end() const;
  /// Takes the comma after the `count`th item of a list, if there is one.
  bool more_items(std::size_t count);
  Name name(std::string_view wanted);
  /// A name, which may be quoted or hold dots.
  Expression word(std::string_view wanted);
  Expression expression();
  /// A number, a name, a call, or an expression in brackets.
  Expression primary();

  [[noreturn]] void refuse(std::string_view wanted) const;

 private:
  Expression operation(int level);
  Expression number();
  Expression bracketed();
  void count_operator();

  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  int brackets_ = 0;
  int operators_ = 0;
};

}  // namespace tilewright::language
