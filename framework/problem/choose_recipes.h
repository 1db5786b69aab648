#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "optest/problem/ground.h"

// Internal: the cases of `check --reference`: sizes, options, data and layouts, alone and crossed.

namespace optest {

struct RecipeChoice {
  bool deep = false;  // --level full
  uint64_t seed = 0;  // which only a deep choice depends on
  Dims tiles;         // the kernel's, to aim sizes at
};

struct ChosenRecipes {
  std::vector<CallRecipe> recipes;          // the plainest first
  std::map<std::string, uint32_t> dropped;  // calls that were left out, by the reason
};

ChosenRecipes choose_recipes(ReferenceWorker& worker, DType dtype, const Ground& ground,
                             const RecipeChoice& choice);

}  // namespace optest
