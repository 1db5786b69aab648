#include "optest/diagnose/miss_grader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "optest/base/text.h"
#include "optest/judge/element_rules.h"
#include "optest/op/operator.h"
#include "optest/tensor/number.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

double least_normal(DType dtype) { return power_of_two(format_of(dtype).min_exponent); }

struct Magnitudes {
  double rms = 0;
  double greatest = 0;
};

// Of the finite elements among some that are spread evenly over the tensor.
Magnitudes sampled_magnitudes(const Tensor& tensor) {
  constexpr int64_t kRuns = 16;
  std::array<double, 256> values;
  const int64_t step = std::max(std::ssize(values), tensor.size() / kRuns);
  Magnitudes found;
  double count = 0;
  for (int64_t first = 0; first < tensor.size(); first += step) {
    const std::span run(values.data(), std::min(std::ssize(values), tensor.size() - first));
    tensor.read(first, run);
    for (const double x : run) {
      if (!std::isfinite(x)) continue;
      found.rms += x * x;
      found.greatest = std::max(found.greatest, std::abs(x));
      ++count;
    }
  }
  found.rms = count > 0 ? std::sqrt(found.rms / count) : 0;
  return found;
}

// In row-major order, of the finite elements.
double greatest_running_sum(const Tensor& tensor) {
  std::array<double, kBlockSize> values;
  double sum = 0;
  double greatest = 0;
  for (int64_t first = 0; first < tensor.size(); first += kBlockSize) {
    const std::span block(values.data(), std::min(kBlockSize, tensor.size() - first));
    tensor.read(first, block);
    for (const double x : block) {
      if (std::isfinite(x)) sum += x;
      greatest = std::max(greatest, std::abs(sum));
    }
  }
  return greatest;
}

std::array<double, 4> results_around_subnormals(const Call& call) {
  const DType dtype = call.inputs[0].dtype();
  const double edge = least_normal(dtype);
  Call edges = call;
  edges.inputs[0] = Tensor::from(dtype, {4}, {0.0, edge, -0.0, -edge});
  edges.signature.inputs[0] = edges.inputs[0].spec();
  edges.signature.output.shape = {4};
  const Tensor results = Tensor::empty(DType::kFloat64, {4});
  const Contract contract;
  write_reference(reference_of(edges, contract), results);
  std::array<double, 4> values;
  results.read(0, values);
  return values;
}

}  // namespace

SpecialInputs SpecialInputs::of(const Call& call) {
  SpecialInputs found;
  std::array<double, kBlockSize> values;
  for (const Tensor& input : call.inputs) {
    if (!input.present() || !is_float(input.dtype())) continue;
    const int64_t size = input.size();
    for (int64_t first = 0; first < size; first += kBlockSize) {
      const std::span block(values.data(), std::min(kBlockSize, size - first));
      input.read(first, block);
      for (const double x : block) {
        found.nan |= std::isnan(x);
        found.infinity |= std::isinf(x);
        found.subnormal |= is_subnormal(input.dtype(), x);
      }
    }
  }
  return found;
}

DType coarser_type(const Signature& signature) {
  const DType data = signature.data_type();
  const DType output = signature.output.dtype;
  if (!is_float(data) || is_minifloat(data)) return output;
  const bool coarser = format_of(data).fraction_bits < format_of(output).fraction_bits;
  return coarser || !is_float(output) ? data : output;
}

double MissGrader::Operand::at(int64_t position) const {
  double value = 0;
  tensor.read(position, std::span(&value, 1));
  return value;
}

MissGrader::MissGrader(const Call& call, const Tensor& output, const Limit& limit,
                       SpecialInputs specials)
    : limit_(limit),
      rule_(rule_of(call.signature)),
      // `where` is elementwise, and copies too.
      moves_data_(call.signature.op->traits.moves_data || !rule_.may_flush),
      elementwise_(call.signature.op->traits.elementwise),
      specials_(specials) {
  const Operator& op = *call.signature.op;
  for (size_t i = 0; elementwise_ && i < call.inputs.size(); ++i) {
    if (!call.inputs[i].present()) continue;
    operands_.push_back({op.input_name(i), call.inputs[i].broadcast_to(output.shape())});
  }
  if (!is_float(output.dtype())) return;
  if (specials.subnormal && call.inputs.size() == 1 && elementwise_ && op.outputs.empty() &&
      rule_.kind == Rule::Kind::kWithinUlps && !op.traits.costly_reference) {
    around_subnormals_ = results_around_subnormals(call);
  }
  set_tolerances(call, output);
}

