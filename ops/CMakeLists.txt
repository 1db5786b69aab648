# An object library, so that no operator's registration is dropped by the linker.
optest_collect_sources(${CMAKE_CURRENT_SOURCE_DIR} sources)
add_library(optest_ops OBJECT ${sources})
target_link_libraries(optest_ops PUBLIC optest_op PRIVATE PkgConfig::sleef blis)
optest_expose_headers(optest_ops ${CMAKE_CURRENT_SOURCE_DIR} optest/ops)
