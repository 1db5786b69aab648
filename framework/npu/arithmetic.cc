// Core's instructions that compute in UB, on the vector unit and on the scalar unit.

#include <algorithm>
#include <cstring>

#include "optest/npu/alu.h"
#include "optest/npu/converter.h"
#include "optest/npu/core.h"
#include "optest/tensor/convert.h"

namespace optest::npu {
namespace {

bool same_shape(const Tile& a, const Tile& b) { return a.rows == b.rows && a.columns == b.columns; }

bool same_place(const Tile& a, const Tile& b) {
  return a.address == b.address && a.pitch == b.pitch && size_of(a.dtype) == size_of(b.dtype);
}

// A comparison works on its operands' type, and anything else on its result's.
DType lane_type_of(Op op, const Tile& to, std::span<const Operand> operands) {
  if (is_comparison(op)) {
    for (const Operand& operand : operands) {
      if (operand.tile) return operand.tile->dtype;
    }
  }
  return to.dtype;
}

bool scalar_unit_has(Op op, DType dtype) {
  if (dtype == DType::kFloat32) return op >= Op::kAdd && op <= Op::kMin;
  return is_integer(dtype) && size_of(dtype) >= 4;
}

// Where one operand's lanes lie. A constant has no pitch and no width, so it never advances.
struct Stream {
  const std::byte* base = nullptr;
  int64_t pitch = 0;
  int64_t width = 0;
};

}  // namespace

Core::Issued Core::issue_vector(Op op, DType dtype, int64_t repeats, Here line) {
  require_support(op, dtype, line);
  const Step step{
      .kind = Step::Kind::kWork, .cycles = chip_.cost(op).cycles(repeats), .name = kOpNames[op]};
  return issue(Pipe::kVector, step, line);
}

void Core::vector(Op op, const Tile& to, std::initializer_list<Operand> operands, Here line) {
  if (rehearsing()) return;
  const DType lane_type = lane_type_of(op, to, operands);
  require_support(op, lane_type, line);
  const bool cheap = op >= Op::kAdd && op <= Op::kMin && op != Op::kDiv &&
                     std::ranges::any_of(operands, [](const Operand& x) { return !x.tile; });
  const Cost& cost = cheap ? chip_.with_scalar_operand : chip_.cost(op);
  const Step step{.kind = Step::Kind::kWork,
                  .cycles = cost.cycles(to.repeats(lane_type)),
                  .name = kOpNames[op]};
  lanewise(issue(Pipe::kVector, step, line), op, lane_type, to, operands);
}

void Core::scalar(Op op, const Tile& to, std::initializer_list<Operand> operands, Here line) {
  if (rehearsing()) return;
  const DType lane_type = lane_type_of(op, to, operands);
  if (!scalar_unit_has(op, lane_type)) {
    fail(FaultKind::kUnsupported, line,
         fmt::format("the scalar unit has no {} for {}", kOpNames[op], name_of(lane_type)));
  }
  const Step step{
      .kind = Step::Kind::kWork, .cycles = chip_.scalar_cycles * to.size(), .name = kOpNames[op]};
  lanewise(issue(Pipe::kScalar, step, line), op, lane_type, to, operands);
}

void Core::lanewise(const Issued& instruction, Op op, DType lane_type, const Tile& to,
                    std::span<const Operand> operands) {
  const LaneLoop loop = find_lane_loop(op, lane_type);
  if (loop == nullptr) {
    fail(FaultKind::kUnsupported, instruction.line,
         fmt::format("the model has no lane-wise {} for {}", kOpNames[op], name_of(lane_type)));
  }
  require(operands.size() == operand_count(op), instruction, "has the wrong number of operands");
  require(!is_comparison(op) || to.dtype == DType::kInt32, instruction, "writes an int32 mask");

  std::array<Stream, 3> streams;
  alignas(64) std::array<std::array<std::byte, kMaxLanes * sizeof(uint64_t)>, 3> constants;
  bool contiguous = to.is_contiguous();
  for (size_t i = 0; i < operands.size(); ++i) {
    const DType dtype = op == Op::kSelect && i == 0 ? DType::kInt32 : lane_type;
    if (const std::optional<Tile>& tile = operands[i].tile) {
      require(same_shape(*tile, to), instruction, "needs operands of its result's shape");
      require(tile->dtype == dtype, instruction, "needs operands of one type, and an int32 mask");
      if (!same_place(to, *tile)) require_apart(instruction, to, *tile);
      streams[i] = {access(instruction, *tile, Access::kRead, Space::kUb), tile->pitch,
                    size_of(dtype)};
      contiguous &= tile->is_contiguous();
    } else {
      visit_size(size_of(dtype), [&]<class T>(T) {
        std::fill_n(reinterpret_cast<T*>(constants[i].data()), std::min(kMaxLanes, to.size()),
                    static_cast<T>(operands[i].number.encode(dtype)));
      });
      streams[i] = {constants[i].data()};
    }
  }
  std::byte* out = access(instruction, to, Access::kWrite, Space::kUb);

  const int64_t rows = contiguous ? 1 : to.rows;
  const int64_t length = contiguous ? to.size() : to.columns;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t lane = 0; lane < length; lane += kMaxLanes) {
      LaneSources from;
      for (size_t i = 0; i < from.size(); ++i) {
        from[i] = streams[i].base + row * streams[i].pitch + lane * streams[i].width;
      }
      loop(out + row * to.pitch + lane * size_of(to.dtype), from,
           std::min(kMaxLanes, length - lane));
    }
  }
}