// What arithmetic in 16 bits can do to a result counts as near, whatever the call's type.
void MissGrader::set_tolerances(const Call& call, const Tensor& output) {
  const DType dtype = coarser_type(call.signature);
  const bool bfloat16 = dtype == DType::kBFloat16;
  const double ulp_of_one = power_of_two(-format_of(dtype).fraction_bits);
  relative_ = is_low_precision(dtype) ? (bfloat16 ? 0x1p-5 : 0x1p-6) : 0x1p-8;
  if (elementwise_) {
    // A formula such as 1 + erf(x) keeps an error of about an ULP of 1 in a result near zero.
    if (rule_.kind == Rule::Kind::kWithinUlps) absolute_ = std::max(2 * ulp_of_one, 0x1p-10);
    return;
  }
  const Magnitudes results = sampled_magnitudes(output);
  absolute_ = std::max(2 * ulp_of_one, 0x1p-20) * std::min(results.greatest, 1.0);
  noise_gain_ = bfloat16 ? 0x1p16 : 0x1p13;
  noise_cap_ = bfloat16 ? 0x1p-3 : 0x1p-4;
  typical_ = results.rms;
  // A few sums may all have cancelled. Their terms then tell what size they would usually have.
  if (output.size() < 16 && !call.inputs.empty() && call.inputs[0].present()) {
    const double terms =
        static_cast<double>(call.inputs[0].size()) / static_cast<double>(output.size());
    typical_ = std::max(typical_, sampled_magnitudes(call.inputs[0]).rms * std::sqrt(terms));
    // Under the cap, this comes to a 16-bit rounding or two of the greatest partial sum.
    if (output.size() == 1) {
      typical_ = std::max(typical_, greatest_running_sum(call.inputs[0]) / 16);
    }
  }
}

Severity MissGrader::severity_of(const Compared& miss) const {
  if (is_convention(miss)) return Severity::kConvention;
  return is_near(miss) ? Severity::kImprecise : Severity::kWrong;
}

bool MissGrader::is_convention(const Compared& miss) const {
  const bool floats = is_float(limit_.dtype);
  if (floats && is_flushed(miss)) return true;
  if (moves_data_) return false;
  // An exact tie, rounded the other way.
  if (limit_.correctly_rounded &&
      std::abs(miss.got - miss.expected) == ulp_at(miss.expected, format_of(limit_.dtype)) / 2) {
    return true;
  }
  if (elementwise_) return follows_from_operands(miss);
  return std::isnan(miss.expected) && (specials_.nan || specials_.infinity);
}

// A zero of the other sign, or a result too small to be a normal number.
bool MissGrader::is_flushed(const Compared& miss) const {
  const double edge = least_normal(limit_.dtype);
  if (!(std::abs(miss.expected) < edge)) return false;
  // The subnormals of float16 and narrower types are everyday results, and must be right if kept.
  const bool far_down = edge <= least_normal(DType::kFloat32);
  return miss.got == 0 ||
         (far_down && rule_.kind != Rule::Kind::kExact && std::abs(miss.got) <= edge);
}

bool MissGrader::follows_from_operands(const Compared& miss) const {
  const bool opposite = miss.got == -miss.expected;
  const bool neighbours = std::abs(miss.got - miss.expected) == 1 && operands_.size() == 1;
  // Reading an operand is slow, and few misses need it.
  if (!specials_.nan && !specials_.infinity && !around_subnormals_ && !opposite && !neighbours) {
    return false;
  }
  return std::ranges::any_of(operands_, [&](const Operand& operand) {
    const DType dtype = operand.tensor.dtype();
    if (!is_float(dtype)) return false;
    const double x = operand.at(miss.position);
    if (std::isnan(x)) return true;
    if (std::isinf(x)) return std::isnan(miss.expected);  // no defined result, as for sin(inf)
    if (x == 0) return opposite && std::signbit(x);       // -0 taken for +0, as in 1 / -0
    if (around_subnormals_ && is_subnormal(dtype, x)) {
      // Taken for zero, for the least normal number, or for something between.
      const double* ends = around_subnormals_->data() + (x < 0 ? 2 : 0);
      const double margin = relative_ * std::abs(ends[1]);
      return miss.got >= std::min(ends[0], ends[1] - margin) &&
             miss.got <= std::max(ends[0], ends[1] + margin);
    }
    // Halfway between two whole numbers, and not rounded to the even one.
    return neighbours && miss.got + miss.expected == 2 * x && std::fmod(miss.expected, 2) == 0;
  });
}

bool MissGrader::is_near(const Compared& miss) const {
  const double error = std::abs(miss.got - miss.expected);
  if (!is_float(limit_.dtype) || !std::isfinite(error)) return false;
  const double allowed = allowance(limit_, miss.expected, miss.slack);
  if (rule_.kind == Rule::Kind::kExact && allowed == 0) return false;
  if (is_minifloat(limit_.dtype)) return error <= 2 * allowed;
  const double size = std::abs(miss.expected);
  const double noise = std::min(noise_gain_ * miss.slack, noise_cap_ * std::max(size, typical_));
  return error <= std::max({4 * allowed, relative_ * size, absolute_, noise});
}

std::string MissGrader::operands_text(int64_t position) const {
  std::vector<std::string> parts;
  for (const Operand& operand : operands_) {
    const DType dtype = operand.tensor.dtype();
    if (is_float(dtype)) {
      parts.push_back(fmt::format("{} = {:.9g}", operand.name, operand.at(position)));
    } else {
      int64_t bits = 0;
      operand.tensor.read(position, std::span(&bits, 1));
      parts.push_back(fmt::format("{} = {}", operand.name, Number::of_integer(dtype, bits).text()));
    }
  }
  return join(parts, ", ");
}

}  // namespace optest
