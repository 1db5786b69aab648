set(sources targets.cc libfuzzer.cc)

if(OPTEST_FUZZ)
  add_executable(optest-fuzz ${sources})
  target_link_libraries(optest-fuzz PRIVATE optest_report optest_suite optest_operators)
  target_link_options(optest-fuzz PRIVATE -fsanitize=fuzzer)
endif()

# Every build replays the kept inputs, with or without libFuzzer.
if(OPTEST_TESTS)
  target_sources(optest_tests PRIVATE ${sources} replay_test.cc)
endif()
