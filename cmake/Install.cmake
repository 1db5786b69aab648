include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_MESSAGE NEVER)

# Other projects see each target optest_NAME as optest::NAME.
get_property(layers GLOBAL PROPERTY OPTEST_LAYERS)
list(REMOVE_ITEM layers testing)
foreach(name IN LISTS layers ITEMS ops operators main)
  set_target_properties(optest_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS optest_${name} EXPORT optest
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${CMAKE_INSTALL_INCLUDEDIR}/optest/proto)
endforeach()
install(TARGETS run-op-test optest-plugin-worker)

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/optest)
install(DIRECTORY framework/ ops DESTINATION ${headers} FILES_MATCHING PATTERN *.h
        PATTERN testing EXCLUDE PATTERN chips EXCLUDE)
install(DIRECTORY framework/suite/ framework/report/ ${PROJECT_BINARY_DIR}/generated/suite/
                  ${PROJECT_BINARY_DIR}/generated/report/
        DESTINATION ${headers}/proto FILES_MATCHING PATTERN *.proto PATTERN *.pb.h
        PATTERN chips EXCLUDE)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/optest)
install(EXPORT optest NAMESPACE optest:: FILE optest-targets.cmake DESTINATION ${package})
write_basic_package_version_file(optest-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/optest-config.cmake cmake/Dependencies.cmake
              ${PROJECT_BINARY_DIR}/optest-config-version.cmake DESTINATION ${package})
