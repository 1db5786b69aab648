#include "optest/suite/pypto_row.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optest/base/text.h"
#include "optest/op/registry.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

// Their names, in lower case, where ours differ.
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

DType parse_type(const std::string& text) {
  try {
    return parse_dtype(text);
  } catch (const Error&) {
    throw Unsupported("the type {} is not supported", text);
  }
}

Number parse_bound(const std::string& text) {
  constexpr double kGreatest = std::numeric_limits<float>::max();
  if (lowercase(text) == "max") return kGreatest;
  return lowercase(text) == "min" ? Number(-kGreatest) : Number::parse(text);
}

// "[1, 2], [3]" and "[[1, 2], [3]]" alike give two entries.
std::vector<std::string> bracketed_entries(std::string_view text) {
  std::vector<std::string> entries = split(text, ',');
  const bool nested =
      entries.size() == 1 && text.size() > 2 && trim(text.substr(1)).starts_with('[');
  return nested ? split(text.substr(1, text.size() - 2), ',') : entries;
}

std::vector<std::string> plain_entries(std::string_view text) {
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  return split(bracketed ? text.substr(1, text.size() - 2) : text, ',');
}

Pattern parse_range(const std::string& text, DType dtype) {
  const std::vector<std::string> bounds = plain_entries(text);
  if (bounds.size() != 2) throw Error("'{}' is not a range [low, high]", text);
  const Number low = parse_bound(bounds[0]);
  const Number high = parse_bound(bounds[1]);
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
  RowReader(const std::string& operation, const PyptoRow& row, Case& test)
      : operation_(operation), row_(row), test_(test) {}

  void read() {
    if ((has("enable") && !cell("enable", parse_bool)) ||
        (has("skip") && cell("skip", parse_bool))) {
      throw Unsupported("the table switches this row off");
    }
    choose_operator();
    read_inputs();
    read_output();
    read_extra_columns();
    if (has("view_shape")) test_.tiling.view = cell("view_shape", parse_dims);
    if (has("tile_shape")) {
      cell("tile_shape", [&](const std::string& text) { parse_tile(text, test_.tiling); });
    }
    if (test_.tiling.view == Dims{-1}) test_.tiling.view.clear();
  }

 private:
  bool has(const std::string& column) const { return row_.contains(column); }

  template <class Parse>
  std::invoke_result_t<Parse, const std::string&> cell(const std::string& column,
                                                       Parse parse) const {
    if (!has(column)) throw Error("{}: is missing", column);
    try {
      return parse(row_.at(column));
    } catch (const Error& error) {
      throw Error("{}: {}", column, error.what());
    }
  }

  // A column with an entry for each input, or one for all.
  template <class Split, class Parse>
  void per_input(const std::string& column, Split split_entries, Parse parse) {
    cell(column, [&](const std::string& text) {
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

  static Arrangement parse_format(const std::string& text) {
    if (lowercase(text) != "nd" && lowercase(text) != "nz") {
      throw Unsupported("the format {} is not supported", text);
    }
    return lowercase(text) == "nz" ? Arrangement::kFractal : Arrangement::kDense;
  }

  void choose_operator() {
    std::string name =
        kOperatorNames.contains(operation_) ? kOperatorNames.at(operation_) : operation_;
    if (name == "log" && has("base") && lowercase(row_.at("base")) != "e") name += row_.at("base");
    const Registry& registry = Registry::global();
    if (!registry.contains(name)) {
      throw Unsupported("PyPTO's operator {} has no counterpart here", operation_);
    }
    test_.op = &registry[name];
    if (!test_.op->attributes.empty() && std::ranges::count(kKnownColumns, operation_) == 0) {
      throw Unsupported("the columns that give {} its attributes are not known", name);
    }
  }

  void read_inputs() {
    if (operation_ == "uniform") return;  // its one input is a dummy
    test_.inputs.resize(cell("input_shape", bracketed_entries).size());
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
                [](CaseInput& input, const std::string& text) {
                  input.pattern = parse_range(text, spec_of(input).dtype);
                });
    }
  }

  void read_output() {
    const auto first_shape = [](const std::string& text) {
      return parse_shape(bracketed_entries(text).at(0));
    };
    output_ = {cell("output_dtype", parse_type), cell("output_shape", first_shape)};
    test_.declared_output = output_;
    if (has("output_format")) test_.output.arrangement = cell("output_format", parse_format);
  }

  void copy_list(const char* attribute, const char* column) {
    test_.attributes[attribute] = list_text(cell(column, parse_dims));
  }
  void copy_flag(const char* attribute, const char* column) {
    if (has(column) && cell(column, parse_bool)) test_.attributes[attribute] = "true";
  }

  // It takes the tensor's type, as nothing is promoted here.
  CaseInput scalar_operand(const std::string& column) {
    const DType dtype = spec_of(test_.inputs.at(0)).dtype;
    const Number value = cell(column, parse_bound);
    if (!value.fits(dtype)) {
      throw Unsupported("the scalar {} is not a value of {}", value.text(), name_of(dtype));
    }
    return {.spec = TensorSpec{dtype, {}}, .pattern = Pattern::constant(value)};
  }

  void read_extra_columns() {
    const std::string& name = test_.op->name;
    if (has("scalar") && test_.inputs.size() == 1 && test_.op->inputs.size() == 2) {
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
    } else if (test_.op->family == "reduce") {
      copy_list("axis", "dims");
      copy_flag("keepdims", "keepdim");
    }
  }

  void read_cast() {
    test_.attributes["to"] = name_of(output_.dtype);
    const int64_t mode = has("mode") ? cell("mode", parse_int) : 0;
    if (mode < 0 || mode > std::ssize(kRoundingNames.spellings)) {
      throw Error("mode: {} is not 0 to 6", mode);
    }
    if (mode > 0) test_.attributes["rounding"] = kRoundingNames.spellings[mode - 1];
  }

  void read_clip() {
    const int64_t type = has("test_type") ? cell("test_type", parse_int) : 0;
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
    if (has("rounds") && cell("rounds", parse_int) != 10) {
      throw Unsupported("only Philox with 10 rounds is defined");
    }
    test_.attributes = {{"shape", shape_text(output_.shape)},
                        {"dtype", std::string(name_of(output_.dtype))},
                        {"key", std::to_string(cell("key", parse_uint))},
                        {"counter", fmt::format("{},{}", cell("counter_0", parse_uint),
                                                cell("counter_1", parse_uint))}};
  }

  void read_matmul() {
    for (const char* epilogue : {"fixpipe_info", "l0c2l1_info"}) {
      if (has(epilogue) && row_.at(epilogue) != "{}") {
        throw Unsupported("{} asks for a fused epilogue", epilogue);
      }
    }
    test_.attributes["out_dtype"] = name_of(output_.dtype);
    if (has("input_trans")) {
      cell("input_trans", [&](const std::string& text) {
        const std::vector<std::string> flags = plain_entries(text);
        if (flags.size() < 2) throw Error("needs a flag for each factor");
        if (parse_bool(flags[0])) test_.attributes["transpose_a"] = "true";
        if (parse_bool(flags[1])) test_.attributes["transpose_b"] = "true";
      });
    }
    if (has("enableksplit") && cell("enableksplit", parse_bool)) test_.tiling.split_k = -1;
    if (has("bias_info") && row_.at("bias_info") != "{}") {
      test_.inputs.push_back(cell("bias_info", parse_bias));
    }
  }

  static CaseInput parse_bias(std::string text) {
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
    if (info.contains("bias_range")) bias.pattern = parse_range(info["bias_range"], spec.dtype);
    return bias;
  }

  const std::string& operation_;
  const PyptoRow& row_;
  Case& test_;
  TensorSpec output_;
};

}  // namespace

void read_pypto_row(const std::string& operation, const PyptoRow& row, Case& test) {
  RowReader(operation, row, test).read();
}

}  // namespace optest
