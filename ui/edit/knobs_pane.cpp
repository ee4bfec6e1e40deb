#include "ui/edit/knobs_pane.h"

#include <QAbstractButton>
#include <QFormLayout>
#include <QPainter>
#include <QSpinBox>
#include <algorithm>

#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/model/session.h"

namespace tilewright::ui {
namespace {

constexpr int kChoiceGap = 3;
constexpr int kMargins = 30;  ///< Across a row, with a scroll bar.
constexpr std::size_t kMostChoices = 32;

bool is_number(const std::string& value) {
  bool number = false;
  qt(value).toInt(&number);
  return number;
}

/// The values that get a button each; none for a knob that gets a spin box.
std::vector<std::string> offered(const Knob& knob) {
  if (is_number(knob.value) && (knob.choices.empty() || knob.choices.size() > kMostChoices)) return {};
  std::vector<std::string> values = knob.choices;
  if (std::ranges::find(values, knob.value) == values.end()) values.push_back(knob.value);
  return values;
}

}  // namespace

class KnobsPane::Choice : public QAbstractButton {
 public:
  explicit Choice(const QString& value) {
    setText(value);
    setCheckable(true);
    setAttribute(Qt::WA_Hover);
    setFocusPolicy(Qt::TabFocus);
    setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
  }

  void set_refusal(const QString& reason) {
    setToolTip(as_tip(reason));
    update();
  }

  [[nodiscard]] QSize sizeHint() const override {
    return {std::max(28, fontMetrics().horizontalAdvance(text()) + 14), fontMetrics().height() + 6};
  }

 protected:
  void nextCheckState() override {}  // The text decides what is checked.

  void paintEvent(QPaintEvent* /*event*/) override {
    const Theme& colors = theme();
    const bool refused = !toolTip().isEmpty();
    const QColor own = refused ? colors.error : colors.accent;
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(isChecked() || hasFocus() || underMouse() ? own : colors.border);
    painter.setBrush(isChecked() ? own : colors.raised);
    painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4);
    const QColor ink = refused ? colors.error : colors.text;
    painter.setPen(isChecked() ? colors.base : ink);
    painter.drawText(rect(), Qt::AlignCenter, text());
    if (refused) painter.drawLine(QPointF(4, height() - 4), QPointF(width() - 4, 4));
  }
};

KnobsPane::KnobsPane(Session& session) : session_(session) {
  named("Knobs", this);
  setWidgetResizable(true);
  setFrameShape(QFrame::NoFrame);
  setBackgroundRole(QPalette::Base);
  lay_out();
  connect(&session, &Session::built, this, [this] { show_knobs(); });
  connect(&session, &Session::settled, this, [this] { judge_choices(); });
}

void KnobsPane::show_knobs() {
  job_thread_.cancel();
  const Document& document = session_.document();
  std::vector<Knob> knobs;
  if (document.latest() && document.latest()->knobs) {
    knobs = *document.latest()->knobs;
  } else if (document.readable()) {
    knobs = document.readable()->schedule->knobs;
  }
  const bool same = std::ranges::equal(knobs, knobs_, [](const Knob& a, const Knob& b) {
    return a.name == b.name && offered(a) == offered(b);
  });
  knobs_ = std::move(knobs);
  if (!same) lay_out();
  for (const Knob& knob : knobs_) {
    for (const std::string& value : offered(knob))
      choices_.at({knob.name, value})->setChecked(value == knob.value);
    if (const auto number = numbers_.find(knob.name); number != numbers_.end()) {
      const QSignalBlocker quiet(number->second);
      number->second->setValue(qt(knob.value).toInt());
    }
  }
}

void KnobsPane::lay_out() {
  choices_.clear();
  numbers_.clear();
  auto* sheet = new QWidget;
  sheet->setBackgroundRole(QPalette::Base);
  auto* form = new QFormLayout(sheet);
  form->setContentsMargins(10, 8, 6, 6);
  form->setVerticalSpacing(4);
  form->setFieldGrowthPolicy(QFormLayout::FieldsStayAtSizeHint);
  for (const Knob& knob : knobs_) form->addRow(qt(knob.name), control_for(knob));
  if (knobs_.empty())
    form->addRow(placeholder("No knobs yet. Right-click any number in the text to make it one."));
  wrap_choices();
  setWidget(sheet);
}

QWidget* KnobsPane::control_for(const Knob& knob) {
  const auto set = [this, name = knob.name](const std::string& value) {
    session_.override_with({.knobs = {{name, value}}});
  };
  const std::vector<std::string> values = offered(knob);
  if (values.empty()) {
    auto* number = numbers_[knob.name] = named(qt(knob.name), new QSpinBox);
    number->setRange(std::numeric_limits<int>::min(), std::numeric_limits<int>::max());
    number->setKeyboardTracking(false);
    connect(number, &QSpinBox::valueChanged, this, [set](int value) { set(std::to_string(value)); });
    return number;
  }
  auto* buttons = new QWidget;
  auto* grid = new QGridLayout(buttons);
  grid->setContentsMargins({});
  grid->setSpacing(kChoiceGap);
  for (const std::string& value : values) {
    auto* choice = choices_[{knob.name, value}] = named(qt(knob.name + "=" + value), new Choice(qt(value)));
    connect(choice, &QAbstractButton::clicked, this, [set, value] { set(value); });
    choice->setParent(buttons);
  }
  return buttons;
}

void KnobsPane::wrap_choices() {
  int names = 0;
  for (const Knob& knob : knobs_) names = std::max(names, fontMetrics().horizontalAdvance(qt(knob.name)));
  const int room = width() - names - kMargins;
  for (const Knob& knob : knobs_) {
    std::vector<Choice*> buttons;
    int widest = 1;
    for (const std::string& value : offered(knob))
      widest = std::max(widest, buttons.emplace_back(choices_.at({knob.name, value}))->sizeHint().width());
    const int columns = std::max(1, room / (widest + kChoiceGap));
    for (int index = 0; Choice* button : buttons) {
      auto* grid = static_cast<QGridLayout*>(button->parentWidget()->layout());
      grid->removeWidget(button);
      grid->addWidget(button, index / columns, index % columns);
      ++index;
    }
  }
}

void KnobsPane::resizeEvent(QResizeEvent* event) {
  wrap_choices();
  QScrollArea::resizeEvent(event);
}

void KnobsPane::judge_choices() {
  const BuildPtr built = session_.document().latest();
  if (!built || !built->knobs) return;
  job_thread_.start([this, built](const JobThread::Job& job) {
    for (const Knob& knob : *built->knobs) {
      std::map<std::string, std::string> reasons;
      for (const std::string& value : offered(knob)) {
        if (job.cancelled()) return;
        reasons[value] = refusal_of(built->text, {.knobs = {{knob.name, value}}}, built->card).value_or("");
      }
      // A refusal that no value changes is not this knob's doing.
      const bool matters = std::ranges::any_of(
          reasons, [&](const auto& each) { return each.second != reasons.begin()->second; });
      job.post([this, name = knob.name, reasons, matters] {
        for (const auto& [value, reason] : reasons)
          choices_.at({name, value})->set_refusal(matters ? qt(reason) : "");
      });
    }
  });
}

}  // namespace tilewright::ui
