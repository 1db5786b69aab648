#include "optest/backend/shared_tensors.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstring>

namespace optest {
namespace {

// As a worker would.
void overwrite(const SharedTensors& tensors, int64_t offset) {
  ASSERT_EQ(pwrite(tensors.arena().descriptor(), "x", 1, offset), 1);
}

TEST(SharedTensors, ShowAChangedLastByteWhetherCopiedOrNot) {
  for (const int64_t bytes : {int64_t{100}, (int64_t{9} << 20) + 1}) {
    SharedTensors tensors;
    const auto storage = tensors.allocate(bytes);
    std::memset(storage->data(), 0, bytes);
    EXPECT_EQ(tensors.arena().offset_of(*storage).has_value(), bytes > 100);
    const int64_t offset = tensors.share_and_watch(*storage);
    EXPECT_FALSE(tensors.was_changed(*storage));
    overwrite(tensors, offset + bytes - 1);
    EXPECT_TRUE(tensors.was_changed(*storage));
    tensors.fetch(*storage);
    EXPECT_EQ(storage->text().back(), 'x');
  }
}

TEST(Arena, KeepsWhatIsInUseAndReusesTheRest) {
  std::shared_ptr<Storage> kept;
  {
    Arena arena;
    auto first = arena.allocate(5000);
    kept = arena.allocate(3);
    std::memcpy(kept->data(), "abc", 3);
    first.reset();
    const auto large = arena.allocate(int64_t{8} << 20);
    EXPECT_GT(arena.offset_of(*large), arena.offset_of(*kept));
    EXPECT_EQ(arena.offset_of(*arena.allocate(8000)), 0);
    arena.release_unused();
  }
  EXPECT_EQ(kept->text(), "abc");
}

}  // namespace
}  // namespace optest
