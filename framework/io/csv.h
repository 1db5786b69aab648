#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace optest {

inline constexpr size_t kMaxCsvCells = 8'000'000;

struct CsvRow {
  int line;  // from 1, where the row starts
  std::vector<std::string> cells;
};

// RFC 4180, leniently: rows may be short, cells are trimmed, and blank rows and the blank cells
// that end a row are dropped. A separator inside the brackets of an unquoted list splits nothing.
// Throws Error for a quote that never closes, and for too many cells.
std::vector<CsvRow> parse_csv(std::string_view text, char separator);

}  // namespace optest
