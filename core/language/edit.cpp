#include "language/edit.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "language/syntax.h"
#include "language/text.h"
#include "language/tokens.h"

namespace tilewright::language {
namespace {

std::string replaced(std::string_view text, Span span, std::string_view replacement) {
  return apply_edits(text, {{span, std::string(replacement)}});
}

std::vector<Token> tokens_at(std::string_view decoded, int line) {
  const std::string_view rest = line > 0 ? decoded.substr(offset_of(decoded, line, 1)) : "";
  return tokenize(rest.substr(0, rest.find('\n')), line);
}

std::optional<Span> statement_at(std::string_view decoded, int line) {
  const std::vector<Token> tokens = tokens_at(decoded, line);
  if (tokens.size() == 1) return std::nullopt;
  return cover(tokens.front().span, tokens.back().span);
}

/// The last line whose first token satisfies `matches`, or 0.
template <typename Predicate>
int last_line_with(std::string_view decoded, const Predicate& matches) {
  const std::vector<std::string_view> lines = lines_of(decoded);
  int line = static_cast<int>(lines.size());
  while (line > 0 && !matches(tokenize(lines[line - 1], line).front())) --line;
  return line;
}

template <typename Statement>
const Statement* named(const std::vector<Statement>& statements, Name Statement::* member,
                       std::string_view name) {
  const auto found =
      std::ranges::find_if(statements, [&](const Statement& s) { return (s.*member).text == name; });
  return found == statements.end() ? nullptr : &*found;
}

/// Replaces, adds or, if `clause` is empty, removes a part of a dynamic size's statement.
std::string with_size_clause(std::string_view text, std::string_view axis, Span SizeStatement::* place,
                             const std::string& clause) {
  const SyntaxTree tree = parse(text);
  const auto* size = named(tree.sizes, &SizeStatement::axis, axis);
  if (size == nullptr || !size->dynamic) return decode_text(text);
  const Span old = size->*place;
  // The blank before the word goes with it.
  return replaced(text, old.line == 0 ? after(size->span) : Span{old.line, old.column - 1, old.length + 1},
                  clause.empty() ? "" : " " + clause);
}

/// Declares a knob where the statement on line `user` can see it.
std::string insert_knob(const SyntaxTree& tree, int user, const std::string& declaration) {
  const auto& params = tree.params;
  const bool used_by_knob =
      std::ranges::any_of(params, [&](const auto& param) { return param.span.line == user; });
  if (used_by_knob) return insert_statement(tree.text, user - 1, declaration);
  if (!params.empty()) return insert_statement(tree.text, params.back().span.line, declaration);
  int first = 1;
  for (const std::string_view line : lines_of(tree.text)) {
    const Token token = tokenize(line, first).front();
    if (token.kind != Token::Kind::End && token.text != "version") break;
    ++first;
  }
  return insert_statement(tree.text, first - 1, declaration + "\n");
}

}  // namespace

std::string apply_edits(std::string_view text, std::vector<Edit> edits) {
  const std::string decoded = decode_text(text);
  std::ranges::stable_sort(edits, {},
                           [](const Edit& edit) { return std::pair(edit.span.line, edit.span.column); });
  std::string result;
  std::size_t done = 0;
  std::string_view rest = decoded;
  int line = 1;  // With which `rest` starts.
  for (const Edit& edit : edits) {
    if (edit.span.line < 1) continue;
    rest.remove_prefix(offset_of(rest, edit.span.line - line + 1, 1));
    line = edit.span.line;
    const std::string_view old = text_of(rest, {1, edit.span.column, edit.span.length});
    const std::size_t start = old.data() - decoded.data();
    if (start < done) continue;
    result.append(decoded, done, start - done).append(edit.replacement);
    done = start + old.size();
  }
  return result.append(decoded, done);
}

std::string apply_fix(std::string_view text, const Fix& fix) {
  return replaced(text, fix.span, fix.replacement);
}

std::string set_knob(std::string_view text, std::string_view name, std::string_view value) {
  const SyntaxTree tree = parse(text);
  const auto* param = named(tree.params, &ParamStatement::name, name);
  return replaced(text, param != nullptr ? param->value.span : Span{}, value);
}

std::string set_size(std::string_view text, std::string_view axis, std::int64_t value) {
  const SyntaxTree tree = parse(text);
  if (const auto* size = named(tree.sizes, &SizeStatement::axis, axis)) {
    return replaced(text, size->value.span, std::to_string(value));
  }
  const std::string statement = fmt::format("size {} = {}", axis, value);
  if (tree.sizes.empty()) {
    return tree.computes.empty() ? append_statement(text, statement)
                                 : insert_statement(text, tree.computes.back().span.line, statement);
  }
  return insert_statement(text, axis == "b" ? tree.sizes.front().span.line - 1 : tree.sizes.back().span.line,
                          statement);
}

std::string set_dynamic(std::string_view text, std::string_view axis, bool dynamic) {
  const SyntaxTree tree = parse(text);
  const auto* size = named(tree.sizes, &SizeStatement::axis, axis);
  if (size == nullptr || size->dynamic == dynamic) return decode_text(text);
  const Span end = after(size->value.span);
  return dynamic ? replaced(text, end, " dynamic") : replaced(text, cover(end, size->span), "");
}

std::string set_tuned_sizes(std::string_view text, std::string_view axis,
                            const std::vector<std::int64_t>& sizes) {
  std::string list;
  for (const std::int64_t value : sizes) list += fmt::format("{}{}", list.empty() ? "tuned " : ", ", value);
  return with_size_clause(text, axis, &SizeStatement::tuned_span, list);
}

std::string set_served_ranges(std::string_view text, std::string_view axis,
                              const std::vector<Range>& ranges) {
  return with_size_clause(text, axis, &SizeStatement::serves_span,
                          ranges.empty() ? "" : "serves " + ranges_text(ranges));
}

std::string set_size_max(std::string_view text, std::string_view axis, std::optional<std::int64_t> max) {
  return with_size_clause(text, axis, &SizeStatement::max_span, max ? fmt::format("max {}", *max) : "");
}

std::string set_arch(std::string_view text, std::string_view arch) {
  const SyntaxTree tree = parse(text);
  if (!tree.archs.empty()) return replaced(text, tree.archs.front().name.span, arch);
  std::string result =
      replaced(text, tree.version ? tree.version->span : Span{}, std::to_string(kFormatVersion));
  if (!result.empty() && !result.ends_with('\n')) result += '\n';
  return result + fmt::format("{}arch {}\n", result.ends_with("\n\n") ? "" : "\n", arch);
}

std::string set_tensor_type(std::string_view text, std::string_view tensor, std::string_view type) {
  const SyntaxTree tree = parse(text);
  const auto* statement = named(tree.tensors, &TensorStatement::name, tensor);
  return replaced(text, statement != nullptr ? statement->type.span : Span{}, type);
}

std::string set_tensor_axes(std::string_view text, std::string_view tensor, std::string_view axes) {
  const SyntaxTree tree = parse(text);
  const auto* statement = named(tree.tensors, &TensorStatement::name, tensor);
  if (statement == nullptr || statement->axes.empty()) return decode_text(text);
  std::string list;
  for (const char axis : axes) list += fmt::format("{}{}", list.empty() ? "" : ", ", axis);
  return replaced(text, cover(statement->axes.front().span, statement->axes.back().span), list);
}

std::string set_argument(std::string_view text, int line, int position, std::string_view value) {
  const SyntaxTree tree = parse(text);
  const StepStatement* step = tree.step_at(line);
  if (step == nullptr || position < 0 || position >= std::ssize(step->arguments)) return decode_text(text);
  return replaced(text, step->arguments[position].value.span, value);
}

std::string set_option(std::string_view text, int line, std::string_view name, std::string_view value) {
  const SyntaxTree tree = parse(text);
  const StepStatement* step = tree.step_at(line);
  if (step == nullptr || step->broken) return decode_text(text);
  const std::vector<Argument>& arguments = step->arguments;
  const Span bracket{line, step->span.column + step->span.length - 1, 0};
  const Argument* option = named(arguments, &Argument::keyword, name);
  if (option == nullptr) {
    if (value.empty()) return decode_text(text);
    if (arguments.empty()) return replaced(text, bracket, fmt::format("{}={}", name, value));
    return replaced(text, after(arguments.back().span), fmt::format(", {}={}", name, value));
  }
  if (!value.empty()) return replaced(text, option->value.span, value);
  if (option != arguments.data()) return replaced(text, cover(after((option - 1)->span), option->span), "");
  const int next = arguments.size() > 1 ? arguments[1].span.column : bracket.column;
  return replaced(text, {line, option->span.column, next - option->span.column}, "");
}

std::string insert_statement(std::string_view text, int line, std::string_view statement) {
  std::string result = decode_text(text);
  if (!result.empty() && !result.ends_with('\n')) result += '\n';
  return result.insert(offset_of(result, line + 1, 1), fmt::format("{}\n", statement));
}

std::string append_statement(std::string_view text, std::string_view statement) {
  const std::string decoded = decode_text(text);
  const int last = last_line_with(decoded, [](const Token& token) { return token.kind != Token::Kind::End; });
  return insert_statement(decoded, last > 0 ? last : static_cast<int>(lines_of(decoded).size()), statement);
}

std::string replace_statement(std::string_view text, int line, std::string_view statement) {
  return replaced(text, statement_at(decode_text(text), line).value_or(Span{}), statement);
}

std::string remove_statement(std::string_view text, int line) {
  std::string result = decode_text(text);
  const std::optional<Span> span = statement_at(result, line);
  if (!span) return result;
  const std::size_t end = result.find_first_of("#\n", offset_of(result, line, span->column));
  const bool has_comment = end != std::string::npos && result[end] == '#';
  const std::size_t start = offset_of(result, line, has_comment ? span->column : 1);
  return result.erase(start, (has_comment ? end : offset_of(result, line + 1, 1)) - start);
}

std::optional<Span> number_at(std::string_view text, int line, int column) {
  const std::string decoded = decode_text(text);
  const std::vector<Token> tokens = tokens_at(decoded, line);
  if (tokens.front().text == "version") return std::nullopt;
  for (const Token& token : tokens) {
    const bool whole = token.kind == Token::Kind::Number &&
                       token.text.find_first_not_of("0123456789_") == std::string_view::npos;
    if (whole && column >= token.span.column && column <= after(token.span).column) return token.span;
  }
  return std::nullopt;
}

std::string make_knob(std::string_view text, int line, int column, std::string_view name,
                      std::string_view choices) {
  const std::string decoded = decode_text(text);
  const std::optional<Span> number = number_at(decoded, line, column);
  if (!number) return decode_text(text);
  const std::string declaration = fmt::format("param {} = {}{}{}", name, text_of(decoded, *number),
                                              choices.empty() ? "" : " in ", choices);
  return insert_knob(parse(replaced(decoded, *number, name)), line, declaration);
}

std::string unused_name(std::string_view text, std::string_view wanted) {
  const std::string decoded = decode_text(text);
  std::set<std::string_view> used;
  for (const std::string_view line : lines_of(decoded)) {
    for (const Token& token : tokenize(line, 1)) used.insert(token.text);
  }
  std::string name(wanted);
  for (int number = 2; used.contains(name); ++number) name = fmt::format("{}{}", wanted, number);
  return name;
}

}  // namespace tilewright::language
