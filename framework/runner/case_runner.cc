#include "optest/runner/case_runner.h"

#include <functional>
#include <new>

#include "optest/base/text.h"
#include "optest/diagnose/diagnose.h"
#include "optest/report/record.h"
#include "optest/runner/admission.h"
#include "optest/runner/findings.h"
#include "optest/runner/stream_checks.h"
#include "optest/suite/guarded.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

// The steps of one case, which write their findings into its result.
class CaseRun {
 public:
  CaseRun(const Case& test, const RunOptions& options, pb::CaseResult& result)
      : test_(test), options_(options), result_(result) {}

  // Throws Unsupported for a skip, and Error for an invalid case.
  void run(Backend& backend) {
    try {
      prepare_call(test_, options_, call_);
      result_.set_dtype(std::string(name_of(call_.signature.data_type())));
    } catch (const Refusal& refusal) {
      if (refusal.cause() == test_.expected_refusal && backend.is_foreign()) {
        hand_over_illegal_call(backend, refusal);
      } else {
        settle(refusal);
      }
      return;
    }
    if (test_.expected_refusal == Cause::kTile && backend.is_foreign()) {
      throw Unsupported("only the NPU model can say whether a tile fits");
    }
    try {
      run_legal_call(backend);
    } catch (const Refusal& refusal) {
      settle(refusal);
    }
  }

  void judge_stored(const Call& call, const Tensor& output) {
    call_ = call;
    result_.set_dtype(std::string(name_of(call.signature.data_type())));
    prepare_judging();
    record_work(call.signature, std::nullopt, result_);
    const Verdict verdict = judge_output(output);
    record(verdict, output, std::nullopt);
    if (verdict.passed()) {
      conclude_judged();
    } else {
      conclude(pb::FAILED, verdict.explanation());
    }
    observe({test_, call_, options_.contract, output});
  }

 private:
  void conclude(pb::Status status, const std::string& message) {
    result_.set_status(status);
    result_.set_message(printable(message));
  }

  void observe(const Trial& trial) {
    for (const TrialObserver& observer : options_.observers) observer(trial, result_);
  }

  // The operator refused the call.
  void settle(const Refusal& refusal) {
    const std::string_view cause = kCauseNames[refusal.cause()];
    if (!test_.expected_refusal) {
      conclude(test_.imported ? pb::SKIPPED : pb::INVALID, refusal.what());
    } else if (refusal.cause() == *test_.expected_refusal) {
      conclude(pb::PASSED, fmt::format("refused: {}", refusal.what()));
    } else {
      conclude(pb::FAILED, fmt::format("refused for its {}, not its {}: {}", cause,
                                       kCauseNames[*test_.expected_refusal], refusal.what()));
    }
  }

  void hand_over_illegal_call(Backend& backend, const Refusal& refusal) {
    if (refusal.cause() == Cause::kOverlap) {
      throw Unsupported("this illegal call can't be expressed to a backend");
    }
    if (call_.inputs.empty()) {
      try {
        call_.signature = describe_call(*test_.op, test_.input_specs(), test_.attributes);
      } catch (const Refusal&) {
        throw Unsupported("this illegal call can't be expressed to a backend: {}", refusal.what());
      }
      if (!call_.signature.inputs.empty()) call_.signature.output = call_.signature.input(0);
      require_admitted(test_, call_.signature, options_);
      call_.inputs = make_inputs(test_, call_.signature, options_.seed, false);
    }
    Request request = request_for(call_, allocate_guarded(call_.output(), {}, kPoisons[0], true));
    request.illegal = true;
    const Outcome outcome = backend.run(request);
    if (outcome.status == Outcome::Status::kRaised) {
      conclude(pb::PASSED, "refused: " + outcome.message);
    } else {
      const bool ran = outcome.status == Outcome::Status::kRan;
      conclude(pb::FAILED,
               fmt::format("{}\nit should have refused the call: {}",
                           ran ? "the kernel accepted an illegal call" : outcome.message,
                           refusal.what()));
    }
  }

  Request request_for(const Call& call, const Tensor& output) const {
    Request request{
        .call = call, .output = output, .case_name = test_.name, .tiling = test_.tiling};
    for (const CaseInput& input : test_.inputs) {
      request.fractal_inputs.push_back(input.placement.arrangement == Arrangement::kFractal);
    }
    request.fractal_output = test_.output.arrangement == Arrangement::kFractal;
    return request;
  }

