# The extension module. build/python/ gets the whole package, to be used through PYTHONPATH.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources are compiled in this folder too, and are not held to our warnings.
get_directory_property(warnings COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_compile_options(_core PRIVATE ${warnings})
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/app)
target_link_libraries(_core PRIVATE tw_launch)
# Its symbols must not meet those of the process's other libraries.
target_link_options(_core PRIVATE -Wl,--exclude-libs,ALL)
tilewright_front_end(_core ${CMAKE_CURRENT_SOURCE_DIR})
tilewright_unity(_core)
add_dependencies(_core tilewright-cli)

set(package ${PROJECT_BINARY_DIR}/python/tilewright)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS tilewright/*.py)
file(MAKE_DIRECTORY ${package}/bin)
foreach(path IN LISTS modules)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tilewright-cli ${package}/bin/tilewright-cli SYMBOLIC)

install(TARGETS _core LIBRARY DESTINATION tilewright COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS tilewright-cli RUNTIME DESTINATION tilewright/bin COMPONENT python EXCLUDE_FROM_ALL)
