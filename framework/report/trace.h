#pragma once

#include <string>

#include "optest/backend/backend.h"

namespace optest {

// The modelled timelines of a run as Chrome trace events, which ui.perfetto.dev opens. Each case
// is a process, and each pipe of each core a thread.
class Trace {
 public:
  void add(const std::string& case_name, const ModelledRun& run);
  std::string json() const;

 private:
  std::string events_;
  int cases_ = 0;
};

}  // namespace optest
