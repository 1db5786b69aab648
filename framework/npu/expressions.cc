#include "optest/npu/expressions.h"

#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>

namespace optest::npu {
namespace {

// On the vector unit if it can, and otherwise on the scalar unit.
void issue(Core& core, Op op, DType lane_type, const Tile& to,
           std::initializer_list<Operand> operands, Here line) {
  if (core.chip().has(op, lane_type) || is_float(lane_type)) {
    core.vector(op, to, operands, line);
    return;
  }
  core.order(Pipe::kVector, Pipe::kScalar);
  core.scalar(op, to, operands, line);
}

// For a chip without a divider. Working on the mantissas keeps every step in the normal range.
Value divide_by_reciprocal(const Value& a, const Value& b) {
  const auto mantissa = [](const Value& x) {
    return as_float((as_int(x) & static_cast<int32_t>(0x807FFFFF)) | 0x3F800000);
  };
  const auto exponent = [](const Value& x) { return (as_int(x) >> 23) & 0xFF; };
  const auto is_normal = [](const Value& biased) { return (biased > 0) & (biased < 0xFF); };

  const Value top = mantissa(a);
  const Value bottom = mantissa(b);
  Value inverse = apply(Op::kReciprocal, {bottom});
  for (int step = 0; step < 2; ++step) inverse = fma(fma(-bottom, inverse, 1), inverse, inverse);
  Value quotient = top * inverse;
  quotient = fma(fma(-bottom, quotient, top), inverse, quotient);
  const Value a_exponent = exponent(a);
  const Value b_exponent = exponent(b);
  quotient = scale_by_power_of_two(quotient, min(max(a_exponent - b_exponent, -252), 254));

  // Zeros, subnormals, infinities and NaN need no precision, only the right class and sign.
  const Value b_normal = is_normal(b_exponent);
  Value special = apply(Op::kReciprocal, {select(b_normal, bottom, b)});
  special = special * select(equal(a_exponent, 0), a * 0, a);
  return select(is_normal(a_exponent) & b_normal, quotient, special);
}

// Folds the far half onto the near half until at most `stop` rows or columns are left. Halves
// start at a multiple of `grain`.
Value halve(Op op, const Value& x, Axis axis, int64_t stop, int64_t grain, Here line) {
  const bool across = axis == Axis::kColumns;
  int64_t length = across ? x.columns() : x.rows();
  Core& core = x.lanes().core();
  const Value work = x.lanes().temporary(x.dtype(), x.rows(), x.columns(), line);
  core.vector(Op::kCopy, work.tile(), {x.tile()}, line);
  const auto part = [&](int64_t first, int64_t count) {
    return across ? work.tile().part(0, first, x.rows(), count)
                  : work.tile().part(first, 0, count, x.columns());
  };
  while (length > stop) {
    const int64_t near = round_up(ceil_div(length, 2), grain);
    const Tile target = part(0, length - near);
    issue(core, op, x.dtype(), target, {target, part(near, length - near)}, line);
    length = near;
  }
  return work.alias(part(0, length));
}

}  // namespace

Value apply(Op op, std::initializer_list<Term> operands) {
  const Term* terms = operands.begin();
  const Value* typed = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value* value = terms[i].value();
    if (value == nullptr) continue;
    rows = std::max(rows, value->rows());
    columns = std::max(columns, value->columns());
    if (op != Op::kSelect || i > 0) typed = value;
  }
  const Here line = terms[0].line();
  if (typed == nullptr || operands.size() != operand_count(op)) {
    throw Fault(FaultKind::kBadOperand,
                fmt::format("{} at {} needs {} operands, and a Value among them to give its type",
                            kOpNames[op], line_text(line), operand_count(op)));
  }

  std::array<std::optional<Value>, 3> widened;
  std::array<Operand, 3> in;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value* value = terms[i].value();
    in[i] = value == nullptr
                ? Operand(terms[i].constant())
                : Operand(widened[i].emplace(broadcast(*value, rows, columns, line)).tile());
  }
  Lanes& lanes = typed->lanes();
  const DType dtype = typed->dtype();
  Value result = lanes.temporary(is_comparison(op) ? DType::kInt32 : dtype, rows, columns, line);
  const Tile& to = result.tile();
  if (operands.size() == 1) issue(lanes.core(), op, dtype, to, {in[0]}, line);
  if (operands.size() == 2) issue(lanes.core(), op, dtype, to, {in[0], in[1]}, line);
  if (operands.size() == 3) issue(lanes.core(), op, dtype, to, {in[0], in[1], in[2]}, line);
  return result;
}

