#include "optest/check/generate/sweep.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "optest/suite/inputs.h"

namespace optest {
namespace {

struct Stretch {
  DType dtype;
  uint64_t first;
  int64_t count;

  static Stretch of(const Case& test) {
    const CaseInput& input = test.inputs.front();
    const TensorSpec spec = input.spec.value_or(TensorSpec{});
    return {spec.dtype,
            static_cast<uint64_t>(input.pattern.value_or(Pattern{}).arguments.front().bits()),
            spec.size()};
  }

  double value_at(int64_t index) const {
    const Tensor element = Tensor::empty(dtype, {});
    const uint64_t bits = first + index;
    std::memcpy(element.data(), &bits, size_of(dtype));
    return element.to_doubles().front();
  }
  std::string input_text(int64_t index) const {
    return fmt::format("{:.9g} (0x{:0{}x})", value_at(index), first + index, bits_of(dtype) / 4);
  }
};

// A binade of a float type, or up to half of an integer type.
int64_t patterns_per_case(DType dtype) {
  if (!is_float(dtype)) return int64_t{1} << std::min(bits_of(dtype) - 1, 23);
  const NumberFormat& format = format_of(dtype);
  // hifloat8's binades differ in length; two patterns never span more than two of them.
  return format.tapered ? 2 : int64_t{1} << format.fraction_bits;
}

struct Row {
  const pb::CaseResult* result;
  Stretch stretch;

  const pb::Accuracy& accuracy() const { return result->accuracy(); }
  double share() const { return accuracy().metrics().limit_used(); }
  // Such a row says no more than its neighbours of the same kind do.
  bool is_quiet() const {
    return result->status() != pb::FAILED && accuracy().metrics().max_ulp() < 0.005;
  }
  std::string worst_input() const {
    return accuracy().worst().index().empty() ? ""
                                              : stretch.input_text(accuracy().worst().index(0));
  }
};

std::string row_text(const Row& first, const Row& last) {
  const double end = last.stretch.value_at(last.stretch.count - 1);
  const std::string range = fmt::format("{:.4g} to {}", first.stretch.value_at(0),
                                        std::isnan(end) ? "NaN" : fmt::format("{:.4g}", end));
  const pb::CaseResult& result = *first.result;
  if (result.status() == pb::SKIPPED || !result.has_accuracy()) {
    return fmt::format("{} {:<26} {}", result.status() == pb::SKIPPED ? "SKIP" : "FAIL", range,
                       first_line(result.message()));
  }
  if (first.is_quiet()) return fmt::format("PASS {:<26} {:>9}", range, "0.00");
  const double ulps = first.accuracy().metrics().max_ulp();
  return fmt::format("{} {:<26} {:>9} {:>9} {:>9}  {}",
                     result.status() == pb::PASSED ? "PASS" : "FAIL", range,
                     ulps < 1e5 ? fmt::format("{:.2f}", ulps) : fmt::format("{:.2e}", ulps),
                     first.share() < 100 ? fmt::format("{:.0f}%", 100 * first.share()) : "over",
                     first.accuracy().wrong(), first.worst_input());
}

}  // namespace

std::vector<Case> sweep_cases(const Operator& op, DType dtype, const AttributeTexts& attributes) {
  if (!op.traits.elementwise || op.required_inputs() != 1) {
    throw Error("sweep takes a unary elementwise operator, and not {}; check takes any",
                op.signature_text());
  }
  const int64_t bits = bits_of(dtype);
  if (bits > 32 || dtype == DType::kBool) {
    throw Error("sweep takes floats and integers of up to 32 bits, and not {}", name_of(dtype));
  }
  const int64_t count = patterns_per_case(dtype);
  std::vector<Case> cases;
  for (int64_t first = 0; first < int64_t{1} << bits; first += count) {
    // Inputs without a result, such as NaN for a cast to an integer, skip their binade.
    Case test{.op = &op, .attributes = attributes, .imported = true, .explain = false};
    test.inputs = {
        {.spec = TensorSpec{dtype, {count}}, .pattern = Pattern{Pattern::Kind::kEvery, {first}}}};
    name_case(test);
    cases.push_back(std::move(test));
  }
  checked_signature(cases.front());
  return cases;
}

std::string sweep_table(const std::vector<Case>& cases, const pb::Report& report) {
  std::map<std::string_view, const Case*> by_name;
  for (const Case& test : cases) by_name[test.name] = &test;
  std::vector<Row> rows;
  int64_t patterns = 0;
  for (const pb::CaseResult& result : report.cases()) {
    rows.push_back({&result, Stretch::of(*by_name.at(result.name()))});
    patterns += result.accuracy().judged();
  }
  std::string text = fmt::format("     {:<26} {:>9} {:>9} {:>9}  {}\n", "binade", "max ULP",
                                 "of limit", "wrong", "worst input");
  for (size_t first = 0, last = 0; first < rows.size(); first = ++last) {
    const auto continues = [&](const Row& next) {
      return next.is_quiet() && next.result->status() == rows[first].result->status() &&
             next.stretch.first == rows[last].stretch.first + next.stretch.count &&
             std::signbit(next.stretch.value_at(0)) ==
                 std::signbit(rows[first].stretch.value_at(0));
    };
    while (rows[first].is_quiet() && last + 1 < rows.size() && continues(rows[last + 1])) ++last;
    text += row_text(rows[first], rows[last]) + "\n";
  }
  std::erase_if(rows, [](const Row& row) { return row.share() == 0; });
  std::ranges::sort(rows, {},
                    [](const Row& row) { return std::pair(-row.share(), row.stretch.first); });
  if (!rows.empty()) text += "worst inputs:\n";
  for (size_t i = 0; i < std::min<size_t>(rows.size(), 5); ++i) {
    const pb::Element& worst = rows[i].accuracy().worst();
    text += fmt::format("  {}: got {}, expected {}\n", rows[i].worst_input(), worst.got_text(),
                        worst.expected_text());
  }
  return text + fmt::format("{} bit patterns were judged", patterns);
}

}  // namespace optest
