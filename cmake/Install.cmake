# The component `runtime` is what running cases takes, and all that a wheel holds. `development`
# is for C++ projects that link optest.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_MESSAGE NEVER)

if(SKBUILD)
  set(programs ${SKBUILD_SCRIPTS_DIR})
  set(data ${SKBUILD_DATA_DIR}/share)
  set(headers ${SKBUILD_DATA_DIR}/include/optest)
else()
  set(programs ${CMAKE_INSTALL_BINDIR})
  set(data ${CMAKE_INSTALL_DATADIR})
  set(headers ${CMAKE_INSTALL_INCLUDEDIR}/optest)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
# Keeps the libraries that were linked, where they lie outside the system's folders. The build has
# the same run path: CMake would pad it with an empty entry, which stands for the current folder.
set_target_properties(run-op-test optest-plugin-worker PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                                                                  BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS run-op-test optest-plugin-worker DESTINATION ${programs})
install(DIRECTORY cases framework/config/chips DESTINATION ${data}/optest)
install(DIRECTORY golden DESTINATION ${data}/optest FILES_MATCHING PATTERN *.h5
        PATTERN make_goldens EXCLUDE PATTERN __pycache__ EXCLUDE)
install(FILES tools/cli/completion.sh DESTINATION ${data}/bash-completion/completions
        RENAME run-op-test)
install(FILES framework/backend/plugin.h framework/backend/mirror.h DESTINATION ${headers}/backend)
file(GLOB_RECURSE protos ${PROJECT_SOURCE_DIR}/framework/*.proto)
install(FILES ${protos} DESTINATION ${headers}/proto)
if(SKBUILD)
  return()
endif()
install(DIRECTORY tools/python/optest DESTINATION lib/python3/dist-packages
        PATTERN __pycache__ EXCLUDE)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
# Other projects see each target optest_NAME as optest::NAME.
get_property(layers GLOBAL PROPERTY OPTEST_LAYERS)
list(REMOVE_ITEM layers testing)
foreach(name IN LISTS layers ITEMS ops operators main)
  set_target_properties(optest_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS optest_${name} EXPORT optest
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${headers}/proto)
endforeach()
install(DIRECTORY framework/ ops DESTINATION ${headers} FILES_MATCHING PATTERN *.h
        PATTERN testing EXCLUDE PATTERN chips EXCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/config/ ${PROJECT_BINARY_DIR}/generated/suite/
                  ${PROJECT_BINARY_DIR}/generated/report/
        DESTINATION ${headers}/proto FILES_MATCHING PATTERN *.pb.h)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/optest)
install(EXPORT optest NAMESPACE optest:: FILE optest-targets.cmake DESTINATION ${package})
write_basic_package_version_file(optest-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/optest-config.cmake cmake/Dependencies.cmake
              ${PROJECT_BINARY_DIR}/optest-config-version.cmake DESTINATION ${package})

include(cmake/Package.cmake)
