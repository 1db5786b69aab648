#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "optest/tensor/number.h"
#include "optest/tensor/tensor.h"

namespace optest {

// One value, put over a part of a tensor.
struct PlantedValue {
  // As in Python: negative bounds count from the end, and what lies outside is left out.
  struct Span {
    Span() = default;  // the whole axis
    Span(int64_t index)
        : begin(index), end(index == -1 ? std::nullopt : std::optional(index + 1)) {}
    Span(int64_t from, std::optional<int64_t> to) : begin(from), end(to) {}

    int64_t begin = 0;
    std::optional<int64_t> end;
  };

  Number value;
  std::vector<Span> spans;  // for the last axes; earlier ones are covered whole

  Box box_in(const Dims& shape) const;
};
using Plant = PlantedValue;  // its first released name

// A recipe for a tensor's values. docs/case-files.md lists their spellings.
struct Pattern {
  enum class Kind : uint8_t {
    kUniform,     // low, high (left out)
    kNormal,      // mean, deviation
    kLogUniform,  // low, high, of one sign
    kValues,      // repeated to fill the tensor
    kArange,      // start, step
    kBits,        // random bit patterns
    kEvery,       // the bit patterns in order, from 0 or from the one given
    kSpecial,     // a mix of ordinary numbers and the type's edge values
    kDistinct,    // axis, count: indices under count that don't repeat along that axis
    kMix,         // drawn from those given
    kNear,    // those given and their neighbours, out to a factor of 2 (for integers, to 3 away)
    kSpread,  // low, high: magnitudes on a log scale, of either sign
  };

  Kind kind = Kind::kNormal;
  std::vector<Number> arguments = {0, 1};
  std::vector<PlantedValue> plants;  // applied last, in order

  static Pattern uniform(Number low, Number high) { return {Kind::kUniform, {low, high}}; }
  static Pattern normal(double mean, double deviation) {
    return {Kind::kNormal, {mean, deviation}};
  }
  static Pattern log_uniform(double low, double high) { return {Kind::kLogUniform, {low, high}}; }
  static Pattern constant(Number value) { return {Kind::kValues, {value}}; }
  static Pattern cycle(std::vector<Number> values) { return {Kind::kValues, std::move(values)}; }
  static Pattern mix(std::vector<Number> values) { return {Kind::kMix, std::move(values)}; }
  static Pattern near(std::vector<Number> points) { return {Kind::kNear, std::move(points)}; }
  static Pattern spread(double low, double high) { return {Kind::kSpread, {low, high}}; }
  static Pattern arange(Number start, Number step) { return {Kind::kArange, {start, step}}; }
  static Pattern every() { return {Kind::kEvery, {}}; }
  static Pattern special() { return {Kind::kSpecial, {}}; }
  static Pattern bits() { return {Kind::kBits, {}}; }
  // Normal for floats, and the whole range for integers.
  static Pattern ordinary(DType dtype) { return is_float(dtype) ? normal(0, 1) : bits(); }

  Pattern with(const std::vector<PlantedValue>& more) const;

  // Reads "uniform(-4, 4)", "bits", "normal put(nan, 2, :8)" or a bare number. Throws Error.
  static Pattern parse(std::string_view text);
  std::string text() const;

  // Throws Error unless it can make values of that type.
  void check(DType dtype) const;
};

// Zeros, subnormals, the ends of the range, NaN, and where narrower types run out of bits.
std::vector<Number> edge_values(DType dtype);

// Element i depends on the pattern, the seed, the stream and i alone: not on the strides, the
// number of threads or the machine.
void fill(const Tensor& tensor, const Pattern& pattern, uint64_t seed, uint64_t stream);

}  // namespace optest
