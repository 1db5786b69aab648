// Includes every header that release 0.1 promised, and uses their main names as a program might.
// Aggregates are filled by position, so that a member that is inserted or moved shows.

#include <algorithm>
#include <cmath>

#include "optest/accuracy/contract.h"
#include "optest/accuracy/limit.h"
#include "optest/accuracy/noise.h"
#include "optest/accuracy/rule.h"
#include "optest/backend/backend.h"
#include "optest/backend/factory.h"
#include "optest/backend/plugin.h"
#include "optest/base/error.h"
#include "optest/base/integers.h"
#include "optest/base/names.h"
#include "optest/base/simd.h"
#include "optest/base/text.h"
#include "optest/gtest/bridge.h"
#include "optest/io/file.h"
#include "optest/io/tensor_file.h"
#include "optest/judge/judge.h"
#include "optest/judge/verdict.h"
#include "optest/npu/chip.h"
#include "optest/npu/core.h"
#include "optest/npu/device.h"
#include "optest/npu/expressions.h"
#include "optest/npu/fault.h"
#include "optest/npu/global.h"
#include "optest/npu/global_memory.h"
#include "optest/npu/isa.h"
#include "optest/npu/lanes.h"
#include "optest/npu/pipes.h"
#include "optest/npu/ring.h"
#include "optest/npu/scratchpad.h"
#include "optest/npu/tile.h"
#include "optest/npu/tiling.h"
#include "optest/npu/timeline.h"
#include "optest/op/attributes.h"
#include "optest/op/call.h"
#include "optest/op/operator.h"
#include "optest/op/pattern.h"
#include "optest/op/probe.h"
#include "optest/op/reference.h"
#include "optest/op/refusal.h"
#include "optest/op/registry.h"
#include "optest/ops/common/attributes.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/common/vector_math.h"
#include "optest/ops/common/wide_math.h"
#include "optest/ops/elementwise/elementwise.h"
#include "optest/ops/reduce/line.h"
#include "optest/ops/reduce/line_tiles.h"
#include "optest/ops/reduce/probes.h"
#include "optest/ops/reduce/reduce.h"
#include "optest/ops/transform/probes.h"
#include "optest/ops/transform/transform.h"
#include "optest/report/trace.h"
#include "optest/runner/case_runner.h"
#include "optest/suite/case.h"
#include "optest/suite/placement.h"
#include "optest/tensor/dtype.h"
#include "optest/tensor/layout.h"
#include "optest/tensor/number.h"
#include "optest/tensor/rounding.h"
#include "optest/tensor/shape.h"
#include "optest/tensor/storage.h"
#include "optest/tensor/tensor.h"
#include "report.pb.h"

