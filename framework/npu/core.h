#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "optest/npu/chip.h"
#include "optest/npu/fault.h"
#include "optest/npu/global.h"
#include "optest/npu/global_memory.h"
#include "optest/npu/pipes.h"
#include "optest/npu/scratchpad.h"
#include "optest/npu/tile.h"
#include "optest/tensor/rounding.h"

namespace optest::npu {

enum class Axis : uint8_t { kRows, kColumns };

struct ConvertMode {
  Rounding rounding = Rounding::kNearestEven;
  bool saturate = false;  // float results clamp instead of overflowing
};

struct MatmulMode {
  bool accumulate = true;
  bool tf32 = false;  // float32 inputs keep 10 fraction bits
};

// Which patches of an image `load_patches` takes. Pairs are for rows, then columns.
struct Patches {
  using Pair = std::array<int64_t, 2>;

  Pair image;   // the extents of each channel
  Pair window;  // of a patch
  Pair strides;
  Pair dilations;
  Pair origin;  // where the first patch begins, which may be outside the image
  int64_t per_row;
  int64_t first_tap = 0;  // counted over the channels, and then over the window
};

class CoreGroup;  // Internal

// One core of a launch, and its instruction set. Every instruction is checked, and throws Fault.
// The pipe that runs an instruction is named above it; pipes are ordered only by flags and
// barriers. lanes.h offers the vector unit with allocation and flags taken care of.
class Core {
 public:
  using Scratchpads = std::array<Scratchpad, kSpaceCount>;

  // Internal: made by Device. Without scratchpads it is a rehearsal, where instructions do nothing.
  Core(const Chip& chip, const GlobalMemory& memory, Scratchpads* scratchpads, Unit unit, int id,
       int count, bool itemised);

  const Chip& chip() const { return chip_; }
  int id() const { return id_; }
  int count() const { return count_; }  // of cores in this launch
  bool rehearsing() const { return scratchpads_ == nullptr; }

  // Names the tile in hand, by its first index, for the messages of faults.
  void enter_tile(const Dims& starts) { tile_ = starts; }

  // Uninitialised, with rows padded to 32 bytes. It lasts for the launch.
  Tile allocate(Space space, DType dtype, int64_t rows, int64_t columns,
                Here line = Here::current());

  // `to` waits until everything that `from` had been given before the matching set_flag is done.
  void set_flag(Pipe from, Pipe to, int id = 0);
  void wait_flag(Pipe from, Pipe to, int id = 0, Here line = Here::current());
  // Both at once.
  void order(Pipe from, Pipe to);
  void barrier();

  // Copy-in: to UB or L1. The window's elements fill the tile in row-major order.
  void copy_in(const Tile& to, const Global& from, Here line = Here::current());
  // Copy-out: from UB, or from L0C, which also converts float32 to the window's type.
  void copy_out(const Global& to, const Tile& from, Here line = Here::current());

  // Vector, lane by lane. Operands have the shape of `to`, which may be one of them.
  void vector(Op op, const Tile& to, std::initializer_list<Operand> operands,
              Here line = Here::current());
  // Vector. Floats saturate into integers; integers wrap; anything nonzero is a true bool.
  void convert(const Tile& to, const Tile& from, ConvertMode mode = {},
               Here line = Here::current());
  // Vector. Adds, or takes the max or min of, each 256 bytes of a row, as a pairwise tree.
  void reduce(Op op, const Tile& to, const Tile& from, Here line = Here::current());
  // Vector. Repeats a single row, column or element.
  void broadcast(const Tile& to, const Tile& from, Here line = Here::current());
  // Vector. to[r][c] = start + r * row_step + c * column_step, in int32.
  void iota(const Tile& to, int64_t start, int64_t row_step, int64_t column_step,
            Here line = Here::current());
  // Vector.
  void transpose(const Tile& to, const Tile& from, Here line = Here::current());
  // Vector. Along columns, to[r][c] = table[r][index[r][c]]; along rows likewise.
  void gather(const Tile& to, const Tile& table, const Tile& index, Axis axis,
              Here line = Here::current());
  // Vector. The inverse of gather. A negative index writes nothing.
  void scatter(const Tile& table, const Tile& from, const Tile& index, Axis axis,
               Here line = Here::current());

  // Scalar: a loop over the lanes, for the 64-bit types and integer division.
  void scalar(Op op, const Tile& to, std::initializer_list<Operand> operands,
              Here line = Here::current());
  // Scalar. Combines each row, left to right, into one column.
  void scalar_reduce(Op op, const Tile& to, const Tile& from, Here line = Here::current());
  // Scalar. An element of an integer tile, to steer the kernel with.
  int64_t scalar_read(const Tile& from, int64_t row, int64_t column, Here line = Here::current());
  // Scalar. The same for all of a small window of global memory, which any core can read so.
  std::vector<int64_t> scalar_read(const Global& from, Here line = Here::current());

  // L1-to-L0: to L0A or L0B.
  void load(const Tile& to, const Tile& from, bool transposed = false, Here line = Here::current());
  // L1-to-L0: im2col, to L0B. `image` has a row for each channel, and `to` gets a row for each tap
  // and a column for each patch. What lies outside the image is zero.
  void load_patches(const Tile& to, const Tile& image, const Patches& patches,
                    Here line = Here::current());
  // Cube. Starts every row of an L0C tile from one row in L1, or every column from one column.
  void load_bias(const Tile& to, const Tile& bias, Here line = Here::current());
  // Cube. c (+)= a b, from L0A and L0B into L0C.
  void matmul(const Tile& c, const Tile& a, const Tile& b, MatmulMode mode = {},
              Here line = Here::current());

  // Internal: what the launch collects once the core has finished.
  CoreLog take_steps() { return pipes_.take_log(); }
  WriteLog take_writes() { return std::move(writes_); }

 private:
  friend class CoreGroup;

  // The instruction being checked.
  struct Issued {
    Pipe pipe;
    std::string_view name;
    Here line;
  };

  Issued issue(Pipe pipe, const Step& step, Here line);
  Issued issue_vector(Op op, DType dtype, int64_t repeats, Here line);
  // The host address of the tile, once the access has passed every check.
  std::byte* access(const Issued& instruction, const Tile& tile, Access access, Space space);
  std::byte* access(const Issued& instruction, const Global& window, Access access);
  void lanewise(const Issued& instruction, Op op, DType lane_type, const Tile& to,
                std::span<const Operand> operands);
  void move_indexed(Op op, const Tile& lanes, const Tile& table, const Tile& index, Axis axis,
                    Here line);
  int64_t transfer_cycles(Route route, int64_t bytes) const;

  void require_support(Op op, DType dtype, Here line) const;
  void require(bool condition, const Issued& instruction, const char* rule) const;
  void require_apart(const Issued& instruction, const Tile& to, const Tile& from) const;
  [[noreturn]] void fail(FaultKind kind, Here line, const std::string& detail) const;

  const Chip& chip_;
  const GlobalMemory& memory_;
  Scratchpads* scratchpads_;
  Unit unit_;
  int id_;
  int count_;
  Dims tile_;
  Pipes pipes_;
  WriteLog writes_;
  CoreGroup* group_ = nullptr;
};

}  // namespace optest::npu
