#include "ui/common/icons.h"

#include <QIconEngine>
#include <QPainter>
#include <QSvgRenderer>
#include <array>

namespace tilewright::ui {
namespace {

/// In the order of Glyph, on a grid of 24.
constexpr std::array kGlyphPaths{
    "M3 6h6l2 2h10v11H3z M3 11h18",
    "M2 12h5l3-7 4 14 3-7h5",
    "M4 13l5 5L20 6",
    "M12 6a7.5 7.5 0 1 0 .01 0z M12 13.5l3-3 M9.5 2.5h5",
    "M4 3v17h17 M7 16l4-6 4 3 5-7",
    "M3 6h18 M3 12h18 M3 18h18 M8 3.5v5 M16 9.5v5 M10 15.5v5",
    "M12 15V3 M8 7l4-4 4 4 M4 13v7h16v-7",
    "M12 6C9 4 6 4 3 5v14c3-1 6-1 9 1 3-2 6-2 9-1V5c-3-1-6-1-9 1z M12 6v14",
    "M5 3h9l5 5v13H5z M12 11v6 M9 14h6",
    "M12 3l9 5-9 5-9-5z M3 12l9 5 9-5 M3 16l9 5 9-5",
    "M6 6h12v12H6z M10 10h4v4h-4z M10 2v4 M14 2v4 M10 18v4 M14 18v4 M2 10h4 M2 14h4 M18 10h4 M18 14h4",
    "M12 3l2.8 6 6.2.7-4.6 4.3 1.3 6.3-5.7-3.2-5.7 3.2 1.3-6.3L3 9.7 9.2 9z",
};

class GlyphEngine : public QIconEngine {
 public:
  GlyphEngine(Glyph glyph, QColor Theme::* color) : glyph_(glyph), color_(color) {}

  void paint(QPainter* painter, const QRect& area, QIcon::Mode mode, QIcon::State /*state*/) override {
    const QColor ink = mode == QIcon::Disabled ? blend(theme().muted, theme().window, 0.4) : theme().*color_;
    QSvgRenderer(QString("<svg viewBox='0 0 24 24'><path d='%1' fill='none' stroke='%2' stroke-width='1.8' "
                         "stroke-linecap='round' stroke-linejoin='round'/></svg>")
                     .arg(kGlyphPaths[static_cast<int>(glyph_)], ink.name())
                     .toUtf8())
        .render(painter, area);
  }

  QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
    QPixmap picture(size);
    picture.fill(Qt::transparent);
    QPainter painter(&picture);
    paint(&painter, picture.rect(), mode, state);
    return picture;
  }

  [[nodiscard]] QIconEngine* clone() const override { return new GlyphEngine(glyph_, color_); }

 private:
  Glyph glyph_;
  QColor Theme::* color_;
};

}  // namespace

QIcon icon(Glyph glyph, QColor Theme::* color) { return QIcon(new GlyphEngine(glyph, color)); }

}  // namespace tilewright::ui
