// Files as spreadsheets, scripts and editors save them, and as they lie in people's folders.

#include "optest/config/contract_file.h"
#include "optest/suite/loader.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

// Each case's name, and then the errors without their folder, a line each.
std::string outcome(const Suite& suite) {
  std::vector<std::string> lines;
  lines.reserve(suite.cases.size());
  for (const Case& test : suite.cases) {
    lines.push_back(test.skip_reason.empty() ? test.name : "skips: " + test.skip_reason);
  }
  for (const std::string& error : suite.errors) {
    lines.push_back(error.substr(error.rfind('/', error.find(':')) + 1));
  }
  return join(lines, "\n");
}

std::string table(const std::string& text, const std::string& name = "Adds.csv") {
  return outcome(load_text(text, name));
}

std::string utf16(const std::string& ascii, bool big_endian) {
  std::string text = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : ascii) text += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return text;
}

// The scalar and the range of a row of Adds, as they end up in its name.
std::string numbers(char separator, const std::string& scalar,
                    const std::string& range = "[1, 2]") {
  const std::string read = table(fmt::format(
      "input_shape{0}input_dtype{0}output_shape{0}output_dtype{0}input_datarange{0}scalar\n"
      "[4]{0}fp32{0}[4]{0}fp32{0}{1}{0}{2}\n",
      separator, range, scalar));
  const std::string_view start = "add/float32/4,scalar/";
  return read.starts_with(start) ? read.substr(start.size(), read.rfind('/') - start.size()) : read;
}

TEST(SavedTables, DecimalCommasAreReadUnlessTheyAreAmbiguous) {
  EXPECT_EQ(numbers(';', "2,5"), "uniform(1,2),values(2.5)");
  EXPECT_EQ(numbers(';', "1,250"), "uniform(1,2),values(1.25)");
  EXPECT_EQ(numbers(';', "-2,50E+01"), "uniform(1,2),values(-25)");
  EXPECT_EQ(numbers(',', "\"2,5\""), "uniform(1,2),values(2.5)");
  EXPECT_EQ(numbers('\t', "0,125"), "uniform(1,2),values(0.125)");
  EXPECT_EQ(numbers(';', "3", "[-0,5; 2,25]"), "uniform(-0.5,2.25),values(3)");
  EXPECT_EQ(numbers(';', "3", "[-0,5, 2]"), "uniform(-0.5,2),values(3)");
  EXPECT_EQ(numbers(';', "3", "[0,5]"), "uniform(0,5),values(3)");
  EXPECT_TRUE(mentions(numbers('\t', "1,250"), ":2: scalar: the comma of '1,250' may mark"));
  EXPECT_TRUE(mentions(numbers(';', "3", "[0,5,7]"), "input_datarange: '[0,5,7]' is not a range"));
  EXPECT_TRUE(mentions(numbers(';', "3", "[0, 5, 7]"), "is not a range"));
  EXPECT_TRUE(mentions(numbers(';', "1.000,5"), "scalar: '1.000,5' is not a number"));
  EXPECT_TRUE(mentions(numbers(',', "2,5"), "'2,5' runs past the last column"));
  EXPECT_EQ(numbers(',', ""), "Adds.csv:2: scalar: is missing");
}

const std::string kHeader =
    "Case Name,Input Shape,input-dtype,OutputShape,OUTPUT_DTYPE,dims,Keep Dim\n";
const std::string kRow = "a,\"[2, 3]\",fp32,\"[1, 3]\",fp32,0,TRUE\n";
const std::string kSum = "sum/float32/2x3/axis=0/keepdims=true/a";

TEST(SavedTables, HeadingsAreReadInAnySpelling) {
  EXPECT_EQ(table(kHeader + kRow, "Sum (copy 2).CSV"), kSum);
  const std::string tabbed =
      "case_name\tinput_shape\tinput_dtype\toutput_shape\toutput_dtype\tdims\tkeep_dim\r\n"
      "a\t[2, 3]\tfp32\t[1, 3]\tfp32\t0\ttrue\r\n";
  EXPECT_EQ(table(tabbed, "Sum.tsv"), kSum);
  EXPECT_EQ(table(utf16(tabbed, false), "Sum.txt"), kSum);
  EXPECT_EQ(table(utf16(kHeader + kRow, true), "Sum.csv"), kSum);
  EXPECT_TRUE(mentions(table("dims," + kHeader + "1," + kRow, "Sum.csv"),
                       "dims: two columns have this name, one with '1' and one with '0'"));
}

TEST(SavedTables, WholeNumbersMayHaveAPoint) {
  EXPECT_EQ(table(kHeader + "a,\"[2, 3]\",fp32,\"[1, 3]\",fp32,0.0,1.0\n", "Sum.csv"), kSum);
  EXPECT_EQ(table("input_shape,input_dtype,output_shape,output_dtype,base\n"
                  "[4],fp32,[4],fp32,10.0\n",
                  "Log.csv"),
            "log10/float32/4/Log");
}

