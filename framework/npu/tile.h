#pragma once

#include <cstdint>
#include <optional>

#include "optest/base/integers.h"
#include "optest/npu/isa.h"
#include "optest/tensor/dtype.h"
#include "optest/tensor/number.h"

namespace optest::npu {

// A matrix in a core's scratchpad. It is only an address: the elements are reached through the
// core's instructions, which check every use.
struct Tile {
  Space space = Space::kUb;
  DType dtype = DType::kFloat32;
  int64_t address = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t pitch = 0;  // bytes from one row to the next
  int64_t limit = 0;  // where its allocation ends

  static int64_t padded_pitch(DType dtype, int64_t columns) {
    return round_up(checked_mul(columns, size_of(dtype)), kBlockBytes);
  }

  static int64_t padded_bytes(DType dtype, int64_t rows, int64_t columns) {
    return checked_mul(rows, padded_pitch(dtype, columns));
  }

  // Of an instruction that works on this tile in that type. It works through the padding too.
  int64_t repeats(DType widest) const {
    return ceil_div(padded_bytes(widest, rows, columns), kRepeatBytes);
  }
  int64_t size() const { return rows * columns; }
  int64_t row_bytes() const { return columns * size_of(dtype); }
  int64_t end() const { return size() == 0 ? address : address + (rows - 1) * pitch + row_bytes(); }
  bool is_contiguous() const { return rows == 1 || pitch == row_bytes(); }

  Tile part(int64_t row, int64_t column, int64_t part_rows, int64_t part_columns) const {
    return {space, dtype, address + row * pitch + column * size_of(dtype), part_rows, part_columns,
            pitch, limit};
  }

  // The same bytes laid out afresh, rows padded to whole blocks.
  Tile reshaped(DType new_dtype, int64_t new_rows, int64_t new_columns) const {
    return {space, new_dtype, address, new_rows, new_columns, padded_pitch(new_dtype, new_columns),
            limit};
  }

  // The same bits as another type of the same size.
  Tile as(DType new_dtype) const {
    Tile tile = *this;
    tile.dtype = new_dtype;
    return tile;
  }
};

// A tile, or one number for every lane.
struct Operand {
  Operand(const Tile& source) : tile(source) {}
  Operand(Number constant = {}) : number(constant) {}
  Operand(double constant) : number(constant) {}

  std::optional<Tile> tile;
  Number number;
};

}  // namespace optest::npu
