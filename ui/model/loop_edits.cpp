#include "ui/model/loop_edits.h"

#include <algorithm>
#include <array>

#include "language/edit.h"
#include "language/syntax.h"
#include "language/text.h"
#include "schedule/epilogue_inputs.h"
#include "schedule/steps.h"
#include "ui/common/text.h"

namespace tilewright::ui {
namespace {

using Text = Result<std::string>;
using language::unused_name;

constexpr auto kTileShapes = std::to_array<std::pair<int, int>>({{2, 2},
                                                                 {4, 4},
                                                                 {8, 8},
                                                                 {16, 16},
                                                                 {32, 32},
                                                                 {64, 64},
                                                                 {128, 128},
                                                                 {4, 8},
                                                                 {8, 4},
                                                                 {8, 32},
                                                                 {16, 64},
                                                                 {64, 16},
                                                                 {64, 128},
                                                                 {128, 64},
                                                                 {128, 256},
                                                                 {256, 128}});

Text refuse(std::string reason) { return fail(FailureKind::Refused, std::move(reason)); }

Text judged(std::string text) {
  const auto schedule = read_schedule(text);
  if (!schedule) return refuse(schedule.error().message());
  return text;
}

int line_of(const Build& built, int step) { return built.schedule->steps[step].span.line; }
const std::string& name_of(const Build& built, LoopId loop) { return built.schedule->nest.loops[loop].name; }

std::string listed(const Build& built, const std::vector<LoopId>& loops) {
  std::string names;
  for (const LoopId loop : loops) names += (names.empty() ? "" : ", ") + name_of(built, loop);
  return names;
}

/// The line of the last step with one of these names, or 0.
int last_line_of(const Build& built, std::initializer_list<std::string_view> names) {
  int line = 0;
  for (const AppliedStep& step : built.schedule->steps) {
    if (std::ranges::find(names, step.name) != names.end()) line = step.span.line;
  }
  return line;
}

/// Adds a step after the last of its kin if it is legal there, and else at the end.
Text with_step(const Build& built, const std::string& statement,
               std::initializer_list<std::string_view> kin = {}) {
  if (const int line = last_line_of(built, kin); line > 0) {
    if (Text tidy = judged(language::insert_statement(built.text, line, statement))) return tidy;
  }
  return judged(
      language::append_statement(built.text, (built.schedule->steps.empty() ? "\n" : "") + statement));
}

Text with_loop_step(const Build& built, const std::string& statement) {
  return with_step(built, statement, {"split", "tile", "fuse", "reorder"});
}

Text without_step(const Build& built, int step) {
  return judged(language::remove_statement(built.text, line_of(built, step)));
}

bool mentions(const language::Expression& expression, const std::string& name) {
  return (expression.is_word() && expression.text == name) ||
         std::ranges::any_of(expression.operands, [&](const auto& part) { return mentions(part, name); });
}

/// The step on that line with its knobs evaluated, or empty.
std::string step_on(int line, const std::string& text) {
  const Draft draft = read_draft(text);
  for (const AppliedStep& step : draft.schedule.steps) {
    if (step.span.line == line) return step.text;
  }
  return {};
}

/// Sets an argument of a step or, if that follows from a knob, the knob.
Text with_argument(const Build& built, int step, std::size_t position, const std::string& value) {
  const int line = line_of(built, step);
  const language::SyntaxTree tree = language::parse(built.text);
  const auto& arguments = tree.step_at(line)->arguments;
  if (position >= arguments.size())
    return refuse("the step on line " + std::to_string(line) + " has no such argument");
  const language::Expression& old = arguments[position].value;
  std::vector<Knob> knobs = built.schedule->knobs;
  std::erase_if(knobs, [&](const Knob& knob) { return !mentions(old, knob.name); });
  if (old.is_word() && !knobs.empty()) return judged(language::set_knob(built.text, old.text, value));

  const std::string literal = language::set_argument(built.text, line, static_cast<int>(position), value);
  const auto is_used = [&](const language::LetStatement& let) { return mentions(old, let.name.text); };
  if (knobs.empty() && std::ranges::none_of(tree.lets, is_used)) return judged(literal);
  const std::string wanted = step_on(line, literal);
  if (wanted.empty()) return judged(literal);
  if (wanted == built.schedule->steps[step].text) return built.text;
  for (const Knob& knob : knobs) {
    for (const std::string& choice : knob.choices) {
      const std::string turned = language::set_knob(built.text, knob.name, choice);
      if (step_on(line, turned) == wanted) return judged(turned);
    }
  }
  return refuse("it is " + std::string(language::text_of(built.text, old.span)) + " on line " +
                std::to_string(line) + ", and no choice of a knob there makes that " + value);
}

/// Collects the entries of one loop's menu.
class Menu {
 public:
  Menu(const Build& built, LoopId id)
      : built_(built), nest_(built.schedule->nest), id_(id), loop_(nest_.loops[id]), name_(loop_.name) {
    const auto place = std::ranges::find(nest_.order, id) + 1;
    next_ = place == nest_.order.end() ? kNoLoop : *place;
  }

