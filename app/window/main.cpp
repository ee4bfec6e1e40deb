#include <QApplication>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "support/version.h"
#include "ui/window/main_window.h"

namespace {

constexpr auto kUsage =
    "Usage: tilewright [FILE...]\n"
    "Opens schedules (.tw), exported kernels (.cu), reports (.html), models (config.json, .csv),\n"
    "and whatever tilewright-cli saves or prints as JSON.\n"
    "For the command line, see tilewright-cli --help.\n";

bool has_display() {
#ifdef Q_OS_LINUX
  return !qEnvironmentVariableIsEmpty("DISPLAY") || !qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY") ||
         !qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM");
#else
  return true;
#endif
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == "--help" || first == "-h") return std::fputs(kUsage, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
  if (first == "--version")
    return std::printf("tilewright %s\n", std::string(tilewright::version()).c_str()) < 0 ? EXIT_FAILURE
                                                                                          : EXIT_SUCCESS;
  if (!has_display()) {
    // Qt would abort.
    std::fputs("tilewright: there is no display to open a window on; tilewright-cli needs none\n", stderr);
    return static_cast<int>(tilewright::FailureKind::Missing);
  }

  const QApplication application(argc, argv);
  tilewright::ui::set_up_application();
  tilewright::ui::MainWindow window;
  window.start(QApplication::arguments().mid(1));
  window.show();
  return QApplication::exec();
}
