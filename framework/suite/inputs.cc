#include "optest/suite/inputs.h"

#include "optest/base/text.h"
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

}  // namespace

Signature checked_signature(const Case& test) {
  Signature signature = describe_call(*test.op, test.input_specs(), test.attributes);
  signature.output = infer_output(signature);
  if (test.declared_output && *test.declared_output != signature.output) {
    throw Refusal(
        test.declared_output->dtype != signature.output.dtype ? Cause::kDType : Cause::kShape,
        "the case's output is {}, but {} gives {}", test.declared_output->text(), test.op->name,
        signature.output.text());
  }
  if (test.in_place && !(test.op->may_run_in_place && signature.input(0) == signature.output)) {
    throw Refusal(Cause::kOverlap, "this call of {} can't run in place", test.op->name);
  }
  const Placement& placement = test.output_placement();
  if (placement.layout_of(signature.output.shape).overlaps_itself()) {
    throw Refusal(Cause::kOverlap, "the output's layout {} puts two elements at one address",
                  placement.text());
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
  return tensors;
}

Tensor load_expected(const Case& test, const Signature& signature) {
  const TensorSpec& output = signature.output;
  if (!test.expected.present()) return {};
  Tensor stored = test.expected.load();
  if (test.expected.file || test.expected_is_foreign) return stored;
  // Literals are a flat list of doubles.
  if (stored.size() != output.size()) {
    throw Error("output: {} values don't fill {}", stored.size(), output.text());
  }
  const std::vector<double> values = stored.to_doubles();
  for (const double value : values) {
    if (Number(value).fits(output.dtype)) continue;
    throw Error("output: {} can't hold the value {}", name_of(output.dtype), value);
  }
  // Literal inputs are rounded, so what an exact operator makes of them must be too.
  const bool exact = !is_float(output.dtype) || test.op->rule(signature).kind == Rule::Kind::kExact;
  return Tensor::from(exact ? output.dtype : DType::kFloat64, output.shape, values);
}

}  // namespace optest
