#include "ui/window/panes.h"

#include <QSettings>
#include <QTabBar>
#include <QTabWidget>
#include <array>

#include <algorithm>
#include "ui/edit/editor_pane.h"
#include "ui/edit/knobs_pane.h"
#include "ui/edit/loop_tree.h"
#include "ui/edit/problems_pane.h"
#include "ui/edit/schedule_editor.h"
#include "ui/explain/advice_pane.h"
#include "ui/explain/counters_pane.h"
#include "ui/explain/memory_pane.h"
#include "ui/explain/roofline_pane.h"
#include "ui/measure/cover_pane.h"
#include "ui/measure/history_pane.h"
#include "ui/measure/search_pane.h"
#include "ui/measure/speed_pane.h"
#include "ui/model/runs.h"
#include "ui/see/code_pane.h"
#include "ui/see/nest_pane.h"
#include "ui/see/resources_pane.h"
#include "ui/see/tile_picture.h"
#include "ui/timeline/timeline_pane.h"

namespace tilewright::ui {
namespace {

struct LayoutPlan {
  /// Whether it has the controls, the loop nest, the code, the pictures and the results.
  std::array<bool, 5> groups;
  /// The first part's share of each splitter, in the order in which they are made.
  std::array<double, 5> shares;
};

/// In the order of Layout.
constexpr std::array kLayoutPlans{
    LayoutPlan{{true, true, false, true, false}, {0.75, 0.47, 0.39, 0.55, 0.44}},
    LayoutPlan{{true, true, true, true, false}, {0.62, 0.55, 0.39, 0.62, 0.32}},
    LayoutPlan{{true, false, false, false, true}, {0.62, 0.47, 0.39, 0.53, 0.34}},
    LayoutPlan{{true, true, true, true, true}, {0.65, 0.47, 0.37, 0.51, 0.3}},
};
/// The settings know a tab by its place, so a new pane goes after the others.
constexpr int kProblemsTab = 5;

/// Gives a group at least three fifths of the width and of the height that it shares with its neighbours.
void widen(QWidget* group) {
  for (QWidget* part : {group, group->parentWidget()}) {
    auto* splitter = static_cast<QSplitter*>(part->parentWidget());
    const QList<int> sizes = splitter->sizes();
    const int own = splitter->indexOf(part);
    if (2 * sizes[own] >= 3 * sizes[1 - own] && sizes[own] > 0) continue;
    splitter->setSizes(own == 0 ? QList{6000, 4000} : QList{4000, 6000});
  }
}

}  // namespace

Panes::Panes(Session& session, Runs& runs, std::function<void(Document&)> close)
    : editors_(new EditorPane(session, runs, std::move(close))),
      speed_(new SpeedPane(session, runs)),
      search_(new SearchPane(session, runs)),
      cover_(new CoverPane(session, runs)) {
  auto* nest = new NestPane(session);
  auto* results = new QTabWidget;
  auto* problems = new ProblemsPane(
      session, runs, [this](Span span) { editors_->editor().go_to(span); },
      [results](int count) {
        results->setTabText(kProblemsTab, count == 0 ? "Messages" : QString("Messages (%1)").arg(count));
      });

  QTabWidget* controls =
      group(new QTabWidget, {{"Knobs", new KnobsPane(session)}, {"Loop tree", new LoopTree(session)}});
  QTabWidget* loops = group(new QTabWidget, {{"Loop nest", nest}});
  QTabWidget* code = group(new CodePane(session), {});
  QTabWidget* pictures = group(new QTabWidget, {{"Tiles", new TilePicture(session)},
                                                {"Resources", new ResourcesPane(session)},
                                                {"Memory", new MemoryPane(session)},
                                                {"Advice", new AdvicePane(session, runs)}});
  group(results, {{"Speed", speed_},
                  {"Search", search_},
                  {"History", new HistoryPane(session, runs)},
                  {"Roofline", new RooflinePane(session, runs)},
                  {"Counters", new CountersPane(session, runs)},
                  {"Messages", problems},
                  {"Timeline", new TimelinePane(session, runs)},
                  {"Cover", cover_}});
  connect(&runs, &Runs::curves_opened, this, [this] { show_pane("Speed"); });
  connect(&runs, &Runs::trace_opened, this, [this] { show_pane("Timeline"); });
  connect(&cover_->covering(), &Covering::opened, this, [this] { show_pane("Cover"); });
  add_heading_note(loops, nest->staleness());

  QSplitter* left = split(Qt::Vertical, editors_, controls);
  QSplitter* above = split(Qt::Horizontal, loops, code);
  QSplitter* below = split(Qt::Horizontal, pictures, results);
  addWidget(left);
  addWidget(split(Qt::Vertical, above, below));
  splitters_.push_back(this);
  for (QSplitter* splitter : splitters_) {
    splitter->setChildrenCollapsible(false);
    splitter->setHandleWidth(4);
  }
  reset_layout();
}

QTabWidget* Panes::group(QTabWidget* tabs, std::initializer_list<std::pair<const char*, QWidget*>> pages) {
  tabs->setDocumentMode(true);
  tabs->tabBar()->setExpanding(false);
  for (const auto& [title, page] : pages) tabs->addTab(page, title);
  tabs->tabBar()->setToolTip("Double-click to enlarge, and again to go back");
  connect(tabs, &QTabWidget::tabBarDoubleClicked, this, [this, tabs] { toggle_enlarged(tabs); });
  return groups_.emplace_back(tabs);
}

QSplitter* Panes::split(Qt::Orientation orientation, QWidget* first, QWidget* second) {
  auto* splitter = new QSplitter(orientation);
  splitter->addWidget(first);
  splitter->addWidget(second);
  return splitters_.emplace_back(splitter);
}

void Panes::show_pane(const QString& title) {
  for (QTabWidget* tabs : groups_) {
    for (int index = 0; index < tabs->count(); ++index) {
      if (tabs->tabText(index).section(" (", 0, 0) != title) continue;
      tabs->setCurrentIndex(index);
      emit raised();
      hidden_.erase(tabs);
      if (enlarged_ != tabs) toggle_enlarged(nullptr);
      if ((title == "Timeline" || title == "Cover") && enlarged_ == nullptr) widen(tabs);
    }
  }
}

void Panes::toggle_enlarged(QWidget* group) {
  enlarged_ = enlarged_ == group ? nullptr : group;
  show_groups();
}

void Panes::show_groups() {
  const auto has_group = [this](const QWidget* part) {
    return part->isAncestorOf(editors_) || std::ranges::any_of(groups_, [&](const QTabWidget* tabs) {
             return !hidden_.contains(tabs) && part->isAncestorOf(tabs);
           });
  };
  for (const QSplitter* splitter : splitters_) {
    for (int index = 0; index < splitter->count(); ++index) {
      QWidget* part = splitter->widget(index);
      part->setVisible(enlarged_ == nullptr ? has_group(part) : part->isAncestorOf(enlarged_));
    }
  }
}

void Panes::choose_layout(Layout wanted) {
  layout_ = wanted;
  reset_layout();
}

void Panes::toggle_enlarged_under_mouse() {
  QWidget* chosen = editors_;
  for (QTabWidget* tabs : groups_) {
    if (tabs->underMouse()) chosen = tabs;
  }
  toggle_enlarged(enlarged_ != nullptr ? nullptr : chosen);
}

void Panes::reset_layout() {
  const LayoutPlan& plan = kLayoutPlans[static_cast<int>(layout_)];
  hidden_.clear();
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    if (!plan.groups[index]) hidden_.insert(groups_[index]);
  }
  toggle_enlarged(nullptr);
  constexpr double kWhole = 10000;
  for (std::size_t index = 0; index < splitters_.size(); ++index) {
    splitters_[index]->setSizes(
        {qRound(plan.shares[index] * kWhole), qRound((1 - plan.shares[index]) * kWhole)});
  }
}

