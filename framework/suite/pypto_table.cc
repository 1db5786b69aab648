// Finds the header and the rows of a PyPTO case table. pypto_row.cc gives them their meaning.

#include <algorithm>
#include <map>

#include "optest/base/text.h"
#include "optest/io/csv.h"
#include "optest/suite/pypto_row.h"
#include "optest/suite/readers.h"

namespace optest {
namespace {

std::string column_name(const std::string& heading) {
  std::string name = lowercase(heading);
  std::ranges::replace(name, ' ', '_');
  return name;
}

// The header, then the rows. Whatever stands above the header is a title.
std::vector<CsvRow> find_table(const Path& path, std::string_view text) {
  const auto is_header = [](const CsvRow& row) {
    return std::ranges::count(row.cells, "input_shape", column_name) > 0;
  };
  std::string problem = "no row has the column input_shape, so this is no PyPTO table";
  for (const char separator : {',', ';', '\t'}) {
    try {
      const std::vector<CsvRow> rows = parse_csv(text, separator);
      const auto header = std::ranges::find_if(rows, is_header);
      if (header != rows.end()) return {header, rows.end()};
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  throw Error("{}: {}", path.string(), problem);
}

}  // namespace

void read_pypto_table(const Path& path, std::string_view text, Suite& suite) {
  const std::vector<CsvRow> rows = find_table(path, text);
  const std::vector<std::string>& header = rows.front().cells;
  const std::string stem = path.stem().string();
  std::map<std::string, int> uses;
  for (const CsvRow& cells : std::span(rows).subspan(1)) {
    PyptoRow row;
    for (size_t i = 0; i < std::min(header.size(), cells.cells.size()); ++i) {
      if (!cells.cells[i].empty()) row[column_name(header[i])] = cells.cells[i];
    }
    const std::string operation =
        row.contains("operation") ? row["operation"] : stem.substr(0, stem.find_first_of("_ .-"));
    const std::string label = row.contains("case_name") ? row["case_name"] : stem;
    Case test{.label = label, .file = path, .line = cells.line, .imported = true};
    try {
      read_pypto_row(lowercase(operation), row, test);
      name_case(test);
    } catch (const Unsupported& reason) {
      test.name = printable(lowercase(operation) + "/" + label);
      test.skip_reason = reason.what();
    } catch (const Error& error) {
      suite.errors.push_back(fmt::format("{}: {}", test.source(), error.what()));
      continue;
    }
    // Real tables repeat names, and no row is dropped for that.
    if (const int use = ++uses[test.name]; use > 1) test.name += fmt::format("/{}", use);
    suite.cases.push_back(std::move(test));
  }
}

}  // namespace optest
