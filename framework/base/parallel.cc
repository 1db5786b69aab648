#include "optest/base/parallel.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

#include "optest/base/integers.h"

namespace optest {

int thread_count() { return omp_get_max_threads(); }

void set_thread_count(int threads) { omp_set_num_threads(threads); }

void parallel_for(int64_t count, const std::function<void(int64_t)>& body) {
  if (count <= 1 || thread_count() == 1 || omp_in_parallel() != 0) {
    for (int64_t i = 0; i < count; ++i) body(i);
    return;
  }
  std::mutex mutex;
  std::exception_ptr failure;
  std::atomic<int64_t> failed_index = count;
#pragma omp parallel for schedule(dynamic) default(none) \
    shared(count, body, mutex, failure, failed_index)
  for (int64_t i = 0; i < count; ++i) {
    if (i > failed_index) continue;
    try {
      body(i);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (i < failed_index) {
        failed_index = i;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void parallel_ranges(int64_t total, int64_t piece,
                     const std::function<void(int64_t, int64_t)>& body) {
  parallel_for(ceil_div(total, piece),
               [&](int64_t i) { body(i * piece, std::min(piece, total - i * piece)); });
}

}  // namespace optest
