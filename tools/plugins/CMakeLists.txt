# plugin.h alone, without any of our libraries.
add_library(optest_plugin_header INTERFACE)
target_include_directories(optest_plugin_header INTERFACE ${PROJECT_BINARY_DIR}/include/optest_backend
                                                          ${DLPACK_INCLUDE_DIR})

# Builds build/plugins/libNAME.so.
function(optest_plugin name source)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE optest_plugin_header ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
endfunction()

optest_plugin(tutorial tutorial.c)

find_library(DNNL_LIBRARY dnnl)
find_file(DNNL_VERSION_HEADER oneapi/dnnl/dnnl_version.h)
if(DNNL_LIBRARY AND DNNL_VERSION_HEADER)
  optest_plugin(onednn onednn.cc ${DNNL_LIBRARY})
endif()

find_library(OPENCL_LIBRARY OpenCL)
find_file(OPENCL_HEADER CL/opencl.hpp)
if(OPENCL_LIBRARY AND OPENCL_HEADER)
  optest_plugin(opencl opencl.cc ${OPENCL_LIBRARY})
  optest_embed(opencl ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cl)
endif()

# nvcc is called directly, since CMake's CUDA language takes seconds to configure, and its commands
# would mean nothing to clang-tidy. It may refuse the host's compiler, which must not stop the build.
find_program(NVCC nvcc)
if(NVCC AND OPTEST_TESTS AND NOT CMAKE_CROSSCOMPILING AND NOT DEFINED NVCC_ERROR)
  execute_process(COMMAND ${NVCC} -x cu -E /dev/null RESULT_VARIABLE result OUTPUT_QUIET ERROR_QUIET)
  set(NVCC_ERROR "${result}" CACHE INTERNAL "What nvcc returned for an empty file")
endif()
if(NVCC_ERROR STREQUAL 0)
  set(library ${PROJECT_BINARY_DIR}/plugins/libcuda_example.so)
  set(interface ${PROJECT_SOURCE_DIR}/framework/backend)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/plugins)
  add_custom_command(
    OUTPUT ${library}
    COMMAND ${NVCC} -std=c++17 -O2 -shared -Xcompiler=-fPIC,-idirafter,${DLPACK_INCLUDE_DIR}
            -I ${PROJECT_BINARY_DIR}/include/optest_backend
            ${CMAKE_CURRENT_SOURCE_DIR}/cuda.cu -o ${library}
    DEPENDS cuda.cu support.h ${interface}/plugin.h ${interface}/mirror.h
    VERBATIM)
  add_custom_target(cuda_example ALL DEPENDS ${library})
endif()

if(OPTEST_TESTS)
  optest_plugin(mirrored ${PROJECT_SOURCE_DIR}/tools/tests/data/mirrored_plugin.c)
  optest_plugin(faulty ${PROJECT_SOURCE_DIR}/tools/tests/data/faulty_plugin.c)
  optest_plugin(outputs ${PROJECT_SOURCE_DIR}/tools/tests/data/outputs_plugin.c)
  optest_plugin(narrow ${PROJECT_SOURCE_DIR}/tools/tests/data/narrow_plugin.c m)
endif()
