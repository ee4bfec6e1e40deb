#include "language/syntax.h"

#include <fmt/core.h>

#include <algorithm>

#include "language/foreign.h"
#include "language/line_parser.h"
#include "language/spelling.h"
#include "language/text.h"

namespace tilewright::language {
namespace {

ParamStatement param(LineParser& in) {
  ParamStatement statement{.name = in.name("the knob's name")};
  in.expect("=", "'=' and the knob's value");
  statement.value = in.expression();
  if (in.at_end()) return statement;
  in.expect("in", "'in' and the values to try");
  for (bool more = true; more; more = in.more_items(statement.choices.size()) && !in.at_end()) {
    statement.choices.push_back({in.expression()});
    if (in.accept("..")) statement.choices.back().last = in.expression();
  }
  return statement;
}

LetStatement let(LineParser& in) {
  LetStatement statement{.name = in.name("a name")};
  in.expect("=", "'=' and a value");
  statement.value = in.expression();
  return statement;
}

TensorStatement tensor(LineParser& in, bool has_knob_called_constant) {
  TensorStatement statement{.name = in.name("the tensor's name")};
  in.expect("[", "'[' and the axes, as in A[m, k]");
  for (bool more = !in.sees("]"); more; more = in.more_items(statement.axes.size())) {
    statement.axes.push_back(in.name("an axis (b, m, n or k)"));
    statement.blocks.push_back(in.accept("/") ? std::optional(in.primary()) : std::nullopt);
  }
  in.expect("]", "',' or ']'");
  statement.type = in.word("a type, such as f16");
  statement.constant = in.accept("constant");
  if (in.at_end()) return statement;
  in.expect("strided", statement.constant ? "'strided' or the end of the line"
                                          : "'strided', 'constant' or the end of the line");
  statement.strided = true;
  if (!in.at_end() && (has_knob_called_constant || !in.sees("constant")))
    statement.row_stride = in.expression();
  statement.constant = statement.constant || in.accept("constant");
  return statement;
}

ScalarStatement scalar(LineParser& in) {
  ScalarStatement statement{.name = in.name("the scalar's name")};
  in.expect("=", "'=' and the value to use in checks");
  statement.value = in.expression();
  return statement;
}

ValueStatement named_value(LineParser& in) {
  ValueStatement statement{.name = in.name("a name, as in value x = A @ B + bias")};
  in.expect("=", "'=' and a formula");
  statement.formula = in.expression();
  return statement;
}

ComputeStatement compute(LineParser& in) {
  ComputeStatement statement{.result = in.name("C, as in compute C = A @ B")};
  in.expect("=", "'=', as in compute C = A @ B");
  statement.formula = in.expression();
  return statement;
}

GroupStatement group(LineParser& in) {
  GroupStatement statement{.axis = in.name("m, as in group m by ends")};
  in.expect("by", "'by' and the tensor of the groups' ends");
  statement.ends = in.name("the tensor of the groups' ends");
  if (in.accept("counts")) {
    for (bool more = true; more; more = in.more_items(statement.counts.size()))
      statement.counts.push_back(in.expression());
    return statement;
  }
  while (!in.at_end()) {
    if (!statement.skew && in.accept("skew")) {
      statement.skew = in.expression();
    } else if (!statement.seed && in.accept("seed")) {
      statement.seed = in.expression();
    } else {
      in.refuse("'skew X', 'seed N', 'counts N, ...' or the end of the line");
    }
  }
  return statement;
}

SizeStatement size(LineParser& in) {
  SizeStatement statement{.axis = in.name("an axis (b, m, n or k)")};
  in.expect("=", "'=' and the size");
  statement.value = in.expression();
  while (!in.at_end()) {
    const Span start = in.peek().span;
    if (!statement.dynamic && in.accept("dynamic")) {
      statement.dynamic = true;
    } else if (!statement.multiple && in.accept("multiple")) {
      statement.multiple = in.expression();
    } else if (!statement.max && in.accept("max")) {
      statement.max = in.expression();
      statement.max_span = in.since(start);
    } else if (statement.serves.empty() && in.accept("serves")) {
      statement.serves = read_ranges(in);
      statement.serves_span = in.since(start);
    } else if (statement.dynamic && statement.tuned.empty() && in.accept("tuned")) {
      do {
        const Expression value = in.expression();
        if (value.kind != Expression::Kind::Integer || value.integer < 0)
          throw Refusal(value.span, "'tuned' takes a list of sizes, such as: tuned 1, 8, 16");
        statement.tuned.push_back(value.integer);
      } while (in.accept(","));
      statement.tuned_span = in.since(start);
    } else {
      in.refuse(statement.dynamic
                    ? "'multiple N', 'max N', 'serves N..N', 'tuned N, ...' or the end of the line"
                    : "'dynamic' or the end of the line");
    }
  }
  return statement;
}

Argument argument(LineParser& in) {
  Argument result;
  const Span start = in.peek().span;
  if (in.sees("=", 1)) {
    result.keyword = in.name("an option's name");
    in.expect("=", "'='");
  }
  result.value = in.expression();
  result.span = in.since(start);
  return result;
}

void step(LineParser& in, StepStatement& statement) {
  if (in.accept("if")) {
    statement.condition = in.expression();
    in.expect(":", "':' and a step");
  }
  if (in.sees(",", 1) || in.sees("=", 1)) {
    for (bool more = true; more; more = in.more_items(statement.results.size())) {
      statement.results.push_back(in.name("a name for a result"));
    }
    in.expect("=", "',' or '='");
    if (statement.results.size() == 1 && in.peek().kind == Token::Kind::Number) {
      const Name& name = statement.results[0];
      const bool is_axis = name.text.size() == 1 && name.text.find_first_of("bmnk") == 0;
      const std::string_view keyword = is_axis ? "size" : "param";
      throw refusal_with_fix(name.span, fmt::format("a number is declared with '{}'", keyword), name.span,
                             fmt::format("{} {}", keyword, name.text));
    }
  }
  statement.name = in.name("a step, as in split(m, 64)");
  in.expect("(", "'(' and the step's arguments");
  for (bool more = true; more && !in.sees(")"); more = in.more_items(statement.arguments.size())) {
    statement.arguments.push_back(argument(in));
  }
  in.expect(")", "',' or ')'");
}

class FileParser {
 public:
  explicit FileParser(SyntaxTree& tree) : tree_(tree) {
    for (const std::string_view line : lines_of(tree.text)) {
      if (line.find("constant") == std::string_view::npos) continue;
      const LineParser in(tokenize(line, 1));
      has_knob_called_constant_ = has_knob_called_constant_ || (in.sees("param") && in.sees("constant", 1));
    }
  }

