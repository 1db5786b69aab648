#include "optest/suite/inputs.h"
#include "optest/suite/loader.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using Doubles = std::vector<double>;

Case only_case(const Suite& suite) {
  if (suite.cases.size() != 1) {
    throw Error("{}", suite.errors.empty() ? "not one case" : suite.errors[0]);
  }
  return suite.cases[0];
}

// Two float16 elements through abs.
Case mlu_case(const std::string& input, const std::string& output = "",
              const std::string& rest = "") {
  return only_case(load_text(fmt::format(R"(op_name: "abs"
    input {{ id: "x" shape: {{ dims: 2 }} layout: LAYOUT_ARRAY dtype: DTYPE_HALF {} }}
    output {{ id: "y" shape: {{ dims: 2 }} dtype: DTYPE_HALF {} }} {})",
                                         input, output, rest),
                             "a.prototxt"));
}

Doubles first_input(const Case& test) {
  return make_inputs(test, checked_signature(test), 0)[0].to_doubles();
}

TEST(MluOps, ReadsEachKindOfData) {
  EXPECT_EQ(first_input(mlu_case(R"(value_h: "3c00" value_h: "c000" value_f: 9 value_f: 9)")),
            (Doubles{1, -2}));
  EXPECT_EQ(first_input(mlu_case("value_f: 1.5 value_f: -inf")), (Doubles{1.5, -INFINITY}));
  EXPECT_EQ(first_input(mlu_case("value_i: 15360 value_i: -16384")), (Doubles{1, -2}));  // raw bits
  EXPECT_EQ(
      first_input(mlu_case("random_data { lower_bound: 1 upper_bound: 9 lower_bound_double: 3 "
                           "upper_bound_double: 3 distribution: UNIFORM }")),
      (Doubles{3, 3}));
  EXPECT_TRUE(mentions(thrown_by([] { mlu_case("value_f: 1"); }),
                       ":2: input: has 1 values, but its storage takes 2"));
}

