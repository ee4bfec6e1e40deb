#include "schedule/schedule.h"

#include <fmt/core.h>

#include <algorithm>

#include "language/text.h"
#include "schedule/declarations.h"
#include "schedule/evaluate.h"
#include "schedule/groups.h"
#include "schedule/nest_builder.h"
#include "target/card.h"

namespace tilewright {
namespace {

using language::StepStatement;

/// Names that a statement which did not parse would have defined.
void define_unparsed(Scope& scope) {
  for (const language::BrokenDeclaration& broken : scope.tree().broken) {
    if (broken.keyword == "param" || broken.keyword == "let" || broken.keyword == "tensor" ||
        broken.keyword == "scalar" || broken.keyword == "value") {
      scope.define(broken.name, {});
    }
  }
  for (const StepStatement& step : scope.tree().steps) {
    // `stages = 4`, with its keyword left out.
    if (step.broken && step.name.text.empty() && step.results.size() == 1)
      scope.define(step.results[0].text, {});
  }
}

/// It is decided before the `let`s, which may ask how the tensors lie.
void read_packing(Scope& scope) {
  for (const StepStatement& step : scope.tree().steps) {
    if (step.name.text != "pack_constants" || step.broken) continue;
    const auto reads_knobs_alone = [&](const auto& self, const language::Expression& part) -> bool {
      const auto is_it = [&](const language::LetStatement& let) { return let.name.text == part.text; };
      return part.kind != language::Expression::Kind::Call &&
             std::ranges::none_of(scope.tree().lets, is_it) &&
             std::ranges::all_of(part.operands, [&](const auto& operand) { return self(self, operand); });
    };
    scope.attempt([&] {
      if (step.condition && !reads_knobs_alone(reads_knobs_alone, *step.condition)) {
        throw Refusal(
            step.condition->span,
            "pack_constants() changes what functions such as row_bytes say, so its condition can have no "
            "function or 'let'; use a knob, or no condition");
      }
      try {
        if (!step.condition || evaluate_integer(*step.condition, scope) != 0) scope.set_packs_constants(true);
      } catch (const Refusal&) {  // NOLINT(*-empty-catch): the step reports it in its turn.
      }
    });
  }
}

void check_results(const StepCall& call) {
  const std::vector<language::Name>& results = call.syntax->results;
  if (results.empty()) return;
  const Span span = language::cover(results.front().span, results.back().span);
  if (call.info->defines == Defines::Nothing) {
    throw language::refusal_with_fix(span, fmt::format("{} has no result to name", call.info->name),
                                     {span.line, span.column, call.syntax->name.span.column - span.column},
                                     "");
  }
  if (call.syntax->condition) {
    throw Refusal(span,
                  "a step under 'if' cannot define a name, which later steps might lack; leave out the name, "
                  "or let a knob choose the arguments");
  }
  if (call.info->defines == Defines::Cache && results.size() > 1) {
    throw Refusal(span, fmt::format("{} makes one cache, but {} are named", call.info->name, results.size()));
  }
}

class StepRunner {
 public:
  StepRunner(Schedule& schedule, Scope& scope, const Declarations& declarations)
      : schedule_(schedule), scope_(scope), builder_(schedule, scope, declarations) {}

  void run(std::optional<int> limit) {
    for (const StepStatement& statement : scope_.tree().steps) {
      // A schedule cut short may lack what its steps need from later ones.
      if (limit && std::ssize(calls_) >= *limit) return;
      if (!statement.broken && scope_.attempt([&] { apply(statement); })) continue;
      builder_.note_refusal(statement.name.text);
      for (const language::Name& name : statement.results) {
        const Symbol* symbol = scope_.peek(name.text);
        const bool declared = symbol != nullptr && symbol->kind < Symbol::Kind::Loop;
        if (!declared) scope_.define(name.text, {});
      }
    }
    for (const StepCall& call : calls_) {
      if (call.info->verify != nullptr) scope_.attempt([&] { call.info->verify(builder_, call); });
    }
  }

