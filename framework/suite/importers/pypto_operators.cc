#include "optest/suite/importers/pypto_operators.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "optest/base/text.h"
#include "optest/io/text/tokens.h"
#include "optest/op/registry.h"
#include "optest/suite/importers/pypto_values.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

using pypto::parse_range, pypto::parse_type;

// One function for the columns of each kind of table.
class Columns {
 public:
  Columns(const PyptoCells& row, Case& test)
      : row_(row), test_(test), output_(test.declared_output.value_or(TensorSpec())) {}

  void scalar_second() {
    if (test_.inputs.size() == 1) test_.inputs.push_back(scalar_operand("scalar"));
  }
  void scalar_first() { test_.inputs.insert(test_.inputs.begin(), scalar_operand("scalar")); }

  void read_axis() { copy_list("axis", "axis"); }
  void read_reduction() {
    copy_list("axis", "dims");
    copy_flag("keepdims", "keepdim");
  }
  void read_position() {
    read_reduction();
    if (output_.dtype != DType::kInt64) test_.attributes["index_dtype"] = name_of(output_.dtype);
  }
  void read_round() {
    if (has("decimals")) copy_list("decimals", "decimals");
  }
  void read_transpose() { copy_list("perm", has("perm") ? "perm" : "dims"); }
  void read_expand() { test_.attributes["shape"] = shape_text(output_.shape); }
  void read_triangle() { copy_list("diagonal", "diagonal"); }
  void read_leaky_relu() {
    if (has("scalar")) copy_number("slope", "scalar");
  }

  void read_comparison() {
    if (has("mode") && row_.read("mode", lowercase) != "bool") {
      throw Unsupported("the result is packed into bits");
    }
    scalar_second();
  }

  void read_var() {
    test_.attributes["axis"] = "none";
    if (has("dim")) copy_list("axis", "dim");
    copy_list("correction", "correction");
    copy_flag("keepdims", "keepdim");
    if (output_.shape == Dims{1}) test_.declared_output.reset();  // PyPTO has no scalars
  }

  void read_full() {
    test_.inputs.clear();
    read_expand();
    test_.attributes["dtype"] = name_of(output_.dtype);
    copy_number("value", "scalar");
  }

  void read_pad() {
    Dims after = spec_of(0).shape;
    if (after.size() != output_.shape.size()) {
      throw Error("output_shape: has another rank than the input");
    }
    std::ranges::transform(output_.shape, after, after.begin(), std::minus());
    test_.attributes = {{"before", list_text(Dims(after.size(), 0))}, {"after", list_text(after)}};
    const std::string kind =
        has("pad_value_type") ? row_.read("pad_value_type", lowercase) : "zero";
    if (kind == "custom") copy_number("value", "pad_value");
    if (kind == "min" || kind == "max") test_.attributes["value"] = kind == "min" ? "-inf" : "inf";
  }

  // The slopes lie along axis 1.
  void read_prelu() {
    Dims& slopes = spec_of(1).shape;
    if (const size_t rank = spec_of(0).rank(); rank > 2) slopes.resize(rank - 1, 1);
  }

  void read_one_hot() {
    copy_list("num_classes", "num_classes");
    test_.attributes["dtype"] = name_of(output_.dtype);
  }

  // Its bits say which of the two values are scalars.
  void read_where() {
    const int64_t flag = has("flag") ? row_.read("flag", parse_int) : 0;
    const DType dtype = spec_of(2).dtype;
    if ((flag & 2) != 0) test_.inputs[1] = scalar_operand("x_scalar", dtype);
    if ((flag & 1) != 0) test_.inputs[2] = scalar_operand("y_scalar", dtype);
  }

  // Our indices are int64 where PyPTO's are int32, so only the values' type is held to the table.
  void read_topk() {
    copy_list("axis", "dims");
    copy_list("k", "count");
    if (!first_flag("islargest")) test_.attributes["largest"] = "false";
  }
  void read_argsort() {
    copy_list("axis", "dims");
    if (first_flag("descending")) test_.attributes["descending"] = "true";
    test_.declared_output = {spec_of(0).dtype, output_.shape};
  }

  void read_index_add() {
    spec_of(2);
    std::swap(test_.inputs[1], test_.inputs[2]);
    read_axis();
    copy_number("alpha", "alpha");
    test_.tiling = {};  // PyPTO's are tiles of the source
  }

  // PyPTO draws places that don't repeat, as our usual data does.
  void read_index_put() {
    copy_flag("accumulate", "accumulate");
    for (size_t i = 2; i < test_.inputs.size(); ++i) test_.inputs[i].pattern.reset();
    test_.tiling = {};  // PyPTO's are tiles of the indices
  }

