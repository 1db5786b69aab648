// Core's transfers between global memory and the scratchpads.

#include <cmath>
#include <vector>

#include "optest/npu/converter.h"
#include "optest/npu/core.h"
#include "optest/npu/core_group.h"

namespace optest::npu {
namespace {

// A transfer moves whole blocks, so an element on its own costs as much as 32 bytes.
int64_t bytes_moved(const Global& window) {
  const RunCursor runs(window.layout(), 0);
  const int64_t burst = runs.stride() == 1 ? runs.run_length() : 1;
  return window.size() / burst * round_up(burst * size_of(window.dtype()), kBlockBytes);
}

}  // namespace

int64_t Core::transfer_cycles(Route route, int64_t bytes) const {
  return static_cast<int64_t>(
      std::ceil(static_cast<double>(bytes) / chip_.route_bytes_per_cycle[index_of(route)]));
}

std::byte* Core::access(const Issued& instruction, const Global& window, Access access) {
  require(window.present(), instruction, "was given an absent input");
  const GlobalMemory::Buffer& buffer = memory_[window.buffer()];
  const Layout& own = buffer.tensor.layout();
  if (window.size() == 0) return nullptr;

  const auto [begin, end] = window.layout().footprint();
  if (window.overhangs() || begin < buffer.footprint.begin || end > buffer.footprint.end) {
    fail(
        FaultKind::kOutOfBounds, instruction.line,
        fmt::format("{} moves a {} window at offset {} that reaches outside {}, {}",
                    instruction.name, shape_text(window.shape()),
                    window.layout().offset - own.offset, buffer.name, buffer.tensor.spec().text()));
  }
  const bool input = buffer.role == GlobalMemory::Role::kInput;
  if (buffer.role == GlobalMemory::Role::kExchange) {
    require(group_ != nullptr, instruction, "can use an exchange only in a launch of groups");
    group_->touch(*this, instruction.pipe, instruction.name, window, access, instruction.line);
  } else if (access == Access::kWrite) {
    if (input) {
      fail(FaultKind::kOutOfBounds, instruction.line,
           fmt::format("{} writes to {}, which is read-only", instruction.name, buffer.name));
    }
    writes_.add(window, tile_, instruction.line);
  } else if (!input && buffer.written.find(window.layout(), false)) {
    fail(FaultKind::kUninitialised, instruction.line,
         fmt::format("{} reads a part of {} that no earlier launch wrote", instruction.name,
                     buffer.name));
  }
  return buffer.tensor.storage()->data();
}

void Core::copy_in(const Tile& to, const Global& from, Here line) {
  if (rehearsing()) return;
  const bool to_l1 = to.space == Space::kL1;
  const int64_t bytes = bytes_moved(from);
  const int64_t cycles = transfer_cycles(to_l1 ? Route::kGlobalToL1 : Route::kGlobalToUb, bytes);
  const Issued copy =
      issue(Pipe::kCopyIn, {Step::Kind::kTransfer, from.buffer(), cycles, bytes, "copy_in"}, line);
  const std::byte* source = access(copy, from, Access::kRead);
  require(to.size() == from.size(), copy, "needs a tile and a window of as many elements");
  require(to.dtype == from.dtype(), copy, "can't change the type");
  std::byte* target = access(copy, to, Access::kWrite, to_l1 ? Space::kL1 : Space::kUb);
  if (to.size() == 0) return;

  RunCursor cursor(from.layout(), 0);
  const int64_t rows = to.is_contiguous() ? 1 : to.rows;
  for (int64_t row = 0; row < rows; ++row) {
    gather_elements(cursor, to.size() / rows, size_of(to.dtype), source, target + row * to.pitch);
  }
}

void Core::copy_out(const Global& to, const Tile& from, Here line) {
  if (rehearsing()) return;
  const bool from_l0c = from.space == Space::kL0C;
  const int64_t bytes = bytes_moved(to);
  const int64_t cycles =
      transfer_cycles(from_l0c ? Route::kL0CToGlobal : Route::kUbToGlobal, bytes);
  const bool stays_in_l2 =
      to.present() && memory_[to.buffer()].role == GlobalMemory::Role::kExchange;
  const Issued copy = issue(
      Pipe::kCopyOut,
      {Step::Kind::kTransfer, stays_in_l2 ? to.buffer() : -1, cycles, bytes, "copy_out"}, line);
  std::byte* target = access(copy, to, Access::kWrite);
  const bool converts = to.dtype() != from.dtype;
  require(to.size() == from.size(), copy, "needs a tile and a window of as many elements");
  require(!converts || (from_l0c && is_float(from.dtype) && is_float(to.dtype())), copy,
          "changes the type only from float32 in L0C to another float");
  const std::byte* source = access(copy, from, Access::kRead, from_l0c ? Space::kL0C : Space::kUb);
  if (from.size() == 0) return;

  RunCursor cursor(to.layout(), 0);
  const int64_t rows = from.is_contiguous() && !converts ? 1 : from.rows;
  const int64_t length = from.size() / rows;
  std::vector<uint64_t> converted(converts ? length : 0);
  for (int64_t row = 0; row < rows; ++row) {
    const void* elements = source + row * from.pitch;
    if (converts) {
      convert_lanes(to.dtype(), converted.data(), from.dtype, elements, length,
                    Rounding::kNearestEven, false);
      elements = converted.data();
    }
    scatter_elements(cursor, length, size_of(to.dtype()), target, elements);
  }
}

std::vector<int64_t> Core::scalar_read(const Global& from, Here line) {
  std::vector<int64_t> values(from.size());
  if (rehearsing()) return values;
  const Step step{.kind = Step::Kind::kWork,
                  .cycles = chip_.read_latency + chip_.scalar_cycles * from.size(),
                  .name = "scalar_read"};
  const Issued read = issue(Pipe::kScalar, step, line);
  access(read, from, Access::kRead);
  require(!is_float(from.dtype()), read, "needs a window of integers");
  if (!values.empty()) memory_[from.buffer()].tensor.with_layout(from.layout()).read(0, values);
  return values;
}

}  // namespace optest::npu
