#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "optest/base/simd.h"
#include "optest/npu/expressions.h"
#include "optest/op/operator.h"

// The skeleton of the elementwise family: broadcasting, blocks, tiles, types and flushing. An
// operator says only what happens to one element.

namespace optest::elementwise {

using npu::Value;

// Some elements of each operand, and room for their results. An absent operand is empty.
template <class T>
struct BlockOf {
  std::span<const T> a;
  std::span<const T> b;
  std::span<const T> c;
  std::span<T> y;
  const Signature& signature;
  std::span<const double> r;  // for a slack: the reference's results
  std::span<double> reals;    // for integer operands whose result is a float

  size_t size() const { return y.size(); }
  const Attributes& attributes() const { return signature.attributes; }
};
using Block = BlockOf<double>;
using IntegerBlock = BlockOf<int64_t>;

// Made from a function of a whole block, of two spans (x, y), or of one or two elements.
template <class T>
class FormulaOf {
 public:
  FormulaOf() = default;
  template <class Function>
    requires(!std::is_same_v<Function, FormulaOf>)
  FormulaOf(Function f) {
    if constexpr (std::is_invocable_v<Function, const BlockOf<T>&>) {
      apply_ = f;
    } else if constexpr (std::is_invocable_v<Function, std::span<const T>, std::span<T>>) {
      apply_ = [f](const BlockOf<T>& block) { f(block.a, block.y); };
    } else {
      apply_ = [f](const BlockOf<T>& block) {
        vectorised([f, a = block.a.data(), b = block.b.data(), y = block.y] {
          for (size_t i = 0; i < y.size(); ++i) {
            if constexpr (std::is_invocable_v<Function, T>) {
              y[i] = f(a[i]);
            } else {
              y[i] = f(a[i], b[i]);
            }
          }
        });
      };
    }
  }

  explicit operator bool() const { return static_cast<bool>(apply_); }
  void operator()(const BlockOf<T>& block) const { apply_(block); }

 private:
  std::function<void(const BlockOf<T>&)> apply_;
};
using Formula = FormulaOf<double>;

// A tile of each operand, in its working type.
struct Operands {
  std::vector<std::optional<Value>> values;
  const Signature& signature;

  bool has(size_t i) const { return values[i].has_value(); }
  const Value& operator[](size_t i) const;
  const Attributes& attributes() const { return signature.attributes; }
};

// Made from a function of Operands, or of one or two Values.
class Kernel {
 public:
  Kernel() = default;  // for an operator that replaces the skeleton's whole launch
  template <class Function>
    requires(!std::is_same_v<Function, Kernel>)
  Kernel(Function f)
      : apply_([f](const Operands& in) -> Value {
          if constexpr (std::is_invocable_v<Function, const Operands&>) {
            return f(in);
          } else if constexpr (std::is_invocable_v<Function, const Value&>) {
            return f(in[0]);
          } else {
            return f(in[0], in[1]);
          }
        }) {}

  Value operator()(const Operands& in) const { return apply_(in); }

 private:
  std::function<Value(const Operands&)> apply_;
};

// One element that missed its limit.
struct Suspect {
  double a;
  double b;
  double c;
  const Signature& signature;
  const Contract& contract;
};

inline std::vector<Parameter> two_inputs() { return {{"a"}, {"b"}}; }
// What add and its like take.
DTypes arithmetic_types();

// Values for the operands, which `check` tries.
struct DataSet {
  enum class Extent : uint8_t {
    kRagged,        // a few thousand elements, with a tail on each axis
    kLong,          // enough for every 16-bit pattern
    kScalarSecond,  // ragged, but the second operand is a scalar
  };

  std::string label;
  std::vector<Pattern> data;  // of each data input; the last serves the rest
  Extent extent = Extent::kRagged;
};
using DataSets = std::vector<DataSet>;

struct Description {
  std::string name;
  std::vector<Parameter> inputs = {{"x"}};
  std::vector<AttributeSpec> attributes;
  DTypes dtypes = float_types();
  std::vector<Pattern> data;  // usual values of each float input; the last serves the rest

  Rule rule;
  Formula reference;
  // Results wrap to the output's type. uint64 operands arrive as their bits.
  FormulaOf<int64_t> integer_reference;
  Formula slack;            // an absolute term on top of the rule
  Formula fast_math_slack;  // a further one, where the contract admits fast maths
  std::function<Alternatives(const Suspect&)> alternatives;
  FormulaOf<float> baseline;

  Kernel kernel;

  // For `check`. Poles, roots, ties and the edges of overflow; each stands for its negative too.
  std::vector<double> hard_points;
  // The attributes to try, the usual ones first. Otherwise every choice that an attribute has.
  std::function<std::vector<AttributeTexts>(DType)> variants;
  // Adds to the data that every operator gets, or replaces what this one can't take.
  std::function<void(DataSets&, DType, const AttributeTexts&)> own_data;

  // Replaces members of the Operator that the skeleton made, for what is rarely needed.
  std::function<void(Operator&)> adjust;
};

// Registers it.
bool add(const Description& description);

void add_probes(const Description& description, Probes& probes);

// Throws Refusal for shapes that don't broadcast.
Dims broadcast_inputs(const Signature& signature);

// Calls `visit` for every block of the broadcast operands, on this thread. For check_values.
void for_each_block(const Call& call, const std::function<void(const Block&)>& visit);
void for_each_block(const Call& call, const std::function<void(const IntegerBlock&)>& visit);

}  // namespace optest::elementwise
