#include "optest/report/trace.h"

#include <cmath>
#include <iterator>
#include <set>

#include "optest/base/quoting.h"

namespace optest {

void Trace::add(const std::string& case_name, const ModelledRun& run) {
  const int process = ++cases_;
  const auto out = std::back_inserter(events_);
  fmt::format_to(out, R"({}{{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})",
                 process > 1 ? ",\n" : "", process, double_quote(case_name + " (modelled)"));
  std::set<size_t> threads;
  for (const npu::TraceSpan& span : run.trace) {
    const bool cube = span.unit == npu::Unit::kCube;
    const size_t core = span.core + (cube ? 0 : run.chip->cube_cores);
    const size_t thread = 1 + core * npu::kPipeCount + npu::index_of(span.pipe);
    if (threads.insert(thread).second) {
      fmt::format_to(
          out,
          ",\n"
          R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"{} core {}: {}"}}}})",
          process, thread, cube ? "cube" : "vector", span.core, npu::kPipeNames[span.pipe]);
    }
    // In whole nanoseconds, as the viewer keeps them, so that neighbours never seem to overlap.
    const auto microseconds = [&](double cycles) {
      return std::round(1000 * cycles / run.chip->clock_mhz) / 1000;
    };
    fmt::format_to(
        out,
        ",\n"
        R"({{"ph":"X","name":"{}","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{"modelled_cycles":{:.0f}}}}})",
        span.name, process, thread, microseconds(span.start),
        microseconds(span.end) - microseconds(span.start), span.end - span.start);
  }
}

std::string Trace::json() const {
  return "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n" + events_ + "\n]}\n";
}

}  // namespace optest
