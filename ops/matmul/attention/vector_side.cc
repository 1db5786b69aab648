#include "optest/ops/matmul/attention/vector_side.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "optest/ops/common/axes.h"

namespace optest::attention {
namespace {

using npu::Global;
using npu::Op;
using npu::Pipe;
using npu::Space;
using npu::Tile;

constexpr DType kFloat = DType::kFloat32;
constexpr int64_t kLanes = npu::kRepeatBytes / 4;

int64_t strip_count(const Scoring& scoring) { return scoring.softcap > 0 ? 2 : 1; }
int64_t strip_width(int64_t columns) { return round_up(ceil_div(columns, 4), kLanes); }

Tile rows_of_tile(const Tile& tile, int64_t first, int64_t count) {
  return tile.part(first, 0, count, tile.columns);
}

}  // namespace

int64_t VectorSide::chunk_that_fits(const FlashPlan& plan, const Scoring& scoring,
                                    int64_t ub_bytes) {
  const int64_t fixed = Tile::padded_bytes(kFloat, plan.share, plan.columns) +
                        2 * (FlashPlan::kLag + 1) * plan.share * npu::kBlockBytes;
  // A strip has a quarter of a chunk's scores, and so one byte for each.
  const int64_t per_score = 4 * plan.buffers + size_of(plan.dtype) + strip_count(scoring) +
                            (plan.masked ? plan.buffers : 0);
  return std::max<int64_t>(ub_bytes - fixed, 0) / per_score / (4 * kLanes) * (4 * kLanes);
}

VectorSide::VectorSide(npu::Core& core, int index, const FlashPlan& plan, const Scoring& scoring)
    : core_(core),
      plan_(plan),
      scoring_(scoring),
      first_row_(index * plan.share),
      incoming_(core, Space::kUb, 4 * plan.chunk, plan.buffers, Pipe::kCopyIn, Pipe::kVector, 0),
      masks_(core, Space::kUb, plan.chunk, plan.masked ? plan.buffers : 0, Pipe::kCopyIn,
             Pipe::kVector, 2),
      outgoing_(core, Space::kUb, size_of(plan.dtype) * plan.chunk, 1, Pipe::kVector,
                Pipe::kCopyOut),
      sums_(core.allocate(Space::kUb, kFloat, plan.share, plan.columns)) {
  const auto column = [&] { return core.allocate(Space::kUb, kFloat, plan.share, 1); };
  for (Statistics& statistics : history_) statistics = {column(), column()};
  total_ = {column(), column()};
  while (std::ssize(strips_) < strip_count(scoring)) {
    strips_.push_back(core.allocate(Space::kUb, kFloat, 1, plan.chunk / 4));
  }
}

int64_t VectorSide::rows_of(const Step& step) const {
  return std::clamp<int64_t>(step.job.shape[0] - first_row_, 0, plan_.share);
}

bool VectorSide::sees_any(const Step& step, int64_t row) const {
  const auto [first, end] = scoring_.band.range(row - step.first_key, 1, step.keys);
  return first < end;
}

template <class Visitor>
void VectorSide::for_each_chunk(const Step& step, int64_t width, Visitor visit) const {
  const int64_t rows = rows_of(step);
  if (rows == 0) return;
  const int64_t each = ceil_div(rows, ceil_div(rows, plan_.chunk / 4 / strip_width(width)));
  for (int64_t first = 0; first < rows; first += each) visit(first, std::min(each, rows - first));
}

template <class Visitor>
void VectorSide::for_each_strip(const Tile& tile, Visitor visit) const {
  const int64_t width = strip_width(tile.columns);
  const Tile scratch = strips_[0].reshaped(kFloat, tile.rows, width);
  for (int64_t first = 0; first < tile.columns; first += width) {
    const int64_t count = std::min(width, tile.columns - first);
    visit(tile.part(0, first, tile.rows, count), scratch.part(0, 0, tile.rows, count), first);
  }
}

Tile VectorSide::fetch(const Global& window) {
  const Tile tile = incoming_.acquire(kFloat, window.shape()[0], window.shape()[1]);
  core_.copy_in(tile, window);
  incoming_.publish();
  return tile;
}

void VectorSide::store(const Global& window, const Tile& tile) {
  const Tile staged = outgoing_.acquire(window.dtype(), tile.rows, window.size() / tile.rows);
  core_.convert(staged.part(0, 0, tile.rows, tile.columns), tile);
  if (const int64_t rest = staged.columns - tile.columns; rest > 0) {
    core_.vector(Op::kCopy, staged.part(0, tile.columns, tile.rows, rest), {0.0});
  }
  outgoing_.publish();
  core_.copy_out(window, staged);
  outgoing_.release();
}

// Lane by lane down to one repeat, as the instruction that reduces is the dearest.
void VectorSide::fold(Op op, const Tile& column, const Tile& tile) {
  Tile folded = tile;
  if (tile.columns > kLanes) {
    const int64_t width = strip_width(tile.columns);
    const bool two_whole = tile.columns >= 2 * width;
    for_each_strip(tile, [&](const Tile& part, const Tile& scratch, int64_t first) {
      if (first == 0) folded = scratch;
      if (first == 0 && !two_whole) core_.vector(Op::kCopy, scratch, {part});
      const Tile earlier =
          first == width && two_whole ? tile.part(0, 0, tile.rows, width) : scratch;
      if (first > 0) core_.vector(op, scratch, {earlier, part});
    });
  }
  while (folded.columns > kLanes) {
    const int64_t half = round_up(folded.columns / 2, kLanes);
    const Tile left = folded.part(0, 0, folded.rows, folded.columns - half);
    core_.vector(op, left, {left, folded.part(0, half, folded.rows, left.columns)});
    folded.columns = half;
  }
  core_.reduce(op, column, folded);
}

void VectorSide::combine(Op op, const Tile& tile, const Tile& column, double factor) {
  for_each_strip(tile, [&](const Tile& part, const Tile& spread, int64_t first) {
    if (first == 0) core_.broadcast(spread, column);
    if (factor == 1) return core_.vector(op, part, {part, spread});
    core_.vector(Op::kFma, part, {part, factor, spread});
  });
}

// Newton's steps from the coarse reciprocal, as not every chip divides.
void VectorSide::invert(const Tile& to, const Tile& from, const Tile& scratch) {
  if (core_.chip().has(Op::kDiv, kFloat)) return core_.vector(Op::kDiv, to, {1.0, from});
  core_.vector(Op::kReciprocal, to, {from});
  for (int i = 0; i < 3; ++i) {
    core_.vector(Op::kMul, scratch, {to, from});
    core_.vector(Op::kSub, scratch, {1.0, scratch});
    core_.vector(Op::kMul, scratch, {scratch, to});
    core_.vector(Op::kAdd, to, {to, scratch});
  }
}

// cap tanh(s / cap), which is cap - 2 cap / (exp(2 s / cap) + 1).
void VectorSide::cap(const Tile& scores) {
  core_.vector(Op::kMul, scores, {scores, 2 * scoring_.scale / scoring_.softcap});
  core_.vector(Op::kMin, scores, {scores, 40.0});
  core_.vector(Op::kExp, scores, {scores});
  core_.vector(Op::kAdd, scores, {scores, 1.0});
  for_each_strip(scores, [&](const Tile& part, const Tile& inverse, int64_t) {
    invert(inverse, part, strips_[1].reshaped(kFloat, part.rows, part.columns));
    core_.vector(Op::kSub, part, {0.5, inverse});
  });
  core_.vector(Op::kMul, scores, {scores, 2 * scoring_.softcap});
}

void VectorSide::apply_mask(const Tile& scores, const Global& mask) {
  for_each_strip(scores, [&](const Tile& part, const Tile& scratch, int64_t first) {
    const bool keeps = mask.dtype() == DType::kBool;
    const Tile entries = keeps ? scratch.as(DType::kInt32) : scratch;
    const Tile staged = masks_.acquire(mask.dtype(), part.rows, part.columns);
    core_.copy_in(staged, sliced(mask, 1, first, part.columns));
    masks_.publish();
    core_.convert(entries, staged);
    masks_.release();
    if (!keeps) return core_.vector(Op::kAdd, part, {part, entries});
    core_.vector(Op::kEqual, entries, {entries, Number(0)});
    core_.vector(Op::kSelect, part, {entries, -HUGE_VAL, part});
  });
}

// Only the columns that an edge of the band crosses, or leaves out, need a mask.
void VectorSide::hide_outside_band(const Tile& scores, int64_t first_row, int64_t first_key) {
  const auto hide = [&](int64_t first, int64_t end, int64_t sign, int64_t bound) {
    const int64_t width = plan_.chunk / 4 / scores.rows / kLanes * kLanes;
    for (; first < end; first += width) {
      const Tile part = scores.part(0, first, scores.rows, std::min(width, end - first));
      const Tile seen = strips_[0].reshaped(DType::kInt32, part.rows, part.columns);
      core_.iota(seen, sign * first, -sign, sign);
      core_.vector(Op::kLessEqual, seen, {seen, Number(sign * bound)});
      core_.vector(Op::kSelect, part, {seen, part, -HUGE_VAL});
    }
  };
  const int64_t lowest = scoring_.band.lowest + first_row - first_key;
  const int64_t highest = scoring_.band.highest + first_row - first_key;
  hide(0, std::min(lowest + scores.rows - 1, scores.columns), -1, lowest);
  if (highest + 1 < scores.columns) {
    hide(std::max<int64_t>(highest + 1, 0) / 8 * 8, scores.columns, 1, highest);
  }
}

void VectorSide::softmax(const Step& step, int64_t turn, const Global& scores,
                         const Global& shares) {
  core_.enter_tile(step.job.starts);
  const Statistics& now = history_[turn % FlashPlan::kLag];
  const Statistics& before = history_[(turn + FlashPlan::kLag - 1) % FlashPlan::kLag];
  const double factor = plan_.prescaled ? 1 : scoring_.scale;
  for_each_chunk(step, step.keys, [&](int64_t first, int64_t rows) {
    const int64_t row = step.job.starts[0] + first_row_ + first;
    // Keys that lie past the band for all these rows cost nothing but shares of 0.
    const int64_t seen = scoring_.band.range(row - step.first_key, rows, step.keys).second;
    const Box box{{first_row_ + first, 0},
                  {rows, std::min(round_up(std::max<int64_t>(seen, 1), 16), step.keys)}};
    const Tile tile = fetch(scores.window(box));
    if (scoring_.softcap > 0) {
      cap(tile);
    } else if (plan_.prescaled) {
      core_.vector(Op::kMul, tile, {tile, scoring_.scale});
    }
    if (plan_.masked) apply_mask(tile, step.head->mask.window({{row, step.first_key}, box.shape}));
    hide_outside_band(tile, row, step.first_key);

    const Tile shift = rows_of_tile(now.shift, first, rows);
    fold(Op::kMax, shift, tile);
    core_.vector(Op::kMul, shift, {shift, -factor});
    if (!step.is_first) {
      core_.vector(Op::kMin, shift, {shift, rows_of_tile(before.shift, first, rows)});
    } else if (plan_.masked || !sees_any(step, row) || !sees_any(step, row + rows - 1)) {
      // A finite shift gives a row that has seen no key yet shares of 0, and not NaN.
      core_.vector(Op::kMin, shift, {shift, FLT_MAX});
    }
    combine(Op::kAdd, tile, shift, factor);
    core_.vector(Op::kExp, tile, {tile});
    store(shares.window({box.starts, {rows, step.keys}}), tile);
    fold(Op::kAdd, rows_of_tile(now.sum, first, rows), tile);
    incoming_.release();
  });
}

void VectorSide::accumulate(const Step& step, int64_t turn, const Global& products) {
  const int64_t all = rows_of(step);
  if (all == 0) return;
  const Statistics& now = history_[turn % FlashPlan::kLag];
  const Tile shift = rows_of_tile(now.shift, 0, all);
  const Tile sum = rows_of_tile(total_.sum, 0, all);
  // Until the end of the step, this holds the factor by which the earlier sums shrink.
  const Tile fading = rows_of_tile(total_.shift, 0, all);
  if (step.is_first) {
    core_.vector(Op::kCopy, sum, {rows_of_tile(now.sum, 0, all)});
  } else {
    core_.vector(Op::kSub, fading, {shift, fading});
    core_.vector(Op::kExp, fading, {fading});
    core_.vector(Op::kMul, sum, {sum, fading});
    core_.vector(Op::kAdd, sum, {sum, rows_of_tile(now.sum, 0, all)});
  }
  const int64_t columns = step.job.shape[1];
  for_each_chunk(step, columns, [&](int64_t first, int64_t rows) {
    const Tile sums = sums_.part(first, 0, rows, columns);
    if (!step.is_first) combine(Op::kMul, sums, rows_of_tile(fading, first, rows));
    const Tile product = fetch(products.window({{first_row_ + first, 0}, {rows, columns}}));
    if (step.is_first) {
      core_.vector(Op::kCopy, sums, {product});
    } else {
      core_.vector(Op::kAdd, sums, {sums, product});
    }
    incoming_.release();
  });
  core_.vector(Op::kCopy, fading, {shift});
  if (step.is_last) finish(step, now);
}

// The last step's statistics have been used, and serve as scratch.
void VectorSide::finish(const Step& step, const Statistics& last) {
  const int64_t all = rows_of(step);
  const Tile sum = rows_of_tile(total_.sum, 0, all);
  const Tile shift = rows_of_tile(total_.shift, 0, all);
  const Tile result = rows_of_tile(last.sum, 0, all);
  const int64_t row = step.job.starts[0] + first_row_;
  if (step.head->lse.present() && step.job.starts[1] == 0) {
    core_.vector(Op::kLn, result, {sum});
    core_.vector(Op::kSub, result, {result, shift});
    for_each_chunk(step, 1, [&](int64_t first, int64_t rows) {
      store(sliced(step.head->lse, 0, row + first, rows), rows_of_tile(result, first, rows));
    });
  }
  core_.vector(Op::kMax, sum, {sum, 0x1p-60});  // A row without keys stays 0.
  invert(result, sum, shift);
  const int64_t columns = step.job.shape[1];
  for_each_chunk(step, columns, [&](int64_t first, int64_t rows) {
    const Tile sums = sums_.part(first, 0, rows, columns);
    combine(Op::kMul, sums, rows_of_tile(result, first, rows));
    store(step.head->output.window({{row + first, step.job.starts[1]}, {rows, columns}}), sums);
  });
}

void VectorSide::store_without_keys(const Step& step) {
  if (rows_of(step) == 0) return;
  for (const Tile& tile : {sums_, total_.sum, total_.shift}) core_.vector(Op::kCopy, tile, {0.0});
  finish(step, history_[0]);
}

}  // namespace optest::attention
