optest_collect_sources(${CMAKE_CURRENT_SOURCE_DIR}/cli cli_sources)
add_executable(run-op-test ${cli_sources})
target_link_libraries(run-op-test PRIVATE optest_runner optest_ops CLI11::CLI11)
