#include "optest/suite/aten_case.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "optest/base/text.h"
#include "optest/op/registry.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

constexpr std::string_view kFamily = "pytorch";

// An attribute that is not named here must be at ATen's default, or the form does not apply.
struct Form {
  const char* aten;  // several, with spaces between them
  const char* op;    // empty where it has ATen's name
  std::vector<std::string> inputs;
  std::map<std::string, std::string, std::less<>> renamed;  // ATen's name, and ours
  AttributeTexts defaults;                                  // ATen's, where ours differ
};

const std::vector<Form>& forms() {
  const std::map<std::string, std::string, std::less<>> along = {{"dim", "axis"}};
  const decltype(along) over = {{"dim", "axis"}, {"keepdim", "keepdims"}};
  static const std::vector<Form> all = {
      {"abs ceil cos erf erfc exp exp2 expm1 floor lgamma log log10 log1p log2 neg reciprocal "
       "relu round rsqrt sigmoid silu sin softplus sqrt tanh trunc tan sinh cosh asin acos atan "
       "asinh acosh atanh mish",
       "",
       {"self"}},
      {"gelu", "", {"self"}, {{"approximate", "approximate"}}},
      {"add.Tensor sub.Tensor mul.Tensor maximum minimum eq.Tensor ne.Tensor lt.Tensor le.Tensor "
       "gt.Tensor ge.Tensor atan2 hypot",
       "",
       {"self", "other"}},
      {"div.Tensor", "real_div", {"self", "other"}},
      {"pow.Tensor_Tensor", "", {"self", "exponent"}},
      {"where.self", "", {"condition", "self", "other"}},
      {"_to_copy", "cast", {"self"}, {{"dtype", "to"}}},
      {"sum sum.dim_IntList mean mean.dim prod prod.dim_int amax amin logsumexp argmax argmin",
       "",
       {"self"},
       over,
       {{"axis", "none"}}},
      {"var.correction",
       "",
       {"self"},
       {{"dim", "axis"}, {"keepdim", "keepdims"}, {"correction", "correction"}},
       {{"axis", "none"}, {"correction", "1"}}},
      {"leaky_relu", "", {"self"}, {{"negative_slope", "slope"}}},
      {"tril triu", "", {"self"}, {{"diagonal", "diagonal"}}},
      {"cumsum cumprod", "", {"self"}, along},
      {"_softmax", "softmax", {"self"}, along},
      {"_log_softmax", "log_softmax", {"self"}, along},
      {"topk", "", {"self"}, {{"k", "k"}, {"dim", "axis"}, {"largest", "largest"}}},
      {"native_layer_norm", "layer_norm", {"input", "weight", "bias"}, {{"eps", "eps"}}},
      {"mm bmm", "matmul", {"self", "mat2"}},
      {"addmm", "matmul", {"mat1", "mat2", "self"}},
      {"cat", "concat", {}, along},
      {"gather index_select", "", {"self", "index"}, along},
      {"embedding", "index_select", {"weight", "indices"}},
      {"scatter.src", "", {"self", "index", "src"}, along},
  };
  return all;
}

// "aten::add_.Tensor" is "add.Tensor".
std::string out_of_place_name(const std::string& op) {
  std::string name = op.substr(kAtenPrefix.size());
  const size_t end = std::min(name.find('.'), name.size());
  if (end > 0 && name[end - 1] == '_') name.erase(end - 1, 1);
  return name;
}

// Attributes that make no difference to the values.
bool is_idle(const Case& aten, const std::string& name, const std::string& value) {
  if (aten.op->name == "aten::embedding" || name == "memory_format") return true;
  if (name == "normalized_shape") return value.find(',') == std::string::npos;
  return name == "half_to_float" && value == "false";
}

// From JSON: [0,2] is 0,2 and "torch.float16" is float16.
std::string plain_value(std::string text) {
  if (text == "[]") return "none";
  std::erase_if(text, [](char c) { return c == '[' || c == ']' || c == '"'; });
  return text.starts_with("torch.") ? text.substr(6) : text;
}

std::optional<BuiltInForm> in_form(const Case& aten, const Form& form, const std::string& op) {
  BuiltInForm found{aten, form.inputs, op != "layer_norm"};
  Case& test = found.test;
  test.op = &Registry::global()[op];
  test.imported = true;
  test.attributes = form.defaults;
  for (const auto& [name, value] : aten.attributes) {
    if (const auto ours = form.renamed.find(name); ours != form.renamed.end()) {
      test.attributes[ours->second] = plain_value(value);
    } else if (!is_idle(aten, name, value)) {
      return std::nullopt;
    }
  }
  for (size_t i = 0; form.inputs.empty() && i < aten.inputs.size(); ++i) {
    found.input_names.push_back(fmt::format("tensors.{}", i));
  }
  test.inputs.clear();
  for (std::string& name : found.input_names) {
    const auto input = std::ranges::find(aten.inputs, name, &CaseInput::name);
    test.inputs.push_back(input == aten.inputs.end() ? CaseInput() : *input);
    if (input == aten.inputs.end()) name.clear();
  }
  const auto is_placed = [&](const CaseInput& input) {
    return std::ranges::count(found.input_names, input.name) == 1;
  };
  if (!std::ranges::all_of(aten.inputs, is_placed)) return std::nullopt;
  try {
    const Signature signature = checked_signature(test);
    // PyTorch widens the sums of integers, and a comparison in place keeps its input's type.
    const bool widens = test.op->traits.reduces && !is_float(signature.data_type());
    const bool in_place =
        aten.op->name.substr(kAtenPrefix.size()) != out_of_place_name(aten.op->name);
    if (widens || (in_place && signature.output != signature.input(0))) return std::nullopt;
  } catch (const Refusal&) {
    return std::nullopt;
  }
  return found;
}

}  // namespace

const Operator& pytorch_operator(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, Operator> operators;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = operators.try_emplace(name);
  if (is_new) {
    entry->second = {.name = name,
                     .family = std::string(kFamily),
                     .inputs = {{.name = "tensors", .optional = true, .variadic = true}},
                     .dtypes = {DType::kFloat32},
                     .traits = {.costly_reference = true}};
  }
  return entry->second;
}

bool is_pytorch_case(const Case& test) {
  return test.op != nullptr && test.op->family == kFamily && !test.op->infer &&
         test.op->outputs.empty();
}

std::optional<BuiltInForm> built_in_form(const Case& aten) {
  if (!aten.op->name.starts_with(kAtenPrefix)) return std::nullopt;
  const std::string name = out_of_place_name(aten.op->name);
  for (const Form& form : forms()) {
    if (std::ranges::count(split(form.aten, ' '), name) == 0) continue;
    const std::string op = *form.op != '\0' ? form.op : name.substr(0, name.find('.'));
    return Registry::global().contains(op) ? in_form(aten, form, op) : std::nullopt;
  }
  return std::nullopt;
}

Case require_built_in_form(const Case& aten) {
  std::optional<BuiltInForm> form = built_in_form(aten);
  if (!form) throw Unsupported("no built-in operator makes this call, so it needs torch:DEVICE");
  return std::move(form->test);
}

}  // namespace optest
