# What `cmake --install` and `cpack` deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The compiler's modules as one archive, behind the one public header.
add_library(tilewright-core STATIC ${PROJECT_SOURCE_DIR}/core/api/tilewright.cpp)
set(modules support numeric target ir language schedule tile lower cuda check export simulate)
tilewright_check_layering(tilewright-core ${PROJECT_SOURCE_DIR}/core/api ${modules})
foreach(module IN LISTS modules)
  target_sources(tilewright-core PRIVATE $<TARGET_OBJECTS:tw_${module}>)
endforeach()
# An exported benchmark holds the plans of its baseline. Nothing else of core/gpu is needed.
foreach(file baseline cublas_modes elementwise fusion padded_batch plan_builder)
  target_sources(tilewright-core PRIVATE ${PROJECT_SOURCE_DIR}/core/gpu/${file}.cpp)
endforeach()
tilewright_embed(tilewright-core elementwise_files ${PROJECT_SOURCE_DIR}/core/gpu/device/elementwise.cu)
target_include_directories(tilewright-core
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/api/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${PROJECT_SOURCE_DIR}/core)
find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(Threads REQUIRED)
target_link_libraries(tilewright-core
  PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:tl::expected>)
target_compile_features(tilewright-core PUBLIC cxx_std_17)
set_target_properties(tilewright-core PROPERTIES EXPORT_NAME core OUTPUT_NAME tilewright)
set_target_properties(tilewright-cli PROPERTIES EXPORT_NAME cli)
# For projects that take this one in with FetchContent or add_subdirectory.
add_library(Tilewright::core ALIAS tilewright-core)
add_executable(Tilewright::cli ALIAS tilewright-cli)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tilewright)
install(TARGETS tilewright-core tilewright-cli EXPORT TilewrightTargets)
install(EXPORT TilewrightTargets NAMESPACE Tilewright:: DESTINATION ${package_folder})
write_basic_package_version_file(TilewrightConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES TilewrightConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/TilewrightConfigVersion.cmake
  DESTINATION ${package_folder})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/core/api/include/ TYPE INCLUDE)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/samples DESTINATION ${CMAKE_INSTALL_DATADIR}/tilewright)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tilewright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tilewright)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME tilewright-cli)
install(FILES tilewright-mime.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/mime/packages RENAME tilewright.xml)
if(TARGET tilewright)
  install(TARGETS tilewright)
  install(FILES tilewright.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications)
  install(FILES ${PROJECT_SOURCE_DIR}/resources/tilewright.svg
    DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps)
  # Qt loads these as plugins, so the scan of shared libraries misses them.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "qt6-qpa-plugins, libqt6svg6, fonts-dejavu-core")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME tilewright)
set(CPACK_PACKAGE_CONTACT "Tilewright" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Write, check, time and export GPU matrix multiplication schedules")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Compiling and timing need the CUDA Toolkit and NVIDIA's driver, which are loaded at run time.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libfmt-dev, openssh-client")
set(CPACK_STRIP_FILES ON)
if(PROJECT_IS_TOP_LEVEL)
  include(CPack)
endif()
