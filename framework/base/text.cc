#include "optest/base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "optest/base/error.h"
#include "optest/base/quoting.h"

namespace optest {
namespace {

template <class Number, class... Base>
Number parse_number(std::string_view text, std::string_view expected, Base... base) {
  std::string_view digits = trim(text);
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base...);
  if (error == std::errc::result_out_of_range) throw Error("'{}' is out of range", text);
  if (error != std::errc{} || end != digits.end()) throw Error("'{}' is not {}", text, expected);
  return value;
}

// Swapped neighbours count as one edit, as that is the commonest typing slip.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, replaced});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

std::string indented(std::string_view text, std::string_view margin) {
  std::string lines;
  for (const char c : "\n" + std::string(trim(text))) {
    lines += c;
    if (c == '\n') lines += margin;
  }
  return lines;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::vector<std::string> split(std::string_view text, char separator) {
  constexpr size_t kMaxParts = 4'000'000;
  std::vector<std::string> parts;
  if (trim(text).empty()) return parts;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') --depth;
    if (c == separator && depth == 0) {
      if (parts.size() + 1 >= kMaxParts) {
        throw Error("a list has more than the limit of {} entries", kMaxParts);
      }
      parts.emplace_back(trim(text.substr(start, i - start)));
      start = i + 1;
    }
  }
  parts.emplace_back(trim(text.substr(start)));
  return parts;
}

int64_t parse_int(std::string_view text) { return parse_number<int64_t>(text, "an integer"); }

uint64_t parse_uint(std::string_view text) {
  const std::string_view digits = trim(text);
  if (digits.starts_with("0x")) return parse_number<uint64_t>(digits.substr(2), "hexadecimal", 16);
  return parse_number<uint64_t>(digits, "an unsigned integer");
}

double parse_double(std::string_view text) { return parse_number<double>(text, "a number"); }

bool parse_bool(std::string_view text) {
  const std::string word = lowercase(trim(text));
  if (word == "true" || word == "1") return true;
  if (word == "false" || word == "0") return false;
  throw Error("'{}' is neither true nor false", text);
}

std::string unknown_name(std::string_view what, std::string_view name,
                         const std::vector<std::string>& known) {
  const std::string typed = lowercase(name.substr(0, 100));
  const std::string* nearest = nullptr;
  size_t least = typed.size() / 3 + 2;
  for (const std::string& candidate : known) {
    const size_t distance = edit_distance(typed, lowercase(candidate));
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  const std::string problem = fmt::format("unknown {} '{}'", what, shortened(name, 200));
  if (nearest != nullptr) return fmt::format("{}; did you mean '{}'?", problem, *nearest);
  if (known.empty()) return problem + "; there are none";
  return fmt::format("{}; choose from {}", problem, shortened(join(known, ", "), 2000));
}

bool glob_matches(std::string_view pattern, std::string_view text) {
  // Not fnmatch: names hold brackets and backslashes, which must match themselves.
  size_t p = 0;
  size_t star = std::string_view::npos;
  size_t resume = 0;
  for (size_t t = 0; t < text.size();) {
    if (p < pattern.size() && pattern[p] == '*') {
      star = p++;
      resume = t;
    } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p] == text[t])) {
      ++p;
      ++t;
    } else if (star != std::string_view::npos) {
      p = star + 1;
      t = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

uint64_t stable_hash(std::string_view text) {
  uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  return hash;
}

}  // namespace optest
