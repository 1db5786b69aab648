// Reads the case files of Cambricon's mlu-ops.

#include <algorithm>
#include <map>

#include "mlu_ops.pb.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/io/reading.h"
#include "optest/io/text/protobuf_versions.h"
#include "optest/io/text/text_format.h"
#include "optest/io/text/tokens.h"
#include "optest/op/registry.h"
#include "optest/suite/importers/mlu_ops_binary.h"
#include "optest/suite/readers.h"
#include "optest/tensor/limits.h"

namespace optest {
namespace {

namespace mlu = pb::mlu;

// Our schema has strings where theirs has enums, so that unknown values still parse. Enum values
// are the only words that are all in capitals.
std::string quote_enum_values(std::string_view text) {
  std::string quoted;
  size_t copied = 0;
  TokenReader tokens(text, Syntax::kTextFormat);
  while (!tokens.peek().empty()) {
    const std::string_view token = tokens.next();
    const bool capitals = token[0] >= 'A' && token[0] <= 'Z' &&
                          std::ranges::none_of(token, [](char c) { return c >= 'a'; });
    const bool value = capitals && tokens.peek() != ":" && tokens.peek() != "{";
    if (!value || token == "INF" || token == "NAN") continue;
    quoted += text.substr(copied, tokens.offset_of(token) - copied);
    quoted += double_quote(token);
    copied = tokens.offset_of(token) + token.size();
  }
  return quoted.append(text.substr(copied));
}

const Operator& operator_of(const mlu::Node& node) {
  static const std::map<std::string, std::string> logarithms = {
      {"", "log"}, {"MLUOP_LOG_E", "log"}, {"MLUOP_LOG_2", "log2"}, {"MLUOP_LOG_10", "log10"}};
  std::string name = node.op_name();
  if (name == "log") {
    const auto base = logarithms.find(node.log_param().log_base());
    if (base == logarithms.end()) {
      throw Unsupported("the base {} is unknown", node.log_param().log_base());
    }
    name = base->second;
  }
  // An operator with attributes would have them in a block that we don't read.
  const Registry& registry = Registry::global();
  const bool known =
      name == "div" || (registry.contains(name) && registry[name].attributes.empty());
  if (!known) throw Unsupported("mlu-ops' operator {} has no counterpart here", name);
  return registry[name];
}

TensorSpec spec_of(const mlu::Tensor& tensor) {
  if (!tensor.has_dtype()) throw Error("is missing its dtype");
  TensorSpec spec{.shape = {tensor.shape().dims().begin(), tensor.shape().dims().end()}};
  try {
    spec.dtype = parse_dtype(tensor.dtype().substr(tensor.dtype().starts_with("DTYPE_") ? 6 : 0));
  } catch (const Error&) {
    throw Unsupported("the type {} is not supported", tensor.dtype());
  }
  if (spec.rank() > kMaxRank) throw Unsupported("rank {} is above {}", spec.rank(), kMaxRank);
  require_legal_shape(spec.shape);
  return spec;
}

Placement placement_of(const mlu::Tensor& tensor) {
  const auto& strides = tensor.shape().dim_stride();
  if (strides.empty()) return {};
  const Dims given(strides.begin(), strides.end());
  require_modest(given);
  return {.strides = given};
}

// The values in the file or beside it, as a flat tensor. Absent if there are none.
Tensor stored_values(const mlu::Tensor& tensor, DType dtype, const Path& folder) {
  if (tensor.value_h().empty() && !tensor.value_f().empty()) {
    return Tensor::from(dtype, {tensor.value_f_size()},
                        {tensor.value_f().begin(), tensor.value_f().end()});
  }
  // The integer fields hold an element's raw bits, for float types too.
  std::vector<int64_t> bits;
  for (const std::string& hex : tensor.value_h()) {
    bits.push_back(static_cast<int64_t>(parse_uint(hex.starts_with("0x") ? hex : "0x" + hex)));
  }
  if (bits.empty()) bits.assign(tensor.value_i().begin(), tensor.value_i().end());
  if (bits.empty()) bits.assign(tensor.value_l().begin(), tensor.value_l().end());
  if (bits.empty()) bits.assign(tensor.value_ui().begin(), tensor.value_ui().end());
  if (bits.empty()) bits.assign(tensor.value_ul().begin(), tensor.value_ul().end());
  if (!bits.empty()) {
    Tensor values = Tensor::empty(dtype, {std::ssize(bits)});
    values.reinterpret(bits_type(dtype)).write(0, bits);
    return values;
  }
  if (!tensor.has_path()) return {};
  // mlu-ops takes either of FILE and FILE.zst for the other.
  Path file = folder / tensor.path();
  if (file.extension() == ".zst") file.replace_extension();
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored) &&
      std::filesystem::exists(file.string() + ".zst", ignored)) {
    throw Unsupported("its data file {}.zst is compressed; unpack it with zstd -d",
                      file.filename().string());
  }
  const std::shared_ptr<Storage> bytes = map_file(file);
  if (bytes->size() % size_of(dtype) != 0) {
    throw Error("{} has {} bytes, which are not whole {} values", tensor.path(), bytes->size(),
                name_of(dtype));
  }
  return {bytes, dtype, Layout::dense({bytes->size() / size_of(dtype)})};
}

