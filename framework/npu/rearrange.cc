// Core's vector instructions that move lanes within UB, bit for bit.

#include <algorithm>
#include <cstring>

#include "optest/npu/core.h"
#include "optest/npu/transposition.h"

namespace optest::npu {
namespace {

template <class T>
T* row_of(std::byte* base, const Tile& tile, int64_t row) {
  return reinterpret_cast<T*>(base + row * tile.pitch);
}

}  // namespace

void Core::broadcast(const Tile& to, const Tile& from, Here line) {
  if (rehearsing()) return;
  const Issued spread = issue_vector(Op::kBroadcast, to.dtype, to.repeats(to.dtype), line);
  require(to.dtype == from.dtype && (from.rows == 1 || from.rows == to.rows) &&
              (from.columns == 1 || from.columns == to.columns),
          spread, "needs a source of the same type whose extents are 1 or the result's");
  require_apart(spread, to, from);
  std::byte* in = access(spread, from, Access::kRead, Space::kUb);
  std::byte* out = access(spread, to, Access::kWrite, Space::kUb);
  if (to.size() == 0) return;
  visit_size(size_of(to.dtype), [&]<class T>(T) {
    for (int64_t row = 0; row < to.rows; ++row) {
      const T* source = row_of<T>(in, from, from.rows == 1 ? 0 : row);
      if (from.columns == 1) {
        std::fill_n(row_of<T>(out, to, row), to.columns, *source);
      } else {
        std::copy_n(source, to.columns, row_of<T>(out, to, row));
      }
    }
  });
}

void Core::iota(const Tile& to, int64_t start, int64_t row_step, int64_t column_step, Here line) {
  if (rehearsing()) return;
  const Issued iota = issue_vector(Op::kIota, to.dtype, to.repeats(to.dtype), line);
  require(to.dtype == DType::kInt32, iota, "writes int32");
  std::byte* out = access(iota, to, Access::kWrite, Space::kUb);
  const auto step = static_cast<uint32_t>(column_step);
  const auto columns = static_cast<uint32_t>(to.columns);
  for (int64_t row = 0; row < to.rows && columns > 0; ++row) {
    auto* lanes = row_of<uint32_t>(out, to, row);
    const auto first = static_cast<uint32_t>(wrapping_add(start, wrapping_mul(row, row_step)));
    for (uint32_t column = 0; column < columns; ++column) lanes[column] = first + column * step;
  }
}

void Core::transpose(const Tile& to, const Tile& from, Here line) {
  if (rehearsing()) return;
  const int64_t squares = ceil_div(from.rows, kFractalRows) * ceil_div(from.columns, kFractalRows);
  const Issued transpose =
      issue_vector(Op::kTranspose, to.dtype, squares * size_of(to.dtype), line);
  require(to.dtype == from.dtype && to.rows == from.columns && to.columns == from.rows, transpose,
          "needs a result of the same type and the swapped shape");
  require_apart(transpose, to, from);
  const std::byte* in = access(transpose, from, Access::kRead, Space::kUb);
  transpose_bytes(access(transpose, to, Access::kWrite, Space::kUb), to.pitch, in, from);
}

void Core::gather(const Tile& to, const Tile& table, const Tile& index, Axis axis, Here line) {
  if (!rehearsing()) move_indexed(Op::kGather, to, table, index, axis, line);
}

void Core::scatter(const Tile& table, const Tile& from, const Tile& index, Axis axis, Here line) {
  if (!rehearsing()) move_indexed(Op::kScatter, from, table, index, axis, line);
}

void Core::move_indexed(Op op, const Tile& lanes, const Tile& table, const Tile& index, Axis axis,
                        Here line) {
  const bool gathers = op == Op::kGather;
  const bool across = axis == Axis::kColumns;
  const Issued move =
      issue_vector(op, lanes.dtype, lanes.rows * ceil_div(lanes.row_bytes(), kRepeatBytes), line);
  require(
      index.dtype == DType::kInt32 && index.rows == lanes.rows && index.columns == lanes.columns,
      move, "needs an int32 index for each lane");
  require(table.dtype == lanes.dtype &&
              (across ? table.rows == lanes.rows : table.columns == lanes.columns),
          move, "needs a table of the same type that agrees on the other axis");
  require_apart(move, lanes, table);
  std::byte* indices = access(move, index, Access::kRead, Space::kUb);
  std::byte* entries = access(move, table, Access::kRead, Space::kUb);
  if (!gathers) access(move, table, Access::kWrite, Space::kUb);
  std::byte* values = access(move, lanes, gathers ? Access::kWrite : Access::kRead, Space::kUb);

  const int64_t length = across ? table.columns : table.rows;
  visit_size(size_of(lanes.dtype), [&]<class T>(T) {
    for (int64_t row = 0; row < lanes.rows; ++row) {
      for (int64_t column = 0; column < lanes.columns; ++column) {
        const int64_t at = row_of<int32_t>(indices, index, row)[column];
        if (at < 0 && !gathers) continue;
        if (at < 0 || at >= length) {
          fail(FaultKind::kOutOfBounds, line,
               fmt::format("{} has the index {} into a table of {}", move.name, at, length));
        }
        T& entry = row_of<T>(entries, table, across ? row : at)[across ? at : column];
        T& value = row_of<T>(values, lanes, row)[column];
        (gathers ? value : entry) = gathers ? entry : value;
      }
    }
  });
}

}  // namespace optest::npu
