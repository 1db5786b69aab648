#include "optest/audit/auditor.h"

#include "optest/audit/call_judge.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/suite/aten_case.h"

namespace optest {

Auditor::Auditor(const BackendOptions& python, RunOptions options, SavedCalls* saved,
                 pb::Report& report)
    : tracer_(python),
      options_(std::move(options)),
      saved_(saved),
      report_(report),
      audit_(*report.mutable_run()->mutable_audit()) {}

void Auditor::follow(CallStream& stream) {
  while (const std::optional<Json> next = stream.next()) {
    const Json& record = *next;
    const std::string kind = record.at("kind");
    running_.reset();
    if (kind == "begin") {
      running_ = model_call_from(record.at("call"));
    } else if (kind == "call") {
      try {
        if (std::optional<RecordedCall> call = stream.read_call(record)) judge(*call);
      } catch (const Unsupported& reason) {
        ++left_out_[{record.at("call").at("op"), reason.what()}];
      }
    } else if (kind == "repeat") {
      Tally& tally = tallies_[record.at("signature")];
      tally.op = record.at("op");
      ++tally.calls;
      ++tally.repeats;
    } else if (kind == "not_judged") {
      ++left_out_[{record.at("op"), record.at("reason")}];
    } else if (kind == "nan") {
      *audit_.mutable_first_nan() = model_call_from(record.at("call"));
    } else if (kind == "infinity") {
      *audit_.mutable_first_infinity() = model_call_from(record.at("call"));
    } else if (kind == "note") {
      audit_.add_notes(printable(record.at("text").get<std::string>()));
    } else if (kind == "end") {
      saw_end_ = true;
      const std::string error = record.at("error");
      if (!error.empty()) report_.add_errors(printable(error));
      return;
    }
  }
}

// It is the same in every run of the model, so that the gate can pair two audits' calls.
std::string Auditor::name_of_call(const Case& test, const pb::ModelCall& place) {
  Case named = test;
  for (CaseInput& input : named.inputs) input.stored = {};
  named.label = place.module();
  name_case(named);
  if (place.backward()) named.name += "/backward";
  const int count = ++name_counts_[named.name];
  return count == 1 ? named.name : fmt::format("{}#{}", named.name, count);
}

void Auditor::add(pb::CaseResult result, const pb::ModelCall& place) {
  result.set_op(place.op());
  result.set_source(place.line());
  *result.mutable_call() = place;
  *report_.add_cases() = std::move(result);
  audit_.set_judged(audit_.judged() + 1);
}

void Auditor::judge(RecordedCall& call) {
  Tally& tally = tallies_[call.signature];
  tally.op = call.place.op();
  ++tally.calls;
  // A model on an accelerator also makes a few calls on the CPU.
  pb::Run& run = *report_.mutable_run();
  if (run.backend() == "audit" || (run.backend() == "audit:cpu" && call.device != "cpu")) {
    run.set_backend(printable("audit:" + call.device.substr(0, call.device.find(':'))));
  }
  try {
    pb::CaseResult result =
        judge_recorded(call, name_of_call(call.test, call.place), tracer_, options_);
    result.set_dtype(std::string(name_of(data_type_of(call.test))));
    if (saved_ != nullptr) result.set_replay(printable(saved_->add(call, result.severity())));
    add(std::move(result), call.place);
    tally.judged = true;
  } catch (const Unsupported& reason) {
    tally.why_not = first_line(reason.what());
    ++left_out_[{tally.op, tally.why_not}];
    if (saved_ != nullptr) saved_->add(call, pb::SEVERITY_UNSPECIFIED);
  }
}

void Auditor::blame_running_call(const std::string& fate) {
  if (!running_) return;
  const pb::ModelCall place = *running_;
  const std::string name = name_of_call({.op = &pytorch_operator(place.op())}, place);
  add(failed_call(name, pb::CRASHED, "during this call, the process " + fate), place);
}

std::string Auditor::conclude() {
  std::map<int64_t, uint64_t> calls;
  for (const auto& [signature, tally] : tallies_) {
    calls[signature] = tally.calls;
    if (tally.judged) {
      audit_.set_repeats(audit_.repeats() + tally.repeats);
    } else if (tally.repeats > 0) {
      left_out_[{tally.op, tally.why_not}] += tally.repeats;
    }
  }
  audit_.set_calls(audit_.judged() + audit_.repeats());
  for (const auto& [key, count] : left_out_) {
    pb::CaseResult& result = *report_.add_cases();
    const auto& [op, reason] = key;
    result.set_name(printable(fmt::format("{}/not_judged/{:08x}", op, stable_hash(reason) >> 32)));
    result.set_op(printable(op));
    result.set_status(pb::SKIPPED);
    result.set_message(printable(reason));
    result.set_calls(count);
    audit_.set_calls(audit_.calls() + count);
  }
  return saved_ != nullptr ? saved_->write(calls) : "";
}

}  // namespace optest
