#include "ui/window/json_dialog.h"

#include <QDialog>
#include <QJsonArray>
#include <QJsonObject>
#include <QSplitter>
#include <QTreeWidget>

#include "ui/code/code_view.h"
#include "ui/common/widgets.h"

namespace tilewright::ui {
namespace {

void add_json(QTreeWidgetItem* parent, const QString& key, const QJsonValue& value) {
  const QString text = value.isNull() ? "null" : value.toVariant().toString();
  auto* item =
      new QTreeWidgetItem(parent, {key, text.section('\n', 0, 0) + (text.contains('\n') ? " …" : "")});
  item->setData(1, Qt::UserRole, text);
  const QJsonObject members = value.toObject();
  for (const QString& name : members.keys()) add_json(item, name, members[name]);
  for (int number = 1; const auto& element : value.toArray())
    add_json(item, QString::number(number++), element);
}

}  // namespace

void show_json(QWidget* parent, const QString& title, const QJsonObject& object) {
  auto* dialog = named("Printed object", new QDialog(parent));
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setWindowTitle(title);
  dialog->resize(820, 600);
  QTreeWidget* tree = table("Keys and values", {"Key", "Value"});
  tree->setRootIsDecorated(true);
  for (const QString& name : object.keys()) add_json(tree->invisibleRootItem(), name, object[name]);
  tree->expandToDepth(0);
  fit_columns(tree);
  auto* whole = new CodeView(Syntax::Cuda);
  whole->hide();
  QObject::connect(tree, &QTreeWidget::currentItemChanged, whole, [whole](const QTreeWidgetItem* item) {
    const QString text = item != nullptr ? item->data(1, Qt::UserRole).toString() : QString();
    whole->show_text(text);
    whole->setVisible(text.contains('\n'));
  });
  auto* halves = new QSplitter(Qt::Vertical);
  halves->addWidget(tree);
  halves->addWidget(whole);
  column(dialog)->addWidget(halves);
  dialog->show();
}

}  // namespace tilewright::ui
