#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace optest {

struct CsvRow {
  int line;  // from 1, where the row starts
  std::vector<std::string> cells;
};

// RFC 4180, leniently: rows may be short, cells are trimmed and blank rows dropped. A separator
// inside the brackets of an unquoted list splits nothing. Throws Error for a quote that never
// closes.
std::vector<CsvRow> parse_csv(std::string_view text, char separator);

}  // namespace optest