  /// The schedule was written for one matrix. Left serial, an added batch would starve the GPU, and keep the
  /// caches alive while C is stored.
  void spread_added_batch() {
    Nest& nest = schedule_.nest;
    const LoopId batch = nest.roots[Axis::B];
    const auto names_batch = [&](const StepCall& call) {
      return std::ranges::count(call.arguments, batch, &StepArgument::loop) > 0;
    };
    if (std::ranges::any_of(calls_, names_batch)) return;
    for (const Binding binding : {Binding::BlockZ, Binding::BlockY, Binding::BlockX}) {
      if (std::ranges::count(nest.loops, binding, &Loop::binding) > 0) continue;
      nest.loops[batch].binding = binding;
      nest.loops[batch].bind_step = static_cast<int>(schedule_.steps.size());
      schedule_.steps.push_back({"bind", fmt::format("bind(b, {})", name_of(binding)), {}});
      return;
    }
  }

 private:
  void apply(const StepStatement& statement) {
    StepCall call = match_call(statement);
    check_results(call);
    if (statement.condition && evaluate_integer(*statement.condition, scope_) == 0) return;
    bool resolved = true;
    for (StepArgument& argument : call.arguments) {
      resolved = scope_.attempt([&] { resolve_argument(argument, builder_); }) && resolved;
    }
    if (!resolved) throw AlreadyRefused();
    call.index = static_cast<int>(calls_.size());
    call.info->apply(builder_, call);
    schedule_.steps.push_back({statement.name.text, call.text(), statement.span});
    calls_.push_back(std::move(call));
  }

  Schedule& schedule_;
  Scope& scope_;
  NestBuilder builder_;
  std::vector<StepCall> calls_;
};

Diagnostics in_text_order(Diagnostics diagnostics) {
  // What has no line, such as a missing size, is often the result of an error that has one.
  std::ranges::stable_sort(diagnostics, {},
                           [](const Diagnostic& d) { return static_cast<unsigned>(d.span.line - 1); });
  return diagnostics;
}

}  // namespace

Draft read_draft(std::string_view text, const Overrides& overrides, std::optional<int> step_limit) {
  language::SyntaxTree tree = language::parse(text);
  const bool blank = tree.tensors.empty() && tree.computes.empty() && tree.sizes.empty();
  if (blank && tree.errors.empty()) {
    tree.errors.push_back(
        {{},
         "the schedule declares nothing; it needs tensors A, B and C, as in tensor A[m, k] f32, "
         "then compute C = A @ B, and sizes, as in size m = 1024"});
  }
  const Target* named = tree.archs.empty() ? nullptr : find_target(tree.archs.front().name.text);
  const CardSpec& card = typical_card(named != nullptr ? *named : default_target());
  Scope scope(tree, overrides.sm_count > 0 ? overrides.sm_count : card.sm_count);
  Draft draft;
  define_unparsed(scope);
  scope.attempt([&] { draft.schedule.target = read_arch(scope); });
  draft.schedule.knobs = read_knobs(scope, overrides);
  const int earlier_failures = scope.failures();
  const Declarations declarations = read_declarations(scope, overrides);
  draft.schedule.workload = declarations.workload;
  draft.declared = tree.complete && tree.broken.empty() && scope.failures() == earlier_failures;
  scope.set_workload(draft.declared ? &draft.schedule.workload : nullptr);
  read_packing(scope);
  read_lets(scope);
  check_requirements(scope);
  StepRunner runner(draft.schedule, scope, declarations);
  runner.run(tree.complete ? step_limit : 0);
  const bool cut_short = step_limit && std::ssize(draft.schedule.steps) >= *step_limit;
  if (declarations.batch_added && !cut_short) runner.spread_added_batch();
  if (draft.schedule.workload.grouped()) count_rows_in_tiles(draft.schedule.nest);
  draft.schedule.warnings = in_text_order(scope.warnings());
  // What is missing from a text that was not read to its end is not worth reporting.
  draft.errors = tree.complete && !blank ? in_text_order(scope.errors()) : tree.errors;
  return draft;
}

Result<Schedule> read_schedule(std::string_view text, const Overrides& overrides,
                               std::optional<int> step_limit) {
  return capture_failure([&] {
    Draft draft = read_draft(text, overrides, step_limit);
    if (!draft.errors.empty()) throw Refusal(std::move(draft.errors));
    return std::move(draft.schedule);
  });
}

}  // namespace tilewright
