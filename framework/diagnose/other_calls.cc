// Whether the kernel has answered a slightly different question: each candidate is a call with one
// thing changed, and it is named only if the whole output is right for it.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "optest/diagnose/detectors.h"
#include "optest/op/operator.h"

namespace optest {
namespace {

// Each candidate costs a pass over the reference.
bool is_affordable(const Survey& survey) {
  constexpr double kMostOperations = 1 << 26;
  const Signature& signature = survey.call.signature;
  const auto too_large = [](const Tensor& one) {
    return one.present() && one.size() > kMostSurveyed;
  };
  return !signature.op->traits.costly_reference && survey.is_whole() &&
         std::ranges::none_of(survey.call.inputs, too_large) &&
         work_of(signature).operations <= kMostOperations;
}

double worst_error(const Survey& survey) {
  const Element& worst = survey.grading.worst.value_or(Element{});
  return std::abs(worst.got - worst.expected);
}

// Among some tens of candidates, one may well fit a few slight errors by chance.
bool has_enough_evidence(const Survey& survey) {
  const double limit = survey.grading.worst.value_or(Element{}).limit;
  if (!std::isfinite(worst_error(survey))) return false;
  if (limit > 0 && worst_error(survey) >= 64 * limit) return true;
  return !survey.varied_sample().empty() && !survey.may_share_an_intermediate();
}

bool is_legal(const Call& call) {
  try {
    Signature signature = call.signature;
    infer_outputs(signature);
    if (signature.op->check_values) signature.op->check_values(call);
    return signature.output_at(call.signature.output_index) == call.output();
  } catch (const Refusal&) {
    return false;
  }
}

bool gives_the_output(const Survey& survey, const Call& other) {
  if (!is_legal(other)) return false;
  const std::optional<double> expected = survey.expected_if_right_for(other, survey.contract);
  // It must remove most of the error, and not just move a near miss inside its limit.
  return expected &&
         std::abs(survey.got[survey.grading.worst_position] - *expected) <= worst_error(survey) / 4;
}

std::optional<std::string> default_of(const AttributeSpec& spec, const Signature& signature) {
  return spec.derive_default ? spec.derive_default(signature) : spec.default_text;
}

// What a kernel may use in place of an attribute's value, other than its default.
std::vector<std::string> substitutes_for(const AttributeSpec& spec, const Attributes& attributes) {
  if (attributes.is_none(spec.name)) return {};
  if (spec.kind == AttributeKind::kBool) return {"false", "true"};
  if (spec.kind == AttributeKind::kChoice) return spec.choices;
  if (spec.kind == AttributeKind::kInt) {
    const int64_t value = std::clamp(attributes.integer(spec.name), INT64_MIN + 1, INT64_MAX - 1);
    return {std::to_string(value - 1), std::to_string(value + 1)};
  }
  if (spec.kind != AttributeKind::kFloat) return {};
  return {"0", "1e-12", "1e-9", "1e-8", "1e-7", "1e-6", "1e-5", "1e-4", "1e-3", "1"};
}

bool is_right_with(const Survey& survey, const AttributeSpec& spec, const std::string& text) {
  Call other = survey.call;
  other.signature.attributes.set(spec.name, spec.parse(text));
  return gives_the_output(survey, other);
}

MaybeFinding other_attribute(const Survey& survey, const AttributeSpec& spec) {
  const auto finding = [](std::string summary, const std::string& assignment, bool proves_wrong) {
    return Finding{.symptom = Symptom::kIgnoredAttribute,
                   .summary = std::move(summary),
                   .evidence = "the whole output is right for " + assignment,
                   .proves_wrong = proves_wrong};
  };
  std::vector<std::string> fitting = substitutes_for(spec, survey.call.attributes());
  std::erase_if(fitting,
                [&](const std::string& text) { return !is_right_with(survey, spec, text); });
  const bool ambiguous = fitting.size() > 1;
  const std::optional<std::string> usual = default_of(spec, survey.call.signature);
  if (!ambiguous && usual && is_right_with(survey, spec, *usual)) {
    return finding(fmt::format("the attribute {} is ignored", spec.name),
                   fmt::format("its default, {}={}", spec.name, *usual), true);
  }
  if (fitting.empty()) return {};
  // Another choice than the default may be just a looser approximation, as gelu's tanh form is.
  const bool proves_wrong = spec.kind != AttributeKind::kChoice;
  if (!ambiguous) {
    const std::string assignment = fmt::format("{}={}", spec.name, fitting.front());
    return finding(fmt::format("the attribute {} is replaced: the kernel acts as if {}", spec.name,
                               assignment),
                   assignment, proves_wrong);
  }
  return finding(
      fmt::format("the attribute {} is ignored, replaced or misapplied", spec.name),
      fmt::format("{0}={1}, and for {0}={2}", spec.name, fitting.front(), fitting.back()),
      proves_wrong);
}

MaybeFinding ignored_input(const Survey& survey, size_t input) {
  const Operator& op = *survey.call.signature.op;
  if (!op.parameter(input).optional) return {};
  Call other = survey.call;
  other.inputs[input] = {};
  other.signature.inputs[input].reset();
  if (!gives_the_output(survey, other)) return {};
  return Finding{.symptom = Symptom::kIgnoredAttribute,
                 .summary = fmt::format("the input {} is ignored", op.input_name(input)),
                 .evidence = "the whole output is right without it",
                 .proves_wrong = true};
}

Call with_slice_filled(Call call, size_t axis, int64_t index, double value) {
  Tensor& input = call.inputs[0];
  input = input.clone();
  Box slice = Box::whole(input.shape());
  slice.starts[axis] = index;
  slice.shape[axis] = 1;
  input.window(slice).assign(Tensor::from(input.dtype(), {}, {value}).broadcast_to(slice.shape));
  return call;
}

// Whether the call is known not to reduce along an axis of its first input.
bool keeps_axis(const Signature& signature, int64_t axis) {
  if (!signature.op->has_attribute("axis") || signature.attributes.is_none("axis")) return false;
  const AttributeKind kind = signature.op->attribute("axis").kind;
  if (kind != AttributeKind::kInt && kind != AttributeKind::kAxes) return false;
  const int64_t from_end = axis - std::ssize(signature.input(0).shape);
  return std::ranges::none_of(signature.attributes.integers("axis"),
                              [&](int64_t named) { return named == axis || named == from_end; });
}

// A term is lost if the output is right with the reduction's identity in its place.
MaybeFinding lost_term(const Survey& survey) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Operator& op = *survey.call.signature.op;
  if (op.traits.elementwise || op.traits.moves_data || survey.call.inputs.empty()) return {};
  const Tensor& input = survey.call.inputs[0];
  const bool reduction = op.traits.reduces && survey.size() < input.size();
  // In a product, zeros along any other axis than the summed one spoil only a row of the output.
  const auto missed = [](Mark mark) { return mark > Mark::kConvention; };
  const bool everywhere =
      5 * std::ranges::count_if(survey.grading.marks, missed) > 3 * survey.size();
  if (!input.present() || (!reduction && (op.traits.reduces || !everywhere))) return {};