  // A scale for each line along `axis` is one for each block, with the whole line as the block.
  void read_dequantize() {
    if (!has("use_zero_points") || !row_.read("use_zero_points", parse_bool)) {
      test_.inputs.resize(2);
    }
    const Dims x = spec_of(0).shape;
    const int64_t axis = row_.read("axis", parse_int);
    if (axis >= 0 || axis < -std::ssize(x)) {
      throw Unsupported("the axis {} does not count from the end", axis);
    }
    Dims entries = x;
    entries.end()[axis] = 1;
    for (size_t i = 1; i < test_.inputs.size(); ++i) {
      if (spec_of(i).size() != element_count(entries)) {
        throw Unsupported("the scales are not one for each line");
      }
      spec_of(i).shape = entries;
    }
    test_.attributes = {{"axis", std::to_string(axis)},
                        {"block_size", std::to_string(x.end()[axis])}};
  }

  // PyPTO multiplies by the scale where we divide, so ours are drawn from the reciprocal range.
  void read_quantize() {
    read_dequantize();
    if (test_.inputs.size() > 2) {
      throw Unsupported("PyPTO adds a fractional zero point before it rounds");
    }
    test_.attributes["to"] = name_of(output_.dtype);
    std::optional<Pattern>& scales = test_.inputs[1].pattern;
    if (!scales) return;
    const double greatest = scales->arguments.back().real();
    const double least = std::max(scales->arguments.front().real(), greatest / 1024);
    if (!(least > 0)) throw Unsupported("no scale is positive");
    scales = least == greatest ? Pattern::constant(1 / least)
                               : Pattern::log_uniform(1 / greatest, 1 / least);
  }

