#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "optest/npu/fault.h"
#include "optest/npu/global.h"
#include "optest/tensor/tensor.h"

// Internal: the tensors that a device holds, and which of their elements have been written.

namespace optest::npu {

// One bit for each element between a tensor's lowest and highest address.
class ElementSet {
 public:
  ElementSet() = default;
  explicit ElementSet(Layout::Footprint footprint);

  void insert(const Layout& elements);
  void merge(const ElementSet& other);
  // The row-major position in `elements` of the first whose membership equals `member`.
  std::optional<int64_t> find(const Layout& elements, bool member) const;

 private:
  int64_t begin_ = 0;
  std::vector<uint64_t> words_;
};

// The windows that one core wrote in one launch.
class WriteLog {
 public:
  void add(const Global& window, const Dims& tile, Here line);

  // Calls visit(buffer, layout, tile, line) for each, in order.
  template <class Visitor>
  void for_each(Visitor visit) const {
    for (const Series& series : series_) {
      Layout layout = series.layout;
      const size_t stride = 1 + series.tile_rank;
      for (size_t i = 0; i < series.places.size(); i += stride) {
        layout.offset = series.places[i];
        visit(series.buffer, layout, std::span(series.places).subspan(i + 1, series.tile_rank),
              series.line);
      }
    }
  }

 private:
  // Successive writes mostly differ only in where they land, so the rest is kept once.
  struct Series {
    int buffer;
    Layout layout;
    Here line;
    size_t tile_rank;
    std::vector<int64_t> places;  // for each write its offset, then its tile
  };
  std::vector<Series> series_;
};

class GlobalMemory {
 public:
  enum class Role : uint8_t { kInput, kOutput, kWorkspace, kExchange };

  struct Buffer {
    std::string name;
    Tensor tensor;
    Role role;
    Layout::Footprint footprint;
    ElementSet written;  // by finished launches; unused for inputs
  };

  Global add(std::string name, const Tensor& tensor, Role role);
  const Buffer& operator[](int buffer) const { return buffers_.at(buffer); }
  int size() const { return static_cast<int>(buffers_.size()); }

  // Ends a launch, whose logs are in the order of its cores. Throws if two wrote one element.
  void commit(std::span<const WriteLog> logs);

 private:
  [[noreturn]] void report_conflict(std::span<const WriteLog> logs, int buffer, int64_t offset,
                                    const Site& second) const;

  std::deque<Buffer> buffers_;
};

}  // namespace optest::npu
