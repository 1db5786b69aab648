#pragma once

#include <map>
#include <optional>
#include <string>

#include "optest/audit/aten_tracer.h"
#include "optest/audit/call_stream.h"
#include "optest/audit/saved_calls.h"
#include "optest/runner/case_runner.h"

namespace optest {

// Internal: judges the calls that a model's process sends, and keeps the count of all of them.
class Auditor {
 public:
  // `saved` may be null.
  Auditor(const BackendOptions& python, RunOptions options, SavedCalls* saved, pb::Report& report);

  // Until the stream ends. Throws Interrupted.
  void follow(CallStream& stream);
  // Whether the model's process said that it was done.
  bool saw_end() const { return saw_end_; }
  // Fails the call that was running, if one was. `fate` is such as "died of SIGSEGV".
  void blame_running_call(const std::string& fate);
  // Completes the report's counts, and writes the saved calls. Returns a line on those.
  std::string conclude();

 private:
  struct Tally {
    std::string op;
    uint64_t calls = 0;
    uint64_t repeats = 0;
    bool judged = false;
    std::string why_not = "its place in the model was judged with many other shapes";
  };

  void judge(RecordedCall& call);
  void add(pb::CaseResult result, const pb::ModelCall& place);
  std::string name_of_call(const Case& test, const pb::ModelCall& place);

  AtenTracer tracer_;
  RunOptions options_;
  SavedCalls* saved_;
  pb::Report& report_;
  pb::Audit& audit_;
  std::optional<pb::ModelCall> running_;
  std::map<int64_t, Tally> tallies_;                                  // by signature
  std::map<std::pair<std::string, std::string>, uint64_t> left_out_;  // by operator and reason
  std::map<std::string, int> name_counts_;
  bool saw_end_ = false;
};

}  // namespace optest
