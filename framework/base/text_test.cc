#include "optest/base/text.h"

#include "optest/base/parallel.h"
#include "optest/base/quoting.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

TEST(Text, SuggestsTheNearestNameOrListsThemAll) {
  EXPECT_EQ(unknown_name("field", "shpae", {"dtype", "shape"}),
            "unknown field 'shpae'; did you mean 'shape'?");
  EXPECT_EQ(unknown_name("field", "zebra", {"op", "tag"}),
            "unknown field 'zebra'; choose from op, tag");
}

TEST(Text, SplitsOutsideBrackets) {
  EXPECT_EQ(split("uniform(1, 2), [3, 4] ,5", ','),
            (std::vector<std::string>{"uniform(1, 2)", "[3, 4]", "5"}));
  EXPECT_TRUE(split("  ", ',').empty());
}

TEST(Text, NumbersAreReadWholeOrNotAtAll) {
  EXPECT_EQ(parse_double("3.40E+38"), 3.4e38);
  EXPECT_EQ(parse_uint("0xffffffffffffffff"), UINT64_MAX);
  EXPECT_THROW(parse_int("12x"), Error);
  EXPECT_THROW(parse_int("+-1"), Error);
  EXPECT_THROW(parse_uint("-1"), Error);
  EXPECT_THROW(parse_int("9223372036854775808"), Error);
}

TEST(Text, GlobsSpanSlashesAndTakeBracketsLiterally) {
  EXPECT_TRUE(glob_matches("add/*/3?", "add/float32/dense/33"));
  EXPECT_TRUE(glob_matches("a[1]*", "a[1]"));
  EXPECT_FALSE(glob_matches("add", "add/float32"));
}

TEST(Text, UsersTextStaysText) {
  EXPECT_EQ(shell_quote("it's $HOME"), R"('it'\''s $HOME')");
  EXPECT_EQ(double_quote("é \"a\\b\"\n"), R"("é \"a\\b\"\n")");
  EXPECT_EQ(shortened("0123456789", 4), "01 ... 89");
  EXPECT_EQ(printable("\x1B[2J é\xFF\n"), "\\x1b[2J é\\xff\n");
}

TEST(Text, TheHashOfNamesAndSeedsIsFixed) { EXPECT_EQ(stable_hash("a"), 0xAF63DC4C8601EC8C); }

TEST(Parallel, RethrowsTheFailureOfTheLowestIndex) {
  EXPECT_EQ(thrown_by([] {
              parallel_for(100, [](int64_t i) {
                if (i >= 7) throw Error("{}", i);
              });
            }),
            "7");
}

}  // namespace
}  // namespace optest::testing
