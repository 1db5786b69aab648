// Properties that every kernel has. The suites in cases/ run whole from tools/tests/.

#include <random>

#include "optest/backend/npu_backend.h"
#include "optest/base/parallel.h"
#include "optest/base/simd.h"
#include "optest/io/packed.h"
#include "optest/op/registry.h"
#include "optest/suite/inputs.h"
#include "optest/suite/loader.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

TEST(Kernels, PassTheGoldensOnEveryChip) {
  const Suite suite = load_suite({"cases/goldens", "cases/smoke", "cases/pypto"});
  for (const std::string& chip_name : built_in_chips()) {
    for (const Case& test : suite.cases) {
      const Summary summary = run_on_model(test, chip_name);
      EXPECT_EQ(summary.status, "PASSED") << chip_name << " " << test.name << "\n"
                                          << summary.message;
    }
  }
}

TEST(Kernels, PassUnderAnyTilingThatFits) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  const auto between = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  int passes = 0;
  for (Case test : load_suite({"cases/goldens", "cases/transform"}).cases) {
    if (test.expected_refusal || (!test.expected.present() && between(0, 3) != 0)) continue;
    test.tiling = {.cores = between(1, 7), .buffers = between(0, 2)};
    const Signature signature = checked_signature(test);
    if (signature.output.size() > 30000) continue;
    if (test.op->name.ends_with("attention")) {
      test.tiling.tile = {between(1, 6), between(1, 9)};
    } else if (test.op->family == "matmul") {
      const auto extent = [&] { return npu::CubeExtent{16, int64_t{16} * between(1, 3)}; };
      test.tiling.cube = {extent(), extent(), extent()};
      test.tiling.split_k = between(0, 3);
    } else {
      size_t rank =
          test.op->family == "reduce" ? signature.input(0).rank() : signature.output.rank();
      if (test.op->name == "cache_write") rank = signature.input(1).rank();  // it tiles the rows
      for (size_t axis = 0; axis < rank; ++axis) {
        test.tiling.view.push_back(between(1, 40));
        test.tiling.tile.push_back(between(1, axis + 1 == rank ? 24 : 4));
      }
    }
    name_case(test);
    const Summary summary = run_on_model(test);
    EXPECT_EQ(summary.status, "PASSED") << test.name << "\n" << summary.message;
    ++passes;
  }
  EXPECT_GT(passes, 500);
}

TEST(Kernels, GiveTheSameBitsAndCyclesForAnyThreadsAndVectorWidth) {
  const Suite suite = load_suite({"cases/smoke"});
  const auto fingerprint = [&](int threads, VectorWidth width) {
    set_thread_count(threads);
    limit_vector_width(width);
    NpuBackend backend({chip()});
    std::vector<std::string> prints;
    for (const Case& test : suite.cases) {
      if (test.expected_refusal) continue;
      Call call{checked_signature(test)};
      call.inputs = make_inputs(test, call.signature, 0);
      const Tensor output = Tensor::empty(call.output().dtype, call.output().shape);
      const KernelRun outcome =
          backend.run({.call = call, .output = output, .tiling = test.tiling});
      prints.push_back(fmt::format("{} {} {}", test.name,
                                   outcome.modelled.value_or(ModelledRun{}).cycles,
                                   stable_hash(pack(output.window(valid_box(call.signature))))));
    }
    return prints;
  };
  const int usual = thread_count();
  const std::vector<std::string> plain = fingerprint(1, VectorWidth::kBaseline);
  EXPECT_EQ(plain, fingerprint(3, VectorWidth::kAvx512));
  set_thread_count(usual);
}

TEST(Kernels, EveryOperatorAndTypeHasACase) {
  const Suite suite = load_suite({"cases"});
  for (const Operator* op : Registry::global().all()) {
    const auto has_case = [&](DType dtype) {
      return std::ranges::any_of(suite.cases, [&](const Case& test) {
        return test.op == op && !test.expected_refusal &&
               checked_signature(test).data_type() == dtype;
      });
    };
    for (const DType dtype : op->dtypes) {
      EXPECT_TRUE(has_case(dtype)) << op->name << " " << name_of(dtype);
    }
  }
}

TEST(Kernels, PassWhereAMomentVanishes) {
  for (const char* fields :
       {R"x(op: "rms_norm" shape: "4x64" data: "normal(0, 1e-25)" attr: "eps=0")x",
        R"(op: "var" shape: "4x7" data: "0.1" attr: "correction=7")",
        R"(op: "scatter" shape: "0x1099511627776" attr: "axis=1")"}) {
    const Summary run = run_on_model(parse_case(fields));
    EXPECT_TRUE(run.status == "PASSED" || mentions(run.message, "admits any result"))
        << run.message;
  }
}

TEST(Kernels, ALongProductOfTheUsualDataIsJudged) {
  const Call call = draw_call(R"(op: "prod" shape: "2x100000")");
  const Tensor output = rounded_reference(call);
  output.write(1, std::vector{-5.0});
  EXPECT_EQ(judge(call, output, {}).counts.wrong, 1);
}

}  // namespace
}  // namespace optest::testing
