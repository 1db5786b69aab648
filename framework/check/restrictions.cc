#include "optest/check/restrictions.h"

#include <algorithm>
#include <set>

#include "optest/base/integers.h"

namespace optest {
namespace {

// Calls `change` on each shape that the case states, with whether it is an optional input's.
void change_shapes(Case& test, const std::function<void(Dims&, bool optional)>& change) {
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    if (std::optional<TensorSpec>& spec = test.inputs[i].spec) {
      change(spec->shape, test.op->parameter(i).optional);
    }
  }
  if (const auto entry = test.attributes.find("shape"); entry != test.attributes.end()) {
    Dims shape = parse_dims(entry->second);
    if (std::ranges::count(shape, -1) == 0) change(shape, false);
    entry->second = shape_text(shape);
  }
}

// Extents that are equal stay equal, so that the operands still agree.
void round_up_last_extents(Case& test, int64_t multiple) {
  std::set<int64_t> last;
  change_shapes(test, [&](Dims& shape, bool) {
    if (!shape.empty()) last.insert(shape.back());
  });
  change_shapes(test, [&](Dims& shape, bool) {
    for (int64_t& extent : shape) {
      if (last.contains(extent) && (extent > 1 || &extent == &shape.back())) {
        extent = round_up(extent, multiple);
      }
    }
  });
}

// Axes come and go at the front, as plants and the usual `axis` count from the back.
void move_to_nearest_rank(Case& test, const std::vector<size_t>& ranks) {
  change_shapes(test, [&](Dims& shape, bool optional) {
    if (optional) return;
    const size_t rank = std::ranges::min(
        ranks, {}, [&](size_t r) { return r >= shape.size() ? r - shape.size() : 100 - r; });
    while (shape.size() < rank) {
      shape.insert(shape.begin(), shape.size() >= 2 && element_count(shape) < 20'000 ? 2 : 1);
    }
    while (shape.size() > std::max<size_t>(rank, 1)) {
      shape[1] *= shape[0];
      shape.erase(shape.begin());
    }
  });
}

}  // namespace

void move_inside(const Contract& contract, DType dtype, Case& test) {
  for (const Restriction& restriction : contract.restrictions) {
    if (!restriction.scope.covers(test.op->name, dtype)) continue;
    if (!restriction.ranks.empty()) move_to_nearest_rank(test, restriction.ranks);
    round_up_last_extents(test, restriction.multiple_of);
  }
}

}  // namespace optest
