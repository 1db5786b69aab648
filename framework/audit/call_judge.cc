#include "optest/audit/call_judge.h"

#include <algorithm>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/suite/aten_case.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

Call call_of(const Case& test, std::shared_ptr<const MadeCall> made = nullptr) {
  Call call{.signature = checked_signature(test), .made = std::move(made)};
  call.inputs.resize(call.signature.inputs.size());
  for (size_t i = 0; i < test.inputs.size(); ++i) call.inputs[i] = test.inputs[i].stored.tensor;
  if (test.op->check_values) test.op->check_values(call);
  return call;
}

// Nothing if the built-in operator does not take this data, or gives other shapes or types.
std::optional<pb::CaseResult> judge_as_built_in(const RecordedCall& recorded, const Case& test,
                                                const RunOptions& options) {
  try {
    const Call call = call_of(test);
    std::vector<Tensor> outputs;
    for (size_t i = 0; i < call.signature.output_count(); ++i) {
      if (i == recorded.outputs.size()) return std::nullopt;
      outputs.push_back(recorded.outputs[i].second);
      if (outputs[i].spec() != call.signature.output_at(i)) return std::nullopt;
    }
    return judge_stored_outputs(test, call, outputs, options);
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

// Nothing if no output is left to judge.
std::optional<pb::CaseResult> judge_by_limits(const RecordedCall& recorded, TracedCall limits,
                                              const RunOptions& options) {
  const auto& [first_name, first] = recorded.outputs.front();
  for (const TracedCall::Output& output : limits.outputs) {
    const TensorSpec wanted = output.traced.spec();
    if (output.name != first_name || first.spec() == wanted) continue;
    if (first.shape() == wanted.shape) {
      throw Unsupported("it gives {}, and {} on the CPU", name_of(first.dtype()),
                        name_of(wanted.dtype));
    }
    return failed_call(recorded.test.name, pb::NO_OUTPUT,
                       fmt::format("it gave {}; expected {}", first.spec().text(), wanted.text()));
  }
  // Devices differ in what they keep for the backward pass, such as a norm's statistics.
  std::erase_if(limits.outputs, [&](const TracedCall::Output& output) {
    const Tensor given = recorded.output(output.name);
    return !given.present() || given.size() == 0 || given.spec() != output.traced.spec();
  });
  if (limits.outputs.empty()) return std::nullopt;
  std::vector<Tensor> outputs;
  for (TracedCall::Output& output : limits.outputs) {
    output.optional = false;
    output.writes.reset();
    outputs.push_back(recorded.output(output.name));
  }
  const MadeCase made = with_limits(recorded.test, std::move(limits));
  pb::CaseResult result =
      judge_stored_outputs(made.test, call_of(made.test, made.made), outputs, options);
  for (const std::string& note : made.made->notes) result.add_notes(printable(note));
  return result;
}

std::optional<pb::CaseResult> judge_values(RecordedCall& call, AtenTracer& tracer,
                                           const RunOptions& options) {
  if (call.limits) return judge_by_limits(call, std::move(*call.limits), options);
  const std::optional<BuiltInForm> form = built_in_form(call.test);
  std::optional<pb::CaseResult> own =
      form ? judge_as_built_in(call, form->test, options) : std::nullopt;
  if (!own) return judge_by_limits(call, tracer.trace(call.test, options.contract), options);
  if (form->has_every_output || own->status() != pb::PASSED || call.outputs.size() == 1) return own;
  TracedCall rest = tracer.trace(call.test, options.contract);
  rest.outputs.erase(rest.outputs.begin());
  const std::optional<pb::CaseResult> others = judge_by_limits(call, std::move(rest), options);
  return others && others->status() == pb::FAILED ? others : own;
}

}  // namespace

pb::CaseResult failed_call(const std::string& name, pb::Failure how, const std::string& message) {
  pb::CaseResult result;
  result.set_name(name);
  result.set_status(pb::FAILED);
  result.set_severity(pb::WRONG);
  result.set_failure(how);
  result.set_message(printable(message));
  return result;
}

pb::CaseResult judge_recorded(RecordedCall& call, const std::string& name, AtenTracer& tracer,
                              const RunOptions& options) {
  call.test.name = name;
  const auto is_too_large = [&](const Tensor& tensor) {
    return tensor.size() > options.max_elements;
  };
  if (is_too_large(call.outputs.front().second) ||
      std::ranges::any_of(call.test.inputs, is_too_large,
                          [](const CaseInput& input) { return input.stored.tensor; })) {
    throw Unsupported("it holds a tensor above --max-elements {}", options.max_elements);
  }
  std::optional<pb::CaseResult> result = judge_values(call, tracer, options);
  if (!result) throw Unsupported("on the CPU its results have other shapes or types");
  // An operator that can't be judged may write what its schema does not say, so this comes last.
  if (!call.changed_input.empty()) {
    return failed_call(name, pb::CHANGED_INPUT, "it changed its input " + call.changed_input);
  }
  const bool has_verdict = result->status() == pb::PASSED || result->status() == pb::FAILED ||
                           !result->known_failure().empty();
  if (!has_verdict) throw Unsupported("{}", first_line(result->message()));
  return std::move(*result);
}

}  // namespace optest
