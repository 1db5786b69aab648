#pragma once

#include <cstddef>
#include <string>

#include "optest/report/record.h"
#include "report.pb.h"

namespace optest {

// Prints a run as it goes: results to standard output, and faults of the call to standard error.
// On a terminal it adds colour and a progress bar.
class Console {
 public:
  // With `quiet`, passes are not listed.
  Console(size_t total, bool quiet);

  void starting(const std::string& case_name);
  void finished(const pb::CaseResult& result);
  void error(const std::string& message);
  // The last line of standard output.
  void summary(const Totals& totals);

 private:
  void clear_bar();

  size_t total_;
  bool quiet_;
  bool terminal_;
  bool colour_;
  bool bar_shown_ = false;
  size_t done_ = 0;
  size_t failed_ = 0;
};

}  // namespace optest
