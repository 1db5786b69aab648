#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "optest/ops/reduce/line.h"
#include "optest/ops/reduce/line_tiles.h"
#include "optest/ops/reduce/probes.h"

// The skeleton of the reduce family: axes, lines, and the second look at an output.

namespace optest::reduce {

// A line in float32, for a baseline. `y` has one element, or one for each of x.
struct PlainLine {
  std::span<const float> x;
  std::span<float> y;
  const Call& call;
};
using Baseline = std::function<void(const PlainLine&)>;

// Serially, in float32.
float plain_sum(std::span<const float> terms);

// An operator with one result for each line.
struct Reduction {
  std::string name;
  std::vector<AttributeSpec> more_attributes;  // after axis and keepdims
  DTypes dtypes = float_types();
  std::function<Pattern(int64_t length)> data;  // usual values of a float line
  bool gives_index = false;                     // then it takes a single axis, and gives an index

  Rule rule = Rule::rounded_once();
  std::function<Estimate(Line&)> reference;
  // Combines two integers, as their bits.
  std::function<int64_t(int64_t a, int64_t b, DType dtype)> integer_reference;
  // Other right results that a device's rules allow.
  std::function<Alternatives(Line&, double got)> alternatives;
  Baseline baseline;

  std::optional<Number> of_nothing;  // the result for an empty axis, if that is legal
  std::optional<Op> combine;         // see launch_lines
  std::function<Value(LineTiles&)> kernel;

  Probing probing;
};

// Fills the results for the elements from `first` on, and their slack. A quick line's is called
// for consecutive blocks.
using LineResults =
    std::function<void(int64_t first, std::span<double> values, std::span<double> slack)>;

// An operator whose output has x's shape, and which works along one axis.
struct LineMap {
  std::string name;
  std::vector<Parameter> inputs = {{"x"}};  // any further ones have the shape of a line
  std::vector<AttributeSpec> attributes;    // without `axis`, it works along the last

  Rule rule = Rule::rounded_once();
  std::function<LineResults(Line&)> reference;
  Baseline baseline;

  std::function<void(LineTiles&)> kernel;

  Probing probing;
};

inline AttributeSpec one_axis() { return {"axis", AttributeKind::kInt, "-1"}; }

// These register the operator.
bool add_reduction(const Reduction& reduction);
bool add_line_map(const LineMap& map);

}  // namespace optest::reduce
