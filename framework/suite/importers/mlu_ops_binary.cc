#include "optest/suite/importers/mlu_ops_binary.h"

#include <algorithm>
#include <climits>
#include <map>
#include <string>

#include "mlu_ops_binary.pb.h"
#include "optest/base/error.h"
#include "optest/base/quoting.h"
#include "optest/io/text/tokens.h"

namespace optest {
namespace {

namespace mlu = pb::mlu;
namespace binary = pb::mlu_binary;

using EnumNames = std::map<int, const char*>;

const EnumNames kDevices = {{1, "CPU"}, {2, "GPU"}, {3, "CMODEL"}, {4, "GENERATOR_CPU"}};
const EnumNames kDistributions = {{1, "UNIFORM"}, {2, "GAUSSIAN"}};
const EnumNames kLogBases = {{0, "MLUOP_LOG_E"}, {1, "MLUOP_LOG_2"}, {2, "MLUOP_LOG_10"}};
const EnumNames kCriteria = {{6, "DIFF1"},   {7, "DIFF2"},  {8, "DIFF3"},
                             {9, "DIFF3_2"}, {10, "DIFF4"}, {11, "DIFF_KL"}};
const EnumNames kTypes = {
    {1, "DTYPE_HALF"},           {2, "DTYPE_FLOAT"},         {3, "DTYPE_INT8"},
    {4, "DTYPE_INT16"},          {6, "DTYPE_INT32"},         {7, "DTYPE_BFLOAT16"},
    {8, "DTYPE_DOUBLE"},         {9, "DTYPE_UINT8"},         {10, "DTYPE_UINT16"},
    {11, "DTYPE_UINT32"},        {12, "DTYPE_BOOL"},         {16, "DTYPE_INT64"},
    {17, "DTYPE_UINT64"},        {18, "DTYPE_COMPLEX_HALF"}, {19, "DTYPE_COMPLEX_FLOAT"},
    {21, "DTYPE_FLOAT8_E4M3FN"}, {22, "DTYPE_FLOAT8_E5M2"},  {24, "DTYPE_FLOAT8_E8M0FNU"}};

// A value without a name here skips its case, as an unknown word in the text does.
std::string name_in(const EnumNames& names, int value) {
  const auto found = names.find(value);
  return found == names.end() ? fmt::format("number {}", value) : found->second;
}

void convert(const binary::RandomData& from, mlu::RandomData& to) {
  if (from.has_seed()) to.set_seed(from.seed());
  if (from.has_distribution()) to.set_distribution(name_in(kDistributions, from.distribution()));
  if (from.has_lower_bound()) to.set_lower_bound(from.lower_bound());
  if (from.has_upper_bound()) to.set_upper_bound(from.upper_bound());
  if (from.has_mu()) to.set_mu(from.mu());
  if (from.has_sigma()) to.set_sigma(from.sigma());
  if (from.has_lower_bound_double()) to.set_lower_bound_double(from.lower_bound_double());
  if (from.has_upper_bound_double()) to.set_upper_bound_double(from.upper_bound_double());
  if (from.has_mu_double()) to.set_mu_double(from.mu_double());
  if (from.has_sigma_double()) to.set_sigma_double(from.sigma_double());
}

void convert(const binary::Tensor& from, mlu::Tensor& to) {
  if (from.has_id()) to.set_id(from.id());
  if (from.has_dtype()) to.set_dtype(name_in(kTypes, from.dtype()));
  if (from.has_path()) to.set_path(from.path());
  *to.mutable_shape()->mutable_dims() = from.shape().dims();
  *to.mutable_shape()->mutable_dim_stride() = from.shape().dim_stride();
  *to.mutable_value_h() = from.value_h();
  to.mutable_value_f()->Add(from.value_f().begin(), from.value_f().end());
  to.mutable_value_i()->Add(from.value_i().begin(), from.value_i().end());
  to.mutable_value_ui()->Add(from.value_ui().begin(), from.value_ui().end());
  *to.mutable_value_l() = from.value_l();
  *to.mutable_value_ul() = from.value_ul();
  if (from.has_random_data()) convert(from.random_data(), *to.mutable_random_data());
  if (from.has_thresholds()) {
    *to.mutable_thresholds()->mutable_evaluation_threshold() =
        from.thresholds().evaluation_threshold();
  }
}

void convert(const binary::TestParam& from, mlu::TestParam& to) {
  for (const int criterion : from.error_func()) to.add_error_func(name_in(kCriteria, criterion));
  *to.mutable_error_threshold() = from.error_threshold();
  if (from.has_baseline_device()) to.set_baseline_device(name_in(kDevices, from.baseline_device()));
}

void convert(const binary::Node& from, mlu::Node& to) {
  to.set_op_name(from.op_name());
  if (from.has_device()) to.set_device(name_in(kDevices, from.device()));
  for (const binary::Tensor& input : from.input()) convert(input, *to.add_input());
  for (const binary::Tensor& output : from.output()) convert(output, *to.add_output());
  if (from.has_test_param()) convert(from.test_param(), *to.mutable_test_param());
  for (const int criterion : from.evaluation_criterion()) {
    to.add_evaluation_criterion(name_in(kCriteria, criterion));
  }
  *to.mutable_evaluation_threshold() = from.evaluation_threshold();
  if (from.has_log_param()) {
    to.mutable_log_param()->set_log_base(name_in(kLogBases, from.log_param().log_base()));
  }
  if (from.has_lgamma_param()) {
    to.mutable_lgamma_param()->set_inplace(from.lgamma_param().inplace());
  }
}

}  // namespace

std::optional<pb::mlu::Node> parse_binary_mlu_ops_case(std::string_view bytes) {
  // Our reports and ONNX's files, which may be large, start with a number in field 1. No case does.
  if (bytes.starts_with('\x08') || bytes.size() > INT_MAX) return std::nullopt;
  binary::Node stored;
  // A parse that fails keeps the fields before the damage, which tell what the file was.
  const bool whole = stored.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  const std::string& name = stored.op_name();
  if (name.empty() || !std::ranges::all_of(name, is_name_character) ||
      (stored.input().empty() && stored.output().empty())) {
    return std::nullopt;
  }
  if (!whole) throw Error("is an mlu-ops case that is damaged or cut short");
  mlu::Node node;
  convert(stored, node);
  return node;
}

}  // namespace optest
