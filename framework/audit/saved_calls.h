#pragma once

#include <map>
#include <string>
#include <vector>

#include "optest/audit/call_stream.h"

namespace optest {

// Internal: a model's distinct calls, as a case file. One that failed keeps its data. Any other
// gets random data like its own, except for indices and masks, which must stay valid.
class SavedCalls {
 public:
  // Throws Error if the folder can't take the files, or has a file of that name that is not ours.
  explicit SavedCalls(const Path& folder);

  // Returns the command that replays the call, or nothing if it is not kept with its data.
  std::string add(const RecordedCall& call, pb::Severity severity);
  // `calls` has the count of each signature. Returns a line that says what was written.
  std::string write(const std::map<int64_t, uint64_t>& calls);

 private:
  struct Entry {
    Case test;
    pb::Severity severity = pb::SEVERITY_UNSPECIFIED;
    bool has_replay = false;
  };

  Path file_;
  std::map<int64_t, Entry> entries_;  // by signature
  // Failures that a worse one of their signature replaced. Their replay commands must still work.
  std::vector<Case> superseded_;
  int64_t bytes_left_;
  bool ran_out_ = false;
};

}  // namespace optest
