#pragma once

#include <functional>
#include <optional>

#include "optest/npu/expressions.h"
#include "optest/op/operator.h"

// The kernel's side of the reduce family.

namespace optest::reduce {

using npu::Op;
using npu::Value;

// The lines of one tile, which a kernel sweeps in chunks that fit UB. They run across the tile or
// down it, whichever keeps the copies contiguous; a folded Value broadcasts back either way.
class LineTiles {
 public:
  struct Chunk {
    Value x;
    int64_t first;  // its position along a single reduced axis
    Box box;
  };
  using Map = std::function<Value(const Chunk&)>;

  struct Frame;  // what all tiles of a launch share
  LineTiles(npu::Lanes& lanes, const Frame& frame, const Box& first_chunk);

  int64_t length() const;
  npu::Axis axis() const;
  const Attributes& attributes() const;

  // Combines map(chunk) over whole lines, or x itself if there is no map.
  Value fold(Op op, const Map& map = {});
  void for_each_chunk(const std::function<void(const Chunk&)>& visit);
  // The chunk's part of an optional input that runs along the lines.
  std::optional<Value> input(size_t index, const Chunk& chunk);

  // The chunk's part of another input or output that has x's shape.
  Value beside(size_t input, const Chunk& chunk);
  void store_beside(size_t output, const Chunk& chunk, const Value& values);
  // The same for a window of x's rank that has one entry for each line.
  Value load_per_line(const npu::Global& entries);
  void store_per_line(const npu::Global& entries, const Value& values);
  // Whether the lines fit UB whole, so that what one sweep computes can serve the next.
  bool is_one_chunk() const { return chunks_.size() == 1; }

  // For an operator with one result for each line, and for one with a result for each element.
  void store(const Value& results);
  void store_each(const Map& map);

 private:
  npu::Global per_line(const npu::Global& entries) const;

  npu::Lanes& lanes_;
  const Frame& frame_;
  Box lines_;
  BoxGrid chunks_;
  std::optional<Chunk> resident_;  // where one chunk is the whole, it is loaded once
};

using LineKernel = std::function<void(LineTiles&)>;

// `axes` are the reduced ones, in order. If `combine` is given, partial results of that operation
// may be formed first, which lets every core work on a few long lines.
void launch_lines(const Launch& launch, const Dims& axes, bool one_result_per_line,
                  const LineKernel& kernel, std::optional<Op> combine);

// Internal: for a kernel of several launches, one of them, with operands of its own.
Launch stage_of(const Launch& launch, std::vector<npu::Global> inputs, const npu::Global& output);

}  // namespace optest::reduce
