optest_collect_sources(${CMAKE_CURRENT_SOURCE_DIR} sources)
add_library(optest_ops STATIC ${sources})
optest_batch(optest_ops ${sources})
add_library(optest::ops ALIAS optest_ops)
target_link_libraries(optest_ops PUBLIC optest_op PRIVATE PkgConfig::sleef hwy::hwy)
optest_expose_headers(optest_ops ${CMAKE_CURRENT_SOURCE_DIR} optest/ops)

# Nothing refers to an operator by name, so the linker must be told to keep them all.
add_library(optest_operators INTERFACE)
add_library(optest::operators ALIAS optest_operators)
target_link_libraries(optest_operators INTERFACE optest_ops)
target_link_options(optest_operators INTERFACE
    "SHELL:-Wl,--whole-archive \"$<TARGET_FILE:optest::ops>\" -Wl,--no-whole-archive")
