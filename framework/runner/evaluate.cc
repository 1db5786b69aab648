#include "optest/runner/evaluate.h"

#include <algorithm>
#include <functional>
#include <new>

#include "optest/base/text.h"
#include "optest/runner/admission.h"
#include "optest/runner/case_judge.h"
#include "optest/runner/illegal_calls.h"
#include "optest/runner/staged_call.h"
#include "optest/runner/stream_checks.h"
#include "optest/suite/aten_case.h"
#include "optest/suite/call_recipe.h"
#include "optest/suite/guarded.h"

namespace optest {
namespace {

using Failure = Result::Failure;
using Status = Result::Status;

// For a case in whose outputs nothing was wrong.
void conclude_faultless(const Case& test, Result& result) {
  const Counts counts = result.verdict.value_or(Verdict{}).counts;
  const auto was_judged = [](const OutputResult& output) {
    return output.verdict.counts.judged > 0;
  };
  if (test.expected_refusal) {
    result.fail(Failure::kNotRefused,
                fmt::format("the call ran, but should have been refused for its {}",
                            kCauseNames[*test.expected_refusal]));
  } else if (counts.judged == 0 && counts.unjudged > 0 &&
             std::ranges::none_of(result.outputs, was_judged)) {
    result.conclude(Status::kSkipped,
                    "the contract admits any result for every element of this data");
  } else {
    result.conclude(Status::kPassed, "");
  }
}

// What is wrong with each output's values, the worst output first.
std::vector<std::string> explain_outputs(const std::vector<JudgedOutput>& outputs) {
  std::vector<std::string> lines;
  const JudgedOutput* worst = &worst_of(outputs);
  for (const JudgedOutput& output : outputs) {
    const Verdict& verdict = output.verdict;
    if (verdict.passed()) continue;
    std::string text = output.named(std::string(trim(verdict.explanation())));
    // An integer may hold the poison's bits rightly, so this is only said of wrong outputs.
    const int64_t untouched =
        output.poison
            ? count_poisoned(output.tensor.window(valid_box(output.call.signature)), *output.poison)
            : 0;
    if (untouched > 0 && untouched <= verdict.counts.wrong) {
      text += fmt::format(
          "\n{} outputs still hold the poison's bits: never written, or computed from it",
          untouched);
    }
    lines.insert(&output == worst ? lines.begin() : lines.end(), std::move(text));
  }
  return lines;
}

// With the device rules that the contract has for this operator and type.
RunOptions options_for(const Call& call, RunOptions options) {
  options.contract = options.contract.for_call(call.signature.op->name, call.signature.data_type());
  return options;
}

// Runs a legal call as often as is asked, and writes the findings into its result.
class LegalRun {
 public:
  LegalRun(const Case& test, const Call& call, Backend& backend, const RunOptions& options,
           Result& result)
      : test_(test),
        call_(call),
        backend_(backend),
        options_(options),
        result_(result),
        judge_(test, call, options) {}

  void run(const OnJudged& on_judged) {
    const int repeats = options_.repeats.value_or(backend_.usual_repeats());
    for (int repeat = 0; repeat < repeats; ++repeat) {
      const std::byte poison = kPoisons[(options_.first_poison + repeat) % kPoisons.size()];
      StagedCall staged(test_, call_, backend_, StagedCall::Output::kAsTheCaseSays, poison);
      const KernelRun outcome = backend_.run(staged.request());
      if (repeat == 0) record_outcome(outcome);
      std::vector<JudgedOutput> outputs;
      if (outcome.status == KernelRun::Status::kRan) {
        outputs = judge_run(staged, outcome, repeat == 0);
        examine(outputs, staged.request(), outcome, repeat == 0);
      } else {
        result_.fail(outcome);
        blame(outcome.faulty_output);
      }
      if (!result_.failed() && repeat + 1 < repeats) continue;

      if (!result_.failed()) {
        if (repeats > 1) result_.checks.push_back(fmt::format("repeats={}", repeats));
        conclude_faultless(test_, result_);
      } else if (repeat > 0) {
        result_.message +=
            fmt::format("\nthis was run {}; the same inputs passed before", repeat + 1);
      }
      if (outputs.empty()) return;
      const JudgedOutput& worst = worst_of(outputs);
      on_judged({test_, worst.call, options_.contract, worst.tensor, &backend_}, result_);
      return;
    }
  }

