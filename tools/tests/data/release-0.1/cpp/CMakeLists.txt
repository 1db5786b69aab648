cmake_minimum_required(VERSION 3.25)
project(released_programs LANGUAGES C CXX)

find_package(optest 0.1 REQUIRED)

add_executable(own-operators softsign.cc add_scalar.cc)
target_link_libraries(own-operators PRIVATE optest::main)

add_executable(bridge-example bridge_example.cc)
target_link_libraries(bridge-example PRIVATE optest::gtest optest::operators)

add_executable(public-headers public_headers.cc)
target_link_libraries(public-headers PRIVATE optest::gtest optest::operators GTest::gtest_main)
