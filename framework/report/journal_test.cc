#include "optest/report/journal.h"

#include "optest/report/report_file.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

constexpr int kResults = 5;

std::string journal_bytes() {
  const Scratch scratch;
  pb::Report head;
  head.set_format_version(kReportFormatVersion);
  Journal journal(scratch / "r.pb", head);
  for (int i = 0; i < kResults; ++i) {
    pb::CaseResult result;
    result.set_name(std::to_string(i));
    result.set_status(pb::PASSED);
    journal.append(result);
  }
  return read_bytes(journal_path(scratch / "r.pb"));
}

// How many results can be read, which must be the first ones; -1 for no journal at all.
int results_in(std::string_view bytes) {
  const std::optional<pb::Report> report = parse_journal(bytes);
  if (!report) return -1;
  EXPECT_FALSE(report->complete());
  for (int i = 0; i < report->cases_size(); ++i) {
    EXPECT_EQ(report->cases(i).name(), std::to_string(i));
  }
  return report->cases_size();
}

TEST(Journal, CutAnywhereItKeepsTheWholeResults) {
  const std::string bytes = journal_bytes();
  int found = -1;
  for (size_t size = 0; size <= bytes.size(); ++size) {
    const int now = results_in(bytes.substr(0, size));
    EXPECT_TRUE(now == found || now == found + 1) << size;
    found = now;
  }
  EXPECT_EQ(found, kResults);
}

TEST(Journal, AnyFlippedBitEndsItThere) {
  const std::string bytes = journal_bytes();
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string damaged = bytes;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    EXPECT_LT(results_in(damaged), kResults) << bit;
  }
}

TEST(Journal, ARunLeavesAnotherRunsJournalAlone) {
  const Scratch scratch;
  Journal first(scratch / "r.pb", {});
  Journal second(scratch / "r.pb", {});
  first.discard();
  EXPECT_TRUE(report_exists(scratch / "r.pb"));
  second.discard();
  EXPECT_FALSE(report_exists(scratch / "r.pb"));
}

}  // namespace
}  // namespace optest::testing
