cmake_minimum_required(VERSION 3.22)
project(optest VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Tests operator kernels against double-precision references")

option(OPTEST_TESTS "Build the tests" ON)
option(OPTEST_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(OPTEST_FUZZ "Build the fuzz targets with libFuzzer; needs Clang" OFF)
option(OPTEST_UNITY "Compile the files of a target in batches" ON)
option(OPTEST_WERROR "Treat warnings as errors" OFF)

include(CMakeDependentOption)
include(GNUInstallDirs)
include(cmake/Compiler.cmake)
# The shared HDF5 loads some 30 libraries, for reading from S3. Only h5cc knows what the static one
# needs, and whether there is one.
find_program(HDF5_WRAPPER h5cc)
execute_process(COMMAND ${HDF5_WRAPPER} -show OUTPUT_VARIABLE hdf5_command ERROR_QUIET)
string(REGEX MATCH "libhdf5[a-z_]*\\.a" hdf5_archive "${hdf5_command}")
cmake_dependent_option(HDF5_USE_STATIC_LIBRARIES "Link HDF5 statically, for a quicker start" ON
                       "hdf5_archive;NOT CMAKE_CROSSCOMPILING" OFF)
include(cmake/Dependencies.cmake)
include(cmake/Unity.cmake)
include(cmake/Layers.cmake)
# Header-only, and in none of our headers, so a project that links optest does not need them.
find_package(CLI11 REQUIRED)
find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
enable_testing()

add_subdirectory(framework)
add_subdirectory(ops)
add_subdirectory(tools)
if(OPTEST_TESTS OR OPTEST_FUZZ)
  add_subdirectory(tools/fuzz)
endif()
include(cmake/Install.cmake)