Pattern pattern_of(const mlu::RandomData& data, DType dtype) {
  if (data.distribution() == "GAUSSIAN") {
    return Pattern::normal(data.has_mu_double() ? data.mu_double() : data.mu(),
                           data.has_sigma_double() ? data.sigma_double() : data.sigma());
  }
  if (data.has_distribution() && data.distribution() != "UNIFORM") {
    throw Unsupported("the distribution {} is not supported", data.distribution());
  }
  double low = data.has_lower_bound_double() ? data.lower_bound_double() : data.lower_bound();
  double high = data.has_upper_bound_double() ? data.upper_bound_double() : data.upper_bound();
  if (!is_float(dtype)) {
    low = std::ceil(low);
    high = std::ceil(high);
  }
  const bool constant = low == high || (std::isnan(low) && std::isnan(high));
  return constant ? Pattern::constant(low) : Pattern::uniform(low, high);
}

int64_t storage_length(const Placement& placement, const Dims& shape) {
  return placement.layout_of(shape).footprint().end;
}

CaseInput input_of(const mlu::Tensor& tensor, const Path& folder) {
  if (tensor.id().find("NULL") != std::string::npos) return {};
  const TensorSpec spec = spec_of(tensor);
  CaseInput input{.spec = spec, .placement = placement_of(tensor), .fills_storage = true};
  input.stored.tensor = stored_values(tensor, spec.dtype, folder);
  const int64_t needed = storage_length(input.placement, spec.shape);
  if (input.stored.present()) {
    const int64_t given = input.stored.tensor.size();
    if (given != needed) throw Error("has {} values, but its storage takes {}", given, needed);
  } else if (tensor.has_random_data()) {
    input.pattern = pattern_of(tensor.random_data(), spec.dtype);
    input.pattern->check(spec.dtype);
    input.salt = tensor.random_data().seed();
  } else if (needed > 0) {
    throw Error("has no values, path or random_data");
  }
  return input;
}

void read_expected(const mlu::Tensor& output, const Path& folder, Case& test) {
  if (std::ranges::any_of(test.inputs,
                          [](const CaseInput& input) { return input.pattern.has_value(); })) {
    throw Unsupported(
        "its stored output belongs to random_data that only mlu-ops' generator can draw");
  }
  const TensorSpec spec = spec_of(output);
  const Tensor values = stored_values(output, spec.dtype, folder);
  const int64_t given = values.present() ? values.size() : 0;
  const bool strided = given == storage_length(test.output, spec.shape);
  if (!strided && given != spec.size()) {
    throw Error("has {} expected values for {}", given, spec.text());
  }
  if (given == 0) return;
  test.expected.tensor =
      values.with_layout(strided ? test.output.layout_of(spec.shape) : Layout::dense(spec.shape));
  test.expected_is_foreign = true;
}