namespace optest {
namespace {

// Each family's skeleton, and an operator outside them all.

const bool kSumOfSquares = reduce::add_reduction({
    .name = "sum_of_squares",
    .reference =
        [](reduce::Line& line) {
          return line.sum([](std::span<double> terms) {
            for (double& term : terms) term *= term;
          });
        },
    .baseline =
        [](const reduce::PlainLine& line) {
          line.y[0] = 0;
          for (const float x : line.x) line.y[0] += x * x;
        },
    .of_nothing = 0,
    .combine = npu::Op::kAdd,
    .kernel =
        [](reduce::LineTiles& lines) {
          return lines.fold(npu::Op::kAdd, [](const reduce::LineTiles::Chunk& chunk) {
            return chunk.x * chunk.x;
          });
        },
});

const bool kBelowMax = reduce::add_line_map({
    .name = "below_max",
    .attributes = {reduce::one_axis()},
    .rule = Rule::approximated(1),
    .reference = [](reduce::Line& line) -> reduce::LineResults {
      return [&line, top = line.extremes().greatest](int64_t first, wide::Out values,
                                                     wide::Out slack) {
        line.read(first, values);
        for (double& value : values) value -= top;
        std::ranges::fill(slack, 0);
      };
    },
    .baseline =
        [](const reduce::PlainLine& line) {
          for (size_t i = 0; i < line.x.size(); ++i) {
            line.y[i] = line.x[i] - std::ranges::max(line.x);
          }
        },
    .kernel =
        [](reduce::LineTiles& lines) {
          const npu::Value top = lines.fold(npu::Op::kMax);
          lines.store_each([&](const reduce::LineTiles::Chunk& chunk) { return chunk.x - top; });
        },
});

TensorSpec like_the_input(const Signature& signature) { return signature.input(0); }

Reference copy_of_the_input(const Call& call, const Contract& /*contract*/) {
  return copied_reference({{Box::whole(call.output().shape), call.inputs[0]}});
}

void copy_kernel(const Launch& launch) {
  copy_window(launch.device, launch.output, launch.inputs[0], launch.tiling);
}

const bool kIdentity = transform::add({
    .name = "identity",
    .inputs = {{"x"}},
    .infer = like_the_input,
    .reference = copy_of_the_input,
    .kernel = copy_kernel,
    .work = transform::reading_the_output,
});

void probe_twice(Probes& probes) {
  const std::vector<Plant> ends = at_the_ends(1);
  probes.add({"plain", {{kRaggedShape, Pattern::normal(0, 1).with(ends)}}, {}, true});
  const Twist round = [](Probe& probe) { probe.inputs[0].shape = kRoundShape; };
  probes.add_factor(Factor{round});
}

Reference twice_reference(const Call& call, const Contract& /*contract*/) {
  return flat_reference(call.output().shape, [&](int64_t begin, int64_t end, ReferenceSink& sink) {
    for (int64_t first = begin; first < end; first += kBlockSize) {
      std::vector<double> values(std::min(kBlockSize, end - first));
      call.inputs[0].read(first, values);
      for (double& value : values) value *= 2;
      sink.expect({first, values});
    }
  });
}

void twice_kernel(const Launch& launch) {
  npu::for_each_tile(launch.device, {launch.output.shape()}, launch.tiling,
                     [&](npu::Lanes& lanes, const Box& box) {
                       const npu::Value x = lanes.load(launch.inputs[0].window(box));
                       lanes.store(launch.output.window(box), x + x);
                     });
}

const bool kTwice = register_operator([] {
  Operator op{"twice",
              "own",
              {{"x", {}, false, false, false}},
              {},
              float_types(),
              like_the_input,
              twice_reference,
              [](const Signature&) { return Rule::correctly_rounded(); },
              twice_kernel};
  op.probes = probe_twice;
  return op;
}());

Case case_of(const char* op) {
  Case test{.op = &Registry::global()[op]};
  test.inputs.push_back({TensorSpec{DType::kFloat32, {9, 33}}, Placement{Arrangement::kPadded}});
  name_case(test);
  return test;
}

TEST(Released, OwnOperatorsPassOnTheModel) {
  const std::unique_ptr<Backend> backend = make_backend("npu", BackendOptions{{}, {}, 300, false});
  int observed = 0;
  RunOptions options{7, Contract{}, Method::kDynamic};
  options.observers.emplace_back([&](const Trial& trial, pb::CaseResult& /*result*/) {
    observed += trial.output.spec() == trial.call.output() ? 1 : 0;
  });
  for (const char* op : {"sum_of_squares", "below_max", "identity", "twice"}) {
    const pb::CaseResult result = run_case(case_of(op), *backend, options);
    EXPECT_EQ(result.status(), pb::PASSED) << op << ": " << result.message();
    EXPECT_GT(result.accuracy().judged(), 0);
    EXPECT_GT(result.modelled().cycles(), 0);
  }
  EXPECT_EQ(observed, 4);
  EXPECT_EQ(case_of("twice").name, "twice/float32/9x33/padded");
}

// Copies its input, which is right for `identity` alone.
class CopyingBackend : public Backend {
 public:
  std::string name() const override { return "copying"; }
  bool offers(const Signature& /*signature*/, bool in_place) override { return !in_place; }
  Outcome run(const Request& request) override {
    if (request.call.output() != request.call.inputs[0].spec()) throw Unsupported("no reductions");
    request.output.assign(request.call.inputs[0]);
    return {Outcome::Status::kRan, "", true};
  }
};

TEST(Released, ABackendOfOnesOwnIsJudged) {
  CopyingBackend backend;
  EXPECT_EQ(run_case(case_of("identity"), backend, {}).status(), pb::PASSED);
  EXPECT_EQ(run_case(case_of("twice"), backend, {}).failure(), pb::WRONG_OUTPUT);
  EXPECT_EQ(run_case(case_of("sum"), backend, {}).status(), pb::SKIPPED);
}

TEST(Released, TheJudgeTakesTensorsFromFiles) {
  write_tensor("x.npy", Tensor::from(DType::kFloat16, {2}, {4, 9}));
  const Operator& op = Registry::global()["sqrt"];
  const Call call = make_call(op, {TensorFile::parse("x.npy").load().tensor}, {});
  const Contract contract = Contract::preset("ieee").value();
  const Tensor wrong = Tensor::from(parse_dtype("float16"), {2}, {2, 4});

  const Verdict verdict =
      judge(call, wrong, contract, {Method::kDynamic, {{Criterion::kDiff1, 1}}});
  EXPECT_EQ(verdict.counts.wrong, 1);
  EXPECT_EQ(verdict.worst.value().index, Dims{1});
  EXPECT_FALSE(
      judge(op.reference(call, contract), wrong, limit_of(call.signature, contract)).passed());
  EXPECT_EQ(op.rule(call.signature).narrow_ulps, limit_of(call.signature, contract).ulps);
  EXPECT_EQ(op.infer(call.signature), infer_output(call.signature));
  EXPECT_EQ(run_baseline(call).to_doubles(), (std::vector<double>{2, 3}));
  EXPECT_EQ(judge_stored_output(case_of("sqrt"), call, wrong, {}).status(), pb::FAILED);
  EXPECT_THROW(make_call(op, {}, {}), Refusal);
  EXPECT_THROW(Registry::global()["absent"], Error);
}

TEST(Released, PlainValuesKeepTheirMeaning) {
  EXPECT_EQ(all_types().size(), 13);
  EXPECT_EQ(size_of(DType::kBFloat16), 2);
  EXPECT_EQ(round_to(DType::kFloat16, 2049), 2048);
  EXPECT_EQ(Number::parse("7").real(), 7);
  EXPECT_EQ(ceil_div(7, 2), 4);
  EXPECT_EQ(shape_text(Layout::dense({2, 3}).strides), "3x1");
  EXPECT_EQ(stable_hash("a"), 0xAF63DC4C8601EC8C);
  EXPECT_GT(SumNoise(Contract{}).quick(100, 100, 0), 0);
  const KnownFailure known{"sum/*", "a reason"};
  EXPECT_TRUE(glob_matches(known.case_glob, "sum/float32/4"));
  const Scope scope{{"sum"}, {DType::kFloat16}};
  EXPECT_FALSE(scope.covers("sum", DType::kFloat32));
}

}  // namespace
}  // namespace optest
