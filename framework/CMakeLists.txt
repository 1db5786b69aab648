# Each layer may use only layers above it. docs/architecture.md says what each is for.
optest_layer(base PUBLIC fmt::fmt PRIVATE OpenMP::OpenMP_CXX nlohmann_json::nlohmann_json)
target_include_directories(optest_base SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
target_compile_features(optest_base PUBLIC cxx_std_20)
optest_layer(tensor USES base PRIVATE hwy::hwy)
# The plugin worker links a few files of these two. A batch would bring our OpenMP library with it,
# which would displace a plugin's own.
set_target_properties(optest_base optest_tensor PROPERTIES UNITY_BUILD OFF)
optest_layer(npu USES tensor)
optest_layer(accuracy USES tensor)
optest_layer(op USES npu accuracy)
optest_layer(judge USES op PRIVATE hwy::hwy)
optest_layer(io USES tensor PUBLIC protobuf::libprotobuf
             PRIVATE Iconv::Iconv HDF5::HDF5 PkgConfig::libzip nlohmann_json::nlohmann_json)
optest_layer(config USES io op)
foreach(chip 910b 950 mini)
  optest_embed(optest_config ${CMAKE_CURRENT_SOURCE_DIR}/config/chips/${chip}.textproto)
endforeach()
optest_layer(suite USES config judge PRIVATE nlohmann_json::nlohmann_json)
optest_layer(backend USES config PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(optest_backend SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
optest_embed_python_package(optest_backend ${PROJECT_SOURCE_DIR}/tools/python/optest)
set_property(SOURCE backend/factory.cc PROPERTY COMPILE_DEFINITIONS
             OPTEST_BUILT_PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
             OPTEST_INSTALLED_PROGRAMS="${CMAKE_INSTALL_FULL_BINDIR}")
# Each shared library adds to the program's start-up time.
optest_layer(report USES backend judge
             PRIVATE $<IF:$<TARGET_EXISTS:pugixml::static>,pugixml::static,pugixml::pugixml>)
target_include_directories(optest_report SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
file(GLOB page_parts CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/report/page/*)
foreach(part IN LISTS page_parts)
  optest_embed(optest_report ${part})
endforeach()
set_source_files_properties(report/version.cc PROPERTIES COMPILE_DEFINITIONS
                            OPTEST_VERSION="${PROJECT_VERSION}")
optest_layer(traced USES judge PRIVATE nlohmann_json::nlohmann_json)
optest_layer(diagnose USES judge)
optest_layer(runner USES suite report diagnose PRIVATE nlohmann_json::nlohmann_json)
optest_layer(plots USES runner)
optest_layer(timing USES runner PRIVATE OpenMP::OpenMP_CXX hwy::hwy)
optest_layer(batch USES plots timing PRIVATE OpenMP::OpenMP_CXX)
optest_layer(check USES runner)
optest_layer(problem USES check traced PRIVATE nlohmann_json::nlohmann_json)
optest_layer(audit USES problem batch PRIVATE nlohmann_json::nlohmann_json)
optest_layer(gtest USES runner PUBLIC GTest::gtest)
