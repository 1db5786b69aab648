#include "optest/suite/importers/pypto_cells.h"

#include <algorithm>
#include <limits>

#include "optest/base/text.h"
#include "optest/io/text/tokens.h"

namespace optest {
namespace {

bool is_whole_number(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// Whether the comma between these may be a thousands separator: in 1,000, but not 0,125 or 1,25.
bool may_be_grouped(std::string_view before, std::string_view after) {
  if (before.starts_with('-') || before.starts_with('+')) before.remove_prefix(1);
  return is_whole_number(before) && before.size() <= 3 && before[0] != '0' && after.size() == 3 &&
         is_whole_number(after);
}

std::string_view without_brackets(std::string_view text) {
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  return bracketed ? trim(text.substr(1, text.size() - 2)) : text;
}

std::vector<std::string> require_entries(std::vector<std::string> entries, std::string_view text) {
  if (entries.empty()) throw Error("'{}' has no entries", text);
  return entries;
}

}  // namespace

PyptoCells::PyptoCells(const std::vector<std::string>& columns,
                       const std::vector<std::string>& cells, char separator)
    : separator_(separator) {
  const size_t count = std::min(columns.size(), cells.size());
  for (size_t i = 0; i < count; ++i) {
    if (!cells[i].empty()) cells_.emplace(columns[i], cells[i]);
  }
  if (separator == ',' && cells.size() > count && is_whole_number(cells[count - 1]) &&
      is_whole_number(cells[count])) {
    throw Error("'{},{}' runs past the last column; put it in quotes", cells[count - 1],
                cells[count]);
  }
}

bool PyptoCells::has(std::string_view column) const { return cells_.contains(loose_name(column)); }

const std::string& PyptoCells::text(std::string_view column) const {
  const auto [first, last] = cells_.equal_range(loose_name(column));
  if (first == last) throw Error("{}: is missing", column);
  for (auto other = first; other != last; ++other) {
    if (other->second == first->second) continue;
    throw Error("{}: two columns have this name, one with '{}' and one with '{}'", column,
                first->second, other->second);
  }
  return first->second;
}

// pandas saves the integers of a column that has blanks as 3.0.
std::string PyptoCells::without_zero_fraction(const std::string& cell) {
  const size_t point = cell.find('.');
  const bool whole = point != std::string::npos && is_whole_number(cell.substr(0, point)) &&
                     point + 1 < cell.size() &&
                     cell.find_first_not_of('0', point + 1) == std::string::npos;
  return whole ? cell.substr(0, point) : cell;
}

Number PyptoCells::number(std::string_view text) const {
  constexpr double kGreatest = std::numeric_limits<float>::max();
  std::string word = lowercase(trim(text));
  if (word == "max" || word == "min") return word == "max" ? kGreatest : -kGreatest;
  const size_t comma = word.find(',');
  if (comma == std::string::npos || !is_whole_number(word.substr(0, comma)) ||
      word.find_first_of(",. ", comma + 1) != std::string::npos) {
    return Number::parse(text);
  }
  // Spreadsheets save with semicolons just where the comma is the decimal mark.
  if (separator_ != ';' && may_be_grouped(word.substr(0, comma), word.substr(comma + 1))) {
    throw Error("the comma of '{}' may mark decimals or thousands; use a point or leave it out",
                text);
  }
  word[comma] = '.';
  return Number::parse(word);
}

std::vector<Number> PyptoCells::bounds(std::string_view text) const {
  std::string inside(without_brackets(text));
  // Beside decimal commas, the ends are parted by a semicolon, or by a comma and a space.
  const size_t spaced = inside.find(", ");
  if (inside.find(';') == std::string::npos && spaced != std::string::npos) inside[spaced] = ';';
  const std::vector<std::string> ends =
      split(inside, inside.find(';') != std::string::npos ? ';' : ',');
  if (ends.size() != 2 || ends[1].find(", ") != std::string::npos) {
    throw Error("'{}' is not a range such as [-1.5, 2] or [-1,5; 2]", text);
  }
  return {number(ends[0]), number(ends[1])};
}

std::vector<std::string> bracketed_entries(std::string_view text) {
  std::vector<std::string> entries = split(text, ',');
  const bool nested = entries.size() == 1 && without_brackets(text).starts_with('[');
  return require_entries(nested ? split(without_brackets(text), ',') : entries, text);
}

std::vector<std::string> plain_entries(std::string_view text) {
  return require_entries(split(without_brackets(text), ','), text);
}

}  // namespace optest
