#include "optest/diagnose/diagnose.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "optest/judge/judge.h"
#include "optest/tensor/rounding.h"
#include "optest/testing/testing.h"

namespace optest {
namespace {

using Spoil = std::function<double(int64_t at, double x, const std::vector<double>& right)>;

// The first finding's cause and summary, for the right output spoiled in some way.
std::string cause_of(const std::string& fields, const Spoil& spoil) {
  const Call call = testing::draw_call(fields);
  const Tensor exact = Tensor::empty(DType::kFloat64, call.output().shape);
  write_reference(call.signature.op->reference(call, {}), exact);
  const std::vector<double> right = exact.to_doubles();
  const std::vector<double> x = call.inputs[0].to_doubles();
  std::vector<double> wrong(right.size());
  for (int64_t at = 0; at < std::ssize(right); ++at) wrong[at] = spoil(at, x[at], right);
  const Tensor output = Tensor::from(call.output().dtype, call.output().shape, wrong);
  const Findings findings = diagnose(call, output, {}, judge(call, output, {})).findings;
  return findings.empty() ? ""
                          : std::string(name_of(findings[0].symptom)) + ": " + findings[0].summary;
}

const std::string kExp = R"(op: "exp" shape: "41x173")";

TEST(Diagnosis, NamesWhereTheErrorsAre) {
  EXPECT_EQ(cause_of(kExp, [](int64_t at, double, auto& r) { return at % 173 >= 160 ? 0 : r[at]; }),
            "last_tile: only in the last tile");
  EXPECT_EQ(
      cause_of(kExp, [](int64_t at, double, auto& r) { return at / 256 % 8 == 3 ? 0 : r[at]; }),
      "one_core: only on one core or lane of 8");
  EXPECT_EQ(
      cause_of(kExp, [](int64_t at, double, auto& r) { return at % 173 % 32 == 31 ? 0 : r[at]; }),
      "tile_edge: only at the end of each tile of 32");
}

TEST(Diagnosis, SeeksALostTermOnlyAlongAReducedAxis) {
  // The variance of a row of ones is 0 too.
  const auto last_is_zero = [](int64_t at, double, auto& r) { return at == 4 ? 0 : r[at]; };
  EXPECT_FALSE(cause_of(R"(op: "var" shape: "5x173")", last_is_zero).starts_with("lost_term"));

  const auto less_one = [](int64_t at, double, auto& r) { return r[at] - 1; };
  const std::string sum = R"x(op: "sum" shape: "41x173" data: "normal put(1, :, 172)" )x";
  for (const char* axis : {"attr: 'axis=1'", "attr: 'axis=-1'"}) {
    EXPECT_EQ(cause_of(sum + axis, less_one), "lost_term: the last term is lost");
  }
}

TEST(Diagnosis, NamesHowTheValuesDiffer) {
  EXPECT_EQ(cause_of(kExp, [](int64_t at, double, auto& r) { return r[at] * 1.25; }),
            "factor: off by a constant factor of 1.25");
  EXPECT_EQ(cause_of(kExp, [](int64_t at, double, auto& r) { return r[(at + 3) % r.size()]; }),
            "displaced: the data is displaced by 3 elements");
  EXPECT_EQ(cause_of(kExp, [](int64_t at, double, auto& r) { return r[at % 41 * 173 + at / 41]; }),
            "transposed: the data is transposed");
  EXPECT_TRUE(cause_of(kExp, [](int64_t at, double, auto& r) {
                return round_to(DType::kBFloat16, r[at]);
              }).starts_with("precision: about 9 bits"));
  EXPECT_TRUE(
      cause_of(R"(op: "mul" dtype: "float16" shape: "4096")", [](int64_t at, double, auto& r) {
        return round_to(DType::kFloat16, r[at], Rounding::kTruncate);
      }).starts_with("rounding: rounded toward zero"));
}

TEST(Diagnosis, NamesTheInputs) {
  EXPECT_TRUE(cause_of(kExp, [](int64_t at, double x, auto& r) {
                return x > 4 && x < 5 ? 1 : r[at];
              }).starts_with("interval: only for inputs with x in [4.0"));
  EXPECT_EQ(cause_of(R"(op: "sqrt" shape: "999" data: "special")",
                     [](int64_t at, double x, auto& r) {
                       return x == 0 && std::signbit(x) ? NAN : r[at];
                     }),
            "zero: only with -0");
}

TEST(Diagnosis, SaysNothingOfScatteredErrors) {
  for (const uint64_t count : {1, 3, 20, 400}) {
    const Spoil scattered = [count](int64_t at, double, const std::vector<double>& r) {
      const uint64_t noise = stable_hash(std::to_string(at * 7919)) >> 8;
      return noise % r.size() < count ? r[at] * static_cast<double>(2 + noise % 11) : r[at];
    };
    EXPECT_EQ(cause_of(kExp, scattered), "") << count;
  }
}

}  // namespace
}  // namespace optest
