#pragma once

#include <QObject>
#include <QString>
#include <map>
#include <optional>

#include "runner/messages.h"

namespace tilewright::ui {

class Runs;
class Session;
struct Lesson;

/// A lesson beside what it is compared with: the same problem on the same card, by the same method.
struct Gain {
  std::optional<Measurement> before;  ///< None for the first lesson.
  Measurement after;
  gpu::Method method = gpu::kDefaultMethod;
  QString provenance;

  /// "1.43×", "tie", or empty for the first lesson.
  [[nodiscard]] QString factor() const;
};

/// None unless the recordings are of the schedules as they stand.
std::optional<Gain> recorded_gain(const Lesson& lesson);

/// What this window has measured of the lessons as written. It outlives their tabs.
class LiveGains : public QObject {
  Q_OBJECT

 public:
  LiveGains(Session& session, Runs& runs);

  /// Measures the lesson and what it is compared with, whatever their tabs hold.
  void measure(const Lesson& lesson);
  [[nodiscard]] std::optional<Gain> of(const Lesson& lesson) const;

 signals:
  void changed();

 private:
  struct Timed {
    Measurement measurement;
    std::string made_for;  ///< The name of the card for which the kernel was made.
    gpu::Method method = gpu::kDefaultMethod;
  };

  void collect();

  Session& session_;
  Runs& runs_;
  std::map<QString, Timed> timed_;  ///< By the sample's name.
};

}  // namespace tilewright::ui
