find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(Threads REQUIRED)

# A module includes only the modules that its line names, and never Qt; otherwise the build fails.
set(basics tw_support tw_numeric tw_target)
tilewright_module(support fmt::fmt tl::expected Threads::Threads)
set_source_files_properties(support/version.cpp PROPERTIES COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")

tilewright_module(numeric)

tilewright_module(target tw_support tw_numeric)

tilewright_module(ir ${basics})

tilewright_module(language tw_support)

tilewright_module(schedule ${basics} tw_language tw_ir)
tilewright_embed(tw_schedule builtin_problems ${PROJECT_SOURCE_DIR}/samples/problems/*.tw)

tilewright_module(tile ${basics} tw_ir tw_schedule)

tilewright_module(lower ${basics} tw_ir tw_schedule tw_tile)

tilewright_module(cuda ${basics} tw_ir)
tilewright_embed(tw_cuda device_files ${PROJECT_SOURCE_DIR}/resources/device/*.cuh)

tilewright_module(check ${basics} tw_ir)
tilewright_embed(tw_check portable_files
                 "numeric/portable.h;numeric/format.h;numeric/function_rows.h;check/hash.h;check/portable/*")

tilewright_module(simulate ${basics} tw_ir tw_check)

find_package(nlohmann_json REQUIRED)
tilewright_module(trace ${basics} tw_ir nlohmann_json::nlohmann_json)

tilewright_module(analyze ${basics} tw_ir tw_language tw_schedule tw_lower tw_check tw_simulate tw_trace)

foreach(hot tw_check tw_simulate tw_analyze)
  target_compile_options(${hot} PRIVATE -O3)
endforeach()
# GCC 12 takes the empty string of an aggregate within an aggregate for uninitialised.
target_compile_options(tw_analyze PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
tilewright_module(gpu ${basics} tw_ir tw_cuda tw_check ${CMAKE_DL_LIBS})
tilewright_use_cuda(tw_gpu)
tilewright_embed(tw_gpu elementwise_files gpu/device/elementwise.cu)
tilewright_embed(tw_gpu packing_files "ir/packing_rules.h;gpu/device/pack.cu")

tilewright_module(export ${basics} tw_ir tw_language tw_cuda tw_check tw_gpu ${CMAKE_DL_LIBS})
# Exported files also hold, as text, the rules and the method that the worker follows.
set(shared_texts ir/launch_rules.h gpu/toolkit/tensor_map.h gpu/timing_method.h gpu/device/kernels.cu gpu/baseline_plan.h
                 gpu/toolkit/cublas_calls.h gpu/toolkit/rival.h ir/packing_rules.h)
tilewright_embed(tw_export export_text_files "export/text/*;${shared_texts}")

tilewright_module(runner ${basics} tw_ir tw_language tw_schedule tw_lower tw_cuda tw_check tw_simulate tw_gpu
                  tw_trace nlohmann_json::nlohmann_json)

find_package(SQLite3 REQUIRED)
tilewright_module(explore ${basics} tw_ir tw_language tw_schedule tw_runner SQLite::SQLite3 nlohmann_json::nlohmann_json)
tilewright_embed(tw_explore builtin_schedules ${PROJECT_SOURCE_DIR}/samples/builtin/*.tw)

tilewright_module(jobs ${basics} tw_ir tw_language tw_schedule tw_lower tw_cuda tw_export tw_analyze tw_gpu tw_runner
                  tw_trace tw_explore)
tilewright_embed(tw_jobs report_files ${PROJECT_SOURCE_DIR}/resources/report.css)

tilewright_module(launch ${basics} tw_ir tw_schedule tw_lower tw_cuda tw_simulate tw_gpu tw_export tw_runner tw_jobs)
