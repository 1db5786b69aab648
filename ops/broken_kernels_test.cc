// For each family, kernels with a deliberate bug, which must fail and be told why.

#include <cmath>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"
#include "optest/ops/random/philox_lanes.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using enum DType;
using npu::Lanes;
using npu::Value;

// A kernel over the output's tiles.
auto tiled(const std::function<Value(Lanes&, const Launch&, const Box&)>& body) {
  return [body](const Launch& launch) {
    for_each_tile(launch.device, {launch.output.shape()}, launch.tiling,
                  [&](Lanes& lanes, const Box& box) {
                    lanes.store(launch.output.window(box), body(lanes, launch, box));
                  });
  };
}

TEST(BrokenElementwise, ALostTail) {
  const auto whole_tiles_only = [](const Launch& launch) {
    for_each_tile(
        launch.device, {{launch.output.size() / 64 * 64}}, {}, [&](Lanes& lanes, const Box& box) {
          lanes.store(launch.output.window(box), abs(lanes.load(launch.inputs[0].window(box))));
        });
  };
  EXPECT_EQ(run_with_kernel(R"(op: "abs" shape: "256")", whole_tiles_only).status, "PASSED");
  EXPECT_TRUE(fails_with(run_with_kernel(R"(op: "abs" shape: "257")", whole_tiles_only),
                         "no core wrote element [256]"));
}

TEST(BrokenElementwise, TheCoarseInstructionUnrefined) {
  const auto coarse = tiled([](Lanes& lanes, const Launch& launch, const Box& box) {
    return apply(npu::Op::kRsqrt, {lanes.load(launch.inputs[0].window(box))});
  });
  EXPECT_TRUE(fails_with(run_with_kernel(R"(op: "rsqrt" shape: "99")", coarse),
                         "limit: default contract: 2 ULP"));
}

TEST(BrokenKernels, NanEverywhereFailsInEveryFamily) {
  const auto nan = tiled([](Lanes& lanes, const Launch&, const Box& box) {
    return constant(lanes, NAN, kFloat32, 1, element_count(box.shape));
  });
  for (const char* fields :
       {R"(op: "exp")", R"(op: "softmax")", R"(op: "matmul")",
        R"(op: "transpose" attr: "perm=1,0")", R"(op: "uniform" attr: ["key=0", "counter=0,0"])"}) {
    EXPECT_TRUE(fails_with(run_with_kernel(std::string(fields) + R"( shape: "5x5")", nan),
                           "25 mismatch in NaN or infinity"))
        << fields;
  }
}

// Adds up the rows of a matrix that `row(k)` gives, in `accumulator`.
Value add_rows(int64_t count, DType accumulator, const std::function<Value(int64_t)>& row) {
  Value sum = convert(row(0), accumulator);
  for (int64_t k = 1; k < count; ++k) sum = sum + convert(row(k), accumulator);
  return sum;
}

TEST(BrokenReduce, AFloat16Accumulator) {
  const auto summing_in = [](DType accumulator) {
    return run_with_kernel(R"(op: "sum" dtype: "float16" shape: "512x16" attr: "axis=0")",
                           tiled([=](Lanes& lanes, const Launch& launch, const Box&) {
                             return add_rows(512, accumulator, [&](int64_t k) {
                               return lanes.load(launch.inputs[0].window({{k, 0}, {1, 16}}));
                             });
                           }));
  };
  EXPECT_EQ(summing_in(kFloat32).status, "PASSED");
  EXPECT_TRUE(fails_with(summing_in(kFloat16), "outputs are wrong"));
}

TEST(BrokenReduce, ZeroPaddingWinsAMax) {
  const auto padded = tiled([](Lanes& lanes, const Launch& launch, const Box&) {
    return max(fold(npu::Op::kMax, lanes.load(launch.inputs[0]), npu::Axis::kColumns), 0);
  });
  EXPECT_TRUE(
      fails_with(run_with_kernel(R"x(op: "amax" shape: "3x33" data: "uniform(-2, -1)")x", padded),
                 "3 of 3 outputs are wrong"));
}

TEST(BrokenMatmul, AFloat16AccumulatorOrALostLastTerm) {
  const auto multiplying = [](int64_t terms, DType accumulator) {
    return run_with_kernel(R"(op: "matmul" dtype: "float16" shape: "8x257, 257x8")",
                           tiled([=](Lanes& lanes, const Launch& launch, const Box&) {
                             return add_rows(terms, accumulator, [&](int64_t k) {
                               return lanes.load(launch.inputs[0].window({{0, k}, {8, 1}})) *
                                      lanes.load(launch.inputs[1].window({{k, 0}, {1, 8}}));
                             });
                           }));
  };
  EXPECT_EQ(multiplying(257, kFloat32).status, "PASSED");
  EXPECT_TRUE(fails_with(multiplying(257, kFloat16), "outputs are wrong"));
  EXPECT_TRUE(fails_with(multiplying(256, kFloat32), "outputs are wrong"));
}

TEST(BrokenTransform, AnUnwrittenOutputOrAnInvertedPermutation) {
  const std::string fields = R"(op: "transpose" shape: "4x4x4" attr: "perm=1,2,0")";
  EXPECT_TRUE(fails_with(run_with_kernel(fields, [](const Launch&) {}), "output left unwritten"));
  EXPECT_TRUE(fails_with(
      run_with_kernel(fields, tiled([](Lanes& lanes, const Launch& launch, const Box& box) {
                        return lanes.load(launch.inputs[0].permute({2, 0, 1}).window(box));
                      })),
      "60 of 64 outputs are wrong"));
}

TEST(BrokenTransform, AStoreIntoTheGapsOfAStridedOutput) {
  const auto also_dense = [](const Launch& launch) {
    Launch dense = launch;
    dense.output = launch.output.with_layout({{8}, {1}, launch.output.layout().offset});
    Registry::global()["concat"].kernel(dense);
    Registry::global()["concat"].kernel(launch);
  };
  EXPECT_TRUE(fails_with(
      run_with_kernel(R"(op: "concat" shape: "8" output { layout: "stepped" })", also_dense),
      "wrote into a gap"));
}

TEST(BrokenRandom, ACounterThatRestartsInEachTile) {
  const auto restarting = tiled([](Lanes& lanes, const Launch&, const Box& box) {
    const random::PhiloxLanes philox(lanes, box.shape, Box::whole(box.shape), 1, 0, 0);
    return as_float((philox.word(philox.place()) & 0x7FFFFF) | 0x3F800000) - 1;
  });
  const std::string fields = R"(op: "uniform" shape: "128" attr: ["key=1", "counter=0,0"] )";
  EXPECT_EQ(run_with_kernel(fields + R"(tile: "128")", restarting).status, "PASSED");
  EXPECT_TRUE(fails_with(run_with_kernel(fields + R"(tile: "64")", restarting),
                         "64 of 128 outputs are wrong, from [64] on"));
}

}  // namespace
}  // namespace optest::testing
