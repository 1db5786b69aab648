#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "optest/report/totals.h"
#include "report.pb.h"

namespace optest {

// Prints a run as it goes: results to standard output, and faults of the call to standard error.
// On a terminal it adds colour and a progress bar.
class Console {
 public:
  // Which results are listed as they finish. Invalid cases always are.
  enum class Listing : uint8_t { kAll, kAllButPasses, kNone };

  Console(size_t total, Listing listing);

  void starting(const std::string& case_name);
  void finished(const pb::CaseResult& result);
  void print(const std::string& text);
  void error(const std::string& message);
  // Something that the user should know, but that fails nothing.
  void note(const std::string& message);
  // The last line of standard output.
  void summary(const Totals& totals);

 private:
  void clear_bar();

  size_t total_;
  Listing listing_;
  bool terminal_;
  bool colour_;
  bool bar_shown_ = false;
  size_t done_ = 0;
  size_t failed_ = 0;
};

}  // namespace optest
