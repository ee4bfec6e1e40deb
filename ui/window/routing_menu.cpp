#include "ui/window/routing_menu.h"

#include <QFileDialog>
#include <QInputDialog>

#include "explore/routings.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/model/session.h"

namespace tilewright::ui {

RoutingMenu::RoutingMenu(Session& session, QWidget* parent) : QMenu(parent), session_(session) {
  named("Routing menu", this);
  addAction("At random", this, [this] { use(GroupRouting{}); });
  addAction("Deal again", this,
            [this] { use(GroupRouting{.skew = current().skew, .seed = current().seed + 1}); });
  addAction("With a skew…", this, [this] {
    ask("The group of rank r gets rows in proportion to r^-skew. 0 is even.",
        "skew=", QString::number(current().skew > 0 ? current().skew : 1));
  });
  addAction("Counts…", this, [this] {
    ask("The rows of each group, such as 40, 0, 7. They set b and m too.", "counts=", "");
  });
  addAction("Counts from a file…", this, [this] {
    const QString path =
        QFileDialog::getOpenFileName(parentWidget(), "Choose a file with the rows of each group");
    if (!path.isEmpty()) use(explore::find_routing(path.toStdString()));
  });
}

QString RoutingMenu::title_of(const GroupRouting& routing) {
  if (!routing.counts.empty()) return "counts";
  return routing.skew > 0 ? QString("skew %1").arg(routing.skew) : "random";
}

GroupRouting RoutingMenu::current() const {
  const BuildPtr& built = session_.document().latest();
  return built && built->workload ? built->workload->groups.routing : GroupRouting{};
}

void RoutingMenu::ask(const QString& question, const QString& prefix, const QString& old) {
  bool accepted = false;
  const QString answer =
      QInputDialog::getText(parentWidget(), "Routing", question, QLineEdit::Normal, old, &accepted).trimmed();
  if (accepted) use(explore::parse_routing((prefix + answer).toStdString()));
}

void RoutingMenu::use(const Result<GroupRouting>& routing) {
  if (!routing) return session_.report(qt(routing.error().message()));
  const explore::Shape shape = explore::routed({}, *routing);
  session_.edit(
      shape.schedule_from(session_.document().text().toStdString()).and_then([&](const std::string& text) {
        return write_overrides(text, shape.overrides);
      }));
}

}  // namespace tilewright::ui
