// A bitonic top-k. With R the least power of two that holds k, it sorts each run of R elements,
// then merges pairs of runs and drops the worse half of each pair until one run is left.
//
// In this form of the network every comparison moves the better element to the lower position. So a
// line needs no padding: an element whose partner would lie past the end stays where it is.

#include "optest/ops/reduce/ranking_kernel.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "optest/npu/expressions.h"

namespace optest::reduce {
namespace {

using npu::Axis;
using npu::Global;
using npu::Lanes;
using npu::Value;

// Compares the element at each position p with that at p ^ mask.
struct Step {
  int64_t mask;
  bool drops = false;  // then keeps only the lower run of each pair of runs
};

// A key orders as its element does. A tag is twice the element's position, plus the sign bit of a
// float, which the key of a zero has lost.
template <class T>
struct Entries {
  T keys;
  T tags;
};

int64_t power_of_two_above(int64_t n) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(n)); }
int64_t power_of_two_below(int64_t n) { return static_cast<int64_t>(std::bit_floor<uint64_t>(n)); }

// How many of the first `count` elements are in lower runs.
int64_t kept(int64_t count, int64_t run) {
  return count / (2 * run) * run + std::min(count % (2 * run), run);
}

std::vector<Step> network(int64_t length, int64_t run) {
  std::vector<Step> steps;
  const auto sort_bitonic = [&](int64_t size) {
    for (int64_t distance = size / 2; distance > 0; distance /= 2) steps.push_back({distance});
  };
  for (int64_t size = 1; size < run; size *= 2) {
    steps.push_back({2 * size - 1});
    sort_bitonic(size);
  }
  for (; length > run; length = kept(length, run)) {
    steps.push_back({2 * run - 1, true});
    sort_bitonic(run);
  }
  return steps;
}

Box with_columns(Box box, int64_t first, int64_t count) {
  box.starts.back() = first;
  box.shape.back() = count;
  return box;
}

Value columns_of(const Value& x, int64_t count) {
  return x.alias(x.tile().part(0, 0, x.rows(), count));
}

class Ranker {
 public:
  Ranker(npu::Device& device, const npu::Tiling& tiling, const Global& x, const Global& values,
         const Global& indices, bool largest)
      : device_(device),
        tiling_(tiling),
        x_(x),
        values_(values),
        indices_(indices),
        largest_(largest),
        run_(power_of_two_above(values.shape().back())),
        key_type_(is_float(x.dtype()) ? DType::kInt32 : npu::working_type(x.dtype())),
        tag_type_(x.shape().back() < (1 << 30) ? DType::kInt32 : DType::kInt64),
        length_(x.shape().back()) {}

  void run() {
    const std::vector<Step> steps = network(length_, run_);
    std::span rest(steps);
    do {
      rest = launch_steps(rest);
    } while (!rest.empty());
  }

 private:
  Dims shape_of_length(int64_t length) const {
    Dims shape = x_.shape();
    shape.back() = length;
    return shape;
  }

  // The last extent of a tile is a power of two, so that a run is whole tiles or lies in one.
  npu::Tiling choose_tiling() const {
    constexpr int64_t kSlotsOfUb = 32;
    constexpr int64_t kLeastRowCost = npu::kBlockBytes / 4;
    npu::Tiling tiling = tiling_;
    if (!tiling.view.empty()) tiling.view.back() = -1;
    if (!tiling.tile.empty()) {
      tiling.tile.back() = power_of_two_below(tiling.tile.back());
      return tiling;
    }
    const int64_t slot_bytes = device_.chip().bytes(npu::Space::kUb) / kSlotsOfUb;
    const int64_t elements = power_of_two_below(
        std::max<int64_t>(slot_bytes / std::max(size_of(key_type_), size_of(tag_type_)), 1));
    const int64_t width = std::min(elements, power_of_two_above(length_));
    tiling.tile = npu::fill_extents(shape_of_length(1), elements / std::max(width, kLeastRowCost));
    tiling.tile.back() = width;
    return tiling;
  }

  // One launch: a step between tiles if that comes first, then all that stay within a tile.
  // Returns the steps that are left.
  std::span<const Step> launch_steps(std::span<const Step> steps) {
    const npu::Tiling tiling = choose_tiling();
    const int64_t width = tiling.tile.back();
    std::optional<Step> far;
    if (!steps.empty() && steps.front().mask >= width) far = steps.front();
    steps = steps.subspan(far ? 1 : 0);
    const int64_t tiled_length = far && far->drops ? kept(length_, run_) : length_;

    size_t near = 0;
    int64_t next_length = tiled_length;
    for (int64_t left = width; near < steps.size() && steps[near].mask < left; ++near) {
      if (!steps[near].drops) continue;
      left /= 2;
      next_length = kept(next_length, run_);
    }
    std::optional<Entries<Global>> target;
    if (near < steps.size()) {
      target = {device_.workspace(key_type_, shape_of_length(next_length)),
                device_.workspace(tag_type_, shape_of_length(next_length))};
    }

    const npu::Domain domain{shape_of_length(tiled_length)};
    for_each_tile(device_, domain, tiling, [&](Lanes& lanes, const Box& box) {
      Entries<Value> entries = far ? step_between(lanes, box, *far, width) : load(lanes, box);
      int64_t first = box.starts.back();
      for (const Step& step : steps.first(near)) {
        entries = step_within(entries, step);
        if (step.drops) first /= 2;
      }
      const Box place = with_columns(box, first, entries.keys.columns());
      if (target) {
        lanes.store(target->keys.window(place), entries.keys);
        lanes.store(target->tags.window(place), entries.tags);
      } else {
        store_results(lanes, place, entries);
      }
    });
    stored_ = target;
    length_ = next_length;
    return steps.subspan(near);
  }

