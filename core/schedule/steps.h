#pragma once

// Every step, described once. Resolution, completion, menus and the reference page read this table.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/workload.h"

namespace tilewright {

class NestBuilder;
struct StepCall;

enum class ArgumentKind : std::uint8_t {
  Loop,
  Integer,
  Word,     ///< One of Parameter::words.
  Operand,  ///< A, B, or a cache of either.
  Cache,
  Output,  ///< C.
};

enum class Presence : std::uint8_t {
  Required,
  Optional,
  Repeated,  ///< Takes all the positional arguments that are left.
  Option,    ///< Given as name=value, or not at all.
};

struct Parameter {
  std::string_view name;
  ArgumentKind kind = ArgumentKind::Integer;
  Presence presence = Presence::Required;
  std::string_view help;
  std::vector<std::string_view> words;
  std::int64_t least = 1;  ///< The range of an Integer.
  std::int64_t most = kLargestSize;
};

/// What the names before a step's `=` stand for.
enum class Defines : std::uint8_t { Nothing, Loops, Cache };

struct StepInfo {
  std::string_view name;
  std::string_view signature;  ///< "outer, inner, ... = split(loop, factor, ...)"
  std::string_view help;       ///< Plain text, with code between backticks.
  std::vector<Parameter> parameters;
  Defines defines = Defines::Nothing;
  std::string_view example;  ///< One statement.
  std::string_view setting;  ///< Steps that, after kExampleDeclarations, give the example its loops.

  /// Checks the call and rewrites the nest, or throws a Refusal and leaves the nest as it was.
  void (*apply)(NestBuilder&, const StepCall&) = nullptr;
  /// Checks what the step needs from others, which may come before or after it. May be null.
  void (*verify)(const NestBuilder&, const StepCall&) = nullptr;
};

inline constexpr std::string_view kExampleDeclarations =
    "tensor A[m, k] f16\ntensor B[n, k] f16\ntensor C[m, n] f16\ncompute C = A @ B\n"
    "size m = 512\nsize n = 512\nsize k = 256\n";

/// The schedule that a step's example continues: its setting, after those declarations unless it has its own.
inline std::string example_context(const StepInfo& step) {
  return std::string(step.setting.starts_with("tensor ") ? "" : kExampleDeclarations).append(step.setting);
}

/// In the order of the reference page.
std::span<const StepInfo> all_steps();

/// The step of that name, or null.
const StepInfo* find_step(std::string_view name);

/// A primitive of TVM that is no step here.
struct ForeignStep {
  std::string_view name;
  std::string_view advice;  ///< What does its job.
};

std::span<const ForeignStep> foreign_steps();

}  // namespace tilewright
