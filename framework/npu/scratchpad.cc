#include "optest/npu/scratchpad.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "optest/base/simd.h"

namespace optest::npu {
namespace {

constexpr uint32_t kWholeBlock = ~uint32_t{0};

void fill(uint32_t* words, int64_t count, uint32_t value) {
  vectorised([=] { std::fill_n(words, count, value); });
}

template <class Combine>
uint32_t fold(const uint32_t* words, int64_t count, uint32_t start, Combine combine) {
  uint32_t result = 0;
  vectorised([=, out = &result] {
    uint32_t value = start;
    for (int64_t i = 0; i < count; ++i) value = combine(value, words[i]);
    *out = value;
  });
  return result;
}

}  // namespace

void Scratchpad::Uses::record(int64_t first, int64_t end, uint32_t number) {
  if (std::ssize(last) < end) last.resize(end);
  fill(last.data() + first, end - first, number);
  low = low == high ? first : std::min(low, first);
  high = std::max(high, end);
}

std::optional<int64_t> Scratchpad::Uses::find_after(int64_t first, int64_t end,
                                                    uint32_t known) const {
  first = std::max(first, low);
  end = std::min(end, high);
  const auto greater = [](uint32_t a, uint32_t b) { return a > b ? a : b; };
  if (first >= end || fold(last.data() + first, end - first, 0, greater) <= known) return {};
  while (last[first] <= known) ++first;
  return first;
}

void Scratchpad::reset(int64_t capacity) {
  capacity_ = capacity;
  used_ = 0;
  written_.clear();
  for (auto* all : {&reads_, &writes_}) {
    for (Uses& uses : *all) {
      uses.last.clear();
      uses.low = uses.high = 0;
    }
  }
}

int64_t Scratchpad::allocate(int64_t bytes) {
  if (!storage_ || storage_->size() < capacity_) storage_ = Storage::allocate(capacity_);
  used_ += bytes;
  written_.resize(used_ / kBlockBytes);
  return used_ - bytes;
}

std::optional<Violation> Scratchpad::touch(const Tile& tile, Access access, Pipe pipe,
                                           const Pipes& pipes) {
  // Hazards are tracked by block, so rows that skip no block count as one range.
  const bool skips_blocks = tile.rows > 1 && tile.pitch - tile.row_bytes() >= kBlockBytes;
  if (!skips_blocks) {
    if (auto hazard = order(tile.address, tile.end(), access, pipe, pipes)) return hazard;
  }
  if (tile.is_contiguous()) return initialise(tile.address, tile.end(), access);
  for (int64_t row = 0; row < tile.rows; ++row) {
    const int64_t begin = tile.address + row * tile.pitch;
    const int64_t end = begin + tile.row_bytes();
    if (skips_blocks) {
      if (auto hazard = order(begin, end, access, pipe, pipes)) return hazard;
    }
    if (auto unwritten = initialise(begin, end, access)) return unwritten;
  }
  return {};
}

std::optional<Violation> Scratchpad::order(int64_t begin, int64_t end, Access access, Pipe pipe,
                                           const Pipes& pipes) {
  const int64_t first = begin / kBlockBytes;
  const int64_t stop = ceil_div(end, kBlockBytes);
  const bool writes = access == Access::kWrite;
  for (size_t p = 0; p < kPipeCount; ++p) {
    const auto other = static_cast<Pipe>(p);
    const uint32_t known = pipes.known(pipe, pipes.member(), other);
    if (known == pipes.issued(other)) continue;
    if (const auto block = writes ? reads_[p].find_after(first, stop, known) : std::nullopt) {
      return {{FaultKind::kWriteAfterRead, *block * kBlockBytes, other, reads_[p].last[*block]}};
    }
    if (const auto block = writes_[p].find_after(first, stop, known)) {
      return {{writes ? FaultKind::kWriteAfterWrite : FaultKind::kReadAfterWrite,
               *block * kBlockBytes, other, writes_[p].last[*block]}};
    }
  }
  (writes ? writes_ : reads_)[index_of(pipe)].record(first, stop, pipes.issued(pipe));
  return {};
}

std::optional<Violation> Scratchpad::initialise(int64_t begin, int64_t end, Access access) {
  constexpr int64_t kWorthVectorising = 16;
  while (begin < end) {
    const int64_t block = begin / kBlockBytes;
    const int64_t skipped = begin % kBlockBytes;
    const int64_t whole = skipped == 0 ? (end - begin) / kBlockBytes : 0;
    if (whole >= kWorthVectorising) {
      if (access == Access::kWrite) fill(&written_[block], whole, kWholeBlock);
      if (access == Access::kWrite ||
          fold(&written_[block], whole, kWholeBlock, std::bit_and<>()) == kWholeBlock) {
        begin += whole * kBlockBytes;
        continue;
      }
    }
    const int64_t count = std::min(end - begin, kBlockBytes - skipped);
    const uint32_t mask = kWholeBlock >> (kBlockBytes - count) << skipped;
    if (access == Access::kWrite) written_[block] |= mask;
    if (const uint32_t missing = mask & ~written_[block]; missing != 0) {
      return {{FaultKind::kUninitialised, block * kBlockBytes + std::countr_zero(missing)}};
    }
    begin += count;
  }
  return {};
}

}  // namespace optest::npu
