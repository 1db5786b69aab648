#include "optest/base/memory.h"

#include <gtest/gtest.h>

#include "optest/testing/testing.h"

namespace optest::testing {
namespace {

TEST(ControlGroups, GiveTheLeastLimitOfAGroupAndThoseAboveIt) {
  const Scratch root;
  EXPECT_EQ(control_group_memory_limit(root / ""), std::nullopt);
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(control_group_memory_limit(root / ""), std::nullopt);
  root.write("sys/fs/cgroup/job/memory.max", "5000\n");
  root.write("sys/fs/cgroup/memory.max", "9000\n");
  EXPECT_EQ(control_group_memory_limit(root / ""), 5000);

  // In a container of version 1, only the mount's own folder is there.
  root.write("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(control_group_memory_limit(root / ""), 7000);
}

}  // namespace
}  // namespace optest::testing
