#include "optest/ops/reduce/line.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "optest/base/simd.h"

namespace optest::reduce {
namespace {

using Four [[gnu::vector_size(4 * sizeof(double))]] = double;

}  // namespace

Line::Line(const Call& call, const Contract& contract, Tensor lines, int64_t length, Mode mode)
    : call_(call),
      contract_(contract),
      lines_(std::move(lines)),
      length_(length),
      mode_(mode),
      math_(contract, lines_.dtype(), mode == Mode::kFlushed) {
  if (length <= kPartSize) cache_.resize(length);
}

void Line::move_to(int64_t index) {
  start_ = index * length_;
  may_overflow_ = false;
  cached_ = 0;
  memoised_ = 0;
}

std::span<const double> Line::block_at(int64_t first, std::span<double> room) const {
  if (cache_.empty()) {
    load(first, room);
    return room;
  }
  // Filled as it is first walked, so that the loads overlap the work on them.
  const int64_t end = first + std::ssize(room);
  if (end > cached_) load(cached_, std::span(cache_).subspan(cached_, end - cached_));
  cached_ = std::max(cached_, end);
  return std::span(cache_).subspan(first, room.size());
}

std::span<const double> Line::input_at(size_t input, int64_t first, std::span<double> room) const {
  if (cache_.empty() || mode_ != Mode::kQuick) {
    read_input(input, first, room, 0);
    return room;
  }
  input_caches_.resize(call_.inputs.size());
  std::vector<double>& whole = input_caches_[input];
  if (whole.empty()) whole = call_.inputs[input].to_doubles();
  return std::span(whole).subspan(first, room.size());
}

std::span<const double> Line::memo_at(int64_t first, std::span<double> room,
                                      const Transform& compute) const {
  const int64_t end = first + std::ssize(room);
  if (end <= memoised_) return std::span(memo_).subspan(first, room.size());
  if (!cache_.empty() && first == memoised_) {
    memo_.resize(length_);
    room = std::span(memo_).subspan(first, room.size());
    memoised_ = end;
  }
  compute(room);
  return room;
}

void Line::load(int64_t first, std::span<double> values) const {
  lines_.read(start_ + first, values);
  if (mode_ != Mode::kFlushed) return;
  for (double& value : values) value = contract_.flushed(lines_.dtype(), value);
}

void Line::read(int64_t first, std::span<double> values) const {
  const std::span<const double> block = block_at(first, values);
  if (block.data() != values.data()) std::ranges::copy(block, values.begin());
}

void Line::read_input(size_t input, int64_t first, std::span<double> values, double absent) const {
  if (!call_.signature.has_input(input)) {
    std::ranges::fill(values, absent);
    return;
  }
  call_.inputs[input].read(first, values);
  if (mode_ != Mode::kFlushed) return;
  for (double& value : values) value = contract_.flushed(lines_.dtype(), value);
}

void Line::for_each_block(
    int64_t count, const std::function<void(int64_t, std::span<const double>)>& visit) const {
  alignas(64) std::array<double, kBlockSize> buffer;
  for (int64_t first = 0; first < count; first += kBlockSize) {
    const size_t length = std::min(kBlockSize, count - first);
    visit(first, block_at(first, {buffer.data(), length}));
  }
}

Line::Extremes Line::extremes() const {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Extremes found{kInfinity, -kInfinity, false};
  for_each_block(length_, [&](int64_t, std::span<const double> block) {
    vectorised([x = block.data(), count = block.size(), out = &found] {
      // Not OpenMP's reductions, which may start from the greatest finite number and lose an
      // infinity. A NaN fails each comparison, and so is passed over.
      Four least = Four{} + out->least;
      Four greatest = Four{} + out->greatest;
      decltype(least < greatest) nans{};
      const auto take = [&](const Four& values) {
        least = values < least ? values : least;
        greatest = values > greatest ? values : greatest;
        nans |= ~(values <= kInfinity);
      };
      size_t i = 0;
      for (Four values; i + 4 <= count; i += 4) {
        std::memcpy(&values, x + i, sizeof values);
        take(values);
      }
      for (; i < count; ++i) take(Four{x[i], x[i], x[i], x[i]});
      for (int lane = 0; lane < 4; ++lane) {
        *out = {std::min(out->least, least[lane]), std::max(out->greatest, greatest[lane]),
                out->has_nan || nans[lane] != 0};
      }
    });
  });
  return found;
}

Estimate Line::sum_of_first(int64_t count, const Transform& transform) {
  std::array<double, 2> totals{};
  alignas(64) std::array<double, kBlockSize> room;
  for_each_block(count, [&](int64_t, std::span<const double> block) {
    if (transform) {
      std::ranges::copy(block, room.begin());
      transform({room.data(), block.size()});
      block = {room.data(), block.size()};
    }
    vectorised([terms = block.data(), size = block.size(), out = totals.data()] {
      // Enough running sums that no addition waits for the one before.
      Four sum_a{}, sum_b{}, squares_a{}, squares_b{};
      size_t i = 0;
      for (Four a, b; i + 8 <= size; i += 8) {
        std::memcpy(&a, terms + i, sizeof a);
        std::memcpy(&b, terms + i + 4, sizeof b);
        sum_a += a;
        sum_b += b;
        squares_a += a * a;
        squares_b += b * b;
      }
      sum_a += sum_b;
      squares_a += squares_b;
      double sum = (sum_a[0] + sum_a[1]) + (sum_a[2] + sum_a[3]);
      double squares = (squares_a[0] + squares_a[1]) + (squares_a[2] + squares_a[3]);
      for (; i < size; ++i) {
        sum += terms[i];
        squares += terms[i] * terms[i];
      }
      out[0] += sum;
      out[1] += squares;
    });
  });
  const auto [sum, squares] = totals;
  if (mode_ == Mode::kQuick) return {sum, SumNoise(contract_).quick(count, squares, sum)};
  return {sum, thorough_slack(count, [&](int64_t first, std::span<double> terms) {
            read(first, terms);
            if (transform) transform(terms);
          })};
}

double Line::thorough_slack(int64_t count, const Terms& terms) {
  const SumNoise::Thorough thorough = SumNoise(contract_).thorough(count, terms);
  may_overflow_ |= thorough.may_overflow;
  return thorough.slack + (mode_ == Mode::kFlushed ? SumNoise::flushing(count) : 0);
}

}  // namespace optest::reduce
