#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "optest/tensor/tensor.h"

// A reference hands out its results block by block, so that no full-size double tensor exists
// and each block is judged while it is in the cache.

namespace optest {

// The most elements in one block, and about how many make a part worth a thread's while.
inline constexpr int64_t kBlockSize = 512;
inline constexpr int64_t kPartSize = int64_t{1} << 16;

// A part of the output, with its axes in the order in which the reference walks them. What no
// region covers is not judged.
struct Region {
  Box box;
  Dims order;

  static Region of(const Box& box) { return {box, identity_permutation(box.shape.size())}; }
  static Region whole(const Dims& shape) { return of(Box::whole(shape)); }

  Tensor view(const Tensor& output) const { return output.window(box).permute(order); }
  // The output's index of the element at a position of the walk.
  Dims index_at(int64_t position) const;
};

// Another result that the contract admits for one element.
struct Alternative {
  enum class Kind : uint8_t {
    kValid,     // a wider slack, the other side of a tie, a declared device rule
    kFlushed,   // what a device gets that flushes subnormals
    kUnjudged,  // any result will do
  };
  Kind kind = Kind::kValid;
  double value = 0;
  double slack = 0;

  static Alternative unjudged() { return {Kind::kUnjudged}; }
};
using Alternatives = std::vector<Alternative>;

// Asked only about an element that missed its limit: its index in the block, and the kernel's
// result. It may therefore be slow.
using SecondLook = std::function<Alternatives(int64_t index, double got)>;

struct Expected {
  int64_t first = 0;  // position in the region
  std::span<const double> values;
  std::span<const double> slack;  // added to each element's limit; empty for none
  SecondLook second_look;
};

class ReferenceSink {
 public:
  virtual ~ReferenceSink() = default;

  virtual void enter(const Region& region) = 0;
  // Also serves integer outputs whose values a double holds exactly.
  virtual void expect(const Expected& block) = 0;
  // For integer outputs; the values are as `widen` gives them.
  virtual void expect_integers(int64_t first, std::span<const int64_t> values) = 0;
};

// Parts are independent, and may be evaluated on any thread and more than once.
struct Reference {
  int64_t parts = 0;
  std::function<void(int64_t part, ReferenceSink& sink)> evaluate;
  // Whether a second look costs a whole sum. The judge then stops asking once a part has failed.
  bool costly_second_look = false;
};

// For an output that is walked in row-major order. `evaluate` gives the positions of one part.
Reference flat_reference(const Dims& shape,
                         std::function<void(int64_t begin, int64_t end, ReferenceSink&)> evaluate);

// A region of the output that equals `source`, which has the shape of its box.
struct CopiedRegion {
  Box box;
  Tensor source;
};
Reference copied_reference(std::vector<CopiedRegion> regions);

// Hands `count` elements of `source` to the sink, as the positions from `first` on.
void expect_copy(ReferenceSink& sink, int64_t first, const Tensor& source, int64_t source_first,
                 int64_t count);

// Stores the reference in `target`: float64 to keep it whole, or the output's type to round it.
void write_reference(const Reference& reference, const Tensor& target);

}  // namespace optest
