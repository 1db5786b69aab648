#include "optest/npu/device.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using namespace npu;

int64_t cycles(const std::string& fields) {
  const Summary summary = run_on_model(parse_case(fields));
  EXPECT_EQ(summary.status, "PASSED") << summary.message;
  return summary.cycles;
}

TEST(Timeline, AddsUpThePublishedCosts) {
  Device device(chip());
  const Tensor data = vector_of(DType::kFloat32, std::vector<double>(4096, 1));
  const Global x = device.input("x", data);
  const Global y = device.output(data.clone());
  device.launch(Unit::kVector, 1, [&](Core& core) {
    const Tile tile = core.allocate(Space::kUb, DType::kFloat32, 1, 4096);
    core.copy_in(tile, x);
    core.order(Pipe::kCopyIn, Pipe::kVector);
    core.vector(Op::kExp, tile, {tile});
    core.order(Pipe::kVector, Pipe::kCopyOut);
    core.copy_out(y, tile);
  });
  // 16 KiB at 101 GiB/s and 1850 MHz, its latency, a flag, 64 repeats, a flag, and so back.
  EXPECT_EQ(device.modelled_cycles(), 280 + 1400 + 1 + (2 * 64 + 31) + 1 + 151 + 300);
}

TEST(Timeline, DoubleBufferingAndLargerTilesHideLatency) {
  const std::string add = R"(op: "add" shape: "64x4096" cores: 1 )";
  const int64_t single = cycles(add + R"(tile: "1x4096" buffers: 1)");
  const int64_t doubled = cycles(add + R"(tile: "1x4096" buffers: 2)");
  EXPECT_LT(doubled * 16, single * 10);
  EXPECT_GT(cycles(add + R"(tile: "1x512" buffers: 2)"), doubled * 4);
}

TEST(Timeline, CoresHelpUntilTheSharedBandwidthIsUsedUp) {
  const auto with = [](int cores) {
    return static_cast<double>(
        cycles(fmt::format(R"(op: "add" shape: "768x4096" cores: {})", cores)));
  };
  EXPECT_NEAR(with(1) / with(4), 4, 0.1);
  EXPECT_NEAR(with(32) / with(48), 1, 0.05);
  EXPECT_GE(with(48), 3 * 768 * 4096 * 4 / chip().global_bytes_per_cycle);
}

TEST(Timeline, BytesThatFitL2CrossTheBusOnce) {
  const auto rereading = [](int64_t l2_bytes) {
    Chip small = chip();
    small.l2_bytes = l2_bytes;
    Device device(small);
    const Global x = device.input("x", vector_of(DType::kFloat32, std::vector<double>(32768, 1)));
    device.launch(Unit::kVector, 48, [&](Core& core) {
      core.copy_in(core.allocate(Space::kUb, DType::kFloat32, 1, 32768), x);
    });
    return device.modelled_cycles();
  };
  EXPECT_EQ(rereading(1 << 20), 2236 + 1400);  // one core's own rate
  EXPECT_GT(rereading(1 << 10), 8313 + 1400);  // 48 times 128 KiB, at 1.4 TB/s
}

TEST(Timeline, SplittingKPutsIdleCubeCoresToWork) {
  const std::string narrow = R"(op: "matmul" dtype: "float16" shape: "32x16384, 16384x32" )";
  EXPECT_LT(cycles(narrow + "split_k: 16") * 2, cycles(narrow));
}

TEST(Tiles, OneThatCannotFitIsRefusedWithBothSizes) {
  const Summary vector = run_on_model(parse_case(R"(op: "abs" shape: "512x512" tile: "256x256")"));
  EXPECT_EQ(vector.status, "INVALID");
  EXPECT_TRUE(mentions(vector.message, "needs 786432 bytes of UB, and the 910b has 196608"));
  const Case cube = parse_case(R"(op: "matmul" shape: "4x4" tile: "[256,256],[16,16],[256,256]")");
  EXPECT_TRUE(
      mentions(run_on_model(cube).message, "needs 262144 bytes of L0C, and the 910b has 131072"));
  EXPECT_EQ(run_on_model(cube, "950").status, "PASSED");
}

}  // namespace
}  // namespace optest::testing
