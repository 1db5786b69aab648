#include "optest/testing/expect.h"
#include "targets.h"

namespace optest::fuzz {
namespace {

// An input's name says what must come of it: `ok-` is read, and `bad-` is refused.
TEST(Fuzzing, TheKeptInputsAreReadOrRefused) {
  for (const auto& [name, target] : targets()) {
    int read = 0;
    for (const auto& entry : std::filesystem::directory_iterator("tools/fuzz/inputs/" + name)) {
      const Path& input = entry.path();
      SCOPED_TRACE(input.string());
      const bool accepted = accepts(target, testing::read_bytes(input));
      EXPECT_TRUE(input.filename().string().starts_with(accepted ? "ok-" : "bad-"));
      read += accepted ? 1 : 0;
    }
    EXPECT_GT(read, 0) << name << " has no seed";
  }
}

}  // namespace
}  // namespace optest::fuzz