  void prepare_judging() {
    const Method usual = options_.baseline != nullptr ? Method::kClassic : Method::kDynamic;
    judging_ = {options_.method.value_or(test_.method.value_or(usual)), test_.thresholds};
    judging_.golden = load_expected(test_, call_.output());
    if (options_.baseline != nullptr && needs_baseline(judging_.method)) {
      judging_.baseline = run_baseline_backend();
    }
  }

  void run_legal_call(Backend& backend) {
    prepare_judging();
    const int repeats = options_.repeats.value_or(backend.usual_repeats());
    std::string problem;
    for (int repeat = 0; repeat < repeats && problem.empty(); ++repeat) {
      problem = attempt(backend, kPoisons[(options_.first_poison + repeat) % kPoisons.size()],
                        repeat == 0);
      if (!problem.empty() && repeat > 0) {
        problem += fmt::format("\nthis was run {}; the same inputs passed before", repeat + 1);
      }
    }
    if (problem.empty()) {
      if (repeats > 1) result_.add_checks(fmt::format("repeats={}", repeats));
      conclude_judged();
    } else {
      conclude(pb::FAILED, problem);
    }
    if (request_ && ran_) {
      observe({test_, call_, options_.contract, request_->output, &backend, &*request_});
    }
  }

  void conclude_judged() {
    if (test_.expected_refusal) {
      conclude(pb::FAILED, fmt::format("the call ran, but should have been refused for its {}",
                                       kCauseNames[*test_.expected_refusal]));
    } else if (result_.accuracy().judged() == 0 && result_.accuracy().unjudged() > 0) {
      conclude(pb::SKIPPED, "the contract admits any result for every element of this data");
    } else {
      conclude(pb::PASSED, "");
    }
  }

  Tensor run_baseline_backend() const {
    const Tensor output = allocate_guarded(call_.output(), {}, kPoisons[0], true);
    const Outcome outcome = options_.baseline->run(request_for(call_, output));
    if (outcome.status != Outcome::Status::kRan) {
      throw Error("the baseline {} failed: {}", options_.baseline->name(), outcome.message);
    }
    return output;
  }

  // Runs the kernel once, and returns what was wrong.
  std::string attempt(Backend& backend, std::byte poison, bool first) {
    const Placement& placement = test_.in_place ? test_.inputs[0].placement : test_.output;
    request_.reset();
    handed_ = call_;
    const Tensor output = allocate_guarded(call_.output(), placement, poison, true);
    if (test_.in_place) {
      output.assign(call_.inputs[0]);
      handed_.inputs[0] = output;
    }
    Request& request = request_.emplace(request_for(handed_, output));
    request.in_place = test_.in_place;
    request.poison = poison;
    const Outcome outcome = backend.run(request);
    if (first) record_outcome(outcome);
    ran_ = outcome.status == Outcome::Status::kRan;
    if (!ran_) return outcome.message;

    Verdict verdict = judge_output(output);
    if (first && verdict.passed() && options_.contract.random_by_distribution) {
      for (Check& check :
           check_seeds(call_, output, [&](const Call& call) { return draw(backend, call); })) {
        verdict.checks.push_back(std::move(check));
      }
    }
    if (first || !verdict.passed()) {
      record(verdict, output, outcome.wrote_output_itself ? std::optional(poison) : std::nullopt);
    }
    std::vector<std::string> problems = {verdict.explanation()};
    if (outcome.wrote_output_itself) {
      // An integer may hold the poison's bits rightly, so this is only said of wrong outputs.
      const int64_t untouched =
          verdict.passed() ? 0 : count_poisoned(output.window(valid_box(call_.signature)), poison);
      if (untouched > 0 && untouched <= verdict.counts.wrong) {
        problems.push_back(fmt::format(
            "{} outputs still hold the poison's bits: never written, or computed from it",
            untouched));
      }
      if (const auto where = find_stray_write(output, poison)) {
        problems.push_back(kStrayWriteText + *where);
      }
    }
    std::erase(problems, "");
    if (!problems.empty()) problems.push_back(outcome.message);
    return std::string(trim(join(problems, "\n")));
  }

  // Absent if the kernel did not run.
  Tensor draw(Backend& backend, const Call& call) const {
    const Tensor output = allocate_guarded(call.output(), {}, kPoisons[0], true);
    return backend.run(request_for(call, output)).status == Outcome::Status::kRan ? output
                                                                                  : Tensor();
  }

