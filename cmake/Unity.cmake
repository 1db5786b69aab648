# Compiles the files of a target in batches, as most of a file's time goes into the headers and the
# templates that its neighbours use too.
#
# In a batch, a file can see what the files before it keep in their unnamed namespaces. So it joins
# one only if it mentions none of those names. An edit can change that, so CMake runs again after
# each.
set(OPTEST_BATCH_SIZE 12)

# Sets MENTIONED_OUT to the names in CODE, less members, and PRIVATE_OUT to those that it declares
# in an unnamed namespace. It relies on clang-format, which starts just those in the first column.
# Each name is qualified with the file's namespace; a mention also with those around that one.
function(optest_scan_names code mentioned_out private_out)
  set(name "[A-Za-z_][A-Za-z0-9_]*")
  string(REPLACE "\n}  // namespace\n" "\nend_of_namespace\n" code "${code}")
  string(REGEX REPLACE "\"[^\"\n]*\"|//[^\n]*|(\\.|->)${name}" "" code "${code}")
  string(REGEX REPLACE "std::${name}" "std" code "${code}")
  string(REGEX MATCHALL "${name}" mentioned "${code}")
  list(REMOVE_DUPLICATES mentioned)

  # CMake's lists give these characters a meaning.
  string(REGEX REPLACE "\\[\\[[^]]*\\]\\]|[][\\]" "" code "${code}")
  string(REPLACE ";" "=" code "${code}")
  string(REGEX MATCHALL "\n[A-Za-z_][^\n]*" lines "${code}")
  set(private "")
  set(inside OFF)
  foreach(line IN LISTS lines)
    if(line MATCHES "^\nnamespace {")
      set(inside ON)
    elseif(line STREQUAL "\nend_of_namespace")
      set(inside OFF)
    elseif(inside AND line MATCHES "^\nenum " AND NOT line MATCHES "^\nenum class")
      string(REGEX MATCHALL "${name}" names "${line}")
      list(APPEND private ${names})
    elseif(inside AND NOT line MATCHES "^\n(template|TEST|using enum|using ${name}::)")
      string(REGEX REPLACE "<[^<>]*>" "" line "${line}")
      if(line MATCHES "(${name}) *([({=]|: |$)")
        list(APPEND private ${CMAKE_MATCH_1})
      endif()
    endif()
  endforeach()

  string(REGEX MATCH "\nnamespace [a-z_:0-9]+" scope "${code}")
  string(REPLACE "\nnamespace " "::" scope "${scope}")
  list(TRANSFORM private PREPEND "${scope}::")
  list(TRANSFORM mentioned PREPEND "::" OUTPUT_VARIABLE qualified)
  while(scope MATCHES "^(.*)::")
    set(outer "${CMAKE_MATCH_1}")
    list(TRANSFORM mentioned PREPEND "${scope}::" OUTPUT_VARIABLE names)
    list(APPEND qualified ${names})
    set(scope "${outer}")
  endwhile()
  set(${mentioned_out} ${qualified} PARENT_SCOPE)
  set(${private_out} ${private} PARENT_SCOPE)
endfunction()

# Puts each of the SOURCES of TARGET, in order, into the first batch that can take it.
function(optest_batch target)
  if(NOT OPTEST_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(source IN LISTS ARGN)
    file(READ ${source} code)
    # These would reach into later files; and a program may bring its own main.
    if(code MATCHES "\n(#define|using namespace|int main\\()")
      continue()
    endif()
    optest_scan_names("${code}" mentioned private)
    foreach(number RANGE 1 ${ARGC})
      set(batch ${number})
      set(unmentioned ${private_in_${batch}})
      list(REMOVE_ITEM unmentioned ${mentioned})
      list(LENGTH files_in_${batch} size)
      if(size LESS OPTEST_BATCH_SIZE AND "${unmentioned}" STREQUAL "${private_in_${batch}}")
        break()
      endif()
    endforeach()
    list(APPEND files_in_${batch} ${source})
    list(APPEND private_in_${batch} ${private})
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${batch})
  endforeach()
endfunction()
