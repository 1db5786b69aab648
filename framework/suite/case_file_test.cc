#include <cmath>

#include "optest/config/chip_file.h"
#include "optest/config/contract_file.h"
#include "optest/suite/golden.h"
#include "optest/suite/loader.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using Strings = std::vector<std::string>;

Strings names(const Suite& suite) {
  Strings found;
  for (const Case& test : suite.cases) found.push_back(test.name);
  return found;
}

std::string error_in(const std::string& text, const std::string& file = "cases.textproto") {
  const Suite suite = load_text(text, file);
  return suite.errors.size() == 1 ? suite.errors[0] : fmt::format("{} errors", suite.errors.size());
}

TEST(CaseFiles, ListsMultiplyIntoNamedCases) {
  const Suite suite = load_text(R"(
    case { name: "rows" op: "sum" dtype: ["fp16", "int8"] shape: "3x4" attr: ["axis=0", "keepdims=true", "axis=1"] }
    case { op: "add" shape: "3x4, 4" data: "uniform(-1, 1), 2" layout: "transposed" tile: "2x8" }
    case { op: "matmul" shape: "4x4, 4x4, 4" tile: "[16,32],[16,16],[16,16]" })");
  EXPECT_EQ(names(suite), (Strings{"sum/float16/3x4/axis=0/keepdims=true/rows",
                                   "sum/float16/3x4/axis=1/keepdims=true/rows",
                                   "sum/int8/3x4/axis=0/keepdims=true/rows",
                                   "sum/int8/3x4/axis=1/keepdims=true/rows",
                                   "add/float32/3x4,4/uniform(-1,1),values(2)/transposed/tile=2x8",
                                   "matmul/float32/4x4,4x4,4/tile=16:32x16:16x16:16"}));
}

TEST(CaseFiles, JsonMeansTheSame) {
  const Suite json =
      load_text(R"({"case": [{"op": "add", "shape": ["2", "3"], "expectError": "shape",
      "input": [{"offset": 1}], "in_place": true}]})",
                "cases.json");
  EXPECT_EQ(names(json), names(load_text(R"(case { op: "add" shape: ["2", "3"] expect_error: "shape"
      input { offset: 1 } in_place: true })")));
  EXPECT_EQ(json.cases.size(), 2);
  EXPECT_TRUE(mentions(error_in("{\"case\": [{\"op\": \"abs\",\n\"shap\": \"4\"}]}", "a.json"),
                       "a.json:2: unknown field 'shap'; did you mean 'shape'?"));
  EXPECT_TRUE(
      mentions(error_in("{\"case\": [\n{\"op\" \"abs\"}]}", "a.json"), "a.json:2: syntax error"));
}

TEST(CaseFiles, AMistakeNamesItsLineAndFieldAndTheNearestName) {
  const auto second_line = [](const std::string& field) {
    return error_in("case { op: \"sum\" shape: \"4\"\n" + field + "\n}");
  };
  EXPECT_TRUE(mentions(second_line(R"(dtpye: "int8")"),
                       "cases.textproto:2: unknown field 'dtpye'; did you mean 'dtype'?"));
  EXPECT_TRUE(mentions(second_line(R"(dtype: "flaot32")"),
                       ":2: dtype: unknown type 'flaot32'; did you mean 'float32'?"));
  EXPECT_TRUE(mentions(second_line(R"(op: "sofmax")"),
                       ":2: op: unknown operator 'sofmax'; did you mean 'softmax'?"));
  EXPECT_TRUE(mentions(second_line(R"(attr: "axes=0")"),
                       ":2: attr: sum: unknown attribute 'axes'; did you mean 'axis'?"));
  EXPECT_TRUE(
      mentions(second_line(R"(attr: "axis=last")"), ":2: attr: attribute axis: 'last' is not"));
  EXPECT_TRUE(mentions(second_line(R"(data: "unifrom")"),
                       ":2: data: unknown data pattern 'unifrom'; did you mean 'uniform'?"));
  EXPECT_TRUE(mentions(second_line(R"(input { strides: "1,1" })"), ":2: strides: "));
  EXPECT_TRUE(mentions(second_line(R"(input { values: [1, 2] })"),
                       ":2: values: 2 values don't fill the shape 4"));
  EXPECT_TRUE(mentions(second_line(R"(input { file: "absent.npy" })"), "absent.npy: No such file"));
  EXPECT_TRUE(mentions(second_line("dtype: int8"), ":2: dtype: Expected string"));
}

