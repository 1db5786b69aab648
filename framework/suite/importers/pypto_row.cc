#include "optest/suite/importers/pypto_row.h"

#include <algorithm>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/suite/importers/pypto_operators.h"
#include "optest/suite/importers/pypto_values.h"
#include "optest/suite/readers.h"
#include "optest/suite/tiling_text.h"

namespace optest {
namespace {

using pypto::parse_format, pypto::parse_range, pypto::parse_type;

class RowReader {
 public:
  RowReader(const std::string& operation, const PyptoCells& row, Case& test)
      : operation_(operation), row_(row), test_(test) {}

  void read() {
    if ((has("enable") && !row_.read("enable", parse_bool)) ||
        (has("skip") && row_.read("skip", parse_bool))) {
      throw Unsupported("the table switches this row off");
    }
    test_.op = &pypto_operator(operation_, row_);
    read_inputs();
    read_output();
    if (has("view_shape")) test_.tiling.view = row_.read("view_shape", parse_dims);
    if (has("tile_shape")) {
      row_.read("tile_shape", [&](const std::string& text) { parse_tile(text, test_.tiling); });
    }
    if (test_.tiling.view == Dims{-1}) test_.tiling.view.clear();
    test_.tiling.tile_is_a_bound = true;
    read_operator_columns(operation_, row_, test_);
    require_modest(test_.tiling);
  }

 private:
  bool has(const std::string& column) const { return row_.has(column); }

  // A column with an entry for each input, or one for all.
  template <class Split, class Parse>
  void per_input(const std::string& column, Split split_entries, Parse parse) {
    row_.read(column, [&](const std::string& text) {
      const std::vector<std::string> entries = split_entries(text);
      if (entries.size() != 1 && entries.size() < test_.inputs.size()) {
        throw Error("has {} entries for {} inputs", entries.size(), test_.inputs.size());
      }
      for (size_t i = 0; i < test_.inputs.size(); ++i) {
        parse(test_.inputs[i], entries[entries.size() == 1 ? 0 : i]);
      }
    });
  }

  static TensorSpec& spec_of(CaseInput& input) {
    return input.spec ? *input.spec : input.spec.emplace();
  }

  void read_inputs() {
    if (operation_ == "uniform") return;  // its one input is a dummy
    row_.read("input_shape", [&](const std::string& text) {
      const size_t count = bracketed_entries(text).size();
      require_few_inputs(count);
      test_.inputs.resize(count);
    });
    per_input("input_shape", bracketed_entries, [](CaseInput& input, const std::string& text) {
      spec_of(input).shape = parse_shape(text);
    });
    per_input("input_dtype", plain_entries, [](CaseInput& input, const std::string& text) {
      spec_of(input).dtype = parse_type(text);
    });
    if (has("input_format")) {
      per_input("input_format", plain_entries, [](CaseInput& input, const std::string& text) {
        input.placement.arrangement = parse_format(text);
      });
    }
    if (has("input_datarange")) {
      per_input("input_datarange", bracketed_entries,
                [&](CaseInput& input, const std::string& text) {
                  input.pattern = parse_range(row_, text, spec_of(input).dtype);
                });
    }
  }

  void read_output() {
    const auto first_shape = [](const std::string& text) {
      return parse_shape(bracketed_entries(text).at(0));
    };
    const auto first_type = [](const std::string& text) {
      return parse_type(plain_entries(text).at(0));
    };
    const auto first_format = [](const std::string& text) {
      return parse_format(plain_entries(text).at(0));
    };
    test_.declared_output = {row_.read("output_dtype", first_type),
                             row_.read("output_shape", first_shape)};
    if (has("output_format")) test_.output.arrangement = row_.read("output_format", first_format);
  }

  const std::string& operation_;
  const PyptoCells& row_;
  Case& test_;
};

}  // namespace

Case read_pypto_case(const PyptoCells& row, const Path& file, int line, PyptoNames& names) {
  Case test{.file = file, .line = line, .imported = true};
  const std::string stem = file.stem().string();
  const std::string operation = lowercase(
      row.has("operation") ? row.text("operation") : stem.substr(0, stem.find_first_of("_ .-(")));
  test.label = row.has("case_name") ? row.text("case_name") : stem;
  try {
    RowReader(operation, row, test).read();
    name_case(test);
  } catch (const Unsupported& reason) {
    test.name = operation + "/" + test.label;
    std::ranges::replace(test.name, '\n', ' ');
    test.name = printable(test.name);
    test.skip_reason = reason.what();
  }
  // Real tables repeat names, and no row is dropped for that.
  if (const int use = ++names[test.name]; use > 1) test.name += fmt::format("/{}", use);
  return test;
}

}  // namespace optest