  std::vector<LoopEdit> entries() && {
    add_factors();
    add_pairings();
    add_bindings();
    add_switch("Unroll", "unroll", loop_.unroll_step);
    add_switch("Vectorize", "vectorize", loop_.vectorize_step);
    add_switch("Keep partial sums (rfactor)", "rfactor", loop_.rfactor_step);
    for (const int tensor : {kTensorA, kTensorB}) add_stagings(tensor);
    add_swizzles();
    add_epilogue_staging();
    add_ways_out();
    add_pipelines();
    const bool persistent = nest_.persistence && nest_.persistence->loop == id_;
    add_switch("Make persistent", "persistent", persistent ? nest_.persistence->step : -1);
    add_stream_k();
    add_instructions();
    return std::move(entries_);
  }

 private:
  void add_factors() {
    for (const std::int64_t factor : {2, 4, 8, 16, 32, 64, 128, 256}) {
      entries_.push_back({"Split by", QString::number(factor), "split", with_split(built_, id_, factor)});
    }
    for (const std::int64_t extent : {1, 2, 4, 8, 16, 32, 64, 128, 256}) {
      entries_.push_back({"Change the extent to", QString::number(extent), "split",
                          with_extent(built_, id_, extent), loop_.extent.is(extent)});
    }
  }

  void add_pairings() {
    if (next_ == kNoLoop) {
      const Text alone = refuse("no loop follows " + name_);
      entries_.push_back({{}, "Tile with the next loop", "tile", alone});
      entries_.push_back({{}, "Fuse with the next loop", "fuse", alone});
      return;
    }
    const std::string& other = name_of(built_, next_);
    const std::string both = listed(built_, {id_, next_});
    std::string results;
    for (const std::string& wanted : {name_ + "o", other + "o", name_ + "i", other + "i"}) {
      results += (results.empty() ? "" : ", ") + unused_name(built_.text, wanted);
    }
    for (const auto& [rows, columns] : kTileShapes) {
      const QString call = QString("%1 = tile(%2, %3, %4)").arg(qt(results), qt(both)).arg(rows).arg(columns);
      entries_.push_back({"Tile with " + qt(other), QString("%1 × %2").arg(rows).arg(columns), "tile",
                          with_loop_step(built_, call.toStdString())});
    }
    entries_.push_back(
        {{},
         "Fuse with " + qt(other),
         "fuse",
         with_loop_step(built_, unused_name(built_.text, name_ + "_" + other) + " = fuse(" + both + ")")});
  }

  void add_bindings() {
    const bool bound = loop_.bind_step >= 0;
    entries_.push_back(
        {"Bind to", "nothing", "bind", bound ? without_step(built_, loop_.bind_step) : built_.text, !bound});
    for (auto code = static_cast<int>(Binding::BlockX); code <= static_cast<int>(Binding::Cluster); ++code) {
      const auto binding = static_cast<Binding>(code);
      const std::string target(tilewright::name_of(binding));
      entries_.push_back({"Bind to", qt(target), "bind",
                          bound ? with_argument(built_, loop_.bind_step, 1, target)
                                : with_step(built_, call("bind", target), {"bind"}),
                          binding == loop_.binding});
    }
  }

  void add_switch(const QString& title, const std::string& step, int applied_step) {
    const bool on = applied_step >= 0;
    entries_.push_back(
        {{}, title, qt(step), on ? without_step(built_, applied_step) : with_step(built_, call(step)), on});
  }

