#include "ui/window/headline.h"

#include <QPainter>
#include <array>

#include "analyze/analyze.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/model/estimates.h"
#include "ui/model/runs.h"

namespace tilewright::ui {

Headline::Headline(Session& session, Runs& runs) : session_(session), runs_(runs) {
  named("Headline", this);
  setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
  for (const auto signal : {&Session::built, &Session::analyzed})
    connect(&session, signal, this, [this] { refresh(); });
  connect(&runs, &Runs::version_changed, this, [this] { refresh(); });
}

void Headline::refresh() {
  const BuildPtr& built = session_.document().latest();
  if (!built) return say(Kind::Estimate, {}, {}, {});
  if (!built->program)
    return say(Kind::Failed, "No kernel", "see the message in the text",
               qt(built->diagnostics.front().message));
  const Measurement* live = runs_.measurement();
  if (live != nullptr && !live->ok) return say(Kind::Failed, "Failed", qt(live->failure), qt(live->failure));
  if (const Version* version = session_.document().version();
      version != nullptr && version->check && !version->check->ok && !version->check->inconclusive)
    return say(Kind::Failed, "Failed", qt(version->check->failure), qt(version->check->failure));
  if (const Measurement* measured = live != nullptr ? live : runs_.recording()) {
    const jobs::ResultRow result{.text = built->text, .measurement = *measured};
    const QString rate = jobs::has_few_rows(result)
                             ? figure(jobs::least_bytes(result) / measured->us() / 1e3) + " GB/s"
                             : figure(measured->tflops()) + " TFLOPS";
    const QString time = call_time_text(measured->us());
    const bool compared = measured->speedup() > 0;
    const QString first = live != nullptr ? time : "Recorded";
    return say(live != nullptr ? Kind::Live : Kind::Recorded,
               compared ? ratio_text(measured->speedup()) + " cuBLAS" : time, first + " · " + rate,
               qt(measured->device) + ", " + describe(*measured, session_.machine().method()));
  }
  const analyze::Analysis* analysis = session_.analysis();
  if (analysis == nullptr) return say(Kind::Estimate, "≈ …", "Estimating", {});
  say(Kind::Estimate, "≈ " + call_time_text(analysis->estimated_us),
      "Estimate, " + estimate_error(qt(built->card.name), built->text), estimate_caveat());
}

void Headline::say(Kind kind, const QString& large, const QString& small, const QString& details) {
  kind_ = kind;
  figure_ = large;
  standing_ = small;
  setToolTip(as_tip(details));
  setAccessibleDescription(text());
  update();
}

void Headline::paintEvent(QPaintEvent* /*event*/) {
  const std::array colors{theme().accent, theme().text, theme().muted, theme().error};
  const QRect area = rect().adjusted(0, 0, -8, 0);
  QPainter painter(this);
  const auto draw = [&](const QFont& type, const QColor& color, Qt::Alignment place, const QString& words) {
    painter.setFont(type);
    painter.setPen(color);
    painter.drawText(area, static_cast<int>(Qt::AlignRight | place),
                     painter.fontMetrics().elidedText(words, Qt::ElideRight, area.width()));
  };
  QFont large = scaled_font(1.7, kind_ != Kind::Estimate);
  large.setItalic(kind_ == Kind::Estimate);
  draw(large, colors[static_cast<int>(kind_)], Qt::AlignTop, figure_);
  draw(scaled_font(0.9), theme().muted, Qt::AlignBottom, standing_);
}

}  // namespace tilewright::ui
