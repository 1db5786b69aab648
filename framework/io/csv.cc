#include "optest/io/csv.h"

#include <algorithm>

#include "optest/base/error.h"
#include "optest/base/text.h"

namespace optest {
namespace {

// Not libcsv, which would split an unquoted list such as [1, 2] into two cells.
//
// Reads the cell at the start of `text`, and leaves `text` at the separator or line end after it.
std::string take_cell(std::string_view& text, char separator, int line) {
  std::string cell;
  bool quoted = false;
  char first = '\0';  // the cell's first character that is not blank
  int64_t depth = 0;
  size_t i = 0;
  for (; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"' && quoted && text.substr(i + 1).starts_with('"')) {
      cell += text[++i];
    } else if (c == '"' && (quoted || first == '\0')) {
      quoted = !quoted;
    } else if (!quoted && (c == '\n' || (c == separator && depth <= 0))) {
      break;
    } else {
      if (first == '\0' && c != ' ' && c != '\t') first = c;
      if (!quoted && first == '[' && (c == '[' || c == ']')) depth += c == '[' ? 1 : -1;
      cell += c;
    }
  }
  if (quoted) throw Error("line {}: a quote is never closed", line);
  text.remove_prefix(i);
  return cell;
}

}  // namespace

std::vector<CsvRow> parse_csv(std::string_view text, char separator) {
  std::vector<CsvRow> rows;
  size_t kept_cells = 0;
  for (int line = 1; !text.empty(); ++line) {
    CsvRow row{line, {}};
    for (bool more = true; more;) {
      const std::string cell = take_cell(text, separator, line);
      line += static_cast<int>(std::ranges::count(cell, '\n'));
      row.cells.emplace_back(trim(cell));
      if (kept_cells + row.cells.size() > kMaxCsvCells) {
        throw Error("line {}: the table has more than the limit of {} cells", line, kMaxCsvCells);
      }
      more = text.starts_with(separator);
      text.remove_prefix(text.empty() ? 0 : 1);
    }
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.empty()) continue;
    kept_cells += row.cells.size();
    row.cells.shrink_to_fit();
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace optest