 private:
  void blame(std::optional<size_t> output) {
    const Operator& op = *call_.signature.op;
    if (!op.outputs.empty()) result_.output = output ? op.output_name(*output) : "";
  }

  std::vector<JudgedOutput> judge_run(StagedCall& staged, const KernelRun& outcome, bool first) {
    std::vector<Tensor> tensors = staged.outputs();
    for (const size_t omitted : outcome.omitted_outputs) tensors.at(omitted) = {};
    std::vector<JudgedOutput> outputs = judge_.judge_outputs(tensors);
    for (JudgedOutput& output : outputs) {
      const bool written = call_.signature.op->input_written_by(output.index()).has_value();
      if (outcome.wrote_output_itself && !written) output.poison = staged.request().poison;
    }
    Verdict& verdict = outputs.front().verdict;
    if (first && verdict.passed() && options_.contract.random_by_distribution) {
      for (Check& check :
           check_seeds(call_, tensors.front(), [&](const Call& other) { return draw(other); })) {
        verdict.checks.push_back(std::move(check));
      }
    }
    return outputs;
  }

  // Fails the result if any output is wrong, or was written out of bounds.
  void examine(std::vector<JudgedOutput>& outputs, const Request& request, const KernelRun& outcome,
               bool first) {
    judge_.diagnose(outputs);
    std::vector<std::string> lines = explain_outputs(outputs);
    if (first || !lines.empty()) judge_.record(outputs, result_);
    Failure failure = Failure::kWrongOutput;
    for (const JudgedOutput& output : outputs) {
      // A written argument lies between its guards even where other outputs were returned.
      if (!output.poison && !call_.signature.op->input_written_by(output.index())) continue;
      if (const std::optional<std::string> stray =
              find_stray_write(output.tensor, request.poison)) {
        lines.insert(lines.begin(), output.named("the kernel wrote " + *stray));
        failure = Failure::kStrayWrite;
        blame(output.index());
      }
    }
    if (lines.empty()) return;
    lines.push_back(outcome.message);
    result_.fail(failure, std::string(trim(join(lines, "\n"))));
  }

  // Absent if the kernel did not run.
  Tensor draw(const Call& call) const {
    StagedCall staged(test_, call, backend_, StagedCall::Output::kDense, kPoisons[0]);
    const bool ran = backend_.run(staged.request()).status == KernelRun::Status::kRan;
    return ran ? staged.output() : Tensor();
  }

  void record_outcome(const KernelRun& outcome) {
    result_.signature = call_.signature;
    result_.modelled = outcome.modelled;
    result_.device_seconds = outcome.device_seconds;
    if (outcome.modelled && options_.trace != nullptr) {
      options_.trace->add(test_.name, *outcome.modelled);
    }
    if (call_.made) result_.notes = call_.made->notes;
    result_.notes.insert(result_.notes.end(), outcome.notes.begin(), outcome.notes.end());
    result_.checks = outcome.checks;
    if (!outcome.wrote_output_itself) return;
    if (!test_.input_under(0) || call_.signature.output_count() > 1) {
      result_.checks.emplace_back("poisoned_output");
    }
    result_.checks.emplace_back("guard_bytes");
  }

