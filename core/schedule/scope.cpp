#include "schedule/scope.h"

#include <fmt/core.h>

#include <array>

#include "language/text.h"
#include "schedule/schedule.h"

namespace tilewright {

std::string_view describe(Symbol::Kind kind) {
  constexpr std::array kNames{"a knob", "a tensor", "a scalar", "a value", "a loop", "a cache", "taken"};
  return kNames[static_cast<int>(kind)];
}

std::string_view Scope::source(const Span& span) const { return language::text_of(tree_.text, span); }

const Symbol* Scope::peek(std::string_view name) const {
  const auto found = symbols_.find(name);
  return found == symbols_.end() ? nullptr : &found->second;
}

const Symbol* Scope::find(std::string_view name) const {
  const Symbol* symbol = peek(name);
  if (symbol != nullptr && symbol->kind == Symbol::Kind::Refused) throw AlreadyRefused();
  return symbol;
}

language::Words Scope::names_of(Symbol::Kind kind) const {
  language::Words names;
  for (const auto& [name, symbol] : symbols_) {
    if (symbol.kind == kind) names.push_back(name);
  }
  return names;
}

void Scope::require_free(const language::Name& name) const {
  const Symbol* symbol = find(name.text);
  if (symbol == nullptr) return;
  const std::string where = symbol->line > 0 ? fmt::format(" (line {})", symbol->line) : "";
  throw Refusal(name.span, fmt::format("'{}' is already {}{}; choose another name", name.text,
                                       describe(symbol->kind), where));
}

bool Scope::declare(const language::Name& name, const std::function<Symbol()>& declaration) {
  if (!attempt([&] {
        if (parse_axis(name.text)) {
          throw Refusal(name.span, fmt::format("'{}' is an axis; choose another name", name.text));
        }
        require_free(name);
      })) {
    return false;
  }
  Symbol symbol;
  const bool declared = attempt([&] { symbol = declaration(); });
  symbol.line = name.span.line;
  define(name.text, std::move(symbol));
  return declared;
}

const Workload& Scope::workload(const Span& span) const {
  if (!workload_) {
    throw Refusal(span, "sizes and types are known only to 'require' and to steps; use a knob here");
  }
  if (*workload_ == nullptr) throw AlreadyRefused();
  return **workload_;
}

bool Scope::attempt(const std::function<void()>& work) {
  try {
    if (errors_.size() >= language::kMostErrors) throw AlreadyRefused();
    work();
    return true;
  } catch (const Refusal& refusal) {
    errors_.insert(errors_.end(), refusal.diagnostics().begin(), refusal.diagnostics().end());
  } catch (const AlreadyRefused&) {
    ensure(!errors_.empty(), "a statement was skipped although nothing was refused");
  }
  ++failures_;
  return false;
}

void Scope::warn(Span span, std::string message) {
  if (warnings_.size() < language::kMostErrors)
    warnings_.push_back({span, std::move(message), Severity::Warning});
}

}  // namespace tilewright
