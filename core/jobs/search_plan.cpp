#include "jobs/search_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "explore/builtin.h"
#include "ir/packing.h"
#include "language/edit.h"
#include "language/syntax.h"
#include "schedule/functions.h"
#include "schedule/groups.h"

namespace tilewright::jobs {
namespace {

/// Those that are written for groups compete only where there are some.
std::vector<TuneSource> builtin_sources(bool grouped) {
  std::vector<TuneSource> sources;
  for (const auto& [name, text] : builtin_schedules()) {
    if (grouped || !has_groups(text)) sources.push_back({fmt::format("builtin/{}", name), std::string(text)});
  }
  ensure(!sources.empty(), "no schedules are built in");
  return sources;
}

/// The built-in schedules' own sizes are no part of the user's problem.
Overrides completed(Overrides overrides, const language::SyntaxTree& problem) {
  for (const Axis axis : kAxes) {
    if (overrides.sizes[axis] || problem.size_of(name_of(axis)) != nullptr) continue;
    if (axis != Axis::B) {
      throw Refusal(
          {}, fmt::format("{0} has no size; give a schedule to tune, or all the sizes for the built-in ones: "
                          "--size {0}=.. or --shapes FILE",
                          name_of(axis)));
    }
    overrides.sizes[axis] = 1;
  }
  return overrides;
}

/// The default point may break a `require`; only the declarations must be sound.
Schedule declarations_of(const TuneSource& source, const Overrides& overrides) {
  Draft draft = read_draft(source.text, overrides, 0);
  if (!draft.declared) throw Refusal(std::move(draft.errors));
  return std::move(draft.schedule);
}

/// Without a batch, its axis makes no difference.
bool same_tensor(Tensor one, Tensor other, bool has_batch) {
  if (!has_batch) {
    std::erase(one.axes, Axis::B);
    std::erase(other.axes, Axis::B);
  }
  return one.type == other.type && one.axes == other.axes && one.blocks == other.blocks;
}

/// `problem`, with whatever else it takes for the source to compute what `wanted` does.
Overrides fitted(const TuneSource& source, Overrides problem, const Workload& wanted,
                 const std::string& first_name, std::vector<std::string>& warnings) {
  const Workload own = declarations_of(source, problem).workload;
  for (const Axis axis : kAxes) problem.sizes[axis] = wanted.sizes[axis].value;
  if (own.input_type() != wanted.input_type()) problem.type = wanted.input_type();
  if (own.layout() != wanted.layout()) problem.layout = wanted.layout();
  const Workload result = declarations_of(source, problem).workload;
  const auto same = [&](const Tensor& one, const Tensor& other) {
    return same_tensor(one, other, wanted.sizes[Axis::B].value != 1);
  };
  if (!std::ranges::equal(result.results(), wanted.results(), {}, &ResultFormula::formula,
                          &ResultFormula::formula) ||
      result.product != wanted.product || result.second_product != wanted.second_product ||
      result.groups.ends != wanted.groups.ends || result.groups.routing != wanted.groups.routing ||
      !std::ranges::equal(result.tensors, wanted.tensors, same)) {
    throw Refusal(
        {}, fmt::format("{} and {} compute different things, so they cannot compete; tune them one at a time",
                        first_name, source.name));
  }
  if (own.input_type() != wanted.input_type() || own.layout() != wanted.layout()) {
    warnings.push_back(fmt::format("{} is searched as {} {}, to compete with {}", source.name,
                                   name_of(wanted.input_type()), wanted.layout(), first_name));
  }
  return problem;
}

/// The values that stand in for questions about dynamic sizes, by the function and its argument.
using Answers = std::map<std::pair<std::string, std::string>, std::int64_t>;

/// What divides the bytes of a dense row, for any size that is such a multiple.
std::int64_t row_byte_multiple(const Tensor& tensor, std::int64_t multiple) {
  const std::int64_t block = tensor.blocks[tensor.axes.back()];
  const std::int64_t elements = multiple % block == 0 ? multiple / block : 1;
  return is_packed(tensor.type) && elements % 2 != 0 ? 1 : bytes_for(elements, tensor.type);
}

/// A size is that of the typical problem. A row's length is the alignment that the rows of all of them have,
/// and along an `open` axis that of every size which the problem allows.
Answers answers_for(const std::vector<Workload>& problems, const Sizes& typical, const PerAxis<bool>& dynamic,
                    const PerAxis<bool>& open, bool packed) {
  Answers answers;
  for (const Axis axis : kAxes) {
    if (dynamic[axis]) answers[{"size", std::string(name_of(axis))}] = typical[axis];
  }
  if (dynamic[Axis::B] || dynamic[Axis::M]) {
    const Workload& usual = *std::ranges::find(problems, typical, &Workload::sample_sizes);
    answers[{"batches", ""}] = busy_batches(usual);
    answers[{"batch_rows", ""}] = rows_of_batch(usual);
  }
  for (const Workload& problem : problems) {
    for (int index = 0; index < std::ssize(problem.tensors); ++index) {
      const Tensor tensor = as_read(problem, index, packed);
      if (tensor.axes.empty() || !dynamic[tensor.axes.back()]) continue;
      std::int64_t& shared = answers[{"row_bytes", tensor.name}];
      shared = std::gcd(shared, sample_row_bytes(problem, index, packed));
      if (!open[tensor.axes.back()] || tensor.strided) continue;
      const std::int64_t multiple = row_byte_multiple(tensor, problem.sizes[tensor.axes.back()].multiple);
      const bool is_padded = packed && packing_of(problem, index);
      shared = std::gcd(shared, is_padded && multiple % kWidestAccess != 0 ? kWidestAccess : multiple);
    }
  }
  return answers;
}

void write_answers(const language::Expression& expression, const Answers& answers, bool plain_axes,
                   std::vector<language::Edit>& edits) {
  using Kind = language::Expression::Kind;
  if (expression.kind == Kind::Call && expression.operands.size() <= 1) {
    const auto found =
        answers.find({expression.text, expression.operands.empty() ? "" : expression.operands[0].text});
    if (found != answers.end()) return edits.push_back({expression.span, std::to_string(found->second)});
  }
  // In arithmetic an axis stands for its size; elsewhere it is a word.
  const bool takes_words = expression.text == "==" || expression.text == "!=";
  const bool is_arithmetic =
      expression.kind == Kind::Call
          ? expression.text == "min" || expression.text == "max" || expression.text.ends_with("_div")
          : !takes_words || !std::ranges::all_of(expression.operands, &language::Expression::is_word);
  for (const language::Expression& operand : expression.operands) {
    const auto size = answers.find({"size", operand.text});
    if (plain_axes && is_arithmetic && operand.kind == Kind::Name && size != answers.end())
      edits.push_back({operand.span, std::to_string(size->second)});
    write_answers(operand, answers, plain_axes, edits);
  }
}

/// One kernel serves every shape: a `require` that prefers some sizes cannot hold for all, and the steps must
/// derive the same from a dynamic size whatever its sample is.
std::string for_any_size(std::string text, const PerAxis<bool>& dynamic, const Answers& answers,
                         const Sizes& typical) {
  if (dynamic == PerAxis<bool>{}) return text;
  const language::SyntaxTree tree = language::parse(text);
  std::vector<language::Edit> edits;
  for (const language::LetStatement& let : tree.lets) write_answers(let.value, answers, true, edits);
  for (const language::StepStatement& step : tree.steps) {
    if (step.condition) write_answers(*step.condition, answers, false, edits);
    for (const language::Argument& argument : step.arguments)
      write_answers(argument.value, answers, false, edits);
  }
  text = language::apply_edits(tree.text, std::move(edits));
  for (const language::RequireStatement& requirement : std::views::reverse(tree.requirements))
    text = language::remove_statement(text, requirement.span.line);
  for (const Axis axis : kAxes) {
    if (dynamic[axis])
      text =
          language::set_dynamic(language::set_size(text, name_of(axis), typical[axis]), name_of(axis), true);
  }
  return text;
}

/// The sources with the shapes' problem written in.
std::vector<TuneSource> with_problem(std::vector<TuneSource> sources, const std::string& problem,
                                     bool add_batch) {
  for (TuneSource& source : sources) {
    if (problem.empty() && !add_batch) continue;
    Result<std::string> text =
        write_problem(source.text, problem.empty() ? source.text : problem, {.add_batch = add_batch});
    if (!text) throw Refusal(text.error().diagnostics);
    source.text = *std::move(text);
  }
  return sources;
}

/// A knob that --set names is held, and so is one that would change what is computed.
void add_spaces(SearchPlan& plan, const std::vector<TuneSource>& sources, const explore::Settings& fixed) {
  std::set<std::string> used;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    Overrides overrides = plan.schedules[i].problems[0];
    const std::set<std::string> of_problem = problem_knobs(sources[i].text);
    explore::Settings held = fixed;
    for (const Knob& knob : declarations_of(sources[i], overrides).knobs) {
      if (fixed.contains(knob.name)) {
        overrides.knobs[*used.insert(knob.name).first] = fixed.at(knob.name);
      } else if (of_problem.contains(knob.name) && !knob.choices.empty()) {
        held[knob.name] = knob.value;
        plan.warnings.push_back(fmt::format("the search holds {} at {}, since it changes what is computed",
                                            knob.name, knob.value));
      }
    }
    plan.spaces.emplace_back(declarations_of(sources[i], overrides).knobs, held);
  }
  for (const auto& [name, value] : fixed) {
    if (!used.contains(name))
      throw Refusal({}, fmt::format("no schedule of this search has a knob '{}' to set", name));
  }
}

/// The settings among `knobs` that bear on what the source computes.
explore::Settings problem_settings(const TuneSource& source, explore::Settings knobs) {
  const std::set<std::string> of_problem = problem_knobs(source.text);
  std::erase_if(knobs, [&](const auto& setting) { return !of_problem.contains(setting.first); });
  return knobs;
}

double work_of(const ResultRow& row) { return static_cast<double>(row.count) * row.measurement.tflops_at(1); }

}  // namespace

