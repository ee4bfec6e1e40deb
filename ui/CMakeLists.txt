file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(tw_ui STATIC ${sources})
set_target_properties(tw_ui PROPERTIES AUTOMOC ON AUTOGEN_ORIGIN_DEPENDS OFF)
target_include_directories(tw_ui PUBLIC ${PROJECT_SOURCE_DIR})
tilewright_front_end(tw_ui ${CMAKE_CURRENT_SOURCE_DIR} Qt)
target_precompile_headers(tw_ui PRIVATE pch.h)
tilewright_unity(tw_ui)
target_link_libraries(tw_ui
  PUBLIC tw_jobs tw_analyze tw_trace Qt6::Widgets ${QSCINTILLA_LIBRARY}
  PRIVATE Qt6::PrintSupport Qt6::Svg QCustomPlotQt6::QCustomPlotQt6)

file(GLOB_RECURSE samples CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/samples/*.tw ${PROJECT_SOURCE_DIR}/samples/results/*.json
  ${PROJECT_SOURCE_DIR}/samples/traces/*.json ${PROJECT_SOURCE_DIR}/samples/counters/*.json
  ${PROJECT_SOURCE_DIR}/samples/shapes/*.csv)
qt_add_resources(tw_ui samples PREFIX / BASE ${PROJECT_SOURCE_DIR}
  FILES ${samples} ${PROJECT_SOURCE_DIR}/resources/tilewright.svg)

file(GLOB manual CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
qt_add_resources(tw_ui manual PREFIX / BASE ${PROJECT_SOURCE_DIR} FILES ${manual})