  void record(const Verdict& verdict, const Tensor& output, std::optional<std::byte> poison) {
    record_verdict(verdict, *result_.mutable_accuracy());
    // Both of these speak of the reference and its limits.
    if (!test_.explain || judging_.method != Method::kDynamic || judging_.golden.present()) return;
    if (verdict.passed()) {
      result_.mutable_accuracy()->set_weak_to_copy(
          copy_would_pass(call_, output, options_.contract, verdict));
    } else if (judging_.thresholds.empty() || verdict.counts.wrong > 0) {
      record_findings(diagnose(call_, output, options_.contract, poison), result_);
    }
  }

  Verdict judge_output(const Tensor& output) const {
    if (!test_.expected_is_foreign) return judge(call_, output, options_.contract, judging_);
    // Another device's output has its own errors, so our limits stay with our reference.
    JudgeOptions theirs = judging_;
    theirs.method = Method::kStaticOnly;
    if (judging_.method == Method::kStaticOnly) {
      return judge(call_, output, options_.contract, theirs);
    }
    Verdict verdict =
        judge(call_, output, options_.contract, {judging_.method, {}, judging_.baseline});
    if (theirs.thresholds.empty()) return verdict;
    for (Check& check : judge(call_, output, options_.contract, theirs).checks) {
      check.source += ", against its stored output";
      verdict.checks.push_back(std::move(check));
    }
    return verdict;
  }

  void record_outcome(const Outcome& outcome) {
    record_work(call_.signature, outcome.modelled, result_);
    if (outcome.device_seconds) result_.set_device_seconds(*outcome.device_seconds);
    if (outcome.modelled && options_.trace != nullptr) {
      options_.trace->add(test_.name, *outcome.modelled);
    }
    for (const std::string& check : outcome.checks) result_.add_checks(check);
    if (!outcome.wrote_output_itself) return;
    if (!test_.in_place) result_.add_checks("poisoned_output");
    result_.add_checks("guard_bytes");
  }

  const Case& test_;
  const RunOptions& options_;
  pb::CaseResult& result_;
  Call call_;
  JudgeOptions judging_;
  // Of the last run.
  Call handed_;
  std::optional<Request> request_;
  bool ran_ = false;
};

void apply_known_failures(const Contract& contract, pb::CaseResult& result) {
  for (const KnownFailure& known : contract.known_failures) {
    if (!glob_matches(known.case_glob, result.name())) continue;
    if (result.status() == pb::FAILED) {
      result.set_status(pb::SKIPPED);
      result.set_message(
          printable(fmt::format("known failure: {}\n{}", known.reason, result.message())));
    } else if (result.status() == pb::PASSED) {
      result.set_message(
          printable(fmt::format("listed as a known failure, but passes ({})", known.reason)));
    }
    return;
  }
}

// Whatever `steps` throws ends up in the result.
pb::CaseResult result_of(const Case& test, const RunOptions& options,
                         const std::function<void(CaseRun&)>& steps) {
  pb::CaseResult result;
  result.set_name(test.name);
  result.set_source(printable(test.source()));
  if (test.op != nullptr) result.set_op(test.op->name);
  for (const std::string& tag : test.tags) result.add_tags(printable(tag));
  const auto conclude = [&](pb::Status status, const char* message) {
    result.set_status(status);
    result.set_message(printable(message));
  };
  try {
    if (!test.skip_reason.empty()) throw Unsupported("{}", test.skip_reason);
    CaseRun run(test, options, result);
    steps(run);
  } catch (const Unsupported& reason) {
    conclude(pb::SKIPPED, reason.what());
  } catch (const Error& error) {
    conclude(pb::INVALID, error.what());
  } catch (const std::bad_alloc&) {
    conclude(pb::INVALID, "out of memory; --max-elements skips large cases");
  }
  // A wrong result earns no figures of speed.
  if (result.status() != pb::PASSED) {
    result.clear_modelled();
    result.clear_device_seconds();
  }
  apply_known_failures(options.contract, result);
  return result;
}

}  // namespace

pb::CaseResult run_case(const Case& test, Backend& backend, const RunOptions& options) {
  return result_of(test, options, [&](CaseRun& run) { run.run(backend); });
}

pb::CaseResult judge_stored_output(const Case& test, const Call& call, const Tensor& output,
                                   const RunOptions& options) {
  return result_of(test, options, [&](CaseRun& run) { run.judge_stored(call, output); });
}

}  // namespace optest
