// Takes the real window through its main job on the real GPU, and saves pictures of it in both themes. --all
// goes on through the other panes. --daily is another tour, through the library, a report and a model.

#include "tests/ui/driver/tour.h"

#include <cstdio>

#include "tests/ui/driver/sandbox.h"

int main(int argc, char** argv) {
  const tilewright::ui::Sandbox sandbox(argc, argv);
  QStringList arguments = QApplication::arguments().mid(1);
  const bool all = arguments.removeAll("--all") > 0;
  const bool daily = arguments.removeAll("--daily") > 0;
  const bool has_folder = !arguments.isEmpty() && !arguments[0].startsWith('-');
  if (!has_folder || (daily && (all || arguments.size() > 1)) || !QDir().mkpath(arguments[0])) {
    std::fputs("Usage: tilewright-tour FOLDER [SIZES] [--all]\n       tilewright-tour FOLDER --daily\n",
               stderr);
    return 2;
  }
  try {
    tilewright::ui::Tour tour(tilewright::ui::worker_backend, arguments[0]);
    daily ? tour.daily_work() : tour.main_job(arguments.value(1, "1024..8192:1024"));
    if (all) tour.other_panes();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tilewright-tour: %s\n", error.what());
    return 1;
  }
  return 0;
}
