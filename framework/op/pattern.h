#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "optest/tensor/number.h"
#include "optest/tensor/tensor.h"

namespace optest {

// A recipe for a tensor's values. docs/case-files.md lists their spellings.
struct Pattern {
  enum class Kind : uint8_t {
    kUniform,     // low, high (left out)
    kNormal,      // mean, deviation
    kLogUniform,  // low, high, of one sign
    kValues,      // repeated to fill the tensor
    kArange,      // start, step
    kBits,        // random bit patterns
    kEvery,       // the bit patterns in order
    kSpecial,     // a mix of ordinary numbers and the type's edge values
    kDistinct,    // axis, count: indices under count that don't repeat along that axis
  };

  Kind kind = Kind::kNormal;
  std::vector<Number> arguments = {0, 1};

  static Pattern uniform(Number low, Number high) { return {Kind::kUniform, {low, high}}; }
  static Pattern normal(double mean, double deviation) {
    return {Kind::kNormal, {mean, deviation}};
  }
  static Pattern log_uniform(double low, double high) { return {Kind::kLogUniform, {low, high}}; }
  static Pattern constant(Number value) { return {Kind::kValues, {value}}; }
  static Pattern bits() { return {Kind::kBits, {}}; }
  // Normal for floats, and the whole range for integers.
  static Pattern ordinary(DType dtype) { return is_float(dtype) ? normal(0, 1) : bits(); }

  // Reads "uniform(-4, 4)", "bits" or a bare number. Throws Error.
  static Pattern parse(std::string_view text);
  std::string text() const;

  // Throws Error unless it can make values of that type.
  void check(DType dtype) const;
};

// Element i depends on the pattern, the seed, the stream and i alone: not on the strides, the
// number of threads or the machine.
void fill(const Tensor& tensor, const Pattern& pattern, uint64_t seed, uint64_t stream);

}  // namespace optest