TEST(MluOps, DataFillsTheWholeStridedStorage) {
  const Scratch scratch;
  const std::vector<float> storage = {1, 2, 3, 4, 5};
  scratch.write("x.bin", std::string(reinterpret_cast<const char*>(storage.data()), 20));
  const Case test = only_case(
      load_suite({scratch.write("a.prototxt", R"(op_name: "log" log_param { log_base: MLUOP_LOG_2 }
    input { shape { dims: 2 dims: 2 dim_stride: 2 dim_stride: 2 } dtype: DTYPE_FLOAT path: "x.bin" }
    output { shape { dims: 2 dims: 2 } dtype: DTYPE_FLOAT })")}));
  EXPECT_EQ(test.op->name, "log2");
  EXPECT_EQ(first_input(test), (Doubles{1, 3, 3, 5}));
  EXPECT_EQ(run_on_model(test).status, "PASSED");
}

TEST(MluOps, HoldsTheStoredOutputToTheFilesThresholds) {
  const auto with_stored = [](const std::string& second) {
    return run_on_model(
        mlu_case("value_f: 1 value_f: -2",
                 "value_f: 1 thresholds { evaluation_threshold: 0.01 } value_f: " + second,
                 "device: GPU evaluation_criterion: DIFF1"));
  };
  EXPECT_EQ(with_stored("2.01").status, "PASSED");
  EXPECT_TRUE(fails_with(with_stored("2.1"), "against its stored output"));
}

TEST(MluOps, SkipsWhatItCannotRunWithTheReason) {
  EXPECT_TRUE(
      mentions(mlu_case("random_data { upper_bound: 1 }", "value_f: 1 value_f: 1", "device: GPU")
                   .skip_reason,
               "only mlu-ops' generator"));
  const Case other = only_case(
      load_text(R"(op_name: "roi_crop" roi_crop_param { mode: ROI_FAST inner { a: 1 } })"));
  EXPECT_TRUE(mentions(other.skip_reason, "roi_crop has no counterpart"));
}

const std::string kColumns =
    "case_name,input_shape,input_dtype,input_datarange,output_shape,output_dtype";

Case pypto_row(const std::string& table, const std::string& more_columns, const std::string& row) {
  return only_case(
      load_text(kColumns + more_columns + "\nrow," + row, table + "_st_test_cases.csv"));
}

TEST(Pypto, MapsEachTablesColumns) {
  const auto name = [](const std::string& table, const std::string& columns,
                       const std::string& row) {
    const Case test = pypto_row(table, columns, row);
    const Summary summary = run_on_model(test);
    return summary.status == "PASSED" ? test.name : summary.status + ": " + summary.message;
  };
  EXPECT_EQ(name("Pows", ",scalar,scalar_type", R"([4],fp16,"[1, 2]",[4],fp16,3,fp32)"),
            "pow/float16/4,scalar/uniform(1,2),values(3)/row");
  EXPECT_EQ(name("Log", ",base", R"([4],fp32,"[max, max]",[4],fp32,2)"),
            "log2/float32/4/values(3.4028234663852886e+38)/row");
  EXPECT_EQ(name("Cast", ",mode", "[4],fp32,,[4],fp16,6"),
            "cast/float32/4/rounding=odd/to=float16/row");
  EXPECT_EQ(name("Round", ",decimals", "[4],fp32,,[4],fp32,2"), "round/float32/4/decimals=2/row");
  EXPECT_EQ(name("Clip", ",max_value,max_dtype,test_type", "[4],int32,,[4],int32,7,int32,8"),
            "clip/int32,none,int32/4,none,scalar/usual,none,values(7)/row");
  EXPECT_EQ(name("Clip", ",test_type", R"("[4], [1]",fp32,,[4],fp32,5)"), "clip/float32/4,1/row");
  EXPECT_EQ(name("ArgMax", ",dims,keepDim", R"("[2, 3]",fp32,,"[1, 3]",int64,[0],True)"),
            "argmax/float32/2x3/axis=0/keepdims=true/row");
  EXPECT_EQ(name("Permute", ",perm", R"("[2, 3]",bf16,,"[3, 2]",bf16,"[1, 0]")"),
            "transpose/bfloat16/2x3/perm=1,0/row");
  EXPECT_EQ(name("Concat", ",axis", R"("[2], [3]",fp32,,[5],fp32,0)"),
            "concat/float32/2,3/axis=0/row");
  EXPECT_EQ(name("CumSum", ",axis", "[4],fp32,,[4],fp32,0"), "cumsum/float32/4/axis=0/row");
  EXPECT_EQ(name("GatherElement", ",axis", R"("[4], [9]","fp32, int32",,[9],fp32,0)"),
            "gather/float32,int32/4,9/axis=0/row");
  EXPECT_EQ(name("Uniform", ",key,counter_0,counter_1,rounds", "[1],fp32,,[9],fp16,5,6,7,10"),
            "uniform/float16/9/counter=6,7/key=5/row");
  EXPECT_EQ(name("Abs", ",tile_shape", R"([99999],fp32,,[99999],fp32,[99999])"),
            "abs/float32/99999/tile=99999/row");
  EXPECT_EQ(name("RemainderRS", ",scalar", R"([4],int32,"[1, 9]",[4],int32,7)"),
            "remainder/int32/scalar,4/values(7),uniform(1,9)/row");
  EXPECT_EQ(name("Cmps", ",scalar,compare_op,mode", R"([4],fp32,,[4],bool,2,ge,bool)"),
            "ge/float32/4,scalar/usual,values(2)/row");
  EXPECT_EQ(name("ArgMin", ",dims,keepDim", R"([4],fp32,,[1],int32,[0],True)"),
            "argmin/float32/4/axis=0/index_dtype=int32/keepdims=true/row");
  EXPECT_EQ(name("TopK", ",dims,count,islargest",
                 R"([9],fp32,,"[2], [2]","[fp32,int32]",[0],[2],[false])"),
            "topk/float32/9/axis=0/k=2/largest=false/row");
  EXPECT_EQ(name("Where", ",flag,y_scalar", R"("[4], [4], [4]","bool, fp32, fp32",,[4],fp32,1,3)"),
            "where/bool,float32,float32/4,4,scalar/usual,usual,values(3)/row");
  EXPECT_EQ(name("Pad", ",pad_value_type", R"([4],fp32,,[6],fp32,min)"),
            "pad/float32/4/after=2/before=0/value=-inf/row");
  EXPECT_EQ(name("PReLU", "", R"("[2, 3, 4], [3]",fp32,,"[2, 3, 4]",fp32)"),
            "prelu/float32/2x3x4,3x1/row");
  EXPECT_EQ(
      name("IndexAdd_", ",axis,alpha", R"("[4], [2], [2]","fp32, fp32, int32",,[4],fp32,0,2)"),
      "index_add/float32,int32,float32/4,2,2/alpha=2/axis=0/row");
  EXPECT_EQ(name("Quantize", ",axis", R"("[2, 8], [2]",fp32,"[0, 1], [4, 4]","[2, 8]",int8,-1)"),
            "quantize/float32/2x8,2x1/axis=-1/block_size=8/to=int8/uniform(0,1),values(0.25)/row");
  EXPECT_EQ(name("QuantMX", ",mode", R"([64],fp16,,"[64], [1, 2]","[fp8e4m3,fp8e8m0]",ROUND_UP)"),
            "mx_quantize/float16/64/scale_rounding=up/to=float8_e4m3fn/normal(0,1)/row");
}

TEST(Pypto, SkipsRowsThatAreNotOursWithTheReason) {
  const auto skipped = [](const std::string& table, const std::string& columns,
                          const std::string& row) {
    const Summary summary = run_on_model(pypto_row(table, columns, row));
    return summary.status == "SKIPPED" ? summary.message : summary.status;
  };
  EXPECT_TRUE(mentions(skipped("Div", "", R"("[4], [4]",int32,"[1, 9]",[4],fp32)"),
                       "but div gives int32[4]"));
  EXPECT_TRUE(mentions(skipped("Div", "", R"("[4], [4]",int32,"[0, 1]",[4],int32)"),
                       "0 / 0 has no result"));
  EXPECT_TRUE(
      mentions(skipped("Pow", "", R"("[4], [4]","fp16, fp32",,[4],fp32)"), "data of one type"));
  EXPECT_TRUE(mentions(skipped("Abs", "", "[4],fp6e3m2,,[4],fp6e3m2"), "fp6e3m2 is not supported"));
  EXPECT_TRUE(
      mentions(skipped("Abs", "", R"([4],fp16,"[0, 3.40E+38]",[4],fp16)"), "does not fit float16"));
  EXPECT_TRUE(
      mentions(skipped("Compare", ",compare_op,mode", R"("[8], [8]",fp32,,[1],uint8,lt,bit)"),
               "packed into bits"));
  EXPECT_TRUE(
      mentions(skipped("Abs", ",enable", "[4],fp32,,[4],fp32,FALSE"), "switches this row off"));
  EXPECT_TRUE(mentions(skipped("Uniform", ",rounds", "[1],fp32,,[9],fp32,7"), "10 rounds"));
  EXPECT_TRUE(mentions(skipped("Shuffle", "", "[4],fp32,,[4],fp32"), "no counterpart"));
}

TEST(Pypto, TakesTablesAsTheyAreSavedAndKeepsRepeatedNames) {
  const Suite suite = load_text(
      "\xEF\xBB\xBF"
      "Our abs "
      "cases\r\n\r\nOutput_DType;output_shape;input_dtype;INPUT_SHAPE;case_name;tile_shape\r\n"
      "fp32;[2, 3];fp32;[2, 3];a\n;;;\nfp32;[2, 3];fp32;[2, 3];a\r\nfp32;[2, 3];fp32;[2, x];b[\n",
      "Abs.csv");
  ASSERT_EQ(suite.cases.size(), 2);
  EXPECT_EQ(suite.cases[1].name, "abs/float32/2x3/a/2");
  ASSERT_EQ(suite.errors.size(), 1);
  EXPECT_TRUE(mentions(suite.errors[0], "Abs.csv:7: input_shape: "));
}

TEST(MluOps, SkippedCasesThatDifferOnlyInUnknownFieldsStayApart) {
  const auto name = [](const char* dim) {
    return only_case(load_text(fmt::format(R"(op_name: "roi" roi_param {{ dim: {} }})", dim),
                               "a.prototxt"))
        .name;
  };
  EXPECT_NE(name("1"), name("2"));
}

}  // namespace
}  // namespace optest::testing