  Entries<Value> load(Lanes& lanes, const Box& box) const {
    if (stored_) {
      return {lanes.load(stored_->keys.window(box)), lanes.load(stored_->tags.window(box))};
    }
    const Value x = lanes.load(x_.window(box));
    const auto tags = [&](const npu::Term& sign) {
      return convert(positions_along(x, Axis::kColumns) * 2 + sign, tag_type_) +
             2 * box.starts.back();
    };
    if (!is_float(x.dtype())) return {x, tags(0)};
    const Value magnitude = as_int(x) & INT32_MAX;
    return {select(is_nan(x), INT32_MAX, select(as_int(x) < 0, -magnitude, magnitude)),
            tags(as_int(x) >> 31)};
  }

  void store_results(Lanes& lanes, Box box, const Entries<Value>& entries) const {
    const int64_t count = std::min(box.shape.back(), values_.shape().back() - box.starts.back());
    if (count <= 0) return;
    box.shape.back() = count;
    Value values = columns_of(entries.keys, count);
    const Value tags = columns_of(entries.tags, count);
    if (is_float(x_.dtype())) {
      values = as_float(abs(values) | (convert(tags & 1, DType::kInt32) << 31));
    }
    lanes.store(values_.window(box), values);
    lanes.store(indices_.window(box), tags >> 1);
  }

  static Entries<Value> pick(const Entries<Value>& table, const Value& columns) {
    return {gather(table.keys, columns, Axis::kColumns),
            gather(table.tags, columns, Axis::kColumns)};
  }

  // Each lane keeps the better of itself and its partner, or the worse where the mask `upper` is
  // set. Only the first `count` columns of `table` are partners.
  Entries<Value> exchange(const Entries<Value>& own, const Entries<Value>& table, int64_t count,
                          const Value& partner, const npu::Term& upper) const {
    const Value exists = partner < count;
    const Entries<Value> other = pick(table, select(exists, partner, 0));
    const Value other_is_better = select(equal(other.keys, own.keys), other.tags < own.tags,
                                         largest_ ? other.keys > own.keys : other.keys < own.keys);
    const Value swaps = (other_is_better ^ upper) & exists;
    return {select(swaps, other.keys, own.keys), select(swaps, other.tags, own.tags)};
  }

  Entries<Value> step_within(const Entries<Value>& entries, const Step& step) const {
    const int64_t count = entries.keys.columns();
    Value column = positions_along(columns_of(entries.keys, step.drops ? kept(count, run_) : count),
                                   Axis::kColumns);
    if (step.drops) column = column + (column & -run_);
    const Value partner = column ^ step.mask;
    return exchange(step.drops ? pick(entries, column) : entries, entries, count, partner,
                    partner < column);
  }

  // `box` is among the results of the step.
  Entries<Value> step_between(Lanes& lanes, Box box, const Step& step, int64_t width) const {
    int64_t& first = box.starts.back();
    if (step.drops) first += first & -run_;
    const int64_t partner_first = first ^ (step.mask & -width);
    const int64_t count = std::clamp<int64_t>(length_ - partner_first, 0, width);
    const Entries<Value> own = load(lanes, box);
    // A tile without partners still loads one, as UB is planned from the first tile alone.
    const Entries<Value> table =
        load(lanes, count > 0 ? with_columns(box, partner_first, count) : box);
    return exchange(own, table, count,
                    positions_along(own.keys, Axis::kColumns) ^ (step.mask & (width - 1)),
                    partner_first < first ? -1 : 0);
  }

  npu::Device& device_;
  const npu::Tiling& tiling_;
  const Global& x_;
  const Global& values_;
  const Global& indices_;
  bool largest_;
  int64_t run_;
  DType key_type_;
  DType tag_type_;
  int64_t length_;                         // of what is left of each line
  std::optional<Entries<Global>> stored_;  // by the last launch; before the first, x is read
};

}  // namespace

void rank_lines(npu::Device& device, const npu::Tiling& tiling, const Global& x,
                const Global& values, const Global& indices, bool largest) {
  if (values.size() > 0) Ranker(device, tiling, x, values, indices, largest).run();
}

}  // namespace optest::reduce