Overrides SearchPlan::overrides(const explore::Config& config, std::size_t shape) const {
  Overrides result = schedules[config.space].problems[shape];
  result.knobs = spaces[config.space].settings(config.point);
  return result;
}

std::string SearchPlan::with_tuned_sizes(std::string text) const {
  // The lists are read side by side, so they all have an entry for each distinct problem.
  std::set<std::array<std::int64_t, 4>> problems;
  for (const ResultRow& row : rows) problems.insert(row.measurement.sizes.values);
  for (const Axis axis : kAxes) {
    std::vector<std::int64_t> sizes;
    sizes.reserve(problems.size());
    for (const auto& problem : problems) sizes.push_back(Sizes{problem}[axis]);
    // If the size never varies, its sample says all.
    if (std::ranges::count(sizes, sizes[0]) == std::ssize(sizes)) sizes.clear();
    text = language::set_tuned_sizes(text, name_of(axis), sizes);
  }
  return text;
}

SearchPlan plan_search(const std::vector<TuneSource>& sources, const std::vector<explore::Shape>& shapes,
                       const PerAxis<bool>& dynamic, const std::optional<Survey>& survey) {
  const bool built_in = sources.empty();
  const explore::Shape& first = shapes[0];
  std::string problem = first.problem ? first.problem->text : "";
  if (built_in && !first.problem) problem = plain_product(first.overrides.type.value_or(DataType::F16));
  const bool add_batch =
      dynamic[Axis::B] || (!problem.empty() && first.overrides.sizes[Axis::B].value_or(1) != 1);
  std::vector<TuneSource> written = built_in ? builtin_sources(has_groups(problem)) : sources;
  explore::Settings held = first.overrides.knobs;
  if (survey && survey->start) {
    const RankedSchedule& start = *survey->start;
    std::erase_if(written, [&](const TuneSource& source) { return source.name != start.source; });
    std::erase_if(held, [&](const auto& setting) { return !start.knobs.contains(setting.first); });
    for (const auto& [knob, value] : start.knobs)
      written[0].text = language::set_knob(written[0].text, knob, value);
  }
  const std::vector<TuneSource> all = with_problem(written, problem, add_batch);
  SearchPlan plan;
  for (const TuneSource& source : all) plan.schedules.push_back({source.name, source.text, source.text, {}});

  std::vector<Workload> workloads;
  for (const explore::Shape& shape : shapes) {
    Overrides given = built_in ? completed(shape.overrides, language::parse(problem)) : shape.overrides;
    given.knobs = problem_settings(all[0], shape.overrides.knobs);
    const Schedule declared = declarations_of(all[0], given);
    for (const Diagnostic& warning : declared.warnings) plan.warnings.push_back(warning.message);
    const Workload& wanted = workloads.emplace_back(declared.workload);
    plan.rows.emplace_back(row_for(shape)).measurement = {
        wanted.sample_sizes(), std::string(name_of(wanted.input_type())), wanted.layout()};
    plan.rows.back().measurement.routing = routing_text(wanted);
    for (std::size_t i = 0; i < all.size(); ++i) {
      given.knobs = problem_settings(all[i], shape.overrides.knobs);
      plan.schedules[i].problems.push_back(fitted(all[i], given, wanted, all[0].name, plan.warnings));
    }
  }
  plan.tensors = workloads[0].tensors;
  plan.declared = workloads[0].sizes;
  plan.heaviest = std::ranges::max_element(plan.rows, {}, work_of) - plan.rows.begin();
  const Sizes& typical = plan.rows[plan.heaviest].measurement.sizes;
  for (std::size_t i = 0; i < all.size(); ++i) {
    // A size that the problem makes dynamic is so in every schedule, also in one that was not written for
    // that.
    PerAxis<bool> varying = dynamic;
    PerAxis<bool> open;
    const language::SyntaxTree own = language::parse(written[i].text);
    for (const Axis axis : kAxes) {
      const language::SizeStatement* size = own.size_of(name_of(axis));
      open[axis] = workloads[0].sizes[axis].dynamic && (size == nullptr || !size->dynamic);
      open[axis] = open[axis] || (survey && survey->axis == axis);
      varying[axis] = varying[axis] || open[axis];
    }
    const bool packed = std::ranges::any_of(own.steps, [](const language::StepStatement& step) {
      return step.name.text == "pack_constants" && !step.condition;
    });
    plan.schedules[i].text =
        for_any_size(all[i].text, varying, answers_for(workloads, typical, varying, open, packed), typical);
    if (survey && survey->max)
      plan.schedules[i].text =
          language::set_size_max(plan.schedules[i].text, name_of(survey->axis), survey->max);
  }
  add_spaces(plan, all, held);
  return plan;
}

std::vector<std::vector<std::size_t>> group_shapes(const std::vector<explore::Shape>& shapes,
                                                   const PerAxis<bool>& dynamic) {
  std::vector<std::vector<std::size_t>> groups;
  std::map<std::string, std::size_t> known;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const Overrides& problem = shapes[i].overrides;
    std::string key = fmt::format("{}\n{} {}", shapes[i].problem_name(),
                                  problem.type ? name_of(*problem.type) : "", problem.layout);
    for (const Axis axis : kAxes)
      key += dynamic[axis] ? "" : fmt::format(" {}", problem.sizes[axis].value_or(-1));
    const auto [entry, is_new] =
        known.try_emplace(dynamic == PerAxis<bool>{} ? std::to_string(i) : key, groups.size());
    (is_new ? groups.emplace_back() : groups[entry->second]).push_back(i);
  }
  return groups;
}

}  // namespace tilewright::jobs
