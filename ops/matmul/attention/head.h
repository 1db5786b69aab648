#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "optest/op/operator.h"

// Internal: attention and paged_attention, reduced to rows of queries that share their keys.

namespace optest::attention {

// The keys that a row sees: those for which key - row is from `lowest` to `highest`.
struct Band {
  static constexpr int64_t kUnbounded = int64_t{1} << 40;

  // The keys that any of those rows sees, out of `keys`.
  std::pair<int64_t, int64_t> range(int64_t first_row, int64_t rows, int64_t keys) const {
    const int64_t first = std::clamp<int64_t>(first_row + lowest, 0, keys);
    return {first, std::clamp(first_row + rows + highest, first, keys)};
  }

  int64_t lowest = -kUnbounded;
  int64_t highest = kUnbounded;
};

struct Scoring {
  double scale;
  double softcap = 0;  // none
  Band band;
};

// Consecutive keys and their values, as matrices. A View is a Tensor or an npu::Global.
template <class View>
struct Run {
  View keys;
  View values;
};

// For the reference.
struct Head {
  Dims origin;     // the index of its first row in the output, without the last axis
  Tensor queries;  // rows x D
  Tensor mask;     // rows x keys, or absent
  std::vector<Run<Tensor>> runs;

  int64_t key_count() const;
  // Those keys, or their values, row after row.
  void read(Tensor Run<Tensor>::* which, int64_t first, int64_t count,
            std::vector<double>& rows) const;
};

// Of the output in view: the first is the weighted values, the second the log-sum-exp. Each head
// has `rows` queries.
Reference reference(const Call& call, const Contract& contract, const Scoring& scoring,
                    int64_t heads, int64_t rows, std::function<Head(int64_t index)> head_at);

// The scale defaults to 1 / sqrt(D).
AttributeSpec scale_attribute();
// Throws Refusal unless the query heads are whole groups of the key heads.
void require_whole_groups(int64_t query_heads, int64_t key_heads);

}  // namespace optest::attention
