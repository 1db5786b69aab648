cmake_minimum_required(VERSION 3.25)
project(optest VERSION 0.1.0 LANGUAGES C CXX)

option(OPTEST_TESTS "Build the tests" ON)
option(OPTEST_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(OPTEST_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
find_package(CLI11 REQUIRED)
enable_testing()

add_subdirectory(framework)
add_subdirectory(ops)
add_subdirectory(tools)
include(cmake/Install.cmake)
