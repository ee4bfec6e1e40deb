add_executable(tilewright main.cpp)
target_link_libraries(tilewright PRIVATE tw_ui)
tilewright_front_end(tilewright ${CMAKE_CURRENT_SOURCE_DIR} ui Qt)
add_dependencies(tilewright tilewright-cli)  # Its worker.
