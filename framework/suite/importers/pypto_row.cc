#include "optest/suite/importers/pypto_row.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/op/registry.h"
#include "optest/suite/readers.h"
#include "optest/suite/tiling_text.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

// PyPTO's names of operators, in lower case, and ours where they differ.
const std::map<std::string, std::string> kOperatorNames = {
    {"adds", "add"},
    {"subs", "sub"},
    {"muls", "mul"},
    {"divs", "div"},
    {"pows", "pow"},
    {"permute", "transpose"},
    {"gather", "index_select"},
    {"gatherelement", "gather"},
};

// An operator with attributes is run only from a table whose columns for them we know.
const std::vector<std::string> kKnownColumns = {
    "div",    "divs",   "cast",   "round",         "sum",       "amax",
    "amin",   "prod",   "argmax", "argmin",        "transpose", "permute",
    "concat", "cumsum", "gather", "gatherelement", "uniform",   "matmul"};

// An unknown operator only skips its row. A cell that is no identifier at all is an error.
[[noreturn]] void refuse_name(std::string_view what, const std::string& text) {
  if (text.empty() || !std::ranges::all_of(text, is_name_character)) {
    throw Error("'{}' is not the name of a {}", text, what);
  }
  throw Unsupported("the {} {} is not supported", what, text);
}

DType parse_type(const std::string& text) {
  try {
    return parse_dtype(text);
  } catch (const Error&) {
    refuse_name("type", text);
  }
}

Arrangement parse_format(const std::string& text) {
  if (lowercase(text) != "nd" && lowercase(text) != "nz") refuse_name("format", text);
  return lowercase(text) == "nz" ? Arrangement::kFractal : Arrangement::kDense;
}

Pattern parse_range(const PyptoCells& row, const std::string& text, DType dtype) {
  const std::vector<Number> bounds = row.bounds(text);
  const Number& low = bounds[0];
  const Number& high = bounds[1];
  Pattern pattern =
      low.text() == high.text() ? Pattern::constant(low) : Pattern::uniform(low, high);
  try {
    pattern.check(dtype);
    for (const Number& bound : {low, high}) {
      if (is_float(dtype) && std::isfinite(bound.real()) && std::isinf(bound.rounded_to(dtype))) {
        throw Error("{} overflows it", bound.text());
      }
    }
  } catch (const Error& error) {
    throw Unsupported("the range {} does not fit {}: {}", text, name_of(dtype), error.what());
  }
  return pattern;
}

class RowReader {
 public:
  RowReader(const std::string& operation, const PyptoCells& row, Case& test)
      : operation_(operation), row_(row), test_(test) {}

