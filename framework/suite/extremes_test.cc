// Numbers at the edges of what a case may say. Under the sanitizers, these show any overflow.

#include "optest/suite/loader.h"
#include "optest/tensor/limits.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

constexpr std::array<int64_t, 8> kExtremes = {
    INT64_MAX, INT64_MIN, INT64_MAX / 2 + 1, kMaxElements, -kMaxElements, 1 << 20, 0, -1};

// No operator fails on the model, so a call passes or is turned away.
void expect_no_failure(const std::string& fields) {
  const Suite suite = load_text("case { " + fields + " }");
  ASSERT_EQ(suite.cases.size() + suite.errors.size(), 1) << fields;
  for (const Case& test : suite.cases) {
    const Summary summary = run_on_model(test);
    EXPECT_NE(summary.status, "FAILED") << fields << "\n" << summary.message;
  }
}

TEST(Extremes, InTilings) {
  for (const std::string call :
       {R"(op: "add" shape: "5x7")", R"(op: "sum" shape: "5x7")", R"(op: "cumsum" shape: "5x7")",
        R"(op: "matmul" shape: "5x5")", R"(op: "transpose" shape: "5x7" attr: "perm=1,0")",
        R"(op: "gather" shape: "5x7")"}) {
    for (const int64_t n : kExtremes) {
      for (const char* field : {"view", "tile"}) {
        expect_no_failure(fmt::format("{} {}: \"1x{}\"", call, field, n));
        expect_no_failure(fmt::format("{0} {1}: \"{2}x{2}\"", call, field, n));
      }
      expect_no_failure(fmt::format("{0} tile: \"[{1},{1}],[{1},{1}],[{1},{1}]\"", call, n));
    }
    expect_no_failure(fmt::format("{0} cores: {1} split_k: {1}", call, INT32_MAX));
  }
}

TEST(Extremes, InTheStridesAndExtentsOfTinyTensors) {
  for (const int64_t n : kExtremes) {
    for (const char* op : {"abs", "sum"}) {
      expect_no_failure(fmt::format(R"(op: "{}" shape: "1x3" input {{ strides: "{},1" }})", op, n));
      expect_no_failure(fmt::format(R"(op: "{}" shape: "3x0" input {{ strides: "1,{}" }})", op, n));
      expect_no_failure(fmt::format(R"(op: "{}" shape: "0x{}" layout: "padded")", op, n));
    }
    expect_no_failure(fmt::format(R"(op: "abs" shape: "1x3" output {{ strides: "{},1" }})", n));
  }
}

TEST(Extremes, InAttributes) {
  for (const int64_t n : {INT64_MAX, INT64_MIN, INT64_MAX / 2 + 1}) {
    for (const char* call : {
             R"(op: "slice" shape: "5" attr: ["starts={0}", "ends={0}", "steps={0}"])",
             R"(op: "slice" shape: "5x3" attr: ["starts=1,1", "ends=4,0", "steps={0},{0}"])",
             R"(op: "pad" shape: "5" attr: ["before={0}", "after={0}"])",
             R"(op: "view" shape: "5" attr: ["shape=3", "offsets={0}"])",
             R"(op: "view" shape: "5" attr: ["shape=3", "offsets=1", "valid_shape={0}"])",
             R"(op: "assemble" shape: "2, 5" attr: "offsets={0}")",
             R"(op: "reshape" shape: "5" attr: "shape={0},{0},-1")",
             R"(op: "broadcast_to" shape: "1" attr: "shape={0}")",
             R"(op: "transpose" shape: "5" attr: "perm={0}")",
             R"(op: "var" shape: "5" attr: ["axis=0", "correction={0}"])",
             R"(op: "sum" shape: "5" attr: "axis={0}")",
             R"(op: "round" shape: "5" attr: "decimals={0}")",
             R"(op: "arange" dtype: "int64" attr: ["start=-1", "stop={0}", "step={0}"])",
             R"(op: "arange" dtype: "int64" attr: ["start={0}", "stop=0", "step=-1"])",
             R"(op: "fake_quant_with_min_max_vars_per_channel" shape: "5" attr: "num_bits={0}")",
         }) {
      expect_no_failure(fmt::format(fmt::runtime(call), n));
    }
  }
}

}  // namespace
}  // namespace optest::testing
