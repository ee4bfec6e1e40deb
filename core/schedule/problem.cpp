#include "schedule/problem.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "language/edit.h"
#include "language/spelling.h"
#include "language/syntax.h"
#include "language/text.h"
#include "language/tokens.h"
#include "schedule/schedule.h"
#include "support/file.h"

namespace tilewright {
namespace {

using language::Edit;
using language::Expression;
using language::SyntaxTree;
/// For a grouped problem, where neither it nor the schedule has a b.
constexpr std::int64_t kUsualGroups = 8;

using Renames = std::map<std::string, std::string>;
/// New statements by the line that they replace. An empty one removes its line.
using Rewrites = std::map<int, std::string>;

void collect_names(const Expression& expression, std::vector<language::Name>& names) {
  if (expression.kind == Expression::Kind::Name) names.push_back({expression.text, expression.span});
  for (const Expression& operand : expression.operands) collect_names(operand, names);
}

void collect_names(const std::optional<Expression>& expression, std::vector<language::Name>& names) {
  if (expression) collect_names(*expression, names);
}

std::vector<language::Name> names_in_problem(const SyntaxTree& tree) {
  std::vector<language::Name> names;
  for (const auto& tensor : tree.tensors) {
    for (const auto& block : tensor.blocks) collect_names(block, names);
    collect_names(tensor.type, names);
    collect_names(tensor.row_stride, names);
  }
  for (const auto& scalar : tree.scalars) collect_names(scalar.value, names);
  for (const auto& value : tree.values) collect_names(value.formula, names);
  for (const auto& compute : tree.computes) collect_names(compute.formula, names);
  for (const auto& group : tree.groups) {
    collect_names(group.skew, names);
    collect_names(group.seed, names);
    for (const Expression& count : group.counts) collect_names(count, names);
  }
  for (const auto& size : tree.sizes) {
    collect_names(size.value, names);
    collect_names(size.multiple, names);
    collect_names(size.max, names);
  }
  return names;
}

/// Where knobs, lets and steps define their names.
std::vector<language::Name> names_defined(const SyntaxTree& tree) {
  std::vector<language::Name> names;
  names.reserve(tree.params.size() + tree.lets.size());
  for (const auto& param : tree.params) names.push_back(param.name);
  for (const auto& let : tree.lets) names.push_back(let.name);
  for (const auto& step : tree.steps) names.insert(names.end(), step.results.begin(), step.results.end());
  return names;
}

std::vector<language::Name> names_used(const SyntaxTree& tree) {
  std::vector<language::Name> names = names_in_problem(tree);
  for (const auto& param : tree.params) {
    collect_names(param.value, names);
    for (const language::Choice& choice : param.choices) {
      collect_names(choice.first, names);
      collect_names(choice.last, names);
    }
  }
  for (const auto& let : tree.lets) collect_names(let.value, names);
  for (const auto& requirement : tree.requirements) collect_names(requirement.condition, names);
  for (const auto& step : tree.steps) {
    collect_names(step.condition, names);
    for (const language::Argument& argument : step.arguments) collect_names(argument.value, names);
  }
  return names;
}

SyntaxTree renamed(const SyntaxTree& tree, const std::vector<language::Name>& places,
                   const Renames& renames) {
  if (renames.empty()) return tree;
  std::vector<Edit> edits;
  for (const language::Name& name : places) {
    if (renames.contains(name.text)) edits.push_back({name.span, renames.at(name.text)});
  }
  return language::parse(language::apply_edits(tree.text, std::move(edits)));
}

bool declares_batch(const SyntaxTree& tree) {
  return tree.groups.empty() &&
         std::ranges::any_of(tree.tensors, [](const language::TensorStatement& tensor) {
           return !tensor.axes.empty() && tensor.axes[0].text == "b";
         });
}

/// The groups that the routing has counts for.
std::int64_t counted_groups(const SyntaxTree& tree) {
  return tree.groups.empty() ? 0 : std::ssize(tree.groups.front().counts);
}

/// Reads the declarations, with 1 for each size that is left out.
Draft read_problem(const SyntaxTree& tree) {
  if (!tree.complete) throw Refusal(tree.errors);
  Overrides open_sizes;
  for (const Axis axis : kAxes) {
    if (tree.size_of(name_of(axis)) == nullptr) open_sizes.sizes[axis] = 1;
  }
  if (open_sizes.sizes[Axis::B] && counted_groups(tree) > 0) open_sizes.sizes[Axis::B] = counted_groups(tree);
  Draft draft = read_draft(tree.text, open_sizes, 0);
  if (!draft.declared) throw Refusal(std::move(draft.errors));
  return draft;
}

/// The problem's declarations no longer depend on its knobs, which stay behind.
SyntaxTree with_knob_values(const SyntaxTree& problem) {
  Renames values;
  for (const Knob& knob : read_problem(problem).schedule.knobs)
    values[knob.name] = knob.value.starts_with('-') ? "(" + knob.value + ")" : knob.value;
  return renamed(problem, names_in_problem(problem), values);
}

SyntaxTree clear_of(const SyntaxTree& schedule, const SyntaxTree& problem) {
  std::set<std::string> taken;
  for (const auto& tensor : problem.tensors) taken.insert(tensor.name.text);
  for (const auto& scalar : problem.scalars) taken.insert(scalar.name.text);
  for (const auto& value : problem.values) taken.insert(value.name.text);
  const std::vector<language::Name> defined = names_defined(schedule);
  std::string both = schedule.text + "\n" + problem.text;
  Renames renames;
  for (const language::Name& name : defined) {
    if (taken.erase(name.text) > 0)
      both += "\n" + (renames[name.text] = language::unused_name(both, name.text));
  }
  std::vector<language::Name> places = names_used(schedule);
  places.insert(places.end(), defined.begin(), defined.end());
  return renamed(schedule, places, renames);
}

/// Takes the loop b, and the loops that are made of it alone, out of the steps.
class BatchRemover {
 public:
  /// With `only_from_tiles`, b goes from storage_order alone, where it is implied for the tensors that have
  /// it.
  BatchRemover(const SyntaxTree& tree, bool only_from_tiles)
      : tree_(tree), only_from_tiles_(only_from_tiles) {}

