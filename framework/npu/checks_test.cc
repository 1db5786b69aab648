// Each check of the model, with a kernel that trips it.

#include "optest/npu/device.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using enum DType;
using namespace npu;

class Checks : public ::testing::Test {
 protected:
  // The fault of one launch, as text.
  std::string fault(const std::function<void(Core&)>& kernel, int cores = 1,
                    Unit unit = Unit::kVector) {
    return thrown_by([&] { device.launch(unit, cores, kernel); });
  }

  Tile loaded(Core& core) const {
    const Tile tile = core.allocate(Space::kUb, kFloat32, 1, 64);
    core.copy_in(tile, x);
    return tile;
  }

  Device device{chip()};
  Tensor result = Tensor::empty(kFloat32, {64});
  Global x = device.input("x", vector_of(kFloat32, std::vector<double>(64, 3)));
  Global y = device.output(result);
};

TEST_F(Checks, ASoundKernelTripsNone) {
  device.launch(Unit::kVector, 1, [&](Core& core) {
    const Tile tile = loaded(core);
    core.order(Pipe::kCopyIn, Pipe::kVector);
    core.vector(Op::kMul, tile, {tile, 2.0});
    core.barrier();
    core.copy_out(y, tile);
  });
  device.require_written(y);
  EXPECT_EQ(result.to_doubles(), std::vector<double>(64, 6));
}

TEST_F(Checks, ScratchpadOverflow) {
  EXPECT_TRUE(
      mentions(fault([](Core& core) { core.allocate(Space::kUb, kFloat32, 256, 256); }),
               "scratchpad overflow: a 256x256 float32 tile needs 262144 bytes of UB, and 196608"));
  EXPECT_TRUE(mentions(fault([&](Core& core) {
                         const Tile small = core.allocate(Space::kUb, kFloat32, 1, 32);
                         core.allocate(Space::kUb, kFloat32, 1, 64);
                         core.copy_in(small.part(0, 0, 1, 64), x);
                       }),
                       "past its allocation's end"));
}

TEST_F(Checks, Misalignment) {
  EXPECT_TRUE(mentions(
      fault([](Core& core) {
        core.vector(Op::kCopy, core.allocate(Space::kUb, kFloat32, 1, 64).part(0, 1, 1, 8), {0.0});
      }),
      "misalignment"));
}

TEST_F(Checks, GlobalAccessOutOfBounds) {
  const auto copying = [&](const Global& window) {
    return fault(
        [&](Core& core) { core.copy_in(core.allocate(Space::kUb, kFloat32, 1, 8), window); });
  };
  EXPECT_TRUE(mentions(copying(x.window({{57}, {8}})), "reaches outside the input x"));
  EXPECT_TRUE(mentions(copying(x.with_layout({{8}, {10}, 0})), "out of bounds"));
  // It stays within the storage, but runs into the next row.
  EXPECT_TRUE(mentions(copying(x.with_layout(Layout::dense({8, 8})).window({{0, 1}, {1, 8}})),
                       "out of bounds"));
  EXPECT_TRUE(mentions(fault([&](Core& core) { core.copy_out(x, loaded(core)); }), "read-only"));
}

TEST_F(Checks, AReadOfBytesNeverWritten) {
  EXPECT_TRUE(mentions(fault([&](Core& core) {
                         const Tile tile = core.allocate(Space::kUb, kFloat32, 1, 64);
                         core.copy_in(tile.part(0, 0, 1, 63), x.window({{0}, {63}}));
                         core.barrier();
                         core.vector(Op::kAbs, tile, {tile});
                       }),
                       "nothing wrote byte 252"));
  const Global workspace = device.workspace(kFloat32, {64});
  EXPECT_TRUE(mentions(fault([&](Core& core) { core.copy_in(loaded(core), workspace); }),
                       "no earlier launch wrote"));
}

TEST_F(Checks, ReadAfterWriteNamesTheCoreTheTileAndBothLines) {
  uint32_t line = 0;
  const std::string text = fault(
      [&](Core& core) {
        if (core.id() != 2) return;
        core.enter_tile({128, 0});
        const Tile tile = core.allocate(Space::kUb, kFloat32, 1, 64);
        line = Here::current().line();
        core.copy_in(tile, x);
        core.vector(Op::kAbs, tile, {tile});
      },
      3);
  EXPECT_TRUE(mentions(text, "read-after-write hazard"));
  EXPECT_TRUE(
      mentions(text, fmt::format("checks_test.cc:{} (core 2, tile at [128,0], ", line + 1)));
  EXPECT_TRUE(mentions(text, fmt::format("checks_test.cc:{})", line + 2)));
}

