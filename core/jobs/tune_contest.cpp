#include "jobs/tune_contest.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "explore/builtin.h"
#include "language/edit.h"
#include "language/syntax.h"
#include "schedule/functions.h"

namespace tilewright::jobs {
namespace {

std::vector<TuneSource> builtin_sources() {
  std::vector<TuneSource> sources;
  for (const auto& [name, text] : builtin_schedules())
    sources.push_back({fmt::format("builtin/{}", name), std::string(text)});
  ensure(!sources.empty(), "no schedules are built in");
  return sources;
}

/// The built-in schedules have no problem of their own to fall back on.
Overrides completed(Overrides problem) {
  if (!problem.sizes[Axis::M] || !problem.sizes[Axis::N] || !problem.sizes[Axis::K]) {
    throw Refusal({},
                  "give a schedule to tune, or the problem for the built-in ones: --size m=..,n=..,k=.. or "
                  "--shapes FILE");
  }
  problem.sizes[Axis::B] = problem.sizes[Axis::B].value_or(1);
  problem.type = problem.type.value_or(DataType::F16);
  if (problem.layout.empty()) problem.layout = "nn";
  return problem;
}

/// The default point may break a `require`; only the declarations must be sound.
Schedule declarations_of(const TuneSource& source, const Overrides& overrides) {
  Draft draft = read_draft(source.text, overrides, 0);
  if (!draft.declared) throw Refusal(std::move(draft.errors));
  return std::move(draft.schedule);
}

bool same_formula(const Formula& one, const Formula& other) {
  return one.kind == other.kind && one.number == other.number && one.index == other.index &&
         std::ranges::equal(one.operands, other.operands, same_formula);
}

/// `problem`, with whatever else it takes for the source to compute what `wanted` does.
Overrides fitted(const TuneSource& source, Overrides problem, const Workload& wanted,
                 const std::string& rival) {
  const Workload own = declarations_of(source, problem).workload;
  for (const Axis axis : kAxes) problem.sizes[axis] = wanted.sizes[axis].value;
  if (own.input_type() != wanted.input_type()) problem.type = wanted.input_type();
  if (own.layout() != wanted.layout()) problem.layout = wanted.layout();
  const Workload result = declarations_of(source, problem).workload;
  if (!same_formula(result.formula, wanted.formula) ||
      !std::ranges::equal(result.tensors, wanted.tensors, {}, &Tensor::type, &Tensor::type)) {
    throw Refusal(
        {}, fmt::format("{} and {} compute different things, so they cannot compete; tune them one at a time",
                        rival, source.name));
  }
  return problem;
}

/// The values that stand in for questions about dynamic sizes, by the function and its argument.
using Answers = std::map<std::pair<std::string, std::string>, std::int64_t>;

/// A size is that of the typical problem. A row's length is the alignment that the rows of all of them have.
Answers answers_for(const std::vector<Workload>& problems, const Sizes& typical,
                    const PerAxis<bool>& dynamic) {
  Answers answers;
  for (const Axis axis : kAxes) {
    if (dynamic[axis]) answers[{"size", std::string(name_of(axis))}] = typical[axis];
  }
  for (const Workload& problem : problems) {
    for (int index = 0; index < std::ssize(problem.tensors); ++index) {
      const Tensor& tensor = problem.tensors[index];
      if (tensor.axes.empty() || !dynamic[tensor.axes.back()]) continue;
      std::int64_t& shared = answers[{"row_bytes", tensor.name}];
      shared = std::gcd(shared, sample_row_bytes(problem, index));
    }
  }
  return answers;
}

void write_answers(const language::Expression& expression, const Answers& answers,
                   std::vector<language::Edit>& edits) {
  using Kind = language::Expression::Kind;
  if (expression.kind == Kind::Call && expression.operands.size() == 1) {
    const auto found = answers.find({expression.text, expression.operands[0].text});
    if (found != answers.end()) return edits.push_back({expression.span, std::to_string(found->second)});
  }
  for (const language::Expression& operand : expression.operands) write_answers(operand, answers, edits);
}

/// One kernel serves every shape: a `require` that prefers some sizes cannot hold for all, and the steps must
/// derive the same from a dynamic size whatever its sample is.
std::string for_any_size(std::string text, const PerAxis<bool>& dynamic, const Answers& answers) {
  if (dynamic == PerAxis<bool>{}) return text;
  const language::SyntaxTree tree = language::parse(text);
  std::vector<language::Edit> edits;
  for (const language::LetStatement& let : tree.lets) write_answers(let.value, answers, edits);
  for (const language::StepStatement& step : tree.steps) {
    if (step.condition) write_answers(*step.condition, answers, edits);
    for (const language::Argument& argument : step.arguments) write_answers(argument.value, answers, edits);
  }
  text = language::apply_edits(tree.text, std::move(edits));
  for (const language::RequireStatement& requirement : std::views::reverse(tree.requirements))
    text = language::remove_statement(text, requirement.span.line);
  for (const Axis axis : kAxes) {
    if (dynamic[axis]) text = language::set_dynamic(text, name_of(axis), true);
  }
  return text;
}

double work_of(const ResultRow& row) { return static_cast<double>(row.count) * row.measurement.tflops_at(1); }

}  // namespace

Overrides Contest::overrides(const explore::Candidate& candidate, std::size_t shape) const {
  Overrides result = contenders[candidate.space].problems[shape];
  result.knobs = spaces[candidate.space].settings(candidate.point);
  return result;
}

Contest arrange_contest(const std::vector<TuneSource>& sources, const std::vector<explore::Shape>& shapes,
                        const PerAxis<bool>& dynamic) {
  const std::vector<TuneSource> all = sources.empty() ? builtin_sources() : sources;
  Contest contest;
  for (const TuneSource& source : all)
    contest.contenders.push_back({source.name, source.text, source.text, {}});
  std::vector<Workload> workloads;
  for (const explore::Shape& shape : shapes) {
    Overrides problem = sources.empty() ? completed(shape.overrides) : shape.overrides;
    problem.knobs.clear();
    const Workload& wanted = workloads.emplace_back(declarations_of(all[0], problem).workload);
    contest.rows.push_back(
        {.name = shape.name,
         .count = shape.count,
         .measurement = {wanted.sample_sizes(), std::string(name_of(wanted.input_type())), wanted.layout()}});
    for (std::size_t i = 0; i < all.size(); ++i)
      contest.contenders[i].problems.push_back(fitted(all[i], problem, wanted, all[0].name));
  }
  contest.heaviest = std::ranges::max_element(contest.rows, {}, work_of) - contest.rows.begin();
  const Answers answers = answers_for(workloads, contest.rows[contest.heaviest].measurement.sizes, dynamic);
  for (Contender& contender : contest.contenders)
    contender.text = for_any_size(contender.written, dynamic, answers);

  const explore::Settings& fixed = shapes[0].overrides.knobs;
  std::set<std::string> used;
  for (std::size_t i = 0; i < all.size(); ++i) {
    Overrides overrides = contest.contenders[i].problems[0];
    for (const Knob& knob : declarations_of(all[i], overrides).knobs) {
      if (fixed.contains(knob.name)) overrides.knobs[*used.insert(knob.name).first] = fixed.at(knob.name);
    }
    contest.spaces.emplace_back(declarations_of(all[i], overrides).knobs, fixed);
  }
  for (const auto& [name, value] : fixed) {
    if (!used.contains(name))
      throw Refusal({}, fmt::format("no schedule of this search has a knob '{}' to set", name));
  }
  return contest;
}

std::vector<std::vector<std::size_t>> group_shapes(const std::vector<explore::Shape>& shapes,
                                                   const PerAxis<bool>& dynamic) {
  std::vector<std::vector<std::size_t>> groups;
  std::map<std::string, std::size_t> known;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const Overrides& problem = shapes[i].overrides;
    std::string key = fmt::format("{} {}", problem.type ? name_of(*problem.type) : "", problem.layout);
    for (const Axis axis : kAxes)
      key += dynamic[axis] ? "" : fmt::format(" {}", problem.sizes[axis].value_or(-1));
    const auto [entry, is_new] =
        known.try_emplace(dynamic == PerAxis<bool>{} ? std::to_string(i) : key, groups.size());
    (is_new ? groups.emplace_back() : groups[entry->second]).push_back(i);
  }
  return groups;
}

}  // namespace tilewright::jobs
