# tilewright_check_layering(TARGET FOLDER NAME...): TARGET does not build if a source under FOLDER includes a header of
# one of the project's folders other than those named, or one of Qt's unless `Qt` is named.
# This file is also the script that makes that check.
cmake_policy(VERSION 3.22)

if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(tilewright_check_layering target folder)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.h ${folder}/*.cpp)
    set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${target}.layering)
    add_custom_command(
      OUTPUT ${stamp}
      COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFOLDER=${folder} "-DALLOWED=${ARGN}"
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
      DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      COMMENT "Checking what ${target} includes"
      VERBATIM)
    # As one of TARGET's sources, the check would hold its compiles up until its dependencies were linked.
    add_custom_target(${target}-layering DEPENDS ${stamp})
    add_dependencies(${target} ${target}-layering)
  endfunction()
  return()
endif()

# Sets `layer` to the module or program that a header belongs to, to Qt, or to nothing for another library's.
function(layer_of header from_folder)
  set(layer "" PARENT_SCOPE)
  if(header MATCHES "^(Q[A-Z][A-Za-z0-9]*|Qt[A-Za-z]*(/.*)?|Qsci/.*|q[a-z0-9_]+\\.h)$" AND NOT EXISTS ${from_folder}/${header})
    set(layer Qt PARENT_SCOPE)
    return()
  endif()
  foreach(base ${from_folder} ${ROOT}/core ${ROOT}/app ${ROOT})
    cmake_path(ABSOLUTE_PATH header BASE_DIRECTORY ${base} NORMALIZE OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${ROOT} OUTPUT_VARIABLE within)
    if(EXISTS ${path} AND NOT IS_DIRECTORY ${path} AND within MATCHES "^(core/|app/)?([a-z_]+)/")
      set(layer ${CMAKE_MATCH_2} PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

cmake_path(GET FOLDER FILENAME own)
file(GLOB_RECURSE files ${FOLDER}/*.h ${FOLDER}/*.cpp)
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  file(STRINGS ${file} lines REGEX "^[ \t]*#[ \t]*include[ \t]*[<\"]" ENCODING UTF-8)
  foreach(line IN LISTS lines)
    if(NOT line MATCHES "include[ \t]*[<\"]([^>\"]+)")
      continue()
    endif()
    set(header ${CMAKE_MATCH_1})
    layer_of(${header} ${folder})
    if(layer AND NOT layer STREQUAL own AND NOT layer IN_LIST ALLOWED)
      message(NOTICE "${file}: error: it includes ${header}, but ${own} does not declare that it depends on ${layer}")
      set(failed ON)
    endif()
  endforeach()
endforeach()
if(failed)
  message(FATAL_ERROR "core/CMakeLists.txt lists what each module may use. The core never uses Qt.")
endif()