  void add_stagings(int tensor) {
    struct Way {
      const char* title;
      ir::Scope scope;
      Via via;
      const char* option;
    };
    const QString menu = QString("Stage %1 here").arg(tensor == kTensorA ? "A" : "B");
    for (const Way& way : {Way{"in shared memory", ir::Scope::Shared, Via::Load, ""},
                           Way{"in shared memory, by cp.async", ir::Scope::Shared, Via::Async, "async"},
                           Way{"in shared memory, by TMA", ir::Scope::Shared, Via::Tma, "tma"},
                           Way{"in registers", ir::Scope::Local, Via::Load, ""}}) {
      const auto old = std::ranges::find_if(nest_.caches, [&](const Cache& cache) {
        return cache.tensor == tensor && cache.scope == way.scope;
      });
      if (old == nest_.caches.end()) {
        entries_.push_back({menu, way.title, "cache_read", with_cache(tensor, way.scope, way.option)});
      } else if (old->at == id_ && old->via == way.via) {
        entries_.push_back({menu, way.title, "cache_read", without_step(built_, old->step), true});
      } else {
        entries_.push_back({menu, way.title, "cache_read", with_cache_moved(*old, way.option)});
      }
    }
  }

  void add_swizzles() {
    for (const Cache& cache : nest_.caches) {
      if (cache.at != id_ || cache.scope != ir::Scope::Shared) continue;
      const bool on = cache.swizzle_step >= 0;
      entries_.push_back(
          {{},
           "Swizzle " + qt(cache.name),
           "swizzle",
           on ? without_step(built_, cache.swizzle_step) : with_step(built_, "swizzle(" + cache.name + ")"),
           on});
    }
  }

  void add_ways_out() {
    for (const auto& [title, way] : {std::pair("from registers, 4 at a time", "local, vector=4"),
                                     {"through shared memory", "shared"},
                                     {"through shared memory, by TMA", "shared, via=tma"}}) {
      add_in_place_of({"cache_write"},
                      {"Write C", title, "cache_write", std::string("cache_write(C, ") + way + ")"});
    }
  }

  void add_stream_k() {
    const auto sum = std::ranges::find_if(nest_.order, [&](LoopId id) {
      return nest_.loops[id].reducing() && nest_.loops[id].binding == Binding::Serial;
    });
    if (sum == nest_.order.end()) return;
    add_in_place_of(
        {"stream_k", "persistent"},
        {{}, "Share k among the blocks (stream-K)", "stream_k", call("stream_k", name_of(built_, *sum))});
  }

  /// The entry's text is a statement, which takes the place of a step of those names, or switches itself off.
  void add_in_place_of(std::initializer_list<std::string_view> rivals, LoopEdit entry) {
    const std::string statement = *entry.text;
    const int line = last_line_of(built_, rivals);
    entry.applied = line > 0 && step_on(line, built_.text) == statement;
    if (line == 0) {
      entry.text = with_step(built_, statement);
    } else {
      entry.text = judged(entry.applied ? language::remove_statement(built_.text, line)
                                        : language::replace_statement(built_.text, line, statement));
    }
    entries_.push_back(std::move(entry));
  }

  void add_epilogue_staging() {
    if (!loop_.reducing() || epilogue_inputs(built_.schedule->workload).empty()) return;
    const int step = nest_.cache_epilogue_step;
    entries_.push_back({{},
                        "Stage the epilogue's inputs meanwhile",
                        "cache_epilogue",
                        step >= 0 ? without_step(built_, step) : with_step(built_, "cache_epilogue()"),
                        step >= 0});
  }

  [[nodiscard]] Text with_cache(int tensor, ir::Scope scope, const std::string& via) const {
    const std::string operand = tensor == kTensorA ? "A" : "B";
    std::string source = operand;
    for (const Cache& cache : nest_.caches) {
      if (cache.tensor == tensor) source = cache.name;
    }
    const bool shared = scope == ir::Scope::Shared;
    return with_step(built_,
                     unused_name(built_.text, operand + (shared ? "s" : "r")) + " = cache_read(" + source +
                         (shared ? ", shared" : ", local") + ", at=" + name_ +
                         (via.empty() ? "" : ", via=" + via) + ")",
                     {"cache_read"});
  }

  [[nodiscard]] Text with_cache_moved(const Cache& cache, const std::string& via) const {
    const std::string text = language::set_option(built_.text, line_of(built_, cache.step), "via", via);
    if (cache.at_step >= 0 && cache.at_step != cache.step) {
      return judged(language::set_argument(text, line_of(built_, cache.at_step), 1, name_));
    }
    return judged(language::set_option(text, line_of(built_, cache.step), "at", name_));
  }

