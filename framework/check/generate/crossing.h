#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace optest {

// Internal: chooses what each of a few copies of a probe gets of each factor. The full product
// would be thousands of cases for one probe. Nothing depends on the seed, so names are stable.
// NOLINTNEXTLINE(bugprone-random-generator-seed): `start` seeds it, and it must be predictable.
class Crossing {
 public:
  // For each copy: which variation, or none.
  using Column = std::vector<std::optional<size_t>>;

  // Small probes are cheap, and get the most copies.
  void start(const std::string& name, const std::string& label, int64_t elements);
  size_t copies() const { return copies_; }

  // About half the copies get a variation; with `mostly`, all but one. Probes with one label take
  // the variations in turn, so that each kind of data meets every one of them.
  Column next_factor(size_t variations, bool mostly = false);
  size_t below(size_t bound) { return random_() % bound; }

 private:
  std::mt19937_64 random_;
  std::string label_;
  size_t copies_ = 0;
  size_t factor_ = 0;
  std::map<std::pair<std::string, size_t>, size_t> turns_;
};

}  // namespace optest