std::vector<StaticThreshold> thresholds_of(const mlu::Node& node) {
  const bool in_param = !node.test_param().error_func().empty();
  const auto& criteria = in_param ? node.test_param().error_func() : node.evaluation_criterion();
  const auto* values =
      in_param ? &node.test_param().error_threshold() : &node.evaluation_threshold();
  if (values->empty()) values = &node.output(0).thresholds().evaluation_threshold();
  if (values->size() < criteria.size()) {
    throw Error("has {} criteria but {} thresholds", criteria.size(), values->size());
  }
  std::vector<StaticThreshold> thresholds;
  for (int i = 0; i < criteria.size(); ++i) {
    if (std::ranges::count(kCriterionNames.spellings, lowercase(criteria[i])) == 0) {
      throw Unsupported("the criterion {} is not supported", criteria[i]);
    }
    thresholds.push_back({kCriterionNames.parse(criteria[i]), values->Get(i)});
  }
  return thresholds;
}

void fill_case(const mlu::Node& node, const Place& place, Case& test) {
  const Path folder = test.file.parent_path();
  test.op = &operator_of(node);
  if (node.output_size() != 1) {
    place.fail("output", 0, fmt::format("{} has exactly one", test.op->name));
  }
  place.at("input", 0, [&] { require_few_inputs(node.input_size()); });
  for (int i = 0; i < node.input_size(); ++i) {
    test.inputs.push_back(place.at("input", i, [&] { return input_of(node.input(i), folder); }));
  }
  test.in_place = node.lgamma_param().inplace();
  test.thresholds = place.at("test_param", 0, [&] { return thresholds_of(node); });
  place.at("output", 0, [&] {
    test.declared_output = spec_of(node.output(0));
    test.output = placement_of(node.output(0));
    const std::string& device =
        node.has_device() ? node.device() : node.test_param().baseline_device();
    if (!device.empty() && device != "CPU") read_expected(node.output(0), folder, test);
  });
}

Case case_of(const mlu::Node& node, const Path& path, std::string_view text, const Place& place) {
  // Folders of these reuse file names, so the name also depends on the content.
  const auto label_from = [&](std::string_view content) {
    return fmt::format("{}-{:06x}", path.stem().string(), stable_hash(content) >> 40);
  };
  const QuietProtobuf quiet;  // It would complain of a tensor's name that is not UTF-8.
  Case test{.label = label_from(node.SerializeAsString()), .file = path, .imported = true};
  try {
    fill_case(node, place, test);
    name_case(test);
  } catch (const Unsupported& reason) {
    // Named by its content, as two skipped files may differ only in fields that we don't read.
    test = {.name = printable(node.op_name() + "/" + label_from(text)),
            .file = path,
            .skip_reason = reason.what()};
  }
  return test;
}

}  // namespace

void read_mlu_ops_case(const Path& path, std::string_view text, Suite& suite) {
  mlu::Node node;
  Place::Tree tree;
  const std::string quoted = quote_enum_values(text);
  const Place place = parse_text({quoted}, path.string(), node, tree, true);
  suite.cases.push_back(case_of(node, path, text, place));
}

bool read_binary_mlu_ops_case(const Path& path, std::string_view bytes, Suite& suite) {
  const std::optional<mlu::Node> node =
      naming(path, [&] { return parse_binary_mlu_ops_case(bytes); });
  if (!node) return false;
  const Place place(path.string(), 1, 1, nullptr, mlu::Node::descriptor());
  suite.cases.push_back(case_of(*node, path, bytes, place));
  return true;
}

}  // namespace optest
