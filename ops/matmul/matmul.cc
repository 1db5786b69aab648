#include "optest/ops/matmul/matmul.h"

#include <utility>

#include "optest/op/registry.h"

namespace optest::matmul {
namespace {

using enum DType;

TensorSpec infer(const Signature& signature) {
  const Problem problem(signature);
  const DType dtype = signature.input(0).dtype;
  const DType accumulator = is_float(dtype) ? kFloat32 : kInt32;
  const DType result = signature.attributes.dtype("out_dtype");
  if (is_float(dtype) ? !is_float(result) || result == kFloat64 : result != kInt32) {
    throw Refusal(Cause::kDType, "a product of {} can't be {}", name_of(dtype), name_of(result));
  }
  if (signature.has_input(2)) {
    const TensorSpec& bias = signature.input(2);
    if (bias.dtype != dtype && bias.dtype != accumulator) {
      throw Refusal(Cause::kDType, "bias is {}, and must be {} or the accumulator's {}",
                    name_of(bias.dtype), name_of(dtype), name_of(accumulator));
    }
    if (bias.shape != Dims{problem.n} && bias.shape != Dims{1, problem.n}) {
      throw Refusal(Cause::kShape, "bias has the shape {0}, not {1} or 1x{1}",
                    shape_text(bias.shape), problem.n);
    }
  }
  Dims shape = problem.batch;
  shape.insert(shape.end(), {problem.m, problem.n});
  return {result, shape};
}

const bool kMatmul = register_operator({
    .name = "matmul",
    .family = "matmul",
    .inputs = {{"a"},
               {"b"},
               {.name = "bias",
                .dtypes = float_types() + DTypes{kInt32, kInt8},
                .usually_data_type = true,
                .optional = true}},
    .attributes = {{"transpose_a", AttributeKind::kBool, "false"},
                   {"transpose_b", AttributeKind::kBool, "false"},
                   {.name = "out_dtype",
                    .kind = AttributeKind::kDType,
                    .derive_default =
                        [](const Signature& signature) {
                          const DType dtype = signature.input(0).dtype;
                          return std::string(name_of(is_float(dtype) ? dtype : kInt32));
                        }}},
    .dtypes = float_types() + DTypes{kInt8},
    .infer = infer,
    .reference = reference,
    .rule = [](const Signature&) { return Rule::rounded_once(); },
    .kernel = kernel,
    .baseline = baseline,
    .work = [](const Signature& signature) { return cube_work(signature, Problem(signature).k); },
    .takes_fractals = true,
    .probes = add_probes,
});

}  // namespace

Work cube_work(const Signature& signature, int64_t depth) {
  const auto outputs = static_cast<double>(signature.output.size());
  Work work = Work::touching_all(signature, 2 * outputs * static_cast<double>(depth));
  work.unit = npu::Unit::kCube;
  return work;
}

Problem::Problem(const Signature& signature)
    : transpose_a(signature.attributes.flag("transpose_a")),
      transpose_b(signature.attributes.flag("transpose_b")) {
  const Dims& a = signature.input(0).shape;
  const Dims& b = signature.input(1).shape;
  if (a.size() < 2 || b.size() < 2) {
    throw Refusal(Cause::kShape, "matmul needs ranks of 2 or more, not {} and {}", a.size(),
                  b.size());
  }
  m = a[a.size() - 2];
  k = a.back();
  int64_t depth = b[b.size() - 2];
  n = b.back();
  if (transpose_a) std::swap(m, k);
  if (transpose_b) std::swap(depth, n);
  if (depth != k) throw Refusal(Cause::kShape, "a has K = {}, but b has K = {}", k, depth);
  const auto joint = broadcast_shapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  if (!joint) {
    throw Refusal(Cause::kShape, "the batch axes of {} and {} don't broadcast", shape_text(a),
                  shape_text(b));
  }
  batch = *joint;
}

}  // namespace optest::matmul
