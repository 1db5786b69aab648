# Sets SOURCES_OUT to the C++ files under DIRECTORY, and files its tests for the test program.
function(optest_collect_sources directory sources_out)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.cc)
  set(tests ${sources})
  list(FILTER tests INCLUDE REGEX "_test\\.cc$")
  list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
  set_property(GLOBAL APPEND PROPERTY OPTEST_TEST_SOURCES ${tests})
  set(${sources_out} ${sources} PARENT_SCOPE)
endfunction()

# Makes DIRECTORY includable as "PREFIX/...", but only for targets that link TARGET. This is
# what enforces the layering: a header of a layer that is not linked does not resolve.
function(optest_expose_headers target directory prefix)
  set(root ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET prefix PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${directory} ${root}/${prefix} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${root}>)
endfunction()

# optest_layer(NAME [USES layer...] [PUBLIC library...] [PRIVATE library...])
# Builds framework/NAME, with its .proto files, as the library optest_NAME.
function(optest_layer name)
  cmake_parse_arguments(ARG "" "" "USES;PUBLIC;PRIVATE" ${ARGN})
  set(directory ${PROJECT_SOURCE_DIR}/framework/${name})
  set(target optest_${name})
  optest_collect_sources(${directory} sources)
  add_library(${target} STATIC ${sources})
  add_library(optest::${name} ALIAS ${target})
  set_property(GLOBAL APPEND PROPERTY OPTEST_LAYERS ${name})
  list(TRANSFORM ARG_USES PREPEND optest_)
  target_link_libraries(${target} PUBLIC ${ARG_USES} ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  optest_expose_headers(${target} ${directory} optest/${name})

  file(GLOB protos CONFIGURE_DEPENDS ${directory}/*.proto)
  set(generated ${PROJECT_BINARY_DIR}/generated/${name})
  foreach(proto IN LISTS protos)
    cmake_path(GET proto STEM stem)
    file(MAKE_DIRECTORY ${generated})
    add_custom_command(
      OUTPUT ${generated}/${stem}.pb.cc ${generated}/${stem}.pb.h
      COMMAND protobuf::protoc -I ${directory} --cpp_out ${generated} ${proto}
      DEPENDS ${protos})
    target_sources(${target} PRIVATE ${generated}/${stem}.pb.cc)
    set_source_files_properties(${generated}/${stem}.pb.cc PROPERTIES COMPILE_OPTIONS "-w;-O1")
  endforeach()
  if(protos)
    target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
    target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
  endif()
endfunction()

# Lets TARGET's sources write `#include "NAME.inc"` to get the text of FILE as a string literal.
function(optest_embed target file)
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  set(directory ${PROJECT_BINARY_DIR}/embedded)
  file(CONFIGURE OUTPUT ${directory}/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(${target} SYSTEM PRIVATE ${directory})
endfunction()