  void parse_line(std::string_view line, int number) {
    LineParser in(tokenize(line, number));
    if (in.peek().kind == Token::Kind::End) return;
    try {
      if (const auto keyword = keyword_of(in)) {
        parse_declaration(in, *keyword);
      } else {
        parse_step(in);
      }
    } catch (const Refusal& refusal) {
      tree_.errors.push_back(refusal.diagnostics().front());
      if (tree_.errors.size() >= kMostErrors) tree_.complete = false;
    }
  }

 private:
  /// The keyword that the line starts with, or with a slip for.
  static std::optional<std::string_view> keyword_of(const LineParser& in) {
    if (in.peek().kind != Token::Kind::Name || in.sees("if") || in.sees(",", 1) || in.sees("=", 1)) return {};
    const auto* exact = std::ranges::find(kKeywords, in.peek().text);
    if (exact != kKeywords.end()) return *exact;
    if (in.sees("group") && in.peek(1).kind == Token::Kind::Name) return "group";
    if (in.peek(1).kind != Token::Kind::Name && in.peek(1).kind != Token::Kind::Number) return {};
    return nearest(in.peek().text, {kKeywords.begin(), kKeywords.end()});
  }

  [[noreturn]] void stop(Span span, std::string message) {
    tree_.complete = false;
    throw Refusal(span, std::move(message));
  }

