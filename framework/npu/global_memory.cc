#include "optest/npu/global_memory.h"

#include <bit>
#include <map>
#include <utility>

#include "optest/base/integers.h"

namespace optest::npu {
namespace {

// Calls visit(word, mask, position) for the bits of `elements`, position being that of the mask's
// lowest bit, until it returns false.
template <class Visitor>
void for_each_mask(const Layout& elements, int64_t origin, Visitor visit) {
  RunCursor cursor(elements, 0);
  const int64_t stride = cursor.stride();
  int64_t position = 0;
  bool going = true;
  cursor.advance(elements.size(), [&](int64_t offset, int64_t length) {
    int64_t bit = offset - origin;
    while (length > 0 && going) {
      const int64_t count = stride == 1 ? std::min(length, 64 - bit % 64) : 1;
      going = visit(bit / 64, ~uint64_t{0} >> (64 - count) << (bit % 64), position);
      bit += count * stride;
      position += count;
      length -= count;
    }
  });
}

int64_t offset_at(const Layout& layout, int64_t position) {
  return layout.window({unravel(position, layout.shape), layout.shape}).offset;
}

}  // namespace

ElementSet::ElementSet(Layout::Footprint footprint)
    : begin_(footprint.begin), words_(ceil_div(footprint.end - footprint.begin, 64)) {}

void ElementSet::insert(const Layout& elements) {
  for_each_mask(elements, begin_, [&](int64_t word, uint64_t mask, int64_t) {
    words_[word] |= mask;
    return true;
  });
}

void ElementSet::merge(const ElementSet& other) {
  for (size_t i = 0; i < words_.size(); ++i) words_[i] |= other.words_[i];
}

std::optional<int64_t> ElementSet::find(const Layout& elements, bool member) const {
  std::optional<int64_t> found;
  for_each_mask(elements, begin_, [&](int64_t word, uint64_t mask, int64_t position) {
    const uint64_t matches = (member ? words_[word] : ~words_[word]) & mask;
    if (matches != 0) found = position + std::countr_zero(matches) - std::countr_zero(mask);
    return matches == 0;
  });
  return found;
}

void WriteLog::add(const Global& window, const Dims& tile, Here line) {
  const Layout& layout = window.layout();
  const auto continues = [&](const Series& series) {
    return series.buffer == window.buffer() && series.layout.shape == layout.shape &&
           series.layout.strides == layout.strides && series.line.line() == line.line() &&
           series.tile_rank == tile.size();
  };
  if (series_.empty() || !continues(series_.back())) {
    series_.push_back({window.buffer(), layout, line, tile.size(), {}});
  }
  std::vector<int64_t>& places = series_.back().places;
  places.push_back(layout.offset);
  places.insert(places.end(), tile.begin(), tile.end());
}

Global GlobalMemory::add(std::string name, const Tensor& tensor, Role role) {
  const Layout::Footprint footprint = tensor.layout().footprint();
  buffers_.push_back({std::move(name), tensor, role, footprint,
                      role == Role::kInput ? ElementSet() : ElementSet(footprint)});
  return {size() - 1, tensor.dtype(), tensor.layout()};
}

void GlobalMemory::commit(std::span<const WriteLog> logs) {
  // Replaying core by core, rather than checking as threads run, always blames the same core.
  std::map<int, ElementSet> launch;
  const auto written = [&](int buffer) -> ElementSet& {
    return launch.try_emplace(buffer, buffers_[buffer].footprint).first->second;
  };
  for (int core = 0; core < std::ssize(logs); ++core) {
    logs[core].for_each([&](int buffer, const Layout& layout, auto tile, Here line) {
      if (const auto position = written(buffer).find(layout, true)) {
        report_conflict(logs, buffer, offset_at(layout, *position),
                        {core, Dims(tile.begin(), tile.end()), line});
      }
    });
    logs[core].for_each(
        [&](int buffer, const Layout& layout, auto, Here) { written(buffer).insert(layout); });
  }
  for (const auto& [buffer, elements] : launch) buffers_[buffer].written.merge(elements);
}

void GlobalMemory::report_conflict(std::span<const WriteLog> logs, int buffer, int64_t offset,
                                   const Site& second) const {
  const Buffer& target = buffers_[buffer];
  ElementSet element(target.footprint);
  element.insert({{}, {}, offset});
  Site first;
  for (int core = 0; core < second.core; ++core) {
    logs[core].for_each([&](int other, const Layout& layout, auto tile, Here line) {
      if (other == buffer && element.find(layout, true)) {
        first = {core, Dims(tile.begin(), tile.end()), line};
      }
    });
  }
  throw Fault(FaultKind::kWriteConflict, second,
              fmt::format("the element at offset {} of {} was also written by {}",
                          offset - target.tensor.layout().offset, target.name, first.text()));
}

}  // namespace optest::npu