  void read() {
    if ((has("enable") && !row_.read("enable", parse_bool)) ||
        (has("skip") && row_.read("skip", parse_bool))) {
      throw Unsupported("the table switches this row off");
    }
    choose_operator();
    read_inputs();
    read_output();
    read_extra_columns();
    if (has("view_shape")) test_.tiling.view = row_.read("view_shape", parse_dims);
    if (has("tile_shape")) {
      row_.read("tile_shape", [&](const std::string& text) { parse_tile(text, test_.tiling); });
    }
    if (test_.tiling.view == Dims{-1}) test_.tiling.view.clear();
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

  void choose_operator() {
    std::string name =
        kOperatorNames.contains(operation_) ? kOperatorNames.at(operation_) : operation_;
    if (name == "log" && has("base") && row_.read("base", lowercase) != "e") {
      name += row_.read("base", [](const std::string& text) { return Number::parse(text).text(); });
    }
    const Registry& registry = Registry::global();
    if (!registry.contains(name)) {
      if (!has("input_shape") && !has("output_shape")) throw Error("input_shape: is missing");
      throw Unsupported("PyPTO's operator {} has no counterpart here", operation_);
    }
    test_.op = &registry[name];
    if (!test_.op->attributes.empty() && std::ranges::count(kKnownColumns, operation_) == 0) {
      throw Unsupported("the columns that give {} its attributes are not known", name);
    }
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
    output_ = {row_.read("output_dtype", parse_type), row_.read("output_shape", first_shape)};
    test_.declared_output = output_;
    if (has("output_format")) test_.output.arrangement = row_.read("output_format", parse_format);
  }

  void copy_list(const char* attribute, const char* column) {
    test_.attributes[attribute] = list_text(row_.read(column, parse_dims));
  }
  void copy_flag(const char* attribute, const char* column) {
    if (has(column) && row_.read(column, parse_bool)) test_.attributes[attribute] = "true";
  }

  // The scalar gets the first input's type, as our operators promote no types.
  CaseInput scalar_operand(const std::string& column) {
    const DType dtype = spec_of(test_.inputs.at(0)).dtype;
    const Number value =
        row_.read(column, [&](const std::string& text) { return row_.number(text); });
    if (!value.fits(dtype)) {
      throw Unsupported("the scalar {} is not a value of {}", value.text(), name_of(dtype));
    }
    return {.spec = TensorSpec{dtype, {}}, .pattern = Pattern::constant(value)};
  }

  void read_extra_columns() {
    const std::string& name = test_.op->name;
    const bool by_scalar = operation_ == name + "s";
    if ((by_scalar || has("scalar")) && test_.inputs.size() == 1 && test_.op->inputs.size() == 2) {
      test_.inputs.push_back(scalar_operand("scalar"));
    }
    if (name == "cast") read_cast();
    if (name == "clip") read_clip();
    if (name == "uniform") read_uniform();
    if (name == "matmul") read_matmul();
    if (name == "round" && has("decimals")) copy_list("decimals", "decimals");
    if (name == "transpose") copy_list("perm", has("perm") ? "perm" : "dims");
    if (name == "concat" || name == "cumsum" || name == "gather" || name == "index_select") {
      copy_list("axis", "axis");
    } else if (test_.op->traits.reduces) {
      copy_list("axis", "dims");
      copy_flag("keepdims", "keepdim");
    }
  }

  void read_cast() {
    test_.attributes["to"] = name_of(output_.dtype);
    const int64_t mode = has("mode") ? row_.read("mode", parse_int) : 0;
    if (mode < 0 || mode > std::ssize(kRoundingNames.spellings)) {
      throw Error("mode: {} is not 0 to 6", mode);
    }
    if (mode > 0) test_.attributes["rounding"] = kRoundingNames.spellings[mode - 1];
  }

  void read_clip() {
    const int64_t type = has("test_type") ? row_.read("test_type", parse_int) : 0;
    if (type < -1 || type > 8) throw Unsupported("the test_type {} is not known", type);
    const std::vector<CaseInput> given = test_.inputs;
    // With only an upper bound, a table may give it as the second input or as the third.
    const auto bound = [&](const std::string& side, size_t input, int64_t as_scalar,
                           int64_t as_tensor) {
      if (type == as_scalar || (type <= 2 && has(side + "_dtype"))) {
        return scalar_operand(side + "_value");
      }
      if (type > 2 && type != as_tensor) return CaseInput{};
      if (given.size() <= (type == as_tensor ? 1 : input)) {
        throw Error("input_shape: lacks the {} bound", side);
      }
      return given[std::min(input, given.size() - 1)];
    };
    test_.inputs = {given.at(0), bound("min", 1, 7, 5), bound("max", 2, 8, 4)};
  }

  void read_uniform() {
    if (has("rounds") && row_.read("rounds", parse_int) != 10) {
      throw Unsupported("only Philox with 10 rounds is defined");
    }
    test_.attributes = {{"shape", shape_text(output_.shape)},
                        {"dtype", std::string(name_of(output_.dtype))},
                        {"key", std::to_string(row_.read("key", parse_uint))},
                        {"counter", fmt::format("{},{}", row_.read("counter_0", parse_uint),
                                                row_.read("counter_1", parse_uint))}};
  }

  void read_matmul() {
    for (const char* epilogue : {"fixpipe_info", "l0c2l1_info"}) {
      if (has(epilogue) && row_.text(epilogue) != "{}") {
        throw Unsupported("{} asks for a fused epilogue", epilogue);
      }
    }
    test_.attributes["out_dtype"] = name_of(output_.dtype);
    if (has("input_trans")) {
      row_.read("input_trans", [&](const std::string& text) {
        const std::vector<std::string> flags = plain_entries(text);
        if (flags.size() < 2) throw Error("needs a flag for each factor");
        if (parse_bool(flags[0])) test_.attributes["transpose_a"] = "true";
        if (parse_bool(flags[1])) test_.attributes["transpose_b"] = "true";
      });
    }
    if (has("enableksplit") && row_.read("enableksplit", parse_bool)) test_.tiling.split_k = -1;
    if (has("bias_info") && row_.text("bias_info") != "{}") {
      test_.inputs.push_back(
          row_.read("bias_info", [&](const std::string& text) { return parse_bias(text); }));
    }
  }

  CaseInput parse_bias(std::string text) const {
    std::erase_if(text, [](char c) { return c == '{' || c == '}' || c == '"' || c == '\''; });
    std::map<std::string, std::string> info;
    for (const std::string& entry : split(text, ',')) {
      const std::vector<std::string> pair = split(entry, ':');
      if (pair.size() == 2) info[lowercase(pair[0])] = pair[1];
    }
    if (!info.contains("bias_shape") || !info.contains("bias_dtype")) {
      throw Error("needs bias_shape and bias_dtype");
    }
    const TensorSpec spec{parse_type(info["bias_dtype"]), parse_shape(info["bias_shape"])};
    CaseInput bias{.spec = spec};
    if (info.contains("bias_range")) {
      bias.pattern = parse_range(row_, info["bias_range"], spec.dtype);
    }
    return bias;
  }

  const std::string& operation_;
  const PyptoCells& row_;
  Case& test_;
  TensorSpec output_;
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
