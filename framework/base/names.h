#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "optest/base/error.h"
#include "optest/base/text.h"

namespace optest {

// The spellings of an enum whose values count up from 0.
template <class Enum, size_t Count>
struct Names {
  std::string_view what;
  std::array<std::string_view, Count> spellings;

  constexpr std::string_view operator[](Enum value) const {
    return spellings[static_cast<size_t>(value)];
  }

  std::vector<std::string> all() const { return {spellings.begin(), spellings.end()}; }

  // Ignores letter case. An unknown name is an Error that suggests the nearest.
  Enum parse(std::string_view text) const {
    const std::string word = lowercase(trim(text));
    for (size_t i = 0; i < Count; ++i) {
      if (lowercase(spellings[i]) == word) return static_cast<Enum>(i);
    }
    throw Error("{}", unknown_name(what, text, all()));
  }
};

}  // namespace optest
