#include "schedule/step_call.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "language/text.h"
#include "schedule/evaluate.h"
#include "schedule/nest_builder.h"

namespace tilewright {
namespace {

using language::Words;

const StepInfo& look_up_step(const language::Name& name) {
  if (const StepInfo* info = find_step(name.text)) return *info;
  for (const ForeignStep& foreign : foreign_steps()) {
    if (foreign.name != name.text) continue;
    throw Refusal(name.span, fmt::format("TVM's {} is not a step here: {}", foreign.name, foreign.advice));
  }
  Words names;
  for (const StepInfo& step : all_steps()) names.push_back(step.name);
  language::refuse_unknown(name.span, name.text, names, fmt::format("there is no step '{}'", name.text),
                           "the steps are " + language::listed(names, "and"));
}

const Parameter& look_up_keyword(const StepInfo& info, const language::Name& keyword) {
  Words names;
  for (const Parameter& parameter : info.parameters) {
    if (parameter.name == keyword.text) return parameter;
    names.push_back(parameter.name);
  }
  language::refuse_unknown(keyword.span, keyword.text, names,
                           fmt::format("{} has no option '{}'", info.name, keyword.text),
                           fmt::format("it is written {}", info.signature));
}

/// Other tools' names for what one of our words does. By their letters alone, they could lead to another.
std::string_view synonym_of(std::string_view word) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kSynonyms{
      {{"wmma", "mma"},
       {"hmma", "mma"},
       {"imma", "mma"},
       {"qmma", "mma"},
       {"mma.sync", "mma"},
       {"gmma", "wgmma"},
       {"hgmma", "wgmma"},
       {"warpgroup_mma", "wgmma"},
       {"cp.async", "async"},
       {"cp_async", "async"}}};
  for (const auto& [theirs, ours] : kSynonyms) {
    if (language::same_ignoring_case(theirs, word)) return ours;
  }
  return {};
}

void resolve_word(StepArgument& argument, const Scope& scope) {
  const Words& words = argument.parameter->words;
  const language::Expression& value = argument.syntax->value;
  const std::string word = evaluate_word(value, scope, language::listed(words));
  const auto found =
      std::ranges::find_if(words, [&](auto w) { return language::same_ignoring_case(w, word); });
  if (found == words.end()) {
    const std::string problem = fmt::format("'{}' cannot be the {}", word, argument.parameter->name);
    // A fix would overwrite the knob that holds the word.
    const bool can_fix = word == value.text;
    if (const std::string_view ours = synonym_of(word); can_fix && std::ranges::count(words, ours) > 0) {
      throw language::refusal_with_fix(argument.span, fmt::format("{}; '{}' does its job", problem, ours),
                                       argument.span, std::string(ours));
    }
    // Instructions whose names differ by one letter are different instructions.
    const bool is_instruction = argument.parameter->name == "instruction";
    language::refuse_unknown(argument.span, word, can_fix && !is_instruction ? words : Words{}, problem,
                             "write " + language::listed(words));
  }
  argument.number = found - words.begin();
  argument.text = *found;
}

/// The symbol that an argument names, whatever its kind.
const Symbol& look_up_symbol(StepArgument& argument, const Scope& scope, std::string_view noun,
                             const std::function<Words()>& candidates) {
  argument.text = evaluate_word(argument.syntax->value, scope, fmt::format("the name of a {}", noun));
  if (const Symbol* symbol = scope.find(argument.text)) return *symbol;
  const Words names = candidates();
  language::refuse_unknown(argument.span, argument.text, names,
                           fmt::format("there is no {} '{}'", noun, argument.text),
                           names.empty() ? "cache_read makes one, as in As = cache_read(A, shared, at=ko)"
                                         : "write " + language::listed(names));
}

[[noreturn]] void refuse_kind(const StepArgument& argument, const Symbol& symbol, std::string_view wanted) {
  throw Refusal(argument.span,
                fmt::format("expected {}, but '{}' is {}", wanted, argument.text, describe(symbol.kind)));
}

void resolve_loop(StepArgument& argument, const NestBuilder& builder) {
  const Symbol& symbol =
      look_up_symbol(argument, builder.scope(), "loop", [&] { return builder.loop_names(); });
  if (symbol.kind != Symbol::Kind::Loop) refuse_kind(argument, symbol, "a loop");
  argument.loop = symbol.index;
  builder.require_live(argument);
}

void resolve_storage(StepArgument& argument, const NestBuilder& builder) {
  const ArgumentKind kind = argument.parameter->kind;
  const Scope& scope = builder.scope();
  const Symbol& symbol =
      look_up_symbol(argument, scope, kind == ArgumentKind::Cache ? "cache" : "tensor or cache", [&] {
        if (kind == ArgumentKind::Output) return Words{"C"};
        Words names = scope.names_of(Symbol::Kind::Cache);
        if (kind == ArgumentKind::Operand) names.insert(names.begin(), {"A", "B"});
        return names;
      });
  if (symbol.kind == Symbol::Kind::Tensor) argument.tensor = symbol.index;
  if (symbol.kind == Symbol::Kind::Cache) {
    argument.cache = symbol.index;
    argument.tensor = builder.nest().caches[symbol.index].tensor;
  }
  if (kind == ArgumentKind::Cache && argument.cache < 0)
    refuse_kind(argument, symbol, "a cache made by cache_read");
  for (const int leader : {kTensorA, kTensorB, kTensorC}) {
    const bool is_asked = kind == (leader == kTensorC ? ArgumentKind::Output : ArgumentKind::Operand);
    if (!is_asked || argument.tensor <= kTensorC) continue;
    if (std::ranges::count(builder.workload().tensors_like(leader), argument.tensor) == 0) continue;
    const std::string& name = builder.workload().tensors[leader].name;
    throw Refusal(argument.span,
                  fmt::format("every step on {0} applies to {1} too; name {0}, or drop this step", name,
                              argument.text));
  }
  if (kind == ArgumentKind::Output && argument.tensor != kTensorC) {
    throw Refusal(argument.span,
                  fmt::format("only C is written, not {}; cache_read stages A and B", argument.text));
  }
  if (kind == ArgumentKind::Operand && argument.tensor < 0) refuse_kind(argument, symbol, "A, B or a cache");
  if (kind == ArgumentKind::Operand && argument.tensor >= kTensorC) {
    throw Refusal(argument.span,
                  fmt::format("only A and B are staged; {} is read once, by the epilogue", argument.text));
  }
}

}  // namespace

