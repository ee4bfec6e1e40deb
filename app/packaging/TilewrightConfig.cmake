# Gives Tilewright::core, the compiler as a library, and Tilewright::cli, the program tilewright-cli.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/TilewrightTargets.cmake)
