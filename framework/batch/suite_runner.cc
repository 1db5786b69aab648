#include "optest/batch/suite_runner.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>

#include "optest/base/interrupt.h"
#include "optest/base/memory.h"
#include "optest/base/parallel.h"
#include "optest/base/quoting.h"
#include "optest/batch/core_lock.h"
#include "optest/batch/shard.h"

namespace optest {
namespace {

// Above this, a case has work for all the threads by itself.
constexpr int64_t kCostliestSideBySide = int64_t{4} << 20;
// The model's shadows, the guards and the reference's panels come on top of a case's tensors.
constexpr int64_t kMemoryForEachByte = 16;
constexpr size_t kLongestBatch = 4096;

class Scheduler {
 public:
  Scheduler(const SuiteRun& run, pb::Report& report)
      : run_(run), cases_(run.suite.cases), report_(report), journal_(run.journal) {
    const RunOptions& options = run.options;
    const bool reentrant = run.backend.is_reentrant() && options.trace == nullptr &&
                           (options.baseline == nullptr || options.baseline->is_reentrant());
    if (run.sharing == CoreSharing::kSideBySide && reentrant && thread_count() > 1) {
      const int64_t budget = usable_memory_bytes() / 4 / thread_count();
      cost_limit_ = std::min(kCostliestSideBySide, budget / kMemoryForEachByte);
    }
  }

  void run_the_rest() {
    while (next() < cases_.size()) {
      const size_t first = next();
      size_t count = 0;
      while (count < kLongestBatch && first + count < cases_.size() &&
             may_share(cases_[first + count])) {
        ++count;
      }
      run_.console.starting(cases_[first].name);
      if (count == 0 && skip(first)) continue;
      std::optional<CoreLock> turn;
      if (run_.sharing == CoreSharing::kAcrossProcesses) turn.emplace();
      parallel_for(std::max<int64_t>(static_cast<int64_t>(count), 1), [&](int64_t i) {
        throw_if_interrupted();
        accept(first + i, run_timed(cases_[first + i]), first + count);
      });
    }
  }

 private:
  size_t next() const { return report_.cases_size(); }

  pb::CaseResult run_timed(const Case& test) const {
    const auto start = std::chrono::steady_clock::now();
    pb::CaseResult result = run_case(test, run_.backend, run_.options);
    const std::chrono::duration<float> elapsed = std::chrono::steady_clock::now() - start;
    result.set_wall_seconds(elapsed.count());
    return result;
  }

  bool skip(size_t position) {
    const std::string reason = run_.skip_rule ? run_.skip_rule(cases_[position], report_) : "";
    if (reason.empty()) return false;
    Case skipped = cases_[position];
    skipped.skip_reason = reason;
    accept(position, run_case(skipped, run_.backend, run_.options), position);
    return true;
  }

  // A Python operator's worker serves one thread, and threads that read HDF5 would only take turns.
  bool may_share(const Case& test) const {
    const auto has_golden = [](const CaseOutput& output) {
      return output.expected.file.has_value();
    };
    const auto from_file = [](const CaseInput& input) { return input.stored.file.has_value(); };
    return cost_limit_ > 0 && (test.op == nullptr || !test.op->traits.costly_reference) &&
           !test.expected.file && std::ranges::none_of(test.more_outputs, has_golden) &&
           std::ranges::none_of(test.inputs, from_file) &&
           estimated_cost(test, run_.options.max_elements) <= cost_limit_;
  }

  // A result waits for those before it, so that the threads leave no trace in any output.
  void accept(size_t position, pb::CaseResult result, size_t batch_end) {
    const std::scoped_lock lock(mutex_);
    waiting_.emplace(position, std::move(result));
    while (auto ready = waiting_.extract(next())) {
      ready.mapped().set_replay(printable(run_.replay(cases_[ready.key()])));
      record(*report_.add_cases() = std::move(ready.mapped()));
      if (next() < batch_end) run_.console.starting(cases_[next()].name);
    }
  }

  void record(const pb::CaseResult& result) {
    try {
      if (journal_ != nullptr) journal_->append(result);
    } catch (const Error& error) {
      // There may be room again by the time the report is written.
      run_.console.note(fmt::format("{}; later results are kept in memory", error.what()));
      journal_ = nullptr;
    }
    run_.console.finished(result);
  }

  const SuiteRun& run_;
  const std::vector<Case>& cases_;
  pb::Report& report_;
  Journal* journal_;
  int64_t cost_limit_ = 0;
  std::mutex mutex_;
  std::map<size_t, pb::CaseResult> waiting_;
};

}  // namespace

void run_suite(const SuiteRun& run, pb::Report& report) {
  const auto start = std::chrono::steady_clock::now();
  const InterruptScope scope;
  for (const std::string& error : run.suite.errors) run.console.error(error);
  for (const pb::CaseResult& earlier : report.cases()) run.console.finished(earlier);
  try {
    Scheduler(run, report).run_the_rest();
    report.set_complete(true);
  } catch (const Interrupted&) {
    run.console.error(fmt::format("interrupted after {} of {} cases; --resume runs the rest",
                                  report.cases_size(), run.suite.cases.size()));
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  report.mutable_run()->set_wall_seconds(report.run().wall_seconds() + elapsed.count());
}

}  // namespace optest