  void add_pipelines() {
    const auto old = std::ranges::find(nest_.pipelines, id_, &Pipeline::loop);
    const bool on = old != nest_.pipelines.end() && old->step >= 0;
    if (on) entries_.push_back({"Pipeline", "off", "pipeline", without_step(built_, old->step)});
    for (const int stages : {2, 3, 4, 5, 6, 8}) {
      const std::string count = std::to_string(stages);
      entries_.push_back(
          {"Pipeline", count_text(stages, "stage"), "pipeline",
           on ? with_argument(built_, old->step, 1, count) : with_step(built_, call("pipeline", count)),
           on && old->stages == stages});
    }
    add_switch("Give the copies to a producer", "specialize", on ? old->specialize_step : -1);
  }

  void add_instructions() {
    const auto& old = nest_.tensorization;
    const std::vector<LoopId> inner(nest_.order.end() - std::min<std::ptrdiff_t>(3, std::ssize(nest_.order)),
                                    nest_.order.end());
    for (const std::string_view name : find_step("tensorize")->parameters.back().words) {
      const std::string word(name);
      const bool on = old && old->atom->name == name;
      Text text = refuse("an instruction takes the three innermost loops: " + listed(built_, inner));
      if (std::ranges::find(inner, id_) != inner.end()) {
        if (!old) {
          text = with_step(built_, "tensorize(" + listed(built_, inner) + ", " + word + ")");
        } else {
          text = on ? without_step(built_, old->step) : with_argument(built_, old->step, 3, word);
        }
      }
      entries_.push_back({"Tensorize", qt(word), "tensorize", text, on && text});
    }
  }

  [[nodiscard]] std::string call(const std::string& step, const std::string& argument = {}) const {
    return step + "(" + name_ + (argument.empty() ? "" : ", " + argument) + ")";
  }

  const Build& built_;
  const Nest& nest_;
  LoopId id_;
  const Loop& loop_;
  const std::string& name_;
  LoopId next_;
  std::vector<LoopEdit> entries_;
};

bool has_order(const Text& text, const std::string& wanted) {
  if (!text) return false;
  const Build edited{.schedule = *read_schedule(*text)};
  return listed(edited, edited.schedule->nest.order) == wanted;
}

}  // namespace

std::vector<LoopEdit> edits_for(const Build& built, LoopId loop) { return Menu(built, loop).entries(); }

Text with_statement(const Build& built, const std::string& statement) { return with_step(built, statement); }

Text with_split(const Build& built, LoopId loop, std::int64_t factor) {
  const std::string& name = name_of(built, loop);
  return with_loop_step(built, unused_name(built.text, name + "o") + ", " +
                                   unused_name(built.text, name + "i") + " = split(" + name + ", " +
                                   std::to_string(factor) + ")");
}

Text with_extent(const Build& built, LoopId loop, std::int64_t extent) {
  const Nest& nest = built.schedule->nest;
  const int step = nest.loops[loop].step;
  for (const Axis axis : kAxes) {
    if (nest.roots[axis] == loop)
      return judged(language::set_size(built.text, tilewright::name_of(axis), extent));
  }
  const language::SyntaxTree tree = language::parse(built.text);
  const language::StepStatement& statement = *tree.step_at(line_of(built, step));
  // The results of split and tile stand at the same positions as their factors.
  const std::size_t position =
      std::ranges::find(statement.results, name_of(built, loop), &language::Name::text) -
      statement.results.begin();
  const bool by_parts = statement.arguments.back().keyword.text == "parts";
  const std::size_t first_given = statement.name.text == "tile" ? 2 : 1;
  if (statement.name.text == "fuse" || (by_parts ? position != 0 : position < first_given)) {
    return refuse("the extent of " + name_of(built, loop) + " follows from those of other loops");
  }
  return with_argument(built, step, by_parts ? statement.arguments.size() - 1 : position,
                       std::to_string(extent));
}

Text with_order(const Build& built, const std::vector<LoopId>& order) {
  const std::string wanted = listed(built, order);
  const std::string statement = "reorder(" + wanted + ")";
  if (const int old = last_line_of(built, {"reorder"}); old > 0) {
    // The old reorder gives way to the new one, unless a fuse depends on it.
    const int last = last_line_of(built, {"split", "tile", "fuse", "reorder"});
    Text replaced = judged(old == last ? language::replace_statement(built.text, old, statement)
                                       : language::remove_statement(
                                             language::insert_statement(built.text, last, statement), old));
    if (has_order(replaced, wanted)) return replaced;
  }
  return with_loop_step(built, statement);
}

}  // namespace tilewright::ui
