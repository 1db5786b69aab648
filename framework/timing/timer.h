#pragma once

#include <optional>

#include "optest/report/gate/limits.h"
#include "optest/runner/case_runner.h"
#include "report.pb.h"

namespace optest {

struct TimerOptions {
  double cap_seconds = 1;  // for each build, in each case
  Backend* against = nullptr;
  GateLimits limits;  // which say what change is worth a second look
  // Where one is not given, it is measured for a kernel that runs on the host.
  std::optional<double> peak_bytes_per_second;
  std::optional<double> peak_operations_per_second;
  bool cold_caches = false;
};

// Times each case that has passed, and fails one whose kernel goes wrong meanwhile.
class Timer {
 public:
  // `judging` has no observers. `run` receives the peaks, and must outlive this.
  Timer(TimerOptions options, RunOptions judging, pb::Run& run);

  void observe(const JudgedCall& judged, pb::CaseResult& result);

 private:
  void time(const JudgedCall& judged, Backend* against, pb::CaseResult& result);
  void confirm(const JudgedCall& judged, Backend& against, pb::CaseResult& result);
  std::optional<pb::CaseResult> failed_rerun(const JudgedCall& judged, Backend& backend) const;
  void add_rates(const pb::Work& work, bool on_host, pb::Timing& timing);

  TimerOptions options_;
  RunOptions judging_;
  pb::Run& run_;
  int confirmed_slower_ = 0;
  int confirmed_faster_ = 0;
};

}  // namespace optest
