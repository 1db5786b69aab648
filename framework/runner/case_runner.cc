#include "optest/runner/case_runner.h"

#include <algorithm>
#include <functional>
#include <new>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/report/record.h"
#include "optest/runner/admission.h"
#include "optest/runner/case_judge.h"
#include "optest/runner/conclusion.h"
#include "optest/runner/illegal_calls.h"
#include "optest/runner/staged_call.h"
#include "optest/runner/stream_checks.h"
#include "optest/suite/guarded.h"

namespace optest {
namespace {

// For a case in whose outputs nothing was wrong.
void conclude_faultless(const Case& test, pb::CaseResult& result) {
  if (test.expected_refusal) {
    fail(result, pb::NOT_REFUSED,
         fmt::format("the call ran, but should have been refused for its {}",
                     kCauseNames[*test.expected_refusal]));
  } else if (result.accuracy().judged() == 0 && result.accuracy().unjudged() > 0 &&
             std::ranges::none_of(result.outputs(), [](const pb::OutputResult& output) {
               return output.accuracy().judged() > 0;
             })) {
    conclude(result, pb::SKIPPED, "the contract admits any result for every element of this data");
  } else {
    conclude(result, pb::PASSED, "");
  }
}

void observe(const Case& test, const std::vector<JudgedOutput>& outputs, Backend* backend,
             const RunOptions& options, pb::CaseResult& result) {
  const JudgedOutput& worst = worst_of(outputs);
  for (const CallObserver& observer : options.observers) {
    observer({test, worst.call, options.contract, worst.tensor, backend}, result);
  }
}

// What is wrong with each output's values, the worst output first.
std::vector<std::string> explain_outputs(const std::vector<JudgedOutput>& outputs) {
  std::vector<std::string> lines;
  const JudgedOutput* worst = &worst_of(outputs);
  for (const JudgedOutput& output : outputs) {
    const auto& [call, tensor, verdict, poison] = output;
    if (verdict.passed()) continue;
    std::string text = output.named(std::string(trim(verdict.explanation())));
    // An integer may hold the poison's bits rightly, so this is only said of wrong outputs.
    const int64_t untouched =
        poison ? count_poisoned(tensor.window(valid_box(call.signature)), *poison) : 0;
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
           pb::CaseResult& result)
      : test_(test),
        call_(call),
        backend_(backend),
        options_(options),
        result_(result),
        judge_(test, call, options) {}

  void run() {
    const int repeats = options_.repeats.value_or(backend_.usual_repeats());
    for (int repeat = 0; repeat < repeats; ++repeat) {
      const std::byte poison = kPoisons[(options_.first_poison + repeat) % kPoisons.size()];
      StagedCall staged(test_, call_, backend_, StagedCall::Output::kAsTheCaseSays, poison);
      const KernelRun outcome = backend_.run(staged.request());
      if (repeat == 0) record_outcome(outcome);
      const bool ran = outcome.status == KernelRun::Status::kRan;
      std::vector<JudgedOutput> outputs;
      if (ran) outputs = judge_run(staged, outcome, repeat == 0);
      std::optional<Problem> problem =
          ran ? examine(outputs, staged.request(), outcome, repeat == 0)
              : Problem{failure_of(outcome.status), outcome.message, outcome.faulty_output};
      if (!problem && repeat + 1 < repeats) continue;

      if (!problem) {
        if (repeats > 1) result_.add_checks(fmt::format("repeats={}", repeats));
        conclude_faultless(test_, result_);
      } else {
        if (repeat > 0) {
          problem->text +=
              fmt::format("\nthis was run {}; the same inputs passed before", repeat + 1);
        }
        fail(result_, problem->failure, problem->text);
        const Operator& op = *call_.signature.op;
        if (!op.outputs.empty())
          result_.set_output(problem->output ? op.output_name(*problem->output) : "");
      }
      if (ran) observe(test_, outputs, &backend_, options_, result_);
      return;
    }
  }

 private:
  struct Problem {
    pb::Failure failure;
    std::string text;
    std::optional<size_t> output;  // that it is about
  };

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

  std::optional<Problem> examine(const std::vector<JudgedOutput>& outputs, const Request& request,
                                 const KernelRun& outcome, bool first) {
    std::vector<std::string> lines = explain_outputs(outputs);
    if (first || !lines.empty()) judge_.record(outputs, result_);
    Problem problem{.failure = pb::WRONG_OUTPUT, .output = worst_of(outputs).index()};
    for (const JudgedOutput& output : outputs) {
      // A written argument lies between its guards even where other outputs were returned.
      if (!output.poison && !call_.signature.op->input_written_by(output.index())) continue;
      if (const std::optional<std::string> stray =
              find_stray_write(output.tensor, request.poison)) {
        lines.insert(lines.begin(), output.named("the kernel wrote " + *stray));
        problem = {.failure = pb::STRAY_WRITE, .output = output.index()};
      }
    }
    if (lines.empty()) return std::nullopt;
    lines.push_back(outcome.message);
    problem.text = trim(join(lines, "\n"));
    return problem;
  }

  // Absent if the kernel did not run.
  Tensor draw(const Call& call) const {
    StagedCall staged(test_, call, backend_, StagedCall::Output::kDense, kPoisons[0]);
    const bool ran = backend_.run(staged.request()).status == KernelRun::Status::kRan;
    return ran ? staged.output() : Tensor();
  }

  void record_outcome(const KernelRun& outcome) {
    record_work(call_.signature, outcome.modelled, result_);
    if (outcome.device_seconds) result_.set_device_seconds(*outcome.device_seconds);
    if (outcome.modelled && options_.trace != nullptr) {
      options_.trace->add(test_.name, *outcome.modelled);
    }
    for (const std::string& check : outcome.checks) result_.add_checks(check);
    if (!outcome.wrote_output_itself) return;
    if (!test_.input_under(0) || call_.signature.output_count() > 1) {
      result_.add_checks("poisoned_output");
    }
    result_.add_checks("guard_bytes");
  }

  const Case& test_;
  const Call& call_;
  Backend& backend_;
  const RunOptions& options_;
  pb::CaseResult& result_;
  CaseJudge judge_;
};

// Throws Unsupported for a skip, and Error for an invalid case.
void run_steps(const Case& test, Backend& backend, const RunOptions& options,
               pb::CaseResult& result) {
  Call call;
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
  result.set_dtype(std::string(name_of(call.signature.data_type())));
  if (test.expected_refusal == Cause::kTile && backend.is_foreign()) {
    throw Unsupported("only the NPU model can say whether a tile fits");
  }
  try {
    LegalRun(test, call, backend, options_for(call, options), result).run();
  } catch (const Refusal& refusal) {
    settle_refusal(test, refusal, result);
  }
}

// Whatever `steps` throws ends up in the result.
pb::CaseResult result_of(const Case& test, const RunOptions& options,
                         const std::function<void(pb::CaseResult&)>& steps) {
  pb::CaseResult result;
  result.set_name(test.name);
  result.set_source(printable(test.source()));
  if (test.op != nullptr) result.set_op(test.op->name);
  for (const std::string& tag : test.tags) result.add_tags(printable(tag));
  try {
    if (!test.skip_reason.empty()) throw Unsupported("{}", test.skip_reason);
    steps(result);
  } catch (const Unsupported& reason) {
    conclude(result, pb::SKIPPED, reason.what());
  } catch (const Error& error) {
    conclude(result, pb::INVALID, error.what());
  } catch (const std::bad_alloc&) {
    conclude(result, pb::INVALID, "out of memory; --max-elements skips large cases");
  }
  // A wrong result earns no figures of speed.
  if (result.status() != pb::PASSED) {
    result.clear_modelled();
    result.clear_device_seconds();
    result.clear_timing();
    result.clear_against();
  }
  apply_known_failures(options.contract, result);
  return result;
}

}  // namespace

pb::CaseResult run_case(const Case& test, Backend& backend, const RunOptions& options) {
  return result_of(test, options,
                   [&](pb::CaseResult& result) { run_steps(test, backend, options, result); });
}

pb::CaseResult judge_stored_output(const Case& test, const Call& call, const Tensor& output,
                                   const RunOptions& options) {
  return judge_stored_outputs(test, call, {output}, options);
}

pb::CaseResult judge_stored_outputs(const Case& test, const Call& call,
                                    const std::vector<Tensor>& outputs,
                                    const RunOptions& general_options) {
  const RunOptions options = options_for(call, general_options);
  return result_of(test, options, [&](pb::CaseResult& result) {
    const Operator& op = *call.signature.op;
    for (const size_t i : call.signature.present_outputs()) {
      const bool given = i < outputs.size() && outputs[i].present();
      if (given || (i > 0 && op.outputs[i].optional)) continue;
      throw Error("the {} of {} is missing", output_phrase(op, i), op.name);
    }
    result.set_dtype(std::string(name_of(call.signature.data_type())));
    const CaseJudge judge(test, call, options);
    record_work(call.signature, std::nullopt, result);
    const std::vector<JudgedOutput> judged = judge.judge_outputs(outputs);
    judge.record(judged, result);
    if (const std::vector<std::string> lines = explain_outputs(judged); lines.empty()) {
      conclude_faultless(test, result);
    } else {
      fail(result, pb::WRONG_OUTPUT, join(lines, "\n"));
    }
    observe(test, judged, nullptr, options, result);
  });
}

}  // namespace optest
