#include "optest/check/generate/fitter.h"

#include <algorithm>
#include <set>

#include "optest/base/integers.h"
#include "optest/base/text.h"
#include "optest/runner/admission.h"
#include "optest/suite/inputs.h"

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

std::optional<bool> Fitter::is_lacking(Case plain) const {
  for (size_t i = 0; i < plain.inputs.size(); ++i) {
    if (op_.parameter(i).optional) plain.inputs[i] = {};
  }
  try {
    return generation_.offers && !generation_.offers(checked_signature(plain), false);
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

bool Fitter::is_taken(const Case& test) {
  try {
    const Signature signature = checked_signature(test);
    return is_supported(test, signature, generation_.contract) && is_offered(test, signature);
  } catch (const Refusal&) {
    return false;
  }
}

std::optional<Fitter::Rejection> Fitter::rejection_of(const Case& test) const {
  try {
    return Rejection{is_supported(test, checked_signature(test), generation_.contract)
                         ? "the kernel lacks a parameter that they need"
                         : "the contract rules them out"};
  } catch (const Refusal& refusal) {
    if (op_.probes) return std::nullopt;
    return Rejection{"its reference rejects them", ", as with " + first_line(refusal.what())};
  }
}

// The backend is asked once for each form of call, whatever the extents.
bool Fitter::is_offered(const Case& test, const Signature& signature) {
  if (!generation_.offers) return true;
  Dims form = {test.in_place ? 1 : 0};
  for (const CaseInput& input : test.inputs) {
    form.push_back(input.spec ? std::ssize(input.spec->shape) : -1);
  }
  for (const size_t absent : test.absent_outputs()) form.push_back(static_cast<int64_t>(absent));
  const auto known = offered_.find({test.attributes, form});
  if (known != offered_.end()) return known->second;
  return offered_[{test.attributes, form}] = generation_.offers(signature, test.in_place);
}

bool Fitter::fit(Case& test) {
  for (const Restriction& restriction : generation_.contract.restrictions) {
    if (!restriction.scope.covers(op_.name, dtype_)) continue;
    if (!restriction.ranks.empty()) move_to_nearest_rank(test, restriction.ranks);
    round_up_last_extents(test, restriction.multiple_of);
  }
  if (is_taken(test)) return true;
  std::vector<size_t> optional;
  for (size_t i = test.inputs.size(); i-- > 0;) {
    if (test.inputs[i].spec && op_.parameter(i).optional) optional.push_back(i);
  }
  for (unsigned absent = 1; absent < 1U << std::min<size_t>(optional.size(), 4); ++absent) {
    Case fewer = test;
    for (size_t bit = 0; bit < optional.size() && bit < 4; ++bit) {
      if ((absent >> bit & 1) != 0) fewer.inputs[optional[bit]] = {};
    }
    if (is_taken(fewer)) {
      test = std::move(fewer);
      return true;
    }
  }
  return false;
}

}  // namespace optest
