// oneDNN's float32 primitives on the CPU, in its version 2 or 3.

#include <algorithm>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <unordered_map>
#include <utility>

#include "support.h"

namespace optest::plugins {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using Algorithms = std::map<std::string, algorithm>;

const Algorithms kUnary = {
    {"abs", algorithm::eltwise_abs},         {"relu", algorithm::eltwise_relu},
    {"sqrt", algorithm::eltwise_sqrt},       {"exp", algorithm::eltwise_exp},
    {"log", algorithm::eltwise_log},         {"tanh", algorithm::eltwise_tanh},
    {"sigmoid", algorithm::eltwise_logistic}};
const Algorithms kBinary = {{"add", algorithm::binary_add},     {"sub", algorithm::binary_sub},
                            {"mul", algorithm::binary_mul},     {"div", algorithm::binary_div},
                            {"maximum", algorithm::binary_max}, {"minimum", algorithm::binary_min}};
const Algorithms kReductions = {{"sum", algorithm::reduction_sum},
                                {"mean", algorithm::reduction_mean},
                                {"amax", algorithm::reduction_max},
                                {"amin", algorithm::reduction_min}};
constexpr auto kInference = dnnl::prop_kind::forward_inference;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

// The tensor's elements under `shape`, with leading ones added up to `rank`.
memory wrap(const DLTensor& tensor, memory::dims shape, int rank, bool transposed = false) {
  support_only(optest_is_dense(&tensor, kDLFloat, 32) != 0, "only dense float32");
  support_only(optest_element_count(&tensor) > 0, "no empty tensors");
  shape.insert(shape.begin(), std::max<int64_t>(std::max(rank, 1) - std::ssize(shape), 0), 1);
  memory::dims strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  if (transposed) {
    std::iter_swap(shape.end() - 1, shape.end() - 2);
    std::iter_swap(strides.end() - 1, strides.end() - 2);
  }
  return {{shape, memory::data_type::f32, strides}, engine(), tensor.data};
}

memory wrap(const DLTensor& tensor, int rank) { return wrap(tensor, shape_of(tensor), rank); }

template <class Primitive, class... Description>
void execute(const std::unordered_map<int, memory>& arguments, const Description&... description) {
#if DNNL_VERSION_MAJOR >= 3
  const typename Primitive::primitive_desc plan(engine(), description...);
#else
  const typename Primitive::primitive_desc plan(typename Primitive::desc(description...), engine());
#endif
  dnnl::stream stream(engine());
  Primitive(plan).execute(stream, arguments);
  stream.wait();
}

void multiply(const OptestCall& call) {
  const int rank = call.output.ndim;
  if (std::min(call.inputs[0].ndim, call.inputs[1].ndim) < 2) {
    throw std::invalid_argument("needs matrices");
  }
  const memory a = wrap(call.inputs[0], shape_of(call.inputs[0]), rank, flag(call, "transpose_a"));
  const memory b = wrap(call.inputs[1], shape_of(call.inputs[1]), rank, flag(call, "transpose_b"));
  const memory y = wrap(call.output, rank);
  std::unordered_map<int, memory> arguments = {
      {DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, y}};
  memory::desc bias;
  if (call.inputs[2].data != nullptr) {
    bias = (arguments[DNNL_ARG_BIAS] = wrap(call.inputs[2], rank)).get_desc();
  }
  execute<dnnl::matmul>(arguments, a.get_desc(), b.get_desc(), bias, y.get_desc());
}

void dispatch(const OptestCall& call) {
  const std::string op = call.op;
  if (op == "matmul") return multiply(call);
  support_only(
      kUnary.contains(op) || kBinary.contains(op) || kReductions.contains(op) || op == "softmax",
      "oneDNN has no such primitive here");
  const int rank = std::max(call.output.ndim, call.inputs[0].ndim);
  const memory x = wrap(call.inputs[0], rank);
  if (kReductions.contains(op)) {
    memory::dims kept = shape_of(call.inputs[0]);
    support_only(std::exchange(kept[single_axis(call)], 1) > 1, "no axis of one element");
    const memory y = wrap(call.output, kept, rank);
    return execute<dnnl::reduction>({{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}, kReductions.at(op),
                                    x.get_desc(), y.get_desc(), 0.F, 0.F);
  }
  const memory y = wrap(call.output, rank);
  if (kBinary.contains(op)) {
    support_only(x.get_desc() == y.get_desc(), "only the second operand broadcasts");
    const memory b = wrap(call.inputs[1], rank);
    return execute<dnnl::binary>({{DNNL_ARG_SRC_0, x}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, y}},
                                 kBinary.at(op), x.get_desc(), b.get_desc(), y.get_desc());
  }
  const std::unordered_map<int, memory> arguments = {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}};
#if DNNL_VERSION_MAJOR >= 3
  if (op == "softmax") {
    return execute<dnnl::softmax_forward>(arguments, kInference, algorithm::softmax_accurate,
                                          x.get_desc(), y.get_desc(), single_axis(call));
  }
  execute<dnnl::eltwise_forward>(arguments, kInference, kUnary.at(op), x.get_desc(), y.get_desc(),
                                 0.F, 0.F);
#else
  if (op == "softmax") {
    return execute<dnnl::softmax_forward>(arguments, kInference, x.get_desc(), single_axis(call));
  }
  execute<dnnl::eltwise_forward>(arguments, kInference, kUnary.at(op), x.get_desc());
#endif
}

void run(OptestCall& call) {
  try {
    dispatch(call);
  } catch (const dnnl::error& error) {
    support_only(error.status != dnnl_unimplemented, error.what());
    throw;
  }
}

}  // namespace
}  // namespace optest::plugins

const OptestPlugin optest_plugin = {OPTEST_PLUGIN_VERSION,
                                    optest::plugins::reporting_errors<optest::plugins::run>};
