#pragma once

#include <functional>
#include <vector>

#include "optest/ops/matmul/attention/head.h"

// Internal: the kernel behind attention and paged_attention. It is FlashAttention on groups of a
// cube core and its vector cores, in one launch. For each step of keys, the cube gives a tile of
// scores, the vector cores turn it into shares by an online softmax, the cube multiplies those by
// the values, and the vector cores rescale and add up the products.

namespace optest::attention {

struct DeviceHead {
  npu::Global queries;  // rows x D
  npu::Global output;   // rows x width
  npu::Global lse;      // rows, or absent
  npu::Global mask;     // rows x keys, or absent
  // Where `count` keys from `first` on lie. The core may have to read a table for that.
  std::function<std::vector<Run<npu::Global>>(npu::Core&, int64_t first, int64_t count)> runs;
};

struct Workload {
  Scoring scoring;
  int64_t heads;
  int64_t most_keys;  // that a head can have
  std::function<DeviceHead(int64_t index)> head_at;
  std::function<Dims(npu::Core&)> key_counts;  // of each head
};

void launch_flash(const Launch& launch, const Workload& workload);

// How the work is cut up for one chip.
struct FlashPlan {
  static constexpr int64_t kPiece = 64;        // keys in one product of the cube
  static constexpr int64_t kDepthBytes = 256;  // of a query, in one product
  // The cube multiplies by the values this many steps after it gave the scores, so that neither
  // side waits for the other.
  static constexpr int64_t kLag = 3;

  // Throws TilingError if the case's tile does not fit.
  FlashPlan(const Launch& launch, const Workload& workload);

  DType dtype;
  int64_t depth;    // of a query
  int64_t rows;     // of a job
  int64_t columns;  // of the values, in a job
  int64_t keys;     // of a step
  int64_t share;    // the rows of one vector core
  int64_t chunk;    // the scores that it holds at a time
  int64_t buffers;
  bool masked;
  // Whether the scores are scaled in a pass of their own, and not as they are exponentiated.
  bool prescaled;
};

// One step of a job, which is some rows and columns of a head's output.
struct Step {
  const DeviceHead* head;
  Box job;
  int64_t first_key;
  int64_t keys;
  bool is_first;
  bool is_last;
};

}  // namespace optest::attention
