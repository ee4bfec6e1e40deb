# The window's libraries.
find_package(Qt6 6.4 QUIET COMPONENTS Widgets PrintSupport Svg Test)
# Plain QCustomPlot is the Qt 5 build behind the same header.
find_package(QCustomPlotQt6 CONFIG QUIET)
find_library(QSCINTILLA_LIBRARY qscintilla2_qt6)
if(NOT Qt6_FOUND OR NOT QCustomPlotQt6_FOUND OR NOT QSCINTILLA_LIBRARY)
  message(FATAL_ERROR "The window needs Qt 6.4 or later, with QCustomPlot and QScintilla built for it, as in Debian 12 and "
                      "Ubuntu 24.04. -DTILEWRIGHT_GUI=OFF builds the command line alone.")
endif()
