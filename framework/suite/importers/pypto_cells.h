#pragma once

#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "optest/base/error.h"
#include "optest/tensor/number.h"

namespace optest {

// Internal: one row of a PyPTO table, as a spreadsheet or pandas may have saved it. Columns go by
// name, whatever its letter case and punctuation. A blank cell counts as absent.
class PyptoCells {
 public:
  // `columns` holds the loose_name of each heading.
  PyptoCells(const std::vector<std::string>& columns, const std::vector<std::string>& cells,
             char separator);

  bool has(std::string_view column) const;
  // As it stands. Throws Error, naming the column, if it is absent or has two values.
  const std::string& text(std::string_view column) const;

  // Returns parse(cell), where a whole number has lost its ".0". Errors name the column.
  template <class Parse>
  std::invoke_result_t<Parse, const std::string&> read(std::string_view column, Parse parse) const {
    const std::string cell = without_zero_fraction(text(column));
    try {
      return parse(cell);
    } catch (const Error& error) {
      throw Error("{}: {}", column, error.what());
    }
  }

  // Also reads a decimal comma, and `max` and `min` as float32's extremes.
  Number number(std::string_view text) const;
  // The two ends of "[low, high]".
  std::vector<Number> bounds(std::string_view text) const;

 private:
  static std::string without_zero_fraction(const std::string& cell);

  std::multimap<std::string, std::string> cells_;
  char separator_;
};

// "[1, 2], [3]" and "[[1, 2], [3]]" alike give two entries. There is always at least one.
std::vector<std::string> bracketed_entries(std::string_view text);
// "a, b" and "[a, b]" alike give two.
std::vector<std::string> plain_entries(std::string_view text);

}  // namespace optest
