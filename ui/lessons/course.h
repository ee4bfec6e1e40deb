#pragma once

// What the lessons say. Their schedules are in samples/lessons; their figures come from measurements alone.

#include <QString>
#include <span>

namespace tilewright::ui {

struct Lesson {
  const char* file;
  const char* title;
  const char* idea;  ///< Code stands between backticks, here and in `why`.
  const char* view;  ///< The title of the pane that shows why it gains, or does not.
  const char* why;   ///< What to look for there.

  /// As in its file's name.
  [[nodiscard]] int number() const;
  /// In the course, from 0.
  [[nodiscard]] int place() const;
  /// What it is compared with: "lesson 9", or "the baseline" if it changes the problem; empty for the first.
  [[nodiscard]] QString rival() const;
};

std::span<const Lesson> course();

/// The lesson whose schedule, or whose own baseline, has that name; or null.
const Lesson* lesson_for(const QString& name);

}  // namespace tilewright::ui
