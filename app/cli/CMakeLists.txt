find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tilewright-cli ${sources})
target_include_directories(tilewright-cli PRIVATE ${PROJECT_SOURCE_DIR}/app)
target_link_libraries(tilewright-cli PRIVATE tw_jobs CLI11::CLI11 nlohmann_json::nlohmann_json)
# Nothing here is hot. Most commands include the JSON library, which one translation unit parses only once.
target_compile_options(tilewright-cli PRIVATE -O0)
tilewright_unity(tilewright-cli)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
