find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(Threads REQUIRED)

# Data flows one way: a module uses only those above it.
tilewright_module(support fmt::fmt tl::expected Threads::Threads)
set_source_files_properties(support/version.cpp PROPERTIES COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")

tilewright_module(numeric)

tilewright_module(target tw_support tw_numeric)

tilewright_module(ir tw_support tw_target)

tilewright_module(language tw_support)

tilewright_module(schedule tw_language tw_ir tw_target)
tilewright_embed(tw_schedule builtin_problems ${PROJECT_SOURCE_DIR}/samples/problems/*.tw)

tilewright_module(tile tw_schedule)

tilewright_module(lower tw_tile)

tilewright_module(cuda tw_ir tw_target)
tilewright_embed(tw_cuda device_files ${PROJECT_SOURCE_DIR}/resources/device/*.cuh)

tilewright_module(check tw_ir)
tilewright_embed(tw_check portable_files
                 "numeric/portable.h;numeric/format.h;numeric/function_rows.h;check/hash.h;check/portable/*")

tilewright_module(export tw_cuda tw_check tw_language ${CMAKE_DL_LIBS})
# Exported files also hold the rules that the worker follows, as text.
tilewright_embed(tw_export export_text_files "export/text/*;ir/launch_rules.h;gpu/toolkit/tensor_map.h")

tilewright_module(simulate tw_check)

tilewright_module(analyze tw_simulate tw_lower)

foreach(hot tw_check tw_simulate tw_analyze)
  get_target_property(kind ${hot} TYPE)
  if(kind STREQUAL STATIC_LIBRARY)
    target_compile_options(${hot} PRIVATE -O3)
  endif()
endforeach()

find_package(nlohmann_json REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
tilewright_module(gpu tw_check ${CMAKE_DL_LIBS})
tilewright_use_cuda(tw_gpu)

tilewright_module(runner tw_gpu tw_lower tw_cuda tw_simulate nlohmann_json::nlohmann_json)

find_package(SQLite3 REQUIRED)
tilewright_module(explore tw_schedule SQLite::SQLite3 nlohmann_json::nlohmann_json)
tilewright_embed(tw_explore builtin_schedules ${PROJECT_SOURCE_DIR}/samples/builtin/*.tw)

tilewright_module(jobs tw_runner tw_explore tw_analyze tw_export)
