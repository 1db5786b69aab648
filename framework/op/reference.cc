#include "optest/op/reference.h"

#include <algorithm>
#include <array>
#include <utility>

#include "optest/base/integers.h"
#include "optest/base/parallel.h"

namespace optest {
namespace {

class Writer : public ReferenceSink {
 public:
  explicit Writer(const Tensor& target) : target_(target) {}

  void enter(const Region& region) override { view_ = region.view(target_); }
  void expect(const Expected& block) override { view_.write(block.first, block.values); }
  void expect_integers(int64_t first, std::span<const int64_t> values) override {
    view_.write(first, values);
  }

 private:
  const Tensor& target_;
  Tensor view_;
};

}  // namespace

Dims Region::index_at(int64_t position) const {
  const Dims walked = unravel(position, select(box.shape, order));
  Dims index = box.starts;
  for (size_t i = 0; i < order.size(); ++i) index[order[i]] += walked[i];
  return index;
}

void expect_copy(ReferenceSink& sink, int64_t first, const Tensor& source, int64_t source_first,
                 int64_t count) {
  std::array<double, kBlockSize> reals;
  std::array<int64_t, kBlockSize> integers;
  for (int64_t done = 0; done < count; done += kBlockSize) {
    const int64_t length = std::min(kBlockSize, count - done);
    if (is_float(source.dtype())) {
      source.read(source_first + done, std::span(reals.data(), length));
      sink.expect({first + done, std::span(reals.data(), length)});
    } else {
      source.read(source_first + done, std::span(integers.data(), length));
      sink.expect_integers(first + done, std::span(integers.data(), length));
    }
  }
}

Reference flat_reference(const Dims& shape,
                         std::function<void(int64_t, int64_t, ReferenceSink&)> evaluate) {
  const int64_t size = element_count(shape);
  return {ceil_div(size, kPartSize),
          [shape, size, evaluate = std::move(evaluate)](int64_t part, ReferenceSink& sink) {
            sink.enter(Region::whole(shape));
            evaluate(part * kPartSize, std::min(size, (part + 1) * kPartSize), sink);
          }};
}

Reference copied_reference(std::vector<CopiedRegion> regions) {
  std::vector<int64_t> first_parts = {0};
  for (const CopiedRegion& region : regions) {
    first_parts.push_back(first_parts.back() + ceil_div(region.source.size(), kPartSize));
  }
  return {first_parts.back(),
          [first_parts, regions = std::move(regions)](int64_t part, ReferenceSink& sink) {
            const auto which =
                std::ranges::upper_bound(first_parts, part) - first_parts.begin() - 1;
            const auto& [box, source] = regions[which];
            const int64_t first = (part - first_parts[which]) * kPartSize;
            sink.enter(Region::of(box));
            expect_copy(sink, first, source, first, std::min(kPartSize, source.size() - first));
          }};
}

void write_reference(const Reference& reference, const Tensor& target) {
  parallel_for(reference.parts, [&](int64_t part) {
    Writer writer(target);
    reference.evaluate(part, writer);
  });
}

}  // namespace optest