void Panes::save_layout(QSettings& settings) {
  toggle_enlarged(nullptr);
  settings.setValue("layout/chosen", static_cast<int>(layout_));
  QVariantList hidden;
  for (const QTabWidget* tabs : groups_) hidden << hidden_.contains(tabs);
  settings.setValue("layout/hidden", hidden);
  for (int index = 0; const QSplitter* splitter : splitters_) {
    settings.setValue(QString("layout/splitter%1").arg(index++), splitter->saveState());
  }
  for (int index = 0; const QTabWidget* tabs : groups_) {
    settings.setValue(QString("layout/tab%1").arg(index++), tabs->currentIndex());
  }
}

void Panes::restore_layout(const QSettings& settings) {
  constexpr auto kAll = static_cast<int>(Layout::AllPanes);
  layout_ = static_cast<Layout>(std::clamp(settings.value("layout/chosen", kAll).toInt(), 0, kAll));
  hidden_.clear();
  for (int index = 0; const QTabWidget* tabs : groups_) {
    if (settings.value("layout/hidden").toList().value(index++).toBool()) hidden_.insert(tabs);
  }
  show_groups();
  for (int index = 0; QSplitter* splitter : splitters_) {
    splitter->restoreState(settings.value(QString("layout/splitter%1").arg(index++)).toByteArray());
  }
  for (int index = 0; QTabWidget* tabs : groups_) {
    tabs->setCurrentIndex(settings.value(QString("layout/tab%1").arg(index++)).toInt());
  }
}

}  // namespace tilewright::ui