  const std::vector<double> identities =
      reduction ? std::vector{0.0, 1.0, -kInfinity, kInfinity} : std::vector{0.0};
  for (size_t axis = input.rank(); axis-- > 0;) {
    // A slice across a kept axis holds all the terms of some outputs, and none of the others'.
    if (reduction && keeps_axis(survey.call.signature, static_cast<int64_t>(axis))) continue;
    const int64_t last = input.shape()[axis] - 1;
    for (const int64_t index : {last, int64_t{0}}) {
      for (const double identity : identities) {
        // A result that is just the identity may also come from padding, or from no work at all.
        if (last < 1 || survey.got[survey.grading.worst_position] == identity ||
            !gives_the_output(survey, with_slice_filled(survey.call, axis, index, identity))) {
          continue;
        }
        return Finding{
            .symptom = Symptom::kLostTerm,
            .summary = fmt::format("the {} term is lost", index == 0 ? "first" : "last"),
            .evidence = fmt::format("the whole output is right with {} in place of index {} on "
                                    "axis {} of {}",
                                    identity, index, axis, op.input_name(0)),
            .proves_wrong = true};
      }
    }
  }
  return {};
}

}  // namespace

MaybeFinding find_other_call(const Survey& survey) {
  if (survey.grading.severity < Severity::kImprecise || !is_affordable(survey) ||
      !has_enough_evidence(survey)) {
    return {};
  }
  for (size_t i = 0; i < survey.call.inputs.size(); ++i) {
    if (!survey.call.inputs[i].present()) continue;
    if (MaybeFinding finding = ignored_input(survey, i)) return finding;
  }
  for (const AttributeSpec& spec : survey.call.signature.op->attributes) {
    if (MaybeFinding finding = other_attribute(survey, spec)) return finding;
  }
  return lost_term(survey);
}

}  // namespace optest
