// Reports that the first release wrote. tools/tests/compatibility_test.py has the other formats.

#include "optest/report/report_file.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

const Path kFolder = "tools/tests/data/version1";

TEST(Version1, ReportsAreReadInBothForms) {
  for (const char* name : {"report.pb", "report.textproto"}) {
    SCOPED_TRACE(name);
    const pb::Report report = read_report(kFolder / name);
    EXPECT_TRUE(report.complete());
    EXPECT_EQ(report.run().backend(), "npu:910b");
    EXPECT_EQ(report.run().contract(), "first");
    EXPECT_EQ(report.run().machine().threads(), 2);
    ASSERT_EQ(report.cases_size(), 17);
    const pb::CaseResult& sum = report.cases(0);
    EXPECT_EQ(sum.name(), "sum/float16/5x33/axis=0/keepdims=true/uniform(-2,-1)/lists");
    EXPECT_EQ(sum.status(), pb::PASSED);
    EXPECT_EQ(sum.source(), "cases.textproto:2");
    EXPECT_EQ(sum.tags(0), "nightly");
    EXPECT_EQ(sum.accuracy().metrics().diff3_2(), 0.00390625);
    EXPECT_EQ(sum.accuracy().judged(), 33);
    EXPECT_EQ(sum.modelled().cycles(), 1892);
    EXPECT_EQ(report.cases(13).status(), pb::SKIPPED);
    EXPECT_TRUE(mentions(report.cases(13).message(), "known failure: on purpose"));
  }
}

TEST(Version1, AReportMayGainFieldsButALaterVersionIsRefused) {
  const Scratch scratch;
  const std::string binary = read_bytes(kFolder / "report.pb");
  const std::string text = read_text(kFolder / "report.textproto");
  const auto read = [&](const std::string& name, const std::string& bytes) {
    return read_report(scratch.write(name, bytes)).cases_size();
  };
  EXPECT_EQ(read("a.pb", binary + "\xC0\x3E\x01"), 17);  // field 1000 is 1
  EXPECT_EQ(read("a.textproto", text + "novelty { a: 1 }"), 17);
  EXPECT_TRUE(mentions(thrown_by([&] { read("a.pb", binary + "\x08\x63"); }),
                       "a.pb: format version 99 is from a later release"));
  EXPECT_TRUE(
      mentions(thrown_by([&] { read("a.textproto", "format_version: 99" + text.substr(17)); }),
               "a.textproto: format version 99 is from a later release"));
}

}  // namespace
}  // namespace optest::testing