Value operator/(const Term& a, const Term& b) {
  const Value* any = a.value() != nullptr ? a.value() : b.value();
  if (any == nullptr || any->dtype() != DType::kFloat32 ||
      any->lanes().core().chip().has(Op::kDiv, DType::kFloat32)) {
    return apply(Op::kDiv, {a, b});
  }
  const auto lanes_of = [&](const Term& term) {
    return term.value() != nullptr ? *term.value() : constant_like(*any, term.constant());
  };
  return divide_by_reciprocal(lanes_of(a), lanes_of(b));
}

Value operator-(const Value& x) { return is_float(x.dtype()) ? x * -1 : 0 - x; }

Value abs(const Value& x) {
  if (is_float(x.dtype())) return apply(Op::kAbs, {x});
  return x.dtype() == DType::kUInt64 ? x : max(x, -x);
}

Value scale_by_power_of_two(const Value& x, const Value& n) {
  const Value biased = n + 2 * 127;
  const Value half = biased >> 1;
  return x * as_float(half << 23) * as_float((biased - half) << 23);
}

Value convert(const Value& x, DType dtype, ConvertMode mode, Here line) {
  if (x.dtype() == dtype && !mode.saturate) return x;
  Value result = x.lanes().temporary(dtype, x.rows(), x.columns(), line);
  x.lanes().core().convert(result.tile(), x.tile(), mode, line);
  return result;
}

Value constant(Lanes& lanes, Number number, DType dtype, int64_t rows, int64_t columns, Here line) {
  Value result = lanes.temporary(dtype, rows, columns, line);
  lanes.core().vector(Op::kCopy, result.tile(), {number}, line);
  return result;
}

Value broadcast(const Value& x, int64_t rows, int64_t columns, Here line) {
  if (x.rows() == rows && x.columns() == columns) return x;
  Value result = x.lanes().temporary(x.dtype(), rows, columns, line);
  x.lanes().core().broadcast(result.tile(), x.tile(), line);
  return result;
}

Value transpose(const Value& x, Here line) {
  Value result = x.lanes().temporary(x.dtype(), x.columns(), x.rows(), line);
  x.lanes().core().transpose(result.tile(), x.tile(), line);
  return result;
}

Value positions(Lanes& lanes, const Dims& shape, const Dims& steps, Here line) {
  Layout planes{shape, steps};
  if (planes.footprint().end > INT32_MAX) {
    throw TilingError("a tile of {} spans more than 2^31 positions", shape_text(shape));
  }
  while (planes.rank() < 2) {
    planes.shape.insert(planes.shape.begin(), 1);
    planes.strides.insert(planes.strides.begin(), 0);
  }
  const size_t outer = planes.rank() - 2;
  const int64_t rows = planes.shape[outer];
  const int64_t columns = planes.shape[outer + 1];
  Value result = lanes.temporary(DType::kInt32, planes.size() / columns, columns, line);
  for (int64_t row = 0; row < result.rows(); row += rows) {
    const int64_t start = planes.window({unravel(row * columns, planes.shape), {}}).offset;
    lanes.core().iota(result.tile().part(row, 0, rows, columns), start, planes.strides[outer],
                      planes.strides[outer + 1], line);
  }
  return result;
}

Value positions_along(const Value& x, Axis axis, Here line) {
  return positions(x.lanes(), {x.rows(), x.columns()},
                   axis == Axis::kRows ? Dims{1, 0} : Dims{0, 1}, line);
}

Value fold(Op op, const Value& x, Axis axis, Here line) {
  if (axis == Axis::kRows) return halve(op, x, axis, 1, 1, line);
  Lanes& lanes = x.lanes();
  Core& core = lanes.core();
  if (op != Op::kMul && core.chip().has(Op::kReduce, x.dtype())) {
    Value rest = x;
    while (rest.columns() > 1) {
      const int64_t repeats = ceil_div(rest.tile().row_bytes(), kRepeatBytes);
      Value fewer = lanes.temporary(x.dtype(), x.rows(), repeats, line);
      core.reduce(op, fewer.tile(), rest.tile(), line);
      rest = std::move(fewer);
    }
    return rest;
  }
  // Halves must start on a block, so the scalar unit finishes the last one.
  const int64_t block = kBlockBytes / size_of(x.dtype());
  const Value rest = halve(op, x, axis, block, block, line);
  Value result = lanes.temporary(x.dtype(), x.rows(), 1, line);
  core.order(Pipe::kVector, Pipe::kScalar);
  core.scalar_reduce(op, result.tile(), rest.tile(), line);
  return result;
}

Value gather(const Value& table, const Value& index, Axis axis, Here line) {
  Value result = table.lanes().temporary(table.dtype(), index.rows(), index.columns(), line);
  table.lanes().core().gather(result.tile(), table.tile(), index.tile(), axis, line);
  return result;
}

}  // namespace optest::npu
