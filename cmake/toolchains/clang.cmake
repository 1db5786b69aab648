# Builds with Clang 22: cmake --toolchain cmake/toolchains/clang.cmake
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)

# Debian allows one version of LLVM's OpenMP library at a time, so take whichever is there.
file(GLOB omp_headers /usr/lib/llvm-*/lib/clang/*/include/omp.h)
file(GLOB omp_libraries /usr/lib/llvm-*/lib/libomp.so)
if(omp_headers AND omp_libraries)
  list(GET omp_headers 0 omp_header)
  list(GET omp_libraries 0 omp_library)
  cmake_path(GET omp_header PARENT_PATH omp_folder)
  set(OpenMP_CXX_FLAGS "-fopenmp -idirafter${omp_folder}" CACHE STRING "")
  set(OpenMP_CXX_LIB_NAMES omp CACHE STRING "")
  set(OpenMP_omp_LIBRARY ${omp_library} CACHE FILEPATH "")
endif()