  void parse_step(LineParser& in) {
    const Span start = in.peek().span;
    if (tree_.steps.size() == kMostSteps) {
      stop(start, fmt::format("a schedule has at most {} steps", with_commas(kMostSteps)));
    }
    StepStatement& statement = tree_.steps.emplace_back(StepStatement{.span = start, .broken = true});
    step(in, statement);
    statement.span = in.since(start);
    in.expect_end();
    statement.broken = false;
  }

  void parse_declaration(LineParser& in, std::string_view keyword) {
    const Token start = in.peek();
    if (++declarations_ > kMostDeclarations) {
      stop(start.span, fmt::format("a schedule has at most {} declarations", with_commas(kMostDeclarations)));
    }
    tree_.broken.push_back({keyword, std::string(in.peek(1).text)});
    if (!in.accept(keyword)) {
      refuse_unknown(start.span, start.text, {keyword}, fmt::format("'{}' starts no statement", start.text),
                     "");
    }
    const auto add = [&](auto& statements, auto statement) {
      statement.span = in.since(start.span);
      in.expect_end();
      statements.push_back(std::move(statement));
    };
    if (keyword == "version") parse_version(in, start.span);
    if (keyword == "arch")
      add(tree_.archs, ArchStatement{.name = in.name("an architecture, as in arch sm_90a")});
    if (keyword == "param") add(tree_.params, param(in));
    if (keyword == "let") add(tree_.lets, let(in));
    if (keyword == "require") add(tree_.requirements, RequireStatement{.condition = in.expression()});
    if (keyword == "tensor") add(tree_.tensors, tensor(in, has_knob_called_constant_));
    if (keyword == "scalar") add(tree_.scalars, scalar(in));
    if (keyword == "value") add(tree_.values, named_value(in));
    if (keyword == "compute") add(tree_.computes, compute(in));
    if (keyword == "group") add(tree_.groups, group(in));
    if (keyword == "size") add(tree_.sizes, size(in));
    tree_.broken.pop_back();
  }

  void parse_version(LineParser& in, Span start) {
    const Expression version = in.expression();
    if (version.kind != Expression::Kind::Integer || version.integer < 1) {
      throw Refusal(version.span,
                    fmt::format("the format's version is a whole number; write {}", kFormatVersion));
    }
    if (version.integer > kFormatVersion) {
      tree_.errors.clear();
      stop(version.span,
           fmt::format("this schedule is in version {} of the format, and this Tilewright reads "
                       "up to version {}; a newer Tilewright is needed",
                       version.integer, kFormatVersion));
    }
    if (declarations_ > 1 || !tree_.steps.empty())
      throw Refusal(start, "'version' must be the first statement");
    in.expect_end();
    tree_.version = version;
  }

  SyntaxTree& tree_;
  std::size_t declarations_ = 0;
  bool has_knob_called_constant_ =
      false;  ///< No word is reserved: `strided constant` then gives a row stride.
};

}  // namespace

const StepStatement* SyntaxTree::step_at(int line) const {
  const auto found = std::ranges::find(steps, line, [](const StepStatement& s) { return s.span.line; });
  return found == steps.end() ? nullptr : &*found;
}

const SizeStatement* SyntaxTree::size_of(std::string_view axis) const {
  const auto found =
      std::ranges::find_if(sizes, [&](const SizeStatement& size) { return size.axis.text == axis; });
  return found == sizes.end() ? nullptr : &*found;
}

SyntaxTree parse(std::string_view bytes) {
  SyntaxTree tree;
  const bool hopeless = bytes.size() > kLongestFile;
  if (!hopeless) tree.text = decode_text(bytes);
  if (hopeless || tree.text.size() > kLongestText) {
    tree.errors.push_back({{}, "the text is longer than 1 MiB, the most that a schedule may have"});
    tree.complete = false;
    return tree;
  }
  if (std::optional<Diagnostic> foreign = foreign_script(tree.text)) {
    tree.errors.push_back(*std::move(foreign));
    tree.complete = false;
    return tree;
  }
  FileParser parser(tree);
  int number = 0;
  for (const std::string_view line : lines_of(tree.text)) {
    if (!tree.complete) break;
    parser.parse_line(line, ++number);
  }
  return tree;
}

}  // namespace tilewright::language
