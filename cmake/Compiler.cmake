set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# No contraction: the model's results must not depend on whether the host has FMA. Dropping
# errno and trap bookkeeping changes no value, and lets loops with sqrt or a select vectorise.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd)
# Faults name a kernel's source line relative to the checkout.
file(RELATIVE_PATH source_from_build ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR})
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
                    -fmacro-prefix-map=${source_from_build}=)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # At -O2 GCC vectorises only loops of known length.
  add_compile_options(-fvect-cost-model=dynamic)
else()
  # `each` asks for a vector loop around any formula, and some formulas call a function.
  add_compile_options(-Wno-pass-failed)
  # GCC 12's std::stable_sort calls a deprecated function, which Clang blames on its callers.
  add_compile_options(-Wno-deprecated-declarations)
endif()

# Each shared library adds to the start-up time. Not every compiler drops unused ones unasked.
add_link_options(LINKER:--as-needed)

if(OPTEST_WERROR)
  add_compile_options(-Werror)
else()
  # No switch over DType has a default, so a new type fails to compile until each one handles it.
  add_compile_options(-Werror=switch)
endif()

if(OPTEST_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

if(OPTEST_SANITIZE OR OPTEST_FUZZ)
  # -Og compiles in half the time, and only the fuzzer runs for long enough to earn that back.
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1 -D_GLIBCXX_ASSERTIONS")
  add_compile_options($<$<BOOL:${OPTEST_FUZZ}>:-O1>)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
  # The same checks as calls, not inline, which GCC compiles in two thirds of the time.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let every checkout share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()
