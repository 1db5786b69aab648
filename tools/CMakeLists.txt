get_property(layers GLOBAL PROPERTY OPTEST_LAYERS)
list(REMOVE_ITEM layers gtest)

# A library, so that a project with operators of its own can have the same command line.
optest_collect_sources(${CMAKE_CURRENT_SOURCE_DIR}/cli cli_sources)
add_library(optest_main STATIC ${cli_sources})
optest_batch(optest_main ${cli_sources})
list(TRANSFORM layers PREPEND optest_ OUTPUT_VARIABLE layer_libraries)
target_link_libraries(optest_main PUBLIC ${layer_libraries} optest_operators
                                  PRIVATE $<BUILD_INTERFACE:CLI11::CLI11>)
add_library(optest::main ALIAS optest_main)

# These work on cases and not on elements, so -O2 would only lengthen the build.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT OPTEST_SANITIZE)
  foreach(name report check problem audit main)
    target_compile_options(optest_${name} PRIVATE -O1)
  endforeach()
endif()

add_executable(run-op-test cli/main.cc)
target_link_libraries(run-op-test PRIVATE optest::main)

add_subdirectory(plugins)
optest_collect_sources(${CMAKE_CURRENT_SOURCE_DIR}/plugins/worker worker_sources)
add_executable(optest-plugin-worker ${worker_sources})
optest_batch(optest-plugin-worker ${worker_sources})
target_link_libraries(optest-plugin-worker PRIVATE optest_plugin_header optest_tensor
                                                   nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_dependencies(run-op-test optest-plugin-worker)

if(OPTEST_TESTS)
  add_executable(bridge-example examples/gtest/bridge_example.cc)
  target_link_libraries(bridge-example PRIVATE optest::gtest optest::operators)
  add_subdirectory(examples/own_operators)
  add_executable(grouped-lookup tests/data/grouped_lookup.cc)
  target_link_libraries(grouped-lookup PRIVATE optest::main)

  add_executable(optest-judge-benchmark benchmarks/judge_benchmark.cc)
  target_link_libraries(optest-judge-benchmark PRIVATE ${layer_libraries} optest_operators)

  optest_plugin(clocked tests/data/clocked_plugin.c)
  foreach(passes 5 6)
    optest_plugin(paced${passes} benchmarks/paced_plugin.c)
    target_compile_definitions(paced${passes} PRIVATE RELU_PASSES=${passes})
  endforeach()

  optest_layer(testing USES ${layers})
  get_property(test_sources GLOBAL PROPERTY OPTEST_TEST_SOURCES)
  add_executable(optest_tests ${test_sources})
  optest_batch(optest_tests ${test_sources})
  # Tests spend their time in the libraries; optimising them only slows the build.
  target_compile_options(optest_tests PRIVATE -O0)
  target_link_libraries(optest_tests PRIVATE optest_testing optest_operators GTest::gtest_main
                                             nlohmann_json::nlohmann_json)
  add_test(NAME unit COMMAND optest_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
