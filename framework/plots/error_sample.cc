#include <algorithm>
#include <array>
#include <cmath>

#include "optest/base/integers.h"
#include "optest/plots/error_plots.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

constexpr int kRanges = 16;
// As report.proto lists them.
constexpr std::array<double, 9> kUlpBounds = {0, 0.25, 0.5, 1, 2, 4, 16, 256, 65536};

struct Point {
  float x;
  float ulps;
};

// Takes one element in `step`, as a run from each block, at a place that moves along the blocks.
class SampleSink : public ReferenceSink {
 public:
  SampleSink(const Tensor& output, const Tensor& golden, const Tensor& input, int64_t step)
      : whole_{output, golden, input}, format_(format_of(output.dtype())), step_(step) {}

  void enter(const Region& region) override {
    for (size_t i = 0; i < whole_.size(); ++i) {
      if (whole_[i].present()) views_[i] = region.view(whole_[i]);
    }
  }

  void expect(const Expected& block) override {
    const int64_t size = std::ssize(block.values);
    seen_ += size;
    const int64_t count = std::min({ceil_div(seen_, step_) - taken_, size, kBlockSize});
    if (count <= 0) return;
    const int64_t skipped = taken_ % (size - count + 1);
    taken_ += count;
    std::array<std::array<double, kBlockSize>, 3> read;
    const auto values_of = [&](size_t which, const double* otherwise) -> const double* {
      if (!whole_[which].present()) return otherwise;
      views_[which].read(block.first + skipped, std::span(read[which].data(), count));
      return read[which].data();
    };
    const double* got = values_of(0, nullptr);
    const double* expected = values_of(1, block.values.data() + skipped);
    const double* x = values_of(2, expected);
    for (int64_t i = 0; i < count; ++i) {
      const Point point{
          static_cast<float>(x[i]),
          static_cast<float>(std::abs(got[i] - expected[i]) / ulp_at(expected[i], format_))};
      if (std::isfinite(point.x) && std::isfinite(point.ulps)) points.push_back(point);
    }
  }

  void expect_integers(int64_t /*first*/, std::span<const int64_t> /*values*/) override {}

  std::vector<Point> points;

 private:
  std::array<Tensor, 3> whole_;
  std::array<Tensor, 3> views_;
  const NumberFormat& format_;
  int64_t step_;
  int64_t seen_ = 0;
  int64_t taken_ = 0;
};

// Whether each output has an element of the first input to itself.
bool follows_first_input(const Call& call) {
  return !call.inputs.empty() && call.inputs[0].present() && is_float(call.inputs[0].dtype()) &&
         call.inputs[0].shape() == call.output().shape &&
         work_of(call.signature).unit != npu::Unit::kCube;
}

}  // namespace

void sample_errors(const JudgedCall& judged, const Reference& reference, const Tensor& golden,
                   SampleSize size, pb::ErrorSample& sample) {
  const bool by_input = follows_first_input(judged.call);
  const int64_t shown = ceil_div(judged.output.size(), reference.parts) * size.parts;
  SampleSink sink(judged.output, golden, by_input ? judged.call.inputs[0] : Tensor(),
                  ceil_div(shown, size.elements));
  sink.points.reserve(std::min(shown, size.elements));
  for (int64_t i = 0; i < size.parts; ++i) {
    reference.evaluate(i * reference.parts / size.parts, sink);
  }
  if (sink.points.empty()) return;

  const auto [least, most] = std::ranges::minmax(sink.points, {}, &Point::x);
  const double scale = most.x > least.x ? kRanges / (double{most.x} - least.x) : 0;
  std::array<int64_t, kUlpBounds.size() + 1> counts{};
  std::array<float, kRanges> maxima{};
  maxima.fill(-1);
  for (const auto& [x, ulps] : sink.points) {
    size_t bin = 0;
    for (const double bound : kUlpBounds) bin += ulps > bound ? 1 : 0;
    ++counts[bin];
    float& maximum = maxima[std::min(static_cast<int>((double{x} - least.x) * scale), kRanges - 1)];
    maximum = std::max(maximum, ulps);
  }
  sample.set_elements(std::ssize(sink.points));
  sample.mutable_ulp_counts()->Add(counts.begin(), counts.end());
  sample.mutable_max_ulp_by_x()->Add(maxima.begin(), maxima.end());
  sample.set_x_min(least.x);
  sample.set_x_max(most.x);
  sample.set_x_is_input(by_input);
}

}  // namespace optest