  Rewrites run() {
    for (const language::StepStatement& step : tree_.steps) {
      if (!step.broken && (!only_from_tiles_ || step.name.text == "storage_order")) rewrite(step);
    }
    return std::move(rewrites_);
  }

 private:
  void rewrite(const language::StepStatement& step) {
    const std::string& name = step.name.text;
    const bool takes_a_list = name == "reorder" || name == "fuse" || name == "storage_order";
    std::vector<std::string> kept;
    std::vector<std::string> loops;
    bool changed = false;
    for (const language::Argument& argument : step.arguments) {
      std::string value(language::text_of(tree_.text, argument.value.span));
      const auto heir = heirs_.find(value);
      const bool is_gone = heir != heirs_.end() && heir->second.empty();
      const bool is_subject = &argument == step.arguments.data() && name != "tile";
      if (is_gone && !takes_a_list && is_subject) return remove(step, "");
      if (heir != heirs_.end() && (!is_gone || takes_a_list)) {
        changed = true;
        value = heir->second;
      }
      if (value.empty()) continue;
      if (argument.keyword.text.empty()) loops.push_back(value);
      kept.push_back(argument.keyword.text.empty() ? value : argument.keyword.text + "=" + value);
    }
    if (changed && takes_a_list && loops.size() < 2) return remove(step, loops.empty() ? "" : loops[0]);
    for (const language::Name& result : step.results) heirs_.erase(result.text);
    if (!changed) return;
    std::string& text = rewrites_[step.span.line];
    text = language::text_of(tree_.text, language::cover(step.span, step.name.span));
    for (const std::string& argument : kept) text += (&argument == kept.data() ? "(" : ", ") + argument;
    text += ")";
  }

