#include "optest/suite/inputs.h"

#include "optest/base/text.h"
#include "optest/io/stated_type.h"
#include "optest/suite/guarded.h"

namespace optest {
namespace {

Tensor make_input(const CaseInput& input, const TensorSpec& spec, const Pattern& pattern,
                  uint64_t seed, uint64_t stream, const Allocator& allocator) {
  Tensor stored = input.stored.present() ? input.stored.load() : Tensor();

  Tensor tensor = allocate_guarded(spec, input.placement, kPoisons[0], false, allocator);
  const auto [begin, end] = tensor.layout().footprint();
  const Tensor target =
      input.fills_storage ? tensor.with_layout({{end - begin}, {1}, begin}) : tensor;
  if (!stored.present()) {
    fill(target, pattern, seed, stream);
  } else if (stored.dtype() == spec.dtype && stored.size() == target.size()) {
    target.assign(stored);
  } else {
    throw Error("an input's file holds {}, and no longer {}", stored.spec().text(), spec.text());
  }
  return tensor;
}

void require_as_declared(const Case& test, const Signature& signature, size_t index) {
  const std::optional<TensorSpec> declared = test.output_at(index).declared;
  const TensorSpec& given = signature.output_at(index);
  if (!declared || *declared == given) return;
  throw Refusal(declared->dtype != given.dtype ? Cause::kDType : Cause::kShape,
                "the case's {} is {}, but {} gives {}", output_phrase(*test.op, index),
                declared->text(), test.op->name, given.text());
}

// A golden may also be in float64, or for an integer output in any integer type.
Tensor load_golden(TensorFile file, DType dtype) {
  if (!is_missing_from_numpy(dtype)) return file.load().tensor;
  if (is_narrow(dtype)) file.dtype_hint = dtype;
  const bool usable = is_integer(dtype) || file.spec().dtype == DType::kFloat64;
  return (usable ? file : expecting_type(file, dtype)).load().tensor;
}

}  // namespace

Signature checked_signature(const Case& test) {
  Signature signature = describe_call(*test.op, test.input_specs(), test.attributes);
  infer_outputs(signature, test.absent_outputs());
  for (const size_t i : signature.present_outputs()) require_as_declared(test, signature, i);
  if (test.in_place && !(test.op->may_run_in_place && signature.input(0) == signature.output)) {
    throw Refusal(Cause::kOverlap, "this call of {} can't run in place", test.op->name);
  }
  for (const size_t i : signature.present_outputs()) {
    const Placement& placement = test.output_placement(i);
    if (!placement.layout_of(signature.output_at(i).shape).overlaps_itself()) continue;
    throw Refusal(Cause::kOverlap, "the {}'s layout {} puts two elements at one address",
                  output_phrase(*test.op, i), placement.text());
  }
  return signature;
}

std::vector<Tensor> make_inputs(const Case& test, const Signature& signature, uint64_t seed,
                                bool legal, const Allocator& allocator) {
  std::vector<Tensor> tensors(signature.inputs.size());
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    const CaseInput& input = test.inputs[i];
    if (!input.spec) continue;
    const TensorSpec& spec = *input.spec;
    const Pattern fallback = is_float(spec.dtype) ? Pattern::uniform(1, 2) : Pattern::constant(0);
    const Pattern usual = legal ? usual_data(signature, i) : fallback;
    const uint64_t stream =
        stable_hash(fmt::format("{}/{}/{}/{}", test.op->name, i, spec.text(), input.salt));
    tensors[i] = make_input(input, spec, input.pattern.value_or(usual), seed, stream, allocator);
  }
  for (size_t i = 0; legal && i < test.inputs.size(); ++i) {
    const CaseInput& input = test.inputs[i];
    const auto& derive = test.op->parameter(i).derive;
    if (derive && input.spec && !input.pattern && !input.stored.present()) {
      derive({signature, tensors}, tensors[i]);
    }
  }
  return tensors;
}

Tensor load_expected(const Case& test, const Signature& signature) {
  const TensorSpec& output = signature.output;
  const StoredValues expected = test.output_at(signature.output_index).expected;
  if (!expected.present()) return {};
  const std::string what = output_phrase(*test.op, signature.output_index);
  if (expected.file) return load_golden(*expected.file, output.dtype);
  const Tensor& stored = expected.tensor;
  if (test.expected_is_foreign) return stored;
  // Literals are a flat list of doubles.
  if (stored.size() != output.size()) {
    throw Error("{}: {} values don't fill {}", what, stored.size(), output.text());
  }
  const std::vector<double> values = stored.to_doubles();
  for (const double value : values) {
    if (Number(value).fits(output.dtype)) continue;
    throw Error("{}: {} can't hold the value {}", what, name_of(output.dtype), value);
  }
  // Literal inputs are rounded, so what an exact operator makes of them must be too.
  const bool exact = !is_float(output.dtype) || rule_of(signature).kind == Rule::Kind::kExact;
  return Tensor::from(exact ? output.dtype : DType::kFloat64, output.shape, values);
}

}  // namespace optest
