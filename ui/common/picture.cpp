#include "ui/common/picture.h"

#include <QApplication>
#include <QBuffer>
#include <QClipboard>
#include <QFileDialog>
#include <QMenu>
#include <QMessageBox>
#include <QPdfWriter>
#include <QSvgGenerator>

#include <QPainter>
#include <QScreen>
#include "support/file.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"

namespace tilewright::ui {
namespace {

QImage image_of(const Picture& picture) {
  constexpr int kSharpness = 2;
  QImage image(picture.size * kSharpness, QImage::Format_RGB32);
  image.setDevicePixelRatio(kSharpness);
  image.fill(theme().base);
  picture.draw(image);
  return image;
}

void ask_to_save_picture(QWidget* parent, const Picture& picture) {
  const QString path = ask_for_path(parent, "Save the picture", "picture", kPictureFilters);
  if (path.isEmpty()) return;
  if (const Result<void> saved = save_picture(picture, path); !saved) {
    QMessageBox complaint(QMessageBox::Warning, "Not saved", qt(saved.error().message()), QMessageBox::Ok,
                          parent);
    complaint.setTextFormat(Qt::PlainText);
    complaint.exec();
  }
}

}  // namespace

Result<void> save_picture(const Picture& picture, const QString& path) {
  const int dpi = qRound(QApplication::primaryScreen()->logicalDotsPerInchX());
  QBuffer file;
  file.open(QIODevice::WriteOnly);
  const QString ending = QFileInfo(path).suffix().toLower();
  if (ending == "png") {
    image_of(picture).save(&file, "PNG");
  } else if (ending == "svg") {
    QSvgGenerator svg;
    svg.setOutputDevice(&file);
    svg.setResolution(dpi);
    svg.setViewBox(QRect({}, picture.size));
    picture.draw(svg);
  } else if (ending == "pdf") {
    QPdfWriter pdf(&file);
    pdf.setResolution(dpi);
    pdf.setPageSize(QPageSize(QSizeF(picture.size) / dpi, QPageSize::Inch, {}, QPageSize::ExactMatch));
    pdf.setPageMargins({});
    picture.draw(pdf);
  } else {
    return fail(FailureKind::Refused, "a picture's name must end in .png, .svg or .pdf");
  }
  return save_file(path.toStdString(), file.data().toStdString());
}

void offer_picture(QWidget* widget, const std::function<Picture()>& picture) {
  const auto take = [widget, picture] {
    if (picture) return picture();
    return Picture{widget->size(), [widget](QPaintDevice& device) {
                     QPainter painter(&device);
                     widget->render(&painter);
                   }};
  };
  widget->setContextMenuPolicy(Qt::CustomContextMenu);
  QObject::connect(widget, &QWidget::customContextMenuRequested, widget, [widget, take](const QPoint& point) {
    QMenu* menu = named("Picture menu", new QMenu(widget));
    menu->setAttribute(Qt::WA_DeleteOnClose);
    menu->addAction("Copy the picture", widget,
                    [take] { QApplication::clipboard()->setImage(image_of(take())); });
    menu->addAction("Save the picture as…", widget,
                    [widget, take] { ask_to_save_picture(widget->window(), take()); });
    menu->popup(widget->mapToGlobal(point));
  });
}

QString ask_for_path(QWidget* parent, const QString& title, const QString& name, const QString& filters) {
  QFileDialog dialog(parent, title, name, filters);
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  const auto follow = [&dialog](const QString& filter) {
    dialog.setDefaultSuffix(filter.section('.', -1).chopped(1));
  };
  follow(filters.section(";;", 0, 0));
  QObject::connect(&dialog, &QFileDialog::filterSelected, &dialog, follow);
  return dialog.exec() == QDialog::Accepted ? dialog.selectedFiles().front() : QString();
}

}  // namespace tilewright::ui
