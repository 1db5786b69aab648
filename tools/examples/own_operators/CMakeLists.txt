# A project of its own, which adds operators to an installed optest.
cmake_minimum_required(VERSION 3.22)
project(own_operators LANGUAGES C CXX)

if(NOT TARGET optest::main)
  find_package(optest REQUIRED)
endif()

# optest::main is all of run-op-test, so this program takes the same arguments.
add_executable(own-operators softsign.cc add_scalar.cc add_to_rows.cc)
target_link_libraries(own-operators PRIVATE optest::main)
