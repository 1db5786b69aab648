#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "optest/npu/fault.h"
#include "optest/npu/pipes.h"
#include "optest/npu/tile.h"
#include "optest/tensor/storage.h"

// Internal: a core's on-chip memory, and the shadow record of who touched it.

namespace optest::npu {

enum class Access : uint8_t { kRead, kWrite };

struct Violation {
  FaultKind kind;
  int64_t address;
  Pipe earlier_pipe = Pipe::kScalar;  // for a hazard, the instruction that it races with
  uint32_t earlier_number = 0;
};

class Scratchpad {
 public:
  // Frees everything, for another core. The host's memory is kept.
  void reset(int64_t capacity);

  int64_t capacity() const { return capacity_; }
  int64_t used() const { return used_; }
  // `bytes` is a whole number of blocks, and fits.
  int64_t allocate(int64_t bytes);
  std::byte* at(int64_t address) const { return storage_->data() + address; }

  // Records an access by the instruction that `pipe` has just issued, unless it is a violation.
  std::optional<Violation> touch(const Tile& tile, Access access, Pipe pipe, const Pipes& pipes);

 private:
  // For each block, the number of a pipe's last instruction that read it, or that wrote it.
  struct Uses {
    std::vector<uint32_t> last;
    int64_t low = 0;  // the blocks [low, high) hold every use, so others need no search
    int64_t high = 0;

    void record(int64_t first, int64_t end, uint32_t number);
    std::optional<int64_t> find_after(int64_t first, int64_t end, uint32_t known) const;
  };

  std::optional<Violation> order(int64_t begin, int64_t end, Access access, Pipe pipe,
                                 const Pipes& pipes);
  std::optional<Violation> initialise(int64_t begin, int64_t end, Access access);

  std::shared_ptr<Storage> storage_;
  int64_t capacity_ = 0;
  int64_t used_ = 0;
  std::vector<uint32_t> written_;  // for each block, a bit for each byte
  std::array<Uses, kPipeCount> reads_;
  std::array<Uses, kPipeCount> writes_;
};

}  // namespace optest::npu
