find_package(GTest REQUIRED)
include(GoogleTest)

# Tests run in the repository's root, and name samples and fixtures relative to it.
add_library(tw_testing INTERFACE)
target_include_directories(tw_testing INTERFACE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(tw_testing INTERFACE GTest::gmock_main)

tilewright_test(support core/support tw_support)

tilewright_test(target core/target tw_target)

tilewright_test(numeric core/numeric tw_numeric)

tilewright_test(ir core/ir tw_ir)

tilewright_test(language core/language tw_language)

tilewright_test(schedule core/schedule tw_schedule)

tilewright_test(check core/check tw_check tw_schedule)

tilewright_test(simulate core/simulate tw_simulate tw_lower)

tilewright_test(analyze core/analyze tw_analyze tw_generator)
if(EXISTS "${TILEWRIGHT_TOOLKIT_HEADERS}/cuda_occupancy.h")
  target_include_directories(test-analyze SYSTEM PRIVATE ${TILEWRIGHT_TOOLKIT_HEADERS})
endif()

tilewright_test(explore core/explore tw_explore)

# The generator needs only the front end; judging its schedules needs the compiler and the simulator.
file(GLOB generator_sources CONFIGURE_DEPENDS generator/*.cpp)
list(FILTER generator_sources EXCLUDE REGEX "/simulation.cpp$")
add_library(tw_random_schedules STATIC ${generator_sources})
target_include_directories(tw_random_schedules PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(tw_random_schedules PUBLIC tw_schedule)
tilewright_unity(tw_random_schedules)
tilewright_test(generator core/generator tw_random_schedules)

add_library(tw_generator STATIC generator/simulation.cpp)
target_link_libraries(tw_generator PUBLIC tw_random_schedules tw_lower tw_cuda tw_simulate)
find_package(rapidcheck REQUIRED)
tilewright_test(compiler compiler tw_generator rapidcheck)

tilewright_test(trace core/trace tw_trace tw_generator)

if(TILEWRIGHT_FUZZ)
  foreach(covered tw_language tw_schedule tw_lower tw_cuda)
    target_compile_options(${covered} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  add_executable(fuzz-text-to-cuda fuzz/text_to_cuda.cpp)
  target_link_libraries(fuzz-text-to-cuda PRIVATE tw_random_schedules tw_lower tw_cuda -fsanitize=fuzzer)
endif()

tilewright_test(gpu core/gpu tw_gpu tw_schedule)

add_executable(test-worker worker/main.cpp)
target_link_libraries(test-worker PRIVATE tw_runner)
tilewright_test(runner core/runner tw_jobs)
add_dependencies(test-runner test-worker)
tilewright_test(jobs core/jobs tw_jobs)
add_dependencies(test-jobs test-worker)

file(GLOB gpu_tests CONFIGURE_DEPENDS gpu/*.cpp)
add_executable(tilewright-gpu-tests ${gpu_tests})
target_compile_options(tilewright-gpu-tests PRIVATE -O0)
tilewright_unity(tilewright-gpu-tests)
target_include_directories(tilewright-gpu-tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(tilewright-gpu-tests PRIVATE tw_jobs tw_generator GTest::gmock)
gtest_discover_tests(tilewright-gpu-tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST
                     PROPERTIES RESOURCE_LOCK gpu)

tilewright_test(export core/export tw_export tw_lower)

tilewright_test(tune core/tune tw_jobs)

find_package(nlohmann_json REQUIRED)
tilewright_test(cli app/cli tw_support nlohmann_json::nlohmann_json)
target_compile_definitions(test-cli PRIVATE TILEWRIGHT_CLI="$<TARGET_FILE:tilewright-cli>"
                                            TILEWRIGHT_TEST_WORKER="$<TARGET_FILE:test-worker>")
add_dependencies(test-cli tilewright-cli test-worker)

add_executable(tilewright-fit tools/fit.cpp)
target_link_libraries(tilewright-fit PRIVATE tw_analyze tw_explore nlohmann_json::nlohmann_json)

tilewright_test(stored stored tw_jobs tw_generator nlohmann_json::nlohmann_json)

add_test(NAME Setup.Scripts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/setup-test)
add_test(NAME Setup.Layering COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/layering-test)
find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME Docs.Figures COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/scripts/figures_test.py)
endif()

if(TILEWRIGHT_GUI)
  add_subdirectory(ui)
endif()
