#pragma once

#include <string>
#include <vector>

#include "optest/op/pattern.h"

// Internal: values on which attention kernels go wrong.

namespace optest::attention {

struct AttentionData {
  std::string label;
  Pattern q;
  Pattern k;
  Pattern v;
};

inline std::vector<AttentionData> attention_data() {
  const Pattern normal = Pattern::normal(0, 1);
  return {
      {"peaked", Pattern::normal(0, 6), normal, normal},
      // Scores that are all large and close together: 16 bits lose their differences, and exp
      // overflows without the shift.
      {"shifted", Pattern::normal(3, 0.1), Pattern::normal(4, 0.3), normal},
      // Padding with zeros would win.
      {"negative", Pattern::normal(-3, 0.1), Pattern::normal(4, 0.3), normal},
      // Every key counts alike, and a sum of one sign stalls in 16 bits.
      {"flat", Pattern::constant(0), normal, Pattern::normal(1, 0.25)},
      {"large_values", normal, normal, Pattern::normal(3000, 3000)},
  };
}

}  // namespace optest::attention
