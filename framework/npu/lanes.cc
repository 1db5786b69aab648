#include "optest/npu/lanes.h"

#include <algorithm>
#include <utility>

namespace optest::npu {

Value::Value(Lanes* lanes, int slot, const Tile& tile) : lanes_(lanes), slot_(slot), tile_(tile) {
  ++lanes_->slots_[slot_].holders;
}

Value::Value(const Value& other) : Value(other.lanes_, other.slot_, other.tile_) {}

Value::Value(Value&& other) noexcept
    : lanes_(std::exchange(other.lanes_, nullptr)), slot_(other.slot_), tile_(other.tile_) {}

Value& Value::operator=(Value other) noexcept {
  std::swap(lanes_, other.lanes_);
  std::swap(slot_, other.slot_);
  tile_ = other.tile_;
  return *this;
}

Value::~Value() {
  if (lanes_ != nullptr && --lanes_->slots_[slot_].holders == 0) lanes_->release(slot_);
}

DType working_type(DType dtype) {
  if (size_of(dtype) == 8) return dtype;
  if (is_float(dtype)) return DType::kFloat32;
  return dtype == DType::kUInt32 ? DType::kInt64 : DType::kInt32;
}

UbPlan UbPlan::double_buffered() const {
  UbPlan plan = *this;
  // A body that converts its inputs at once holds one slot at a time, yet needs one for each.
  plan.inputs.count = 2 * std::max(inputs.count, std::min<int64_t>(loads, 3));
  plan.outputs.count = 2 * outputs.count;
  return plan;
}

int64_t UbPlan::bytes() const {
  int64_t total = 0;
  for (const Slots& slots : {inputs, temporaries, outputs}) {
    total = checked_add(total, checked_mul(slots.count, slots.bytes));
  }
  return total;
}

Lanes::Lanes(Core& core, const UbPlan& plan) : core_(core), plan_(plan) {
  const auto allocate = [&](const UbPlan::Slots& kind, std::deque<int>& list) {
    for (int64_t i = 0; i < kind.count; ++i) {
      list.push_back(static_cast<int>(slots_.size()));
      slots_.push_back(
          {core.allocate(Space::kUb, DType::kUInt8, 1, kind.bytes), &list == &free_inputs_});
    }
  };
  allocate(plan.inputs, free_inputs_);
  allocate(plan.temporaries, free_temporaries_);
  allocate(plan.outputs, outputs_);
}

int Lanes::take(bool input, DType dtype, int64_t rows, int64_t columns, Here line) {
  std::deque<int>& free = input ? free_inputs_ : free_temporaries_;
  if (core_.rehearsing()) {
    UbPlan::Slots& kind = input ? plan_.inputs : plan_.temporaries;
    kind.bytes = std::max(kind.bytes, Tile::padded_bytes(dtype, rows, columns));
    if (free.empty()) {
      ++kind.count;
      free.push_back(static_cast<int>(slots_.size()));
      slots_.push_back({Tile{}, input});
    }
  }
  if (free.empty()) {
    throw Fault(FaultKind::kOverflow, {core_.id(), {}, line},
                "this tile holds more values at once than the first, which UB was planned for");
  }
  const int slot = free.front();
  free.pop_front();
  return slot;
}

void Lanes::release(int slot) {
  Slot& freed = slots_[slot];
  if (!freed.input) {
    free_temporaries_.push_front(slot);  // Reused first, while the host still has it in cache.
    return;
  }
  if (!freed.freed_by) freed.freed_by = Pipe::kVector;
  core_.set_flag(*freed.freed_by, Pipe::kCopyIn, slot);
  free_inputs_.push_back(slot);  // Reused last, so that copies run ahead of the vector unit.
}

void Lanes::await_free(int slot, Pipe writer) {
  if (const auto pipe = std::exchange(slots_[slot].freed_by, std::nullopt)) {
    core_.wait_flag(*pipe, writer, slot);
  }
}

Value Lanes::temporary(DType dtype, int64_t rows, int64_t columns, Here line) {
  const int slot = take(false, dtype, rows, columns, line);
  return {this, slot, slots_[slot].buffer.reshaped(dtype, rows, columns)};
}

Value Lanes::fetch(const Global& window, size_t column_axes, Pipe consumer, Here line) {
  int64_t rows = 1;
  int64_t columns = 1;
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    (axis + column_axes < window.rank() ? rows : columns) *= window.shape()[axis];
  }
  ++plan_.loads;
  const int slot = take(true, window.dtype(), rows, columns, line);
  await_free(slot, Pipe::kCopyIn);
  Value value(this, slot, slots_[slot].buffer.reshaped(window.dtype(), rows, columns));
  core_.copy_in(value.tile(), window, line);
  core_.order(Pipe::kCopyIn, consumer);
  return value;
}

Value Lanes::load_unconverted(const Global& window, size_t column_axes, Here line) {
  const bool repeats_one_column =
      column_axes == 1 && window.rank() > 0 && window.layout().strides.back() == 0;
  if (!repeats_one_column) return fetch(window, column_axes, Pipe::kVector, line);
  // The DMA would fetch a block for each copy of the element.
  Layout column = window.layout();
  column.shape.back() = 1;
  const Value narrow = fetch(window.with_layout(column), 1, Pipe::kVector, line);
  Value wide = temporary(window.dtype(), narrow.rows(), window.shape().back(), line);
  core_.broadcast(wide.tile(), narrow.tile(), line);
  return wide;
}

Value Lanes::load(const Global& window, size_t column_axes, Here line) {
  Value stored = load_unconverted(window, column_axes, line);
  const DType dtype = working_type(window.dtype());
  if (dtype == stored.dtype()) return stored;
  Value working = temporary(dtype, stored.rows(), stored.columns(), line);
  core_.convert(working.tile(), stored.tile(), {}, line);
  return working;
}

void Lanes::store(const Global& window, const Value& value, ConvertMode mode, Here line) {
  if (core_.rehearsing()) {
    const int64_t bytes = Tile::padded_bytes(window.dtype(), value.rows(), value.columns());
    plan_.outputs = {1, std::max(plan_.outputs.bytes, bytes)};
    return;
  }
  if (outputs_.empty()) {
    throw Fault(FaultKind::kOverflow, {core_.id(), {}, line},
                "this tile stores a value, but the first, which UB was planned for, did not");
  }
  const int slot = outputs_.front();
  outputs_.pop_front();
  outputs_.push_back(slot);
  await_free(slot, Pipe::kVector);
  const Tile staged = slots_[slot].buffer.reshaped(window.dtype(), value.rows(), value.columns());
  if (staged.dtype == value.dtype() && !mode.saturate) {
    core_.vector(Op::kCopy, staged, {value.tile()}, line);
  } else {
    core_.convert(staged, value.tile(), mode, line);
  }
  core_.order(Pipe::kVector, Pipe::kCopyOut);
  core_.copy_out(window, staged, line);
  core_.set_flag(Pipe::kCopyOut, Pipe::kVector, slot);
  slots_[slot].freed_by = Pipe::kCopyOut;
}

void Lanes::move(const Global& to, const Global& from, Here line) {
  const Value value = fetch(from, 1, Pipe::kCopyOut, line);
  core_.copy_out(to, value.tile(), line);
  slots_[value.slot_].freed_by = Pipe::kCopyOut;
}

}  // namespace optest::npu
