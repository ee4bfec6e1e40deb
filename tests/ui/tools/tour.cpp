// Takes the real window through its main job and saves pictures of it in both themes:
//
//   tilewright-tour FOLDER [SIZES] [--all]
//
// It opens hopper_persistent.tw, changes a tile size and changes it back, sweeps m = n = k over SIZES on the
// GPU, and exports the kernel. With no GPU the plot shows the recorded results, marked as such. --all goes on
// through the other panes.

#include <QAbstractButton>
#include <QDir>
#include <QElapsedTimer>
#include <QSpinBox>
#include <QTest>
#include <QTreeWidget>
#include <cstdio>

#include "tests/ui/driver/driver.h"
#include "tests/ui/driver/sandbox.h"
#include "ui/edit/knobs_pane.h"
#include "ui/edit/schedule_editor.h"
#include "ui/measure/speed_pane.h"
#include "ui/window/panes.h"

namespace tilewright::ui {
namespace {

class Tour {
 public:
  explicit Tour(const QString& folder) : folder_(folder) { clock_.start(); }

  void main_job(const QString& sizes) {
    user_.open_sample("hopper_persistent.tw");
    tell(user_.shown("Activity"));
    const QString cuda = user_.shown("CUDA");
    user_.click("tile_n=128");
    require(user_.shown("CUDA") != cuda, "a tile size should change the CUDA");
    user_.click("tile_n=256");
    require(user_.shown("CUDA") == cuda, "changing it back should bring the CUDA back");

    if (timing()) {
      user_.command("Measure");
      user_.finish();
      tell(user_.shown("Summary"));
      sweep("m = n = k", sizes);
      require(user_.window.panes().speed().save(folder_.filePath("sweep.json")), "the sweep should be saved");
    }
    export_kernel();
    user_.finish();
    wait_until([this] { return !user_.find<KnobsPane>("Knobs").judging(); });
    user_.point_at(user_.editor(), "tensorize(");
    shoot("window");
  }

  void other_panes() {
    if (timing()) {
      user_.command("Live");
      for (const char* choice : {"stages=3", "bulk_store=0", "stages=4", "bulk_store=1"}) {
        const qint64 start = clock_.elapsed();
        user_.click(choice);
        user_.finish();
        tell(QString("live, %1: %2 ms, ").arg(choice).arg(clock_.elapsed() - start) + user_.shown("Summary"));
      }
      user_.command("Live");
    }
    for (const char* pane : {"History", "Resources", "Loop tree", "PTX"}) user_.show_pane(pane);
    shoot("history");

    user_.show_pane("CUDA");
    user_.find<QSpinBox>("Search seconds").setValue(4);
    user_.command("Tune");
    user_.finish();
    shoot("search");
    tell(user_.shown("Best"));
    if (timing()) {
      user_.command("Profile");
      user_.finish();
      shoot("counters");
      user_.command("Trace");
      user_.finish();
      require(user_.window.session().document().version()->trace != nullptr, "the kernel should be traced");
      shoot("timeline");
      sweep("llama3-8b.csv", "tokens=2048");
      tell(user_.shown("Totals"));
      shoot("shapes");
    }
    slow_kernel();
    if (timing()) eight_bit_problem();
  }

  void eight_bit_problem() {
    user_.open_sample("fp8_row.tw");
    user_.command("Tune");
    user_.finish();
    auto& candidates = user_.find<QTreeWidget>("Candidates");
    wait_until([&] { return candidates.topLevelItemCount() > 0; }, "a candidate");
    emit candidates.itemDoubleClicked(candidates.topLevelItem(0), 0);
    user_.settle();
    sweep("k", "2048..8192:2048");
    shoot("fp8");
  }

  void slow_kernel() {
    user_.open_sample("07_tensor_cores.tw");
    if (timing()) user_.command("Measure");
    user_.finish();
    for (const char* pane : {"Memory", "Roofline"}) user_.show_pane(pane);
    user_.point_at(user_.editor(), "Ar = cache_read");
    shoot("memory");

    user_.show_pane("Tiles");
    user_.show_pane("Messages");
    user_.type_over("pipeline(", "pipelin(");
    shoot("error");
  }

 private:
  [[nodiscard]] bool timing() { return user_.window.session().machine().card() != nullptr; }

  void tell(const QString& news) const {
    std::printf("%6.2f s  %s\n", static_cast<double>(clock_.elapsed()) / 1000, qPrintable(news));
    std::fflush(stdout);
  }

  void require(bool holds, const char* what) const {
    if (!holds) throw std::runtime_error(std::string(what) + ". " + user_.message().toStdString());
  }

  void sweep(const QString& over, const QString& values) {
    user_.sweep(over, values);
    user_.finish();
    require(user_.message().isEmpty(), "the sweep should finish");
    for (const jobs::ResultRow& row : user_.window.runs().curves().back().results.rows) {
      tell(describe(row.measurement, gpu::kDefaultMethod).section('\n', 0, 1).replace('\n', ": "));
    }
  }

  void export_kernel() {
    const QString path = folder_.filePath("hopper_persistent.cu");
    QFile::remove(path);
    user_.command("Export");
    user_.fill("Path", path);
    wait_until([this] { return user_.find<QAbstractButton>("Save").isEnabled(); }, "the export");
    user_.click("Save");
    require(QFileInfo(path).size() > 0, "the export should be written");
    tell("exported " + path);
  }

  void shoot(const QString& name) {
    for (const char* theme : {"light", "dark"}) {
      QTest::qWait(200);
      const QString path = folder_.filePath(name + "-" + theme + ".png");
      require(user_.window.grab().save(path), "the picture should be written");
      tell("saved " + path);
      user_.command("Dark theme");
    }
  }

  QElapsedTimer clock_;
  QDir folder_;
  Driver user_{worker_backend};
};

}  // namespace
}  // namespace tilewright::ui

int main(int argc, char** argv) {
  const tilewright::ui::Sandbox sandbox(argc, argv);
  QStringList arguments = QApplication::arguments().mid(1);
  const bool all = arguments.removeAll("--all") > 0;
  if (arguments.isEmpty() || !QDir().mkpath(arguments[0])) {
    std::fputs("Usage: tilewright-tour FOLDER [SIZES] [--all]\n", stderr);
    return 2;
  }
  try {
    tilewright::ui::Tour tour(arguments[0]);
    tour.main_job(arguments.value(1, "1024..8192:1024"));
    if (all) tour.other_panes();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilewright-tour: %s\n", error.what());
    return 1;
  }
  return 0;
}