TEST(SavedTables, RemarksAreNoCasesButBrokenRowsAreErrors) {
  EXPECT_EQ(
      table("```csv\nsep=,\n" + kHeader + ",,,,,-,[s]\n" + kRow + "Total,,,,,3\n```\n", "Sum.csv"),
      kSum);
  EXPECT_EQ(table(kHeader + kRow + "\n" + kHeader + kRow, "Sum.csv"), kSum + "\n" + kSum + "/2");
  EXPECT_EQ(table(kHeader + "b;[2];fp32;[1];fp32;0\n", "Sum.csv"),
            "Sum.csv:2: input_shape: is missing");
  EXPECT_EQ(table(kHeader + "b,,fp32\n", "Other.csv"), "Other.csv:2: input_shape: is missing");
  EXPECT_EQ(table(kHeader + "b,[2],fp32.\n", "Sum.csv"),
            "Sum.csv:2: input_dtype: 'fp32.' is not the name of a type");
}

TEST(SavedJson, IsReadAsPythonAndProtobufWriteIt) {
  const Suite suite = load_text(R"({"formatVersion": "1", "Case": [{"OP": "abs", "name": "NaN",
      "cores": 2.0, "tag": " a ", "input": {"values": [NaN, -Infinity, "1.5", -0.0,], "offset": "3"},},]})",
                                "a.json");
  ASSERT_EQ(outcome(suite), "abs/float32/4/values(nan,-inf,1.5,-0)/dense+3/cores=2/NaN");
  EXPECT_EQ(suite.cases[0].tags, std::vector<std::string>{"a"});
  const auto input = [](const std::string& fields) {
    return table(R"({"case": {"op": "abs", "shape": "2", "input": {)" + fields + "}}}", "a.json");
  };
  EXPECT_EQ(input(R"("values": [null, 1, 2])"), "a.json:1: values: a list can't hold null");
  EXPECT_TRUE(mentions(input(R"("offset": "010")"), "offset: Expected integer"));
  EXPECT_TRUE(mentions(input(R"("offset": "1 offset: 2")"), "offset: Expected integer"));
  EXPECT_TRUE(mentions(input(R"("offset": 1.5)"), "offset: Expected integer"));
}

TEST(SavedText, TakesAnyLetterCaseAndNamesWhatWasPasted) {
  const auto text = [](const std::string& fields) {
    return table("Case {\tOP: \"Abs\"\tShape: \"2\" " + fields + " }", "a.textproto");
  };
  EXPECT_EQ(text(""), "abs/float32/2");
  EXPECT_TRUE(mentions(text("name:\u00A0\"a\""), "name: a no-break space stands here"));
  EXPECT_TRUE(mentions(text("name: “a”"), "name: '“' is not ASCII"));
  EXPECT_TRUE(mentions(text("thresholds { diff1: 0,5 }"), "diff1: a number takes a decimal point"));
  EXPECT_EQ(table("Our cases\ncase { op: \"abs\" shape: \"2\" }", "a.textproto").substr(0, 28),
            "abs/float32/2\na.textproto:1:");
}

TEST(SavedContracts, AreReadLikeCaseFilesButNeverEmpty) {
  const Scratch scratch;
  const auto ulps = [&](const std::string& name, const std::string& text) {
    return load_contract(scratch.write(name, text)).limits.at(0).ulps;
  };
  EXPECT_EQ(ulps("a.textproto", utf16("Limit {\r\n\tULPS: 4.5 reason: \"r\" }\r\n", false)), 4.5);
  EXPECT_EQ(ulps("a.json", "\xEF\xBB\xBF{\"limit\": [{\"ulps\": \"4.5\", \"reason\": \"r\"},]}"),
            4.5);
  EXPECT_TRUE(mentions(thrown_by([&] { ulps("a.textproto", "\n"); }), "a.textproto: is empty"));
}

TEST(Folders, MayHoldOurOtherFilesBesideTheCases) {
  const Scratch scratch;
  const std::map<std::string, std::pair<std::string, std::string>> others = {
      {"contract.textproto", {R"(known_failure { case: "a" reason: "r" })", "a contract"}},
      {"contract.json", {R"({"name": "ours", "preset": "ieee"})", "a contract"}},
      {"chip.textproto", {R"(base: "mini" ub_kib: 16)", "a chip"}},
      {"baseline.textproto",
       {"format_version: 9 run { seed: 1 } cases { name: \"a\" }", "a report"}},
      {"report.csv", {"name,status,op\na,PASSED,abs\n", "a report"}},
      {"out/manifest.json", {R"({"format_version":1,"seed":0,"cases":[[null]]})", "the manifest"}},
      {"trace.json", {R"({"displayTimeUnit":"ns","traceEvents":[]})", "a trace"}}};
  for (const auto& [name, file] : others) {
    EXPECT_TRUE(mentions(outcome(load_suite({scratch.write(name, file.first)})),
                         "is no case file, but " + file.second));
  }
  scratch.write(".ipynb_checkpoints/a.textproto", "junk");
  scratch.write("~$Abs.csv", "junk");
  EXPECT_TRUE(mentions(outcome(load_suite({scratch / ""})), "holds no case file"));

  scratch.write("a.textproto", R"(case { op: "abs" shape: "2" })");
  EXPECT_EQ(outcome(load_suite({scratch / ""})), "abs/float32/2");
  // What is nothing else is never passed over.
  scratch.write("b.textproto", R"(cases { op: "abs" shape: "3" })");
  EXPECT_EQ(outcome(load_suite({scratch / ""})),
            "abs/float32/2\nb.textproto:1: unknown field 'cases'; did you mean 'case'?");
  EXPECT_EQ(table("PK", "Abs.xlsx"), "Abs.xlsx: is a spreadsheet; save it as CSV");
}

}  // namespace
}  // namespace optest::testing
