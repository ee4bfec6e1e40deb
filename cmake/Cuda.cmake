# Finds the CUDA Toolkit's headers. Nothing of NVIDIA's is linked: core/gpu loads it at run time.
include(${CMAKE_CURRENT_LIST_DIR}/Toolkit.cmake)
option(TILEWRIGHT_CUDA "Use the CUDA Toolkit if there is one" ON)

set(TILEWRIGHT_HAS_CUDA OFF)
set(TILEWRIGHT_HAS_CUPTI OFF)
set(TILEWRIGHT_TOOLKIT_FOLDER "")
if(TILEWRIGHT_CUDA)
  set(TILEWRIGHT_FETCHED_TOOLKIT ${PROJECT_SOURCE_DIR}/build/cuda)
  tilewright_find_toolkit()
endif()
if(TILEWRIGHT_CUDA_ROOT)
  set(headers ${TILEWRIGHT_CUDA_INCLUDE})
  set(TILEWRIGHT_HAS_CUDA ON)
  cmake_path(GET headers PARENT_PATH TILEWRIGHT_TOOLKIT_FOLDER)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers}/cuda.h)
  unset(TILEWRIGHT_CUPTI_INCLUDE CACHE)
  find_path(TILEWRIGHT_CUPTI_INCLUDE cupti_range_profiler.h
    HINTS ${headers} ${headers}/../extras/CUPTI/include ${headers}/../../../extras/CUPTI/include
    NO_DEFAULT_PATH NO_CACHE)
  if(TILEWRIGHT_CUPTI_INCLUDE)
    set(TILEWRIGHT_HAS_CUPTI ON)
  endif()
endif()
# For the tests that compare with the toolkit's own headers.
set(TILEWRIGHT_TOOLKIT_HEADERS "${headers}" CACHE INTERNAL "")

if(TILEWRIGHT_HAS_CUPTI)
  message(STATUS "CUDA Toolkit in ${TILEWRIGHT_CUDA_ROOT}")
elseif(TILEWRIGHT_HAS_CUDA)
  message(NOTICE "tilewright: the CUDA Toolkit in ${TILEWRIGHT_CUDA_ROOT} lacks CUPTI 12.6.80 (CUDA 12.6 Update 2) or later, "
                 "so kernels cannot be profiled")
elseif(TILEWRIGHT_CUDA)
  message(NOTICE "tilewright: building without the CUDA Toolkit: schedules can be edited, simulated, analysed and exported, "
                 "but not compiled, run on a GPU, timed or tuned. Install 12.3 or later, or name it in CUDAToolkit_ROOT, "
                 "and run this again.")
endif()

# Gives the target made from core/gpu the sources that suit what was found, and the text of its own kernels.
function(tilewright_use_cuda target)
  set(folder ${PROJECT_SOURCE_DIR}/core/gpu)
  get_target_property(sources ${target} SOURCES)
  if(NOT TILEWRIGHT_HAS_CUDA)
    list(FILTER sources EXCLUDE REGEX "/gpu/toolkit/|/no_cupti\\.cpp$")
  elseif(NOT TILEWRIGHT_HAS_CUPTI)
    list(FILTER sources EXCLUDE REGEX "/gpu/toolkit/cupti|/no_toolkit\\.cpp$")
  else()
    list(FILTER sources EXCLUDE REGEX "/gpu/absent/")
    target_include_directories(${target} SYSTEM PRIVATE ${TILEWRIGHT_CUPTI_INCLUDE})
  endif()
  set_target_properties(${target} PROPERTIES SOURCES "${sources}")
  set_source_files_properties(${folder}/library.cpp PROPERTIES
    COMPILE_DEFINITIONS TILEWRIGHT_TOOLKIT_FOLDER="${TILEWRIGHT_TOOLKIT_FOLDER}")
  if(NOT TILEWRIGHT_HAS_CUDA)
    return()
  endif()

  tilewright_embed(${target} timing_kernel_files ${folder}/device/kernels.cu)
  target_include_directories(${target} SYSTEM PRIVATE ${TILEWRIGHT_CUDA_INCLUDE})
  if(EXISTS ${TILEWRIGHT_CUDA_INCLUDE}/cccl)
    target_include_directories(${target} SYSTEM PRIVATE ${TILEWRIGHT_CUDA_INCLUDE}/cccl)
  endif()
endfunction()
