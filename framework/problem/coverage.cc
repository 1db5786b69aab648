// What ProblemSuite says of a finished run.

#include <algorithm>
#include <numeric>
#include <set>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/problem/problem_suite.h"

namespace optest {
namespace {

using Texts = std::set<std::string>;

std::string listed(const Texts& texts) {
  constexpr size_t kMost = 8;
  std::vector<std::string> shown(texts.begin(), texts.end());
  if (shown.size() <= kMost) return join(shown, ", ");
  shown.resize(kMost - 1);
  return fmt::format("{} and {} more", join(shown, ", "), texts.size() - shown.size());
}

std::string range_text(const SizeSpec& size, const Texts& values) {
  if (!size.is_free() || values.size() == 1) return size.name + " " + listed(values);
  std::set<int64_t> numbers;
  for (const std::string& value : values) numbers.insert(parse_int(value));
  const int64_t step = std::reduce(numbers.begin(), numbers.end(), int64_t{0},
                                   [](int64_t a, int64_t b) { return std::gcd(a, b); });
  return fmt::format("{} {} to {} ({} values{})", size.name, *numbers.begin(), *numbers.rbegin(),
                     numbers.size(), step > 1 ? fmt::format(", multiples of {}", step) : "");
}

struct Coverage {
  std::map<std::string, Texts> sizes;
  Texts patterns;
  Texts draws;
  Texts layouts;
  Texts laid_out;
  size_t cases = 0;
  size_t with_unjudged = 0;

  void add(const CallRecipe& recipe, const pb::CaseResult& result) {
    ++cases;
    with_unjudged += result.accuracy().unjudged() > 0 ? 1 : 0;
    for (const auto& [name, value] : recipe.sizes) sizes[name].insert(value);
    for (const auto& [name, pattern] : recipe.data) {
      draws.insert(name);
      patterns.insert(pattern);
    }
    for (const auto& [name, layout] : recipe.layouts) {
      laid_out.insert(name);
      layouts.insert(layout);
    }
  }
};

// Notes that differ in their figures alone are one.
std::string without_digits(std::string text) {
  std::erase_if(text, [](char c) { return (c >= '0' && c <= '9') || c == '.' || c == '+'; });
  return text;
}

}  // namespace

std::vector<std::string> ProblemSuite::coverage_lines(const pb::Report& report) const {
  // Types that were covered alike share their lines.
  std::vector<std::pair<std::string, std::vector<std::string>>> blocks;
  std::map<DType, Coverage> by_type;
  for (const pb::CaseResult& result : report.cases()) {
    if (result.status() != pb::PASSED && result.status() != pb::FAILED) continue;
    const CallRecipe recipe = recipe_named(op_.name, result.name());
    by_type[recipe.dtype].add(recipe, result);
  }
  for (auto& [dtype, covered] : by_type) {
    std::vector<std::string> ranges;
    for (const SizeSpec& size : worker_->sizes(dtype)) {
      ranges.push_back(range_text(size, covered.sizes[size.name]));
    }
    std::string text = indented("sizes: " + (ranges.empty() ? "none to vary" : join(ranges, "; ")));
    text += indented(covered.draws.empty()
                         ? "data: only as `inputs` makes it; its draws with torch.randn, rand and "
                           "randint are what is varied"
                         : fmt::format("data: {} patterns, in {}", covered.patterns.size(),
                                       listed(covered.draws)));
    if (const Texts& dead = worker_->with_dead_elements(); !dead.empty()) {
      text += "; NaN in the unused elements of " + listed(dead);
    }
    text += indented(covered.layouts.empty()
                         ? "layouts: only as `inputs` returns them"
                         : fmt::format("layouts: {} kinds, of {}", covered.layouts.size(),
                                       listed(covered.laid_out)));
    auto block = std::ranges::find(blocks, text, [](const auto& each) { return each.first; });
    if (block == blocks.end()) block = blocks.insert(block, {text, {}});
    block->second.emplace_back(name_of(dtype));
  }
  std::vector<std::string> lines;
  lines.reserve(blocks.size() + by_type.size());
  for (const auto& [text, types] : blocks) {
    lines.push_back(printable(fmt::format("COVERED {} ({}){}", op_.name, join(types, ", "), text)));
  }
  for (const auto& [dtype, covered] : by_type) {
    if (covered.with_unjudged == 0) continue;
    lines.push_back(fmt::format(
        "NOTE in {} of {} {} cases some elements were not judged, as after an overflow in the "
        "reference",
        covered.with_unjudged, covered.cases, name_of(dtype)));
  }
  return lines;
}

std::vector<std::string> ProblemSuite::remarks(const pb::Report& report) const {
  std::vector<std::string> lines = coverage_lines(report);
  std::ranges::move(note_lines(report), std::back_inserter(lines));
  return lines;
}

std::vector<std::string> ProblemSuite::note_lines(const pb::Report& report) const {
  std::vector<std::string> lines;
  for (const std::string& note : worker_->outline().notes) lines.push_back("NOTE " + note);
  for (const std::string& note : notes_) lines.push_back("NOTE " + note);
  std::map<std::string, std::pair<std::string, size_t>> counted;
  for (const pb::CaseResult& result : report.cases()) {
    Texts seen;
    for (const std::string& note : result.notes()) {
      if (!seen.insert(without_digits(note)).second) continue;
      ++counted.try_emplace(without_digits(note), note, 0).first->second.second;
    }
  }
  for (const auto& [key, entry] : counted) {
    const auto& [note, count] = entry;
    lines.push_back(fmt::format("NOTE in {} case{}, {}", count, count == 1 ? "" : "s", note));
  }
  for (std::string& line : lines) line = printable(line);
  return lines;
}

}  // namespace optest
