// Finds the header and the rows of a PyPTO case table. pypto_row.cc gives them their meaning.

#include <algorithm>

#include "optest/base/text.h"
#include "optest/io/csv.h"
#include "optest/io/reading.h"
#include "optest/io/text/tokens.h"
#include "optest/suite/importers/pypto_row.h"
#include "optest/suite/readers.h"

namespace optest {
namespace {

struct Table {
  std::vector<CsvRow> rows;  // from the header on: whatever stands above it is a title
  char separator = ',';
};

bool has_heading(const CsvRow& row, std::string_view heading) {
  return std::ranges::count(row.cells, loose_name(heading), loose_name) > 0;
}

bool is_header(const CsvRow& row) { return has_heading(row, "input_shape"); }

Table find_table(std::string_view text) {
  std::string problem = trim(text).empty()
                            ? "is empty"
                            : "no row has the column input_shape, so this is no PyPTO table";
  for (const char separator : {',', ';', '\t'}) {
    try {
      std::vector<CsvRow> rows = parse_csv(text, separator);
      rows.erase(rows.begin(), std::ranges::find_if(rows, is_header));
      if (!rows.empty()) return {std::move(rows), separator};
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  throw Error("{}", problem);
}

// Notes, totals and units name no operator, type or shape. A case whose cells have slipped out of
// their columns still shows a shape somewhere, and is reported.
bool is_remark(const PyptoCells& row, const CsvRow& cells) {
  const auto holds_a_shape = [](std::string_view cell) {
    const size_t bracket = cell.find('[');
    return bracket != std::string_view::npos &&
           trim(cell.substr(bracket + 1)).find_first_of("0123456789") == 0;
  };
  for (const char* column :
       {"operation", "input_shape", "input_dtype", "output_shape", "output_dtype"}) {
    if (row.has(column)) return false;
  }
  return std::ranges::none_of(cells.cells, holds_a_shape);
}

}  // namespace

bool is_report_table(std::string_view text) {
  try {
    const std::vector<CsvRow> rows = parse_csv(text.substr(0, text.find('\n')), ',');
    return !rows.empty() && !is_header(rows[0]) && has_heading(rows[0], "name") &&
           has_heading(rows[0], "status");
  } catch (const Error&) {
    return false;
  }
}

void read_pypto_table(const Path& path, std::string_view text, Suite& suite) {
  const Table table = naming(path, [&] { return find_table(text); });
  require_room(path, suite.cases.size() + table.rows.size() - 1);
  std::vector<std::string> columns;
  PyptoNames names;
  for (const CsvRow& cells : table.rows) {
    // Tables that were pasted together keep their own headers.
    if (is_header(cells)) {
      columns.resize(cells.cells.size());
      std::ranges::transform(cells.cells, columns.begin(), loose_name);
      continue;
    }
    try {
      const PyptoCells row(columns, cells.cells, table.separator);
      if (!is_remark(row, cells)) {
        suite.cases.push_back(read_pypto_case(row, path, cells.line, names));
      }
    } catch (const Error& error) {
      suite.errors.push_back(fmt::format("{}:{}: {}", path.string(), cells.line, error.what()));
    }
  }
}

}  // namespace optest
