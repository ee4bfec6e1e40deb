#pragma once

#include <QWidget>
#include <cstdint>

namespace tilewright::ui {

class Runs;
class Session;

/// How fast the current kernel is, in large type: measured, else recorded, else estimated.
class Headline : public QWidget {
 public:
  Headline(Session& session, Runs& runs);

  /// Both of its lines.
  [[nodiscard]] QString text() const { return figure_ + "\n" + standing_; }

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  enum class Kind : std::uint8_t { Live, Recorded, Estimate, Failed };

  void refresh();
  void say(Kind kind, const QString& large, const QString& small, const QString& details);

  Session& session_;
  Runs& runs_;
  Kind kind_ = Kind::Estimate;
  QString figure_;
  QString standing_;
};

}  // namespace tilewright::ui