void Core::convert(const Tile& to, const Tile& from, ConvertMode mode, Here line) {
  if (rehearsing()) return;
  require_support(Op::kConvert, from.dtype, line);
  const DType widest = size_of(to.dtype) > size_of(from.dtype) ? to.dtype : from.dtype;
  const Issued convert = issue_vector(Op::kConvert, to.dtype, to.repeats(widest), line);
  require(same_shape(to, from), convert, "needs tiles of one shape");
  if (!same_place(to, from)) require_apart(convert, to, from);
  const std::byte* in = access(convert, from, Access::kRead, Space::kUb);
  std::byte* out = access(convert, to, Access::kWrite, Space::kUb);
  if (to.size() == 0) return;
  const int64_t rows = to.is_contiguous() && from.is_contiguous() ? 1 : to.rows;
  for (int64_t row = 0; row < rows; ++row) {
    convert_lanes(to.dtype, out + row * to.pitch, from.dtype, in + row * from.pitch,
                  to.size() / rows, mode.rounding, mode.saturate);
  }
}

void Core::reduce(Op op, const Tile& to, const Tile& from, Here line) {
  if (rehearsing()) return;
  const int64_t per_row = ceil_div(from.row_bytes(), kRepeatBytes);
  const Issued reduce = issue_vector(Op::kReduce, from.dtype, from.rows * per_row, line);
  require(op == Op::kAdd || op == Op::kMax || op == Op::kMin, reduce, "takes add, max or min");
  require(to.dtype == from.dtype && (to.dtype == DType::kFloat32 || to.dtype == DType::kFloat16),
          reduce, "needs two float32 or two float16 tiles");
  require(to.rows == from.rows && to.columns == per_row, reduce,
          "writes one column for each 256 bytes of a row");
  require_apart(reduce, to, from);
  const std::byte* in = access(reduce, from, Access::kRead, Space::kUb);
  std::byte* out = access(reduce, to, Access::kWrite, Space::kUb);
  for (int64_t row = 0; row < from.rows && per_row > 0; ++row) {
    reduce_repeats(op, from.dtype, out + row * to.pitch, in + row * from.pitch, from.columns);
  }
}

void Core::scalar_reduce(Op op, const Tile& to, const Tile& from, Here line) {
  if (rehearsing()) return;
  const Step step{.kind = Step::Kind::kWork,
                  .cycles = chip_.scalar_cycles * from.size(),
                  .name = "scalar_reduce"};
  const Issued reduce = issue(Pipe::kScalar, step, line);
  const LaneLoop loop = find_lane_loop(op, from.dtype);
  require(loop != nullptr && scalar_unit_has(op, from.dtype) && op >= Op::kAdd && op <= Op::kXor,
          reduce, "has no such operation for this type");
  require(to.dtype == from.dtype && to.rows == from.rows && to.columns == 1 && from.columns > 0,
          reduce, "writes one column of the same type");
  require_apart(reduce, to, from);
  const std::byte* in = access(reduce, from, Access::kRead, Space::kUb);
  std::byte* out = access(reduce, to, Access::kWrite, Space::kUb);
  const int64_t width = size_of(from.dtype);
  for (int64_t row = 0; row < from.rows; ++row) {
    std::byte* total = out + row * to.pitch;
    std::memcpy(total, in + row * from.pitch, width);
    for (int64_t column = 1; column < from.columns; ++column) {
      loop(total, {total, in + row * from.pitch + column * width, nullptr}, 1);
    }
  }
}

int64_t Core::scalar_read(const Tile& from, int64_t row, int64_t column, Here line) {
  if (rehearsing()) return 0;
  const Step step{.kind = Step::Kind::kWork, .cycles = chip_.scalar_cycles, .name = "scalar_read"};
  const Issued read = issue(Pipe::kScalar, step, line);
  require(!is_float(from.dtype), read, "needs an integer tile");
  int64_t value = 0;
  widen(from.dtype, access(read, from.part(row, column, 1, 1), Access::kRead, Space::kUb),
        std::span(&value, 1));
  return value;
}

}  // namespace optest::npu