const StepArgument* StepCall::find(std::string_view parameter) const {
  const auto found =
      std::ranges::find(arguments, parameter, [](const StepArgument& a) { return a.parameter->name; });
  return found == arguments.end() ? nullptr : &*found;
}

const StepArgument& StepCall::operator[](std::string_view parameter) const {
  const StepArgument* argument = find(parameter);
  if (argument == nullptr) internal_error("a step read an argument that it does not require");
  return *argument;
}

std::vector<StepArgument> StepCall::all(std::string_view parameter) const {
  std::vector<StepArgument> result;
  for (const StepArgument& argument : arguments) {
    if (argument.parameter->name == parameter) result.push_back(argument);
  }
  return result;
}

std::string StepCall::text() const {
  std::string result;
  for (const language::Name& name : syntax->results) {
    result += name.text + (&name == &syntax->results.back() ? " = " : ", ");
  }
  result += syntax->name.text + "(";
  for (const StepArgument& argument : arguments) {
    if (&argument != arguments.data()) result += ", ";
    if (!argument.syntax->keyword.text.empty()) result += argument.syntax->keyword.text + "=";
    result += argument.text;
  }
  return result + ")";
}

StepCall match_call(const language::StepStatement& statement) {
  const StepInfo& info = look_up_step(statement.name);
  StepCall call{&info, &statement};
  std::size_t position = 0;
  for (const language::Argument& argument : statement.arguments) {
    const Parameter* parameter = nullptr;
    if (!argument.keyword.text.empty()) {
      parameter = &look_up_keyword(info, argument.keyword);
    } else if (position < info.parameters.size() && info.parameters[position].presence != Presence::Option) {
      parameter = &info.parameters[position];
      if (parameter->presence != Presence::Repeated) ++position;
    } else {
      throw Refusal(argument.span, fmt::format("{} has no place for this argument; it is written {}",
                                               info.name, info.signature));
    }
    if (parameter->presence != Presence::Repeated && call.find(parameter->name) != nullptr) {
      throw Refusal(argument.span, fmt::format("'{}' is given twice", parameter->name));
    }
    call.arguments.push_back({parameter, &argument, argument.value.span});
  }
  for (const Parameter& parameter : info.parameters) {
    if (parameter.presence != Presence::Required || call.find(parameter.name) != nullptr) continue;
    throw Refusal(statement.span, fmt::format("{} lacks its argument '{}'; it is written {}", info.name,
                                              parameter.name, info.signature));
  }
  return call;
}

void resolve_argument(StepArgument& argument, const NestBuilder& builder) {
  const Parameter& parameter = *argument.parameter;
  switch (parameter.kind) {
    case ArgumentKind::Integer:
      argument.number =
          evaluate_in_range(argument.syntax->value, builder.scope(), fmt::format("'{}'", parameter.name),
                            parameter.least, parameter.most);
      argument.text = std::to_string(argument.number);
      break;
    case ArgumentKind::Word: resolve_word(argument, builder.scope()); break;
    case ArgumentKind::Loop: resolve_loop(argument, builder); break;
    case ArgumentKind::Operand:
    case ArgumentKind::Cache:
    case ArgumentKind::Output: resolve_storage(argument, builder); break;
  }
}

}  // namespace tilewright
