#pragma once

#include <cstddef>
#include <vector>

namespace optest {

// Internal: walks every combination of the choices that some code makes. The code is run again
// for each, and may meet other choices depending on its earlier ones.
class Combinations {
 public:
  // Which of that many alternatives to take this time.
  int choose(int alternatives) {
    if (alternatives <= 1) return 0;
    if (next_ == digits_.size()) digits_.push_back({0, alternatives});
    return digits_[next_++].value;
  }

  // Moves on to the next combination. False after the last.
  bool advance() {
    digits_.resize(next_);
    next_ = 0;
    while (!digits_.empty() && ++digits_.back().value == digits_.back().count) digits_.pop_back();
    return !digits_.empty();
  }

  // How many combinations there are, if all runs meet the choices that this one met.
  double count() const {
    double product = 1;
    for (const Digit& digit : digits_) product *= digit.count;
    return product;
  }

 private:
  struct Digit {
    int value;
    int count;
  };
  std::vector<Digit> digits_;
  size_t next_ = 0;
};

}  // namespace optest
