// What all instructions share: allocation, ordering and the checks on operands.

#include "optest/npu/core.h"

namespace optest::npu {
namespace {

std::string describe(const Tile& tile) {
  return fmt::format("a {}x{} {} tile at {} address {}", tile.rows, tile.columns,
                     name_of(tile.dtype), kSpaceNames[tile.space], tile.address);
}

const char* verb(Access access) { return access == Access::kRead ? "reads" : "writes"; }

bool overlap(const Tile& a, const Tile& b) {
  if (a.space != b.space || a.end() <= b.address || b.end() <= a.address) return false;
  if (a.pitch != b.pitch) return true;
  // The rows of two parts of one tile interleave without touching.
  const int64_t shift = ((b.address - a.address) % a.pitch + a.pitch) % a.pitch;
  return shift < a.row_bytes() || shift + b.row_bytes() > a.pitch;
}

}  // namespace

Core::Core(const Chip& chip, const GlobalMemory& memory, Scratchpads* scratchpads, Unit unit,
           int id, int count, bool itemised)
    : chip_(chip),
      memory_(memory),
      scratchpads_(scratchpads),
      unit_(unit),
      id_(id),
      count_(count),
      pipes_(chip, itemised) {
  if (rehearsing()) return;
  for (size_t space = 0; space < kSpaceCount; ++space) {
    (*scratchpads_)[space].reset(chip.capacity[space]);
  }
}

Tile Core::allocate(Space space, DType dtype, int64_t rows, int64_t columns, Here line) {
  Tile tile = Tile{.space = space}.reshaped(dtype, rows, columns);
  if (rehearsing()) return tile;
  if ((space == Space::kUb) != (unit_ == Unit::kVector)) {
    fail(FaultKind::kUnsupported, line,
         fmt::format("a {} core has no {}", unit_ == Unit::kCube ? "cube" : "vector",
                     kSpaceNames[space]));
  }
  if (rows < 0 || columns < 0) fail(FaultKind::kBadOperand, line, "a tile has a negative extent");
  Scratchpad& scratchpad = (*scratchpads_)[index_of(space)];
  const int64_t bytes = checked_mul(rows, tile.pitch);
  if (bytes > scratchpad.capacity() - scratchpad.used()) {
    fail(FaultKind::kOverflow, line,
         fmt::format("a {}x{} {} tile needs {} bytes of {}, and {} of its {} are free", rows,
                     columns, name_of(dtype), bytes, kSpaceNames[space],
                     scratchpad.capacity() - scratchpad.used(), scratchpad.capacity()));
  }
  tile.address = scratchpad.allocate(bytes);
  tile.limit = tile.address + bytes;
  return tile;
}

void Core::set_flag(Pipe from, Pipe to, int id) {
  if (!rehearsing()) pipes_.set_flag(from, to, id);
}

void Core::wait_flag(Pipe from, Pipe to, int id, Here line) {
  if (rehearsing() || pipes_.wait_flag(from, to, id)) return;
  fail(FaultKind::kDeadlock, line,
       fmt::format("{} waits for flag {} from {}, which has not been set", kPipeNames[to], id,
                   kPipeNames[from]));
}

void Core::order(Pipe from, Pipe to) {
  constexpr int kOwnFlag = -1;  // can't take a flag that the kernel has raised
  set_flag(from, to, kOwnFlag);
  wait_flag(from, to, kOwnFlag);
}

void Core::barrier() {
  if (!rehearsing()) pipes_.barrier();
}

Core::Issued Core::issue(Pipe pipe, const Step& step, Here line) {
  pipes_.issue(pipe, step, line);
  return {pipe, step.name, line};
}

std::byte* Core::access(const Issued& instruction, const Tile& tile, Access access, Space space) {
  const auto reject = [&](FaultKind kind, const std::string& why) {
    fail(kind, instruction.line,
         fmt::format("{} {} {}, {}", instruction.name, verb(access), describe(tile), why));
  };
  if (tile.space != space) {
    reject(FaultKind::kBadOperand, fmt::format("but needs one in {}", kSpaceNames[space]));
  }
  if (tile.rows < 0 || tile.columns < 0) reject(FaultKind::kBadOperand, "with a negative extent");
  if (tile.size() == 0) return nullptr;

  Scratchpad& scratchpad = (*scratchpads_)[index_of(space)];
  const int64_t limit = std::min(tile.limit, scratchpad.used());
  if (tile.address < 0 || tile.end() > limit) {
    reject(FaultKind::kOverflow,
           fmt::format("which ends at {}, past its allocation's end at {}", tile.end(), limit));
  }
  if (tile.rows > 1 && tile.row_bytes() > tile.pitch) {
    reject(FaultKind::kOverflow, fmt::format("whose rows are only {} bytes apart", tile.pitch));
  }
  const bool by_block = space == Space::kUb && instruction.pipe != Pipe::kScalar;
  const int64_t alignment = by_block ? kBlockBytes : size_of(tile.dtype);
  if (tile.address % alignment != 0 || (tile.rows > 1 && tile.pitch % alignment != 0)) {
    reject(FaultKind::kMisaligned,
           fmt::format("with rows {} bytes apart; both must be multiples of {}", tile.pitch,
                       alignment));
  }
  if (const auto violation = scratchpad.touch(tile, access, instruction.pipe, pipes_)) {
    if (violation->kind == FaultKind::kUninitialised) {
      reject(violation->kind, fmt::format("but nothing wrote byte {}", violation->address));
    }
    reject(violation->kind,
           fmt::format("but no flag or barrier makes the {} pipe wait for the {} pipe's {} at {}",
                       kPipeNames[instruction.pipe], kPipeNames[violation->earlier_pipe],
                       violation->kind == FaultKind::kWriteAfterRead ? "read" : "write",
                       pipes_.origin(violation->earlier_pipe, violation->earlier_number)));
  }
  return scratchpad.at(tile.address);
}

void Core::require_support(Op op, DType dtype, Here line) const {
  if (chip_.has(op, dtype)) return;
  fail(FaultKind::kUnsupported, line,
       fmt::format("the {} has no {} for {}", chip_.name, kOpNames[op], name_of(dtype)));
}

void Core::require(bool condition, const Issued& instruction, const char* rule) const {
  if (condition) return;
  fail(FaultKind::kBadOperand, instruction.line, fmt::format("{} {}", instruction.name, rule));
}

void Core::require_apart(const Issued& instruction, const Tile& to, const Tile& from) const {
  if (!overlap(to, from)) return;
  fail(FaultKind::kBadOperand, instruction.line,
       fmt::format("{} writes {}, which overlaps its source, {}", instruction.name, describe(to),
                   describe(from)));
}

void Core::fail(FaultKind kind, Here line, const std::string& detail) const {
  throw Fault(kind, {id_, tile_, line}, detail);
}

}  // namespace optest::npu
