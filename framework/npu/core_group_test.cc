// The checks on a launch of cube and vector cores, each with a kernel that trips it.

#include "optest/npu/core_group.h"

#include "optest/npu/device.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using enum DType;
using namespace npu;

class Groups : public ::testing::Test {
 protected:
  std::string fault(const std::function<void(CoreGroup&)>& kernel, int groups = 1) {
    return thrown_by([&] { device.launch_groups(groups, kernel); });
  }

  static void write(Core& core, const Global& window, double value) {
    const Tile tile = core.allocate(Space::kUb, kFloat32, 1, window.size());
    core.vector(Op::kCopy, tile, {value});
    core.order(Pipe::kVector, Pipe::kCopyOut);
    core.copy_out(window, tile);
  }
  static void read(Core& cube, const Global& window) {
    cube.copy_in(cube.allocate(Space::kL1, kFloat32, 1, window.size()), window);
  }
  static void order(CoreGroup& group, Core& from, Pipe first, Core& to, Pipe second) {
    group.set_flag(from, first, to, 0);
    group.wait_flag(from, to, second, 0);
  }

  Device device{chip()};
  Global shared = device.exchange(kFloat32, {4, 16});
};

TEST_F(Groups, AFlagOrdersTheTransfersAndTheirTime) {
  device.launch_groups(1, [&](CoreGroup& group) {
    write(group.vector(1), shared, 1);
    order(group, group.vector(1), Pipe::kCopyOut, group.cube(), Pipe::kCopyIn);
    read(group.cube(), shared);
  });
  EXPECT_GT(device.modelled_cycles(), 2 * chip().write_latency + chip().read_latency);
}

TEST_F(Groups, ReadAfterWrite) {
  EXPECT_TRUE(mentions(fault([&](CoreGroup& group) {
                         write(group.vector(1), shared, 1);
                         read(group.cube(), shared);
                       }),
                       "read-after-write hazard"));
  // The flag is the other vector core's.
  EXPECT_TRUE(mentions(fault([&](CoreGroup& group) {
                         write(group.vector(1), shared, 1);
                         order(group, group.vector(0), Pipe::kCopyOut, group.cube(), Pipe::kCopyIn);
                         read(group.cube(), shared);
                       }),
                       "wait for the copy-out pipe of vector core 1"));
}

TEST_F(Groups, WriteAfterRead) {
  EXPECT_TRUE(mentions(fault([&](CoreGroup& group) {
                         write(group.vector(0), shared, 1);
                         order(group, group.vector(0), Pipe::kCopyOut, group.cube(), Pipe::kCopyIn);
                         read(group.cube(), shared);
                         write(group.vector(0), shared, 2);
                       }),
                       "write-after-read hazard"));
}

TEST_F(Groups, WriteAfterWriteOnlyWhereElementsAreShared) {
  const auto both = [&](int64_t second_start) {
    return fault([&](CoreGroup& group) {
      write(group.vector(0), shared.window({{0, 0}, {4, 8}}), 1);
      write(group.vector(1), shared.window({{0, second_start}, {4, 8}}), 2);
    });
  };
  EXPECT_EQ(both(8), "nothing was thrown");
  EXPECT_TRUE(mentions(both(7), "write-after-write hazard"));
}

TEST_F(Groups, OrderPassesThroughAThirdCore) {
  EXPECT_EQ(fault([&](CoreGroup& group) {
              write(group.vector(0), shared, 1);
              order(group, group.vector(0), Pipe::kCopyOut, group.cube(), Pipe::kCopyIn);
              order(group, group.cube(), Pipe::kCopyIn, group.vector(1), Pipe::kCopyOut);
              write(group.vector(1), shared, 2);
            }),
            "nothing was thrown");
}

TEST_F(Groups, OtherMisuses) {
  EXPECT_TRUE(mentions(fault([&](CoreGroup& group) { read(group.cube(), shared); }),
                       "no core of its group wrote"));
  EXPECT_TRUE(mentions(fault([](CoreGroup& group) {
                         group.wait_flag(group.cube(), group.vector(0), Pipe::kCopyIn, 3);
                       }),
                       "waits for flag 3 from cube core 0"));
  EXPECT_TRUE(mentions(fault([&](CoreGroup& group) { write(group.vector(0), shared, 1); }, 2),
                       "write conflict"));
  EXPECT_TRUE(mentions(fault([](CoreGroup&) {}, 25), "asks for 25 groups"));
  EXPECT_TRUE(mentions(
      thrown_by([&] { device.launch(Unit::kCube, 1, [&](Core& core) { read(core, shared); }); }),
      "only in a launch of groups"));
}

}  // namespace
}  // namespace optest::testing
