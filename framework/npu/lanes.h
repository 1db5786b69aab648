#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "optest/npu/core.h"

namespace optest::npu {

class Lanes;

// A tile of numbers in UB, which holds its slot for as long as any copy of it lives.
// expressions.h computes with them.
class Value {
 public:
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(Value other) noexcept;
  ~Value();

  Lanes& lanes() const { return *lanes_; }
  const Tile& tile() const { return tile_; }
  DType dtype() const { return tile_.dtype; }
  int64_t rows() const { return tile_.rows; }
  int64_t columns() const { return tile_.columns; }

  // Another look at the same slot: a part of it, or its bits as another type.
  Value alias(const Tile& tile) const { return {lanes_, slot_, tile}; }

 private:
  friend class Lanes;
  Value(Lanes* lanes, int slot, const Tile& tile);

  Lanes* lanes_;
  int slot_;
  Tile tile_;
};

// The type that the vector unit computes elements of `dtype` in: float32, int32 or 64 bits.
DType working_type(DType dtype);

// How a tile's body uses UB. All slots of a kind have one size, that of the largest request, so
// that what fits the first tile fits every smaller one.
struct UbPlan {
  struct Slots {
    int64_t count = 0;
    int64_t bytes = 0;
  };
  Slots inputs;
  Slots temporaries;
  Slots outputs;
  int64_t loads = 0;

  // With enough further slots that the next tile can move while this one is computed.
  UbPlan double_buffered() const;
  int64_t bytes() const;
};

// A vector core with its chores done: it hands out UB, and sets and awaits the flags between
// the copy-in, vector and copy-out pipes.
class Lanes {
 public:
  // On a rehearsing core the plan starts empty and grows to what the body needs.
  Lanes(Core& core, const UbPlan& plan);
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;

  Core& core() const { return core_; }
  const UbPlan& plan() const { return plan_; }

  // The window's last `column_axes` axes make the tile's columns, and the others its rows.
  // `load` converts to the working type, and `store` back to the window's.
  Value load(const Global& window, size_t column_axes = 1, Here line = Here::current());
  Value load_unconverted(const Global& window, size_t column_axes = 1, Here line = Here::current());
  void store(const Global& window, const Value& value, ConvertMode mode = {},
             Here line = Here::current());
  // Through UB, without the vector unit.
  void move(const Global& to, const Global& from, Here line = Here::current());

  Value temporary(DType dtype, int64_t rows, int64_t columns, Here line = Here::current());

 private:
  friend class Value;

  struct Slot {
    Tile buffer;
    bool input = false;
    int holders = 0;
    std::optional<Pipe> freed_by;  // the pipe whose flag says that it may be overwritten
  };

  int take(bool input, DType dtype, int64_t rows, int64_t columns, Here line);
  Value fetch(const Global& window, size_t column_axes, Pipe consumer, Here line);
  void await_free(int slot, Pipe writer);
  void release(int slot);

  Core& core_;
  UbPlan plan_;
  std::vector<Slot> slots_;
  std::deque<int> free_inputs_;
  std::deque<int> free_temporaries_;
  std::deque<int> outputs_;
};

}  // namespace optest::npu
