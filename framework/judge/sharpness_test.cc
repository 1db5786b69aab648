// For every operator and type: the rounded reference passes, and no longer does once any one
// element lies just past its limit.

#include <cmath>
#include <random>
#include <set>

#include "optest/op/registry.h"
#include "optest/suite/inputs.h"
#include "optest/suite/loader.h"
#include "optest/tensor/rounding.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

using Doubles = std::array<double, 1>;

// The nearest number of the type that is further from `worst.expected` than its limit.
double just_past(const Element& worst, DType dtype, bool above) {
  const double beyond = worst.limit * (1 + 1e-9) + ulp_at(worst.expected, format_of(dtype)) / 1024;
  return round_to(dtype, worst.expected + (above ? beyond : -beyond),
                  above ? Rounding::kCeil : Rounding::kFloor);
}

// Spoils one element. False for one near the edges of the type, where other rules apply.
bool push_past_limit(const Call& call, const Tensor& output, const Dims& index, bool above) {
  const Tensor element = output.window({index, Dims(index.size(), 1)});
  const DType dtype = output.dtype();
  if (!is_float(dtype) || dtype == DType::kFloat64) {
    std::array<int64_t, 1> bits{};
    element.reinterpret(bits_type(dtype)).read(0, bits);
    bits[0] ^= 1;
    element.reinterpret(bits_type(dtype)).write(0, bits);
    return true;
  }
  Doubles value{};
  element.read(0, value);
  if (std::isnan(value[0]) || std::abs(value[0]) <= 1e-3 || std::abs(value[0]) >= 1e3) return false;
  // The verdict on a wild value tells the element's reference and its limit.
  element.write(0, Doubles{above ? 6e4 : -6e4});
  const std::optional<Element> worst = judge(call, output, {}).worst;
  if (!worst) return false;
  value[0] = just_past(*worst, dtype, above);
  if (value[0] == round_to(dtype, worst->expected)) {  // correctly rounded: it is the one answer
    value[0] = just_past({.expected = value[0]}, dtype, above);
  }
  element.write(0, value);
  return true;
}

// Whether the reference admits another value for an element, such as the other side of a tie.
class OtherAnswers : public ReferenceSink {
 public:
  static bool exist(const Call& call, const Dims& index) {
    OtherAnswers sink;
    sink.index_ = index;
    const Contract contract;
    const Reference reference = reference_of(call, contract);
    for (int64_t part = 0; part < reference.parts; ++part) reference.evaluate(part, sink);
    return sink.found_;
  }

  void enter(const Region& region) override { region_ = region; }
  void expect(const Expected& block) override {
    for (int64_t i = 0; block.second_look && i < std::ssize(block.values); ++i) {
      if (region_.index_at(block.first + i) != index_) continue;
      for (const Alternative& other : block.second_look(i, block.values[i])) {
        found_ |= other.value != block.values[i];
      }
    }
  }
  void expect_integers(int64_t /*first*/, std::span<const int64_t> /*values*/) override {}

 private:
  Dims index_;
  Region region_;
  bool found_ = false;
};

TEST(Sharpness, OneElementPastItsLimitFailsAnOutputThatPassed) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  std::set<const Operator*> pushed;
  for (Case test : load_suite({"cases/goldens", "cases/every_type.textproto"}).cases) {
    SCOPED_TRACE(test.name);
    for (CaseInput& input : test.inputs) input.stored = {};  // the same call, on ordinary data
    Call call{checked_signature(test)};
    call.inputs = make_inputs(test, call.signature, random());
    const Tensor right = rounded_reference(call);
    const Verdict clean = judge(call, right, {});
    ASSERT_TRUE(clean.passed()) << clean.explanation();
    const Dims judged = valid_box(call.signature).shape;
    if (element_count(judged) == 0) continue;

    for (const bool above : {false, true}) {
      const Tensor output = right.clone();
      const Dims index = unravel(static_cast<int64_t>(random() % element_count(judged)), judged);
      if (!push_past_limit(call, output, index, above)) continue;
      const Verdict verdict = judge(call, output, {});
      if (verdict.passed() && OtherAnswers::exist(call, index)) continue;
      EXPECT_FALSE(verdict.passed()) << "at " << list_text(index);
      EXPECT_EQ(verdict.counts.wrong, 1);
      EXPECT_EQ(verdict.first_wrong, index);
      pushed.insert(test.op);
    }
  }
  for (const Operator* op : Registry::global().all()) EXPECT_TRUE(pushed.contains(op)) << op->name;
}

}  // namespace
}  // namespace optest::testing
