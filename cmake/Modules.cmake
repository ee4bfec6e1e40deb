include(${CMAKE_CURRENT_LIST_DIR}/Layering.cmake)

# Compiles TARGET as one translation unit. Its files share headers and template instances, which cost several times more
# than their own code. Names in anonymous namespaces must therefore differ within a target.
function(tilewright_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TILEWRIGHT_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# tilewright_module(NAME DEPENDENCY...): the sources of core/NAME as the static library tw_NAME. They may include only the
# modules among the dependencies, which must have been declared before it.
function(tilewright_module name)
  set(modules ${ARGN})
  list(FILTER modules INCLUDE REGEX "^tw_")
  foreach(module IN LISTS modules)
    if(NOT TARGET ${module})
      message(FATAL_ERROR "tw_${name} depends on ${module}, which is not declared before it")
    endif()
  endforeach()
  list(TRANSFORM modules REPLACE "^tw_" "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/${name}/*.cpp)
  add_library(tw_${name} STATIC ${sources})
  target_include_directories(tw_${name} PUBLIC ${PROJECT_SOURCE_DIR}/core)
  target_link_libraries(tw_${name} PUBLIC ${ARGN})
  # The Python extension is a shared library.
  set_target_properties(tw_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(tw_${name} PRIVATE -fno-semantic-interposition)
  tilewright_unity(tw_${name})
  tilewright_check_layering(tw_${name} ${PROJECT_SOURCE_DIR}/core/${name} ${modules})
  set_property(GLOBAL APPEND PROPERTY TILEWRIGHT_MODULES ${name})
endfunction()

# tilewright_front_end(TARGET FOLDER NAME...): FOLDER may include any module of the core, and those named.
function(tilewright_front_end target folder)
  get_property(modules GLOBAL PROPERTY TILEWRIGHT_MODULES)
  tilewright_check_layering(${target} ${folder} ${modules} ${ARGN})
endfunction()

# tilewright_test(NAME FOLDER DEPENDENCY...): the sources of tests/FOLDER as the program test-NAME.
function(tilewright_test name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(test-${name} ${sources})
  target_compile_options(test-${name} PRIVATE -O0)
  tilewright_unity(test-${name})
  target_link_libraries(test-${name} PRIVATE tw_testing ${ARGN})
  gtest_discover_tests(test-${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST
                       NO_PRETTY_VALUES)
endfunction()