TEST_F(Checks, WriteAfterRead) {
  EXPECT_TRUE(mentions(fault([&](Core& core) {
                         const Tile tile = loaded(core);
                         core.order(Pipe::kCopyIn, Pipe::kCopyOut);
                         core.copy_out(y, tile);
                         core.copy_in(tile, x);
                       }),
                       "write-after-read hazard"));
}

TEST_F(Checks, WriteAfterWrite) {
  EXPECT_TRUE(mentions(fault([&](Core& core) { core.vector(Op::kCopy, loaded(core), {0.0}); }),
                       "write-after-write hazard"));
}

TEST_F(Checks, AFlagSetTooEarlyOrdersNothing) {
  EXPECT_TRUE(mentions(fault([&](Core& core) {
                         core.set_flag(Pipe::kCopyIn, Pipe::kCopyOut);
                         const Tile tile = loaded(core);
                         core.wait_flag(Pipe::kCopyIn, Pipe::kCopyOut);
                         core.copy_out(y, tile);
                       }),
                       "read-after-write hazard"));
}

TEST_F(Checks, AWaitThatNothingSignals) {
  EXPECT_TRUE(mentions(fault([](Core& core) {
                         core.set_flag(Pipe::kCopyIn, Pipe::kVector, 0);
                         core.wait_flag(Pipe::kCopyIn, Pipe::kVector, 1);
                       }),
                       "vector waits for flag 1 from copy-in"));
}

TEST_F(Checks, TwoCoresWritingOneElement) {
  const std::string text = fault(
      [&](Core& core) {
        const Tile tile = loaded(core);
        core.barrier();
        core.copy_out(y.window({{31 * core.id()}, {32}}), tile.part(0, 0, 1, 32));
      },
      2);
  EXPECT_TRUE(mentions(text, "offset 31 of the output was also written by core 0"));
  EXPECT_TRUE(mentions(text, "(core 1, "));
}

TEST_F(Checks, OutputLeftUnwritten) {
  device.launch(Unit::kVector, 1, [&](Core& core) {
    const Tile tile = loaded(core);
    core.barrier();
    core.copy_out(y.window({{0}, {63}}), tile.part(0, 0, 1, 63));
  });
  EXPECT_TRUE(
      mentions(thrown_by([&] { device.require_written(y); }), "no core wrote element [63]"));
}

TEST_F(Checks, WhatTheChipLacks) {
  const auto using_op = [](Op op, DType dtype) {
    return [=](Core& core) { core.vector(op, core.allocate(Space::kUb, dtype, 1, 8), {1.0, 1.0}); };
  };
  EXPECT_TRUE(mentions(fault(using_op(Op::kAdd, kBFloat16)), "the 910b has no add for bfloat16"));
  EXPECT_TRUE(mentions(fault(using_op(Op::kDiv, kInt32)), "has no div for int32"));
  EXPECT_TRUE(
      mentions(fault(using_op(Op::kAdd, kFloat32), 1, Unit::kCube), "a cube core has no UB"));
  EXPECT_TRUE(mentions(fault([](Core&) {}, 49), "the 910b has 48"));
  Device mini(chip("mini"));
  EXPECT_TRUE(
      mentions(thrown_by([&] { mini.launch(Unit::kVector, 1, using_op(Op::kDiv, kFloat32)); }),
               "the mini has no div"));
}

TEST_F(Checks, OverlappingOperands) {
  EXPECT_TRUE(mentions(fault([&](Core& core) {
                         const Tile tile = loaded(core);
                         core.barrier();
                         core.vector(Op::kAbs, tile.part(0, 8, 1, 32), {tile.part(0, 0, 1, 32)});
                       }),
                       "overlaps its source"));
}

TEST_F(Checks, TheCubeAccumulatesOnlyOntoWhatWasWritten) {
  EXPECT_TRUE(mentions(fault(
                           [&](Core& core) {
                             const Tile staged = core.allocate(Space::kL1, kFloat32, 8, 8);
                             const Tile a = core.allocate(Space::kL0A, kFloat32, 8, 8);
                             const Tile b = core.allocate(Space::kL0B, kFloat32, 8, 8);
                             core.copy_in(staged, x);
                             core.barrier();
                             core.load(a, staged);
                             core.load(b, staged);
                             core.barrier();
                             core.matmul(core.allocate(Space::kL0C, kFloat32, 8, 8), a, b);
                           },
                           1, Unit::kCube),
                       "read of unwritten bytes: matmul reads a 8x8 float32 tile at L0C"));
}

}  // namespace
}  // namespace optest::testing
