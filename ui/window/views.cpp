#include "ui/window/views.h"

#include <QTabBar>

#include <QTimer>
#include "ui/common/widgets.h"
#include "ui/edit/editor_pane.h"
#include "ui/edit/schedule_editor.h"

namespace tilewright::ui {
namespace {

constexpr int kFirstLayoutTab = 1;
constexpr int kLibraryTab = 5;

}  // namespace

Views::Views(Panes& panes, std::initializer_list<QWidget*> pages)
    : panes_(panes), switcher_(named("Views", new QTabBar)) {
  for (QWidget* page : pages) addWidget(page);
  for (const char* title : {"Start", "Learning", "Editing", "Measuring", "All panes", "Library", "Model"})
    switcher_->addTab(title);
  switcher_->setDocumentMode(true);
  switcher_->setUsesScrollButtons(false);
  switcher_->setFocusPolicy(Qt::NoFocus);
  connect(switcher_, &QTabBar::tabBarClicked, this, &Views::choose);
  connect(&panes, &Panes::raised, this, [this] { show_page(Page::Panes); });
}

void Views::choose(int tab) {
  if (tab < 0) return;
  if (tab < kFirstLayoutTab) return show_page(Page::Start);
  if (tab >= kLibraryTab) return show_page(tab == kLibraryTab ? Page::Library : Page::Model);
  // Coming back from another page finds the panes as they were left.
  const auto wanted = static_cast<Layout>(tab - kFirstLayoutTab);
  const bool returns = wanted == panes_.chosen_layout() && currentIndex() != static_cast<int>(Page::Panes);
  returns ? show_page(Page::Panes) : show_layout(wanted);
}

void Views::show_layout(Layout wanted) {
  panes_.choose_layout(wanted);
  show_page(Page::Panes);
}

void Views::show_page(Page page) {
  const QSignalBlocker quiet(switcher_);
  switch (page) {
    case Page::Start: switcher_->setCurrentIndex(0); break;
    case Page::Panes:
      switcher_->setCurrentIndex(kFirstLayoutTab + static_cast<int>(panes_.chosen_layout()));
      break;
    case Page::Library: switcher_->setCurrentIndex(kLibraryTab); break;
    case Page::Model: switcher_->setCurrentIndex(kLibraryTab + 1); break;
  }
  const bool arrives = currentIndex() != static_cast<int>(page);
  setCurrentIndex(static_cast<int>(page));
  if (arrives && page == Page::Panes)
    QTimer::singleShot(0, this, [this] { panes_.editors().editor().setFocus(); });
  emit editing_changed(page == Page::Panes);
}

}  // namespace tilewright::ui
