#pragma once

// The loop tree's gestures as edits of the text. Whether one is legal is for read_schedule to say. Each
// rewrites the step that it concerns if there is one, and adds a step only if there is none.

#include <QString>
#include <vector>

#include "ui/model/build.h"

namespace tilewright::ui {

struct LoopEdit {
  QString menu;  ///< The submenu that holds it, or empty.
  QString title;
  QString step;  ///< The step whose help explains it.
  Result<std::string> text;
  bool applied = false;  ///< It is how things stand. A switch's `text` then turns it off.
};

/// All that the menu of a loop offers, with the reason where it is refused.
std::vector<LoopEdit> edits_for(const Build& built, LoopId loop);

/// Adds a statement at the end, if it is legal there.
Result<std::string> with_statement(const Build& built, const std::string& statement);

Result<std::string> with_split(const Build& built, LoopId loop, std::int64_t factor);

/// Changes the factor that made the loop, or the knob that gives it.
Result<std::string> with_extent(const Build& built, LoopId loop, std::int64_t extent);

/// `order` holds the loops that are left, outermost first.
Result<std::string> with_order(const Build& built, const std::vector<LoopId>& order);

}  // namespace tilewright::ui
