// The entry of libFuzzer. One program serves every target, and $OPTEST_FUZZ_TARGET picks one.

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "optest/base/parallel.h"
#include "targets.h"

namespace {

optest::fuzz::Target chosen_target() {
  const char* name = std::getenv("OPTEST_FUZZ_TARGET");
  const auto found = optest::fuzz::targets().find(name != nullptr ? name : "");
  if (found == optest::fuzz::targets().end()) {
    std::fputs("error: $OPTEST_FUZZ_TARGET names no target in tools/fuzz/targets.cc\n", stderr);
    std::_Exit(2);
  }
  optest::set_thread_count(1);
  return found->second;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const optest::fuzz::Target target = chosen_target();
  optest::fuzz::accepts(target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