  void read_mx() {
    if (has("axis") && row_.read("axis", parse_int) != -1) {
      throw Unsupported("mx_quantize has its blocks along the last axis");
    }
    test_.attributes["to"] = name_of(output_.dtype);
    if (has("mode") && row_.read("mode", lowercase) == "round_up") {
      test_.attributes["scale_rounding"] = "up";
    }
    Pattern data = test_.inputs.at(0).pattern.value_or(Pattern());
    if (is_set("use_exp_range")) {
      const std::vector<Number> exponents =
          row_.read("exp_range", [&](const std::string& text) { return row_.bounds(text); });
      const double greatest =
          std::min(std::exp2(exponents[1].real() + 1), greatest_of(spec_of(0).dtype));
      data = Pattern::spread(std::min(std::exp2(exponents[0].real()), greatest / 2), greatest);
    }
    if (is_set("enable_inf")) data = data.with({{HUGE_VAL, {0, 0}}});
    if (is_set("enable_nan")) data = data.with({{std::nan(""), {-1, -1}}});
    test_.inputs[0].pattern = data;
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

 private:
  bool has(const std::string& column) const { return row_.has(column); }
  bool is_set(const std::string& column) const {
    return has(column) && row_.read(column, parse_bool);
  }

  bool first_flag(const std::string& column) const {
    return row_.read(column,
                     [](const std::string& text) { return parse_bool(plain_entries(text).at(0)); });
  }

  TensorSpec& spec_of(size_t input) {
    if (input >= test_.inputs.size()) {
      throw Error("input_shape: has only {} entries", test_.inputs.size());
    }
    std::optional<TensorSpec>& spec = test_.inputs[input].spec;
    return spec ? *spec : spec.emplace();
  }

  Number number_in(const std::string& column) const {
    return row_.read(column, [&](const std::string& text) { return row_.number(text); });
  }

  void copy_list(const char* attribute, const char* column) {
    test_.attributes[attribute] = list_text(row_.read(column, parse_dims));
  }
  void copy_number(const char* attribute, const char* column) {
    test_.attributes[attribute] = number_in(column).text();
  }
  void copy_flag(const char* attribute, const char* column) {
    if (is_set(column)) test_.attributes[attribute] = "true";
  }

  // The scalar gets the type of the other operands, as our operators promote no types.
  CaseInput scalar_operand(const std::string& column) {
    return scalar_operand(column, spec_of(0).dtype);
  }
  CaseInput scalar_operand(const std::string& column, DType dtype) const {
    const Number value = number_in(column);
    if (!value.fits(dtype)) {
      throw Unsupported("the scalar {} is not a value of {}", value.text(), name_of(dtype));
    }
    return {.spec = TensorSpec{dtype, {}}, .pattern = Pattern::constant(value)};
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

  const PyptoCells& row_;
  Case& test_;
  TensorSpec output_;
};

struct Counterpart {
  std::string name;
  void (Columns::*read)() = nullptr;
};

// Any other operator has our name, and runs if it takes no attributes.
const std::map<std::string, Counterpart, std::less<>>& counterparts() {
  static const auto by_name = [] {
    std::map<std::string, Counterpart, std::less<>> all = {
        {"remainderrs", {"remainder", &Columns::scalar_first}},
        {"sbitwiseleftshift", {"bitwise_left_shift", &Columns::scalar_first}},
        {"sbitwiserightshift", {"bitwise_right_shift", &Columns::scalar_first}},
        {"compare", {"", &Columns::read_comparison}},
        {"cmps", {"", &Columns::read_comparison}},
        {"bitwisenot", {"bitwise_not"}},
        {"logicaland", {"logical_and"}},
        {"logicalnot", {"logical_not"}},
        {"cast", {"cast", &Columns::read_cast}},
        {"clip", {"clip", &Columns::read_clip}},
        {"round", {"round", &Columns::read_round}},
        {"where", {"where", &Columns::read_where}},
        {"lrelu", {"leaky_relu", &Columns::read_leaky_relu}},
        {"prelu", {"prelu", &Columns::read_prelu}},
        {"full", {"full", &Columns::read_full}},
        {"quantize", {"quantize", &Columns::read_quantize}},
        {"dequantize", {"dequantize", &Columns::read_dequantize}},
        {"quantmx", {"mx_quantize", &Columns::read_mx}},
        {"argmax", {"argmax", &Columns::read_position}},
        {"argmin", {"argmin", &Columns::read_position}},
        {"var", {"var", &Columns::read_var}},
        {"topk", {"topk", &Columns::read_topk}},
        {"argsort", {"sort", &Columns::read_argsort}},
        {"cumsum", {"cumsum", &Columns::read_axis}},
        {"cumprod", {"cumprod", &Columns::read_axis}},
        {"concat", {"concat", &Columns::read_axis}},
        {"gather", {"index_select", &Columns::read_axis}},
        {"gatherelement", {"gather", &Columns::read_axis}},
        {"transpose", {"transpose", &Columns::read_transpose}},
        {"permute", {"transpose", &Columns::read_transpose}},
        {"expand", {"broadcast_to", &Columns::read_expand}},
        {"pad", {"pad", &Columns::read_pad}},
        {"tril", {"tril", &Columns::read_triangle}},
        {"triu", {"triu", &Columns::read_triangle}},
        {"onehot", {"one_hot", &Columns::read_one_hot}},
        {"indexadd", {"index_add", &Columns::read_index_add}},
        {"indexaddub", {"index_add", &Columns::read_index_add}},
        {"indexput", {"index_put", &Columns::read_index_put}},
        {"uniform", {"uniform", &Columns::read_uniform}},
        {"matmul", {"matmul", &Columns::read_matmul}},
    };
    for (const char* name : {"sum", "amax", "amin", "prod"}) {
      all[name] = {name, &Columns::read_reduction};
    }
    // Each of these has a second table, with an "s" for its scalar operand.
    for (const char* name : {"add", "sub", "mul", "div", "pow", "fmod", "remainder", "gcd",
                             "floor_div", "ceil_div", "bitwise_and", "bitwise_or", "bitwise_xor",
                             "bitwise_left_shift", "bitwise_right_shift"}) {
      all[loose_name(name)] = {name};
      all[loose_name(name) + "s"] = {name, &Columns::scalar_second};
    }
    return all;
  }();
  return by_name;
}

}  // namespace

const Operator& pypto_operator(const std::string& operation, const PyptoCells& row) {
  const auto known = counterparts().find(loose_name(operation));
  std::string name = known == counterparts().end() ? operation : known->second.name;
  if (name.empty() && known != counterparts().end()) name = row.read("compare_op", lowercase);
  if (name == "log" && row.has("base") && row.read("base", lowercase) != "e") {
    name += row.read("base", [](const std::string& text) { return Number::parse(text).text(); });
  }
  const Registry& registry = Registry::global();
  if (!registry.contains(name)) {
    if (!row.has("input_shape") && !row.has("output_shape")) throw Error("input_shape: is missing");
    throw Unsupported("PyPTO's operator {} has no counterpart here", operation);
  }
  if (!registry[name].attributes.empty() && known == counterparts().end()) {
    throw Unsupported("the columns that give {} its attributes are not known", name);
  }
  return registry[name];
}

void read_operator_columns(const std::string& operation, const PyptoCells& row, Case& test) {
  Columns columns(row, test);
  const auto known = counterparts().find(loose_name(operation));
  if (known != counterparts().end() && known->second.read != nullptr) {
    (columns.*known->second.read)();
  } else if (row.has("scalar") && test.op->inputs.size() == 2) {
    columns.scalar_second();
  }
}

}  // namespace optest