  void remove(const language::StepStatement& step, const std::string& heir) {
    rewrites_[step.span.line] = "";
    for (const language::Name& result : step.results) heirs_[result.text] = heir;
  }

  const SyntaxTree& tree_;
  bool only_from_tiles_;
  Renames heirs_{{"b", ""}};  ///< The loop that now stands for each, or none.
  Rewrites rewrites_;
};

/// The operands and the results, which an added batch goes to.
std::set<std::string> matrices_of(const SyntaxTree& problem) {
  const Workload workload = read_problem(problem).schedule.workload;
  std::set<std::string> names;
  for (int index = 0; index < std::ssize(workload.tensors); ++index) {
    if (workload.is_operand(index) || workload.is_result(index)) names.insert(workload.tensors[index].name);
  }
  return names;
}

/// The tensors, scalars and formulas, by their lines.
Rewrites computation_of(const SyntaxTree& tree, bool add_batch = false) {
  const std::set<std::string> batched = add_batch ? matrices_of(tree) : std::set<std::string>();
  Rewrites statements;
  const auto add = [&](const Span& span) { statements[span.line] = language::text_of(tree.text, span); };
  for (const auto& tensor : tree.tensors) {
    add(tensor.span);
    std::string& text = statements[tensor.span.line];
    if (batched.contains(tensor.name.text)) text.insert(text.find('[') + 1, "b, ");
  }
  for (const auto& scalar : tree.scalars) add(scalar.span);
  for (const auto& value : tree.values) add(value.span);
  for (const auto& group : tree.groups) add(group.span);
  for (const auto& compute : tree.computes) add(compute.span);
  return statements;
}

std::string rewritten(std::string_view text, const Rewrites& rewrites, bool keep_lines) {
  std::string result;
  for (int number = 0; const std::string_view line : language::lines_of(text)) {
    const auto rewrite = rewrites.find(++number);
    if (rewrite == rewrites.end()) {
      result.append(line).append("\n");
    } else if (keep_lines || !rewrite->second.empty()) {
      result.append(rewrite->second).append("\n");
    }
  }
  return result;
}

/// A schedule that was written for one matrix spreads a batch over the grid, as it does one that --size adds.
std::string with_batch_bound(std::string text, const SyntaxTree& schedule) {
  std::set<std::string> words;
  for (const auto& step : schedule.steps) {
    for (const language::Argument& argument : step.arguments) words.insert(argument.value.text);
  }
  if (schedule.steps.empty() || words.contains("b")) return text;
  for (const std::string_view binding : {"blockIdx.z", "blockIdx.y", "blockIdx.x"}) {
    const auto is_this = [&](const std::string& word) { return language::same_ignoring_case(word, binding); };
    if (std::ranges::none_of(words, is_this)) return text + fmt::format("bind(b, {})\n", binding);
  }
  return text;
}

std::string merged(const SyntaxTree& schedule, const SyntaxTree& problem, const ProblemPlacement& placement) {
  const bool grouped = !problem.groups.empty();
  const bool add_batch = placement.add_batch && !declares_batch(problem) && !grouped;
  const bool batched = add_batch || declares_batch(problem);
  Rewrites rewrites = BatchRemover(schedule, batched).run();

  std::vector<int> slots;
  for (const auto& [line, statement] : computation_of(schedule)) rewrites[slots.emplace_back(line)] = "";
  std::string at_end;
  std::size_t written = 0;
  const auto write = [&](const std::string& statement) {
    const std::size_t slot = placement.keep_lines ? written++ : 0;
    std::string& place = slot < slots.size() ? rewrites[slots[slot]] : at_end;
    place += (place.empty() ? "" : "\n") + statement;
  };
  for (const auto& [line, statement] : computation_of(problem, add_batch)) write(statement);
  for (const Axis axis : kAxes) {
    const language::SizeStatement* own = schedule.size_of(name_of(axis));
    const language::SizeStatement* given = problem.size_of(name_of(axis));
    const bool is_wanted = axis != Axis::B || batched || grouped;
    std::string statement(given != nullptr && is_wanted ? language::text_of(problem.text, given->span) : "");
    if (const std::int64_t counted = counted_groups(problem);
        grouped && axis == Axis::B && given == nullptr && (own == nullptr || counted > 0))
      statement = fmt::format("size b = {}", counted > 0 ? counted : kUsualGroups);
    if (own != nullptr && (!statement.empty() || !is_wanted)) rewrites[own->span.line] = statement;
    if (own == nullptr && !statement.empty()) write(statement);
  }

  std::string text = rewritten(schedule.text, rewrites, placement.keep_lines);
  if (!at_end.empty()) text += "\n" + at_end + "\n";
  return batched && !declares_batch(schedule) ? with_batch_bound(std::move(text), schedule) : text;
}

}  // namespace

std::string plain_product(DataType type, std::string_view layout) {
  const DataType result = stored_as(type);
  return fmt::format("tensor A[{1}] {0}\ntensor B[{2}] {0}\ntensor C[m, n] {3}\ncompute C = A @ B\n",
                     name_of(type), layout.starts_with('t') ? "k, m" : "m, k",
                     layout.ends_with('t') ? "n, k" : "k, n",
                     name_of(bytes_of(type) < 2 ? DataType::BF16 : result));
}

Result<ProblemFile> find_problem(const std::string& name, const std::string& folder) {
  std::vector<std::string> stems;
  for (const EmbeddedFile& file : builtin_problems()) {
    if (language::same_ignoring_case(stems.emplace_back(stem_of(file.name)), name))
      return ProblemFile{stems.back(), std::string(file.text)};
  }
  const std::string path = std::filesystem::path(folder) / name;
  if (std::error_code absent; language::is_identifier(name) && !std::filesystem::exists(path, absent)) {
    return fail(FailureKind::Refused,
                fmt::format("there is no problem '{}'; give the path of a problem file, or one of {}", name,
                            language::listed({stems.begin(), stems.end()})));
  }
  return read_file(path, language::kLongestFile).map([&](const std::string& bytes) {
    return ProblemFile{path, language::decode_text(bytes)};
  });
}

Result<Diagnostics> check_problem(std::string_view problem) {
  return capture_failure([&] {
    const SyntaxTree tree = language::parse(problem);
    if (!tree.errors.empty()) throw Refusal(tree.errors);
    read_problem(tree);
    Diagnostics warnings;
    const auto ignore = [&](const auto& statements, std::string_view what) {
      if (statements.empty()) return;
      warnings.push_back(
          {statements.front().span,
           fmt::format("a problem gives only tensors, scalars, the formula and sizes; {}", what),
           Severity::Warning});
    };
    ignore(tree.steps, "this file's steps are not used");
    if (warnings.empty()) ignore(tree.requirements, "this 'require' is not used");
    if (warnings.empty()) ignore(tree.archs, "give the architecture with --arch");
    return warnings;
  });
}

Result<std::string> write_problem(std::string_view schedule, std::string_view problem,
                                  const ProblemPlacement& placement) {
  return capture_failure([&] {
    const SyntaxTree wanted = with_knob_values(language::parse(problem));
    const SyntaxTree own = language::parse(schedule);
    if (!own.complete) throw Refusal(own.errors);
    return merged(clear_of(own, wanted), wanted, placement);
  });
}

std::set<std::string> problem_knobs(std::string_view schedule) {
  const SyntaxTree tree = language::parse(schedule);
  std::set<std::string> used;
  for (const language::Name& name : names_in_problem(tree)) used.insert(name.text);
  std::set<std::string> knobs;
  for (const auto& param : tree.params) {
    if (used.contains(param.name.text)) knobs.insert(param.name.text);
  }
  return knobs;
}

const Target* declared_target(std::string_view schedule) {
  const SyntaxTree tree = language::parse(schedule);
  return tree.archs.empty() ? nullptr : find_target(tree.archs.front().name.text);
}

}  // namespace tilewright
