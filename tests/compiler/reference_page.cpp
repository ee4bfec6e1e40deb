#include "compiler/reference_page.h"

#include <fmt/core.h>

#include "lower/lower.h"
#include "schedule/steps.h"

namespace tilewright {
namespace {

std::string values_of(const Parameter& parameter) {
  switch (parameter.kind) {
    case ArgumentKind::Loop: return "a loop";
    case ArgumentKind::Operand: return "a tensor or cache";
    case ArgumentKind::Cache: return "a cache";
    case ArgumentKind::Output: return "`C`";
    case ArgumentKind::Integer:
      return parameter.most >= kDefaultMaxSize
                 ? fmt::format("{} or more", parameter.least)
                 : fmt::format("{} to {}", parameter.least, with_commas(parameter.most));
    case ArgumentKind::Word: break;
  }
  std::string words;
  for (const std::string_view word : parameter.words)
    words += fmt::format("{}`{}`", words.empty() ? "" : ", ", word);
  return words;
}

std::string argument_table(const StepInfo& step) {
  if (step.parameters.empty()) return {};
  std::string table = "| Argument | Takes | Meaning |\n|---|---|---|\n";
  for (const Parameter& parameter : step.parameters) {
    table +=
        fmt::format("| `{}{}` | {} | {} |\n", parameter.name,
                    parameter.presence == Presence::Option ? "=" : "", values_of(parameter), parameter.help);
  }
  return table + "\n";
}

std::string before_and_after(const StepInfo& step) {
  const std::string setting = example_context(step);
  const Schedule before = read_schedule(setting).value();
  const Schedule after = read_schedule(setting + std::string(step.example)).value();
  std::string old_nest = print_nest(before).text;
  std::string new_nest = print_nest(after).text;
  // Some steps show only once the nest is lowered.
  if (old_nest == new_nest) {
    old_nest = lower(before, default_target()).value().nest.text;
    new_nest = lower(after, default_target()).value().nest.text;
  }
  if (old_nest == new_nest)
    return fmt::format("`{}` changes the CUDA, and leaves the loop nest as it is.\n", step.example);
  return fmt::format("Before:\n\n```\n{}```\n\nAfter `{}`:\n\n```\n{}```\n", old_nest, step.example,
                     new_nest);
}

}  // namespace

std::string reference_page() {
  std::string page =
      "<!-- Generated from core/schedule/steps/ by: TILEWRIGHT_UPDATE_GOLDEN=1 build/bin/test-compiler "
      "--gtest_filter='*Golden*' -->\n\n# Step reference\n\n"
      "Every step of [the schedule language](language.md), with the loop nest before and after it.\n\n";
  for (const StepInfo& step : all_steps()) {
    page += fmt::format("[`{0}`](#{0}){1}", step.name, &step == &all_steps().back() ? "\n" : " ·\n");
  }
  page += fmt::format("\nThe examples start from these declarations:\n\n```\n{}```\n", kExampleDeclarations);
  for (const StepInfo& step : all_steps()) {
    page += fmt::format("\n## {}\n\n`{}`\n\n{}\n\n{}{}", step.name, step.signature, step.help,
                        argument_table(step), before_and_after(step));
  }
  page += "\n## TVM primitives that are not steps\n\n| Primitive | What does its job |\n|---|---|\n";
  for (const ForeignStep& step : foreign_steps())
    page += fmt::format("| `{}` | {} |\n", step.name, step.advice);
  return page;
}

}  // namespace tilewright