TEST(CaseFiles, OtherCasesSurviveAMalformedOne) {
  const Suite suite = load_text(R"(case { op: "abs" shape: "1" }
case { op: "abs" shpae: "2" }
case { op: "abs" shape: ["3", "x"] }
case { op: "abs" shape: "4"
case { op: "abs" shape: "5" })");
  EXPECT_EQ(names(suite), (Strings{"abs/float32/1", "abs/float32/3", "abs/float32/5"}));
  EXPECT_EQ(suite.errors.size(), 3);
}

TEST(CaseFiles, AreReadAsEditorsSaveThem) {
  const std::string plain = "# é\r\ncase {\r\n\top: \"ABS\" shape: \"[2, 3]\" }\r\n";
  EXPECT_EQ(names(load_text("\xEF\xBB\xBF" + plain)), Strings{"abs/float32/2x3"});
  std::string utf16 = "\xFF\xFE";
  for (const char c : plain.substr(plain.find('\r'))) utf16 += std::string{c, '\0'};
  EXPECT_EQ(names(load_text(utf16)), Strings{"abs/float32/2x3"});
}

TEST(CaseFiles, NothingIsSilentlyEmptyOrAmbiguous) {
  EXPECT_TRUE(mentions(error_in("# only a comment"), "holds no case"));
  EXPECT_TRUE(mentions(error_in("format_version: 2 case { novelty: 1 }"),
                       "version 2 is from a later release"));
  const std::string one = R"(case { op: "abs" shape: "1" } )";
  EXPECT_EQ(load_text(one + one).cases.size(), 1);
  EXPECT_TRUE(mentions(error_in(one + R"(case { op: "abs" shape: "1" thresholds { diff1: 0 } })"),
                       "is also another case"));
  std::string many = R"(case { op: "abs" shape: "1" )";
  for (int i = 0; i < 101; ++i) many += fmt::format(R"(cores: {0} split_k: {0} tile: "{0}" )", i);
  EXPECT_TRUE(mentions(error_in(many + "}"), "more than the limit of 1000000 cases"));
}

TEST(CaseFiles, ExpectErrorPassesOnlyForItsCause) {
  const auto status = [](const std::string& fields) {
    return run_on_model(parse_case(fields)).status;
  };
  EXPECT_EQ(status(R"(op: "add" shape: "2, 3" expect_error: "shape")"), "PASSED");
  EXPECT_EQ(status(R"(op: "add" shape: "2, 3" expect_error: "dtype")"), "FAILED");
  EXPECT_EQ(status(R"(op: "add" shape: "3, 3" expect_error: "shape")"), "FAILED");
  EXPECT_EQ(status(R"(op: "add" shape: "2, 3")"), "INVALID");
}

TEST(CaseFiles, LiteralOutputsAreHeld) {
  const std::string call = R"(op: "sqrt" input { values: [4, 9] } )";
  EXPECT_EQ(run_on_model(parse_case(call + "output { values: [2, 3] }")).status, "PASSED");
  EXPECT_TRUE(
      fails_with(run_on_model(parse_case(call + "output { values: [2, 4] }")), "worst [1]: got 3"));
  EXPECT_EQ(
      run_on_model(parse_case(R"(op: "neg" input { values: 0.1 } output { values: -0.1 })")).status,
      "PASSED");
  EXPECT_TRUE(mentions(
      run_on_model(
          parse_case(R"(op: "abs" dtype: "int8" input { values: 2 } output { values: 2.9 })"))
          .message,
      "int8 can't hold the value 2.9"));
}

TEST(CaseFiles, NothingThatIsWrittenIsIgnored) {
  const auto complaint = [](const std::string& fields) {
    return thrown_by([&] { parse_case(fields); });
  };
  EXPECT_TRUE(
      mentions(complaint(R"(op: "abs" shape: "4" in_place: true output { layout: "stepped" })"),
               "in_place: the output then lies where the first input does"));
  EXPECT_TRUE(
      mentions(complaint(R"x(op: "neg" dtype: "int32" shape: "4" data: "distinct(0, nan)")x"),
               "a whole axis and a positive count"));
  EXPECT_EQ(parse_case(R"(op: "abs" shape: "4" data: "1" input { data: "usual" })").name,
            "abs/float32/4");
}

TEST(CaseFiles, AGoldenGivesInputsAttributesAndOutput) {
  const Scratch scratch;
  const AttributeTexts attributes = {{"axis", "0"}};
  const Call call =
      call_of("sum", {Tensor::from(DType::kBFloat16, {2, 2}, {1, 2, 3, 4})}, attributes);
  write_golden(scratch / "right.h5", call, attributes, {vector_of(DType::kFloat64, {4, 6})});
  write_golden(scratch / "wrong.h5", call, attributes, {vector_of(DType::kFloat64, {3, 7})});
  const Suite suite =
      load_suite({scratch.write("a.textproto", R"(case { golden: ["right.h5", "wrong.h5"] })")});
  ASSERT_EQ(names(suite),
            (Strings{"sum/bfloat16/2x2/axis=0/right.h5:x", "sum/bfloat16/2x2/axis=0/wrong.h5:x"}));
  EXPECT_EQ(run_on_model(suite.cases[0]).status, "PASSED");
  EXPECT_EQ(run_on_model(suite.cases[1]).status, "FAILED");
  const Suite other =
      load_suite({scratch.write("b.textproto", R"(case { op: "mean" golden: "right.h5" })")});
  ASSERT_EQ(other.errors.size(), 1);
  EXPECT_TRUE(mentions(other.errors[0], "none of its goldens is of mean"));
}

Contract contract_of(const std::string& text) {
  const Scratch scratch;
  return load_contract(scratch.write("device.textproto", text));
}

TEST(ContractFiles, SetLimitsAndDomains) {
  const Contract contract = contract_of(R"(preset: "ieee"
    limit { op: "sqrt" dtype: "float32" ulps: 100 domain_max: 10 reason: "a table" })");
  EXPECT_FALSE(contract.flush_subnormals);
  const Call call = call_of("sqrt", {vector_of(DType::kFloat32, {4, 16})});
  const Verdict verdict =
      judge(call, vector_of(DType::kFloat32, {2 + 100 * 0x1p-22, NAN}), contract);
  EXPECT_TRUE(verdict.passed());
  EXPECT_EQ(verdict.counts.unjudged, 1);
  EXPECT_EQ(verdict.checks[0].source, "device contract: 100 ULP (a table)");
  EXPECT_FALSE(judge(call, vector_of(DType::kFloat32, {2 + 101 * 0x1p-22, 4}), contract).passed());
}

TEST(ContractFiles, ALaterLimitChangesOnlyTheFieldsThatItSets) {
  const std::string first = R"(limit { op: "sqrt" ulps: 100 reason: "a table" } )";
  const auto passes = [](const std::string& text) {
    return judge(call_of("sqrt", {vector_of(DType::kFloat32, {4})}),
                 vector_of(DType::kFloat32, {2 + 100 * 0x1p-22}), contract_of(text))
        .passed();
  };
  EXPECT_TRUE(passes(first + R"(limit { allow_bias: true reason: "it truncates" })"));
  EXPECT_FALSE(passes(first + R"(limit { dtype: "float32" ulps: 4 reason: "a better one" })"));
  EXPECT_TRUE(mentions(
      thrown_by([] { contract_of(R"(limit { op: "softmax" domain_min: 0 reason: "x" })"); }),
      "domain_min: is for elementwise operators"));
}

TEST(ContractFiles, SkipWhatIsUnsupportedOrKnownToFail) {
  const Contract contract = contract_of(R"(
    supports { op: "abs" dense_only: true multiple_of: 8 reason: "no tails" }
    known_failure { case: "sqrt/*" reason: "being mended" })");
  const auto run = [&](const std::string& fields) {
    return run_on_model(parse_case(fields), "910b", contract);
  };
  EXPECT_EQ(run(R"(op: "abs" shape: "16")").status, "PASSED");
  EXPECT_TRUE(mentions(run(R"(op: "abs" shape: "17")").message, "no tails"));
  EXPECT_EQ(run(R"(op: "abs" shape: "16" layout: "stepped")").status, "SKIPPED");
  EXPECT_EQ(run(R"(op: "sqrt" input { values: 4 } output { values: 3 })").status, "SKIPPED");
  EXPECT_TRUE(
      mentions(run(R"(op: "sqrt" shape: "4")").message, "listed as a known failure, but passes"));
}

TEST(ContractFiles, EveryExceptionNeedsAReason) {
  EXPECT_TRUE(mentions(thrown_by([] { contract_of("\ndevice { tf32: true }"); }),
                       ":2: reason: is missing"));
  EXPECT_TRUE(mentions(thrown_by([] { contract_of(R"(limit { ulps: inf reason: "x" })"); }),
                       "must be finite"));
  EXPECT_TRUE(mentions(thrown_by([] { load_contract("ieeee"); }), "did you mean 'ieee'?"));
}

TEST(ChipFiles, StartFromABuiltInChip) {
  const Scratch scratch;
  const ChipFile own =
      load_chip(scratch.write("tiny.textproto", R"(base: "mini" ub_kib: 16 lacks: "exp"
    contract { device { flush_float16: true reason: "no room" } })"));
  EXPECT_EQ(own.chip.name, "tiny");
  EXPECT_EQ(own.chip.bytes(npu::Space::kUb), 16384);
  EXPECT_EQ(own.chip.clock_mhz, 680);
  EXPECT_FALSE(own.chip.has(npu::Op::kExp, DType::kFloat32));
  EXPECT_TRUE(own.contract.flush_float16);
  EXPECT_TRUE(mentions(thrown_by([&] { load_chip(scratch.write("a.textproto", "ub_kib: 1")); }),
                       "cube_cores: must be given"));
}

}  // namespace
}  // namespace optest::testing