  const Case& test_;
  const Call& call_;
  Backend& backend_;
  const RunOptions& options_;
  Result& result_;
  CaseJudge judge_;
};

// Throws Unsupported for a skip, and Error for an invalid case.
void run_steps(const Case& test, Backend& backend, const RunOptions& options,
               const OnJudged& on_judged, Result& result) {
  if (test.made) result.made = test.made;
  Call call{.made = result.made};
  try {
    prepare_call(test, options, call, allocator_of(backend));
  } catch (const Refusal& refusal) {
    if (refusal.cause() == test.expected_refusal && backend.is_foreign()) {
      hand_over_illegal_call(test, call, refusal, backend, options, result);
    } else {
      settle_refusal(test, refusal, result);
    }
    return;
  }
  if (!test.recipe) result.dtype = name_of(call.signature.data_type());
  if (test.expected_refusal == Cause::kTile && backend.is_foreign()) {
    throw Unsupported("only the NPU model can say whether a tile fits");
  }
  try {
    LegalRun(test, call, backend, options_for(call, options), result).run(on_judged);
  } catch (const Refusal& refusal) {
    settle_refusal(test, refusal, result);
  }
}

// The same for a case whose call comes from running a user's `inputs` and reference.
void run_recipe(const Case& test, Backend& backend, const RunOptions& options,
                const OnJudged& on_judged, Result& result) {
  result.dtype = name_of(test.recipe->dtype);
  const MadeCase made = test.op->maker->make(
      test, options.seed, options.contract.for_call(test.op->name, test.recipe->dtype));
  result.made = made.made;
  run_steps(made.test, backend, options, on_judged, result);
}

// And for a call of an ATen operator.
void run_aten(const Case& test, Backend& backend, const RunOptions& options,
              const OnJudged& on_judged, Result& result) {
  if (options.aten_maker == nullptr) {
    run_steps(require_built_in_form(test), backend, options, on_judged, result);
    return;
  }
  for (const CaseInput& input : test.inputs) {
    if (input.spec) require_within_size(input.spec->size(), options.max_elements);
  }
  MadeCase made = options.aten_maker->make(test, options.seed, options.contract);
  made.test.made = made.made;
  run_steps(made.test, backend, options, on_judged, result);
}

// Whatever `steps` throws ends up in the result.
Result result_of(const Case& test, const std::function<void(Result&)>& steps) {
  Result result{.name = test.name, .op = test.op != nullptr ? test.op->name : ""};
  try {
    if (!test.skip_reason.empty()) throw Unsupported("{}", test.skip_reason);
    steps(result);
  } catch (const Unsupported& reason) {
    result.conclude(Status::kSkipped, reason.what());
  } catch (const Error& error) {
    result.conclude(Status::kInvalid, error.what());
  } catch (const std::bad_alloc&) {
    if (result.failed()) {
      result.diagnosis_note = "memory ran out while the failure was examined";
    } else {
      result.conclude(Status::kInvalid, "out of memory; --max-elements skips large cases");
    }
  }
  return result;
}

}  // namespace

Result evaluate_case(const Case& test, Backend& backend, const RunOptions& options,
                     const OnJudged& on_judged) {
  return result_of(test, [&](Result& result) {
    const auto run = is_pytorch_case(test) ? run_aten : run_steps;
    (test.recipe ? run_recipe : run)(test, backend, options, on_judged, result);
  });
}

Result evaluate_stored_outputs(const Case& test, const Call& call,
                               const std::vector<Tensor>& outputs,
                               const RunOptions& general_options, const OnJudged& on_judged) {
  const RunOptions options = options_for(call, general_options);
  return result_of(test, [&](Result& result) {
    const Operator& op = *call.signature.op;
    for (const size_t i : call.signature.present_outputs()) {
      const bool given = i < outputs.size() && outputs[i].present();
      if (given || (i > 0 && op.outputs[i].optional)) continue;
      throw Error("the {} of {} is missing", output_phrase(op, i), op.name);
    }
    result.dtype = name_of(call.signature.data_type());
    const CaseJudge judge(test, call, options);
    result.signature = call.signature;
    std::vector<JudgedOutput> judged = judge.judge_outputs(outputs);
    judge.diagnose(judged);
    judge.record(judged, result);
    if (const std::vector<std::string> lines = explain_outputs(judged); lines.empty()) {
      conclude_faultless(test, result);
    } else {
      result.fail(Failure::kWrongOutput, join(lines, "\n"));
    }
    const JudgedOutput& worst = worst_of(judged);
    on_judged({test, worst.call, options.contract, worst.tensor}, result);
  });
}

}  // namespace optest
