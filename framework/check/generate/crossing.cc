#include "optest/check/generate/crossing.h"

#include "optest/base/text.h"

namespace optest {

void Crossing::start(const std::string& name, const std::string& label, int64_t elements) {
  random_.seed(stable_hash(name));
  label_ = label;
  factor_ = 0;
  copies_ = 0;
  if (elements <= 2'000'000) copies_ = 1;
  if (elements <= 140'000) copies_ = 2;
  if (elements <= 10'000) copies_ = 4;
}

Crossing::Column Crossing::next_factor(size_t variations, bool mostly) {
  size_t varied = copies_;
  if (copies_ == 2) varied = 1 + below(2);
  if (copies_ > 2) varied = mostly ? copies_ - 1 : copies_ / 2;
  size_t& turn = turns_.try_emplace({label_, factor_++}, below(variations)).first->second;
  Column column(copies_);
  for (size_t i = 0; i < varied; ++i) column[i] = turn++ % variations;
  // Not std::shuffle, whose order differs between libraries.
  for (size_t i = 1; i < copies_; ++i) std::swap(column[i], column[below(i + 1)]);
  return column;
}

}  // namespace optest
