#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "optest/op/attributes.h"
#include "optest/op/pattern.h"
#include "optest/op/sizes.h"

// How an operator says which calls are worth trying. `check` crosses them with layouts, and fits
// them to what the kernel supports.

namespace optest {

struct Operator;

// Every distinct shape may cost a user a compile, so all operators draw on these few.
inline const Dims kRoundShape = {64, 256};     // whole tiles only
inline const Dims kRaggedShape = {41, 173};    // primes: a tail for any tile, on each axis and flat
inline constexpr int64_t kLongLength = 66047;  // past 16-bit counts, and 1 short of a tile
// A multiple of tiles that are no power of two: 24, 48, 80, 96, 160, 192, 384 and so on.
inline constexpr int64_t kManyDivisors = 7680;
inline constexpr int64_t kManyRows = 65539;
inline constexpr int64_t kHugeLength = (int64_t{1} << 31) + 173;

struct ProbeInput {
  std::optional<Dims> shape;    // none for an absent input
  std::optional<Pattern> data;  // otherwise the operator's usual data
  std::optional<DType> dtype;   // otherwise the input's usual type
};

struct Probe {
  std::string label;  // what it is after
  std::vector<ProbeInput> inputs;
  AttributeTexts attributes;
  bool vary_placement = false;  // also strided, misaligned and in place
  // For an operator with a size model. If any is set, these decide the shapes of the inputs that
  // are present, and the other sizes are the usual ones.
  Sizes sizes;
};

// A change that can be made to many probes, such as setting an attribute. It leaves alone a probe
// that it does not suit, and keeps the data valid.
using Variation = std::function<void(Probe&)>;
using Twist = Variation;  // its first released name
// Variations of which only one applies at a time.
using Factor = std::vector<Variation>;

// The probes of one operator and type, in the order in which they run. The first is the plainest
// call there is. Their data must be valid; a probe whose shapes the operator refuses is dropped.
class Probes {
 public:
  Probes(const Operator& subject, DType data_type, uint64_t seed)
      : op(subject), dtype(data_type), seed_(seed) {}

  const Operator& op;
  const DType dtype;
  bool deep = false;  // `--level full`
  bool huge = false;  // past 2^31 elements too
  Dims tiles;         // extents at which the kernel is known to cut its work

  Probe& add(Probe probe) { return list_.emplace_back(std::move(probe)); }
  // For an operator with a size model: a call with every input, at the usual sizes but for these.
  Probe& add_sized(std::string label, const Sizes& sizes = {});
  const std::vector<Probe>& list() const { return list_; }

  // Many bugs need two or three things at once, so `check` also runs a few copies of each probe
  // with the factors mixed in. Every variation that changes a shape makes more of them.
  void add_factor(Factor factor) { factors_.push_back(std::move(factor)); }
  // The factor whose variations each set one of these.
  void add_factor(const std::vector<AttributeTexts>& variants);
  const std::vector<Factor>& factors() const { return factors_; }

  // In [low, high], from the seed. Only for deep probes: the others keep their names.
  int64_t draw(int64_t low, int64_t high);
  Dims draw_shape(size_t rank, int64_t most_elements);

  // Further extents to try on each axis: around the tiles and, if deep, around many more.
  Dims lengths();
  // For an operator that takes any shape: small, empty, long, many axes, and those of lengths().
  std::vector<Dims> any_shapes();

 private:
  uint64_t seed_;
  int64_t drawn_ = 0;
  std::vector<Probe> list_;
  std::vector<Factor> factors_;
};

// Those of the numbers that the type holds.
std::vector<Number> fitting(DType dtype, std::vector<Number> numbers);

// Gives the factor of leaving out an optional input, for each that the operator has.
void add_absence_factors(Probes& probes);

// For data that was planned for the last two axes the other way round.
void transpose_plants(Pattern& pattern);

// The values that kernels mishandle, each with a label. None for an integer type.
std::vector<std::pair<std::string, double>> special_floats(DType dtype);

// `value` first, last, in the tail and at the start of a tile. Most rows stay clean.
std::vector<PlantedValue> at_the_ends(Number value);

// Around the integers at which narrower types run out of bits, and the ends of the range.
Pattern near_integer_edges(DType dtype);

// For an operator with a size model: the usual call, then each size in turn through tiny, round,
// ragged and long values. Each size is also a factor.
void probe_each_size(Probes& probes);

// For an operator without probes of its own: all inputs of one shape, with everyday values.
void probe_alike_inputs(Probes& probes);

}  // namespace optest
