#pragma once

#include <cstdint>
#include <functional>

namespace optest {

int thread_count();
void set_thread_count(int threads);

// Calls body(0) to body(count - 1) on OpenMP threads. If several throw, the exception of the
// lowest index is rethrown, so the outcome does not depend on the number of threads.
void parallel_for(int64_t count, const std::function<void(int64_t)>& body);

// Cuts [0, total) into pieces of `piece` and calls body(first, count) for each, in parallel.
void parallel_ranges(int64_t total, int64_t piece,
                     const std::function<void(int64_t, int64_t)>& body);

}  // namespace optest
