#include "optest/check/generate.h"

#include <algorithm>
#include <set>
#include <utility>

#include "optest/base/text.h"
#include "optest/check/restrictions.h"
#include "optest/runner/admission.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

Case case_of(const Probe& probe, const Probes& probes, const AttributeTexts& fixed) {
  const Operator& op = probes.op;
  Case test{.label = probe.label, .op = &op, .attributes = probe.attributes};
  if (op.inputs.empty() && op.has_attribute("dtype")) {
    test.attributes["dtype"] = name_of(probes.dtype);
  }
  for (const auto& [name, value] : fixed) {
    if (op.has_attribute(name)) test.attributes[name] = value;
  }
  for (size_t i = 0; i < probe.inputs.size(); ++i) {
    const auto& [shape, data, dtype] = probe.inputs[i];
    CaseInput& input = test.inputs.emplace_back();
    if (shape) {
      input = {.spec = TensorSpec{dtype.value_or(op.usual_type(i, probes.dtype)), *shape},
               .pattern = data};
    }
  }
  return test;
}

class Generator {
 public:
  Generator(const Operator& op, DType dtype, const Generation& generation)
      : op_(op), dtype_(dtype), generation_(generation) {}

  std::vector<Case> run() && {
    Probes probes(op_, dtype_, generation_.seed ^ stable_hash(op_.name));
    probes.deep = generation_.deep;
    probes.huge = generation_.huge;
    probes.tiles = generation_.tiles;
    if (generation_.alignment > size_of(dtype_)) {
      probes.tiles.push_back(generation_.alignment / size_of(dtype_));
    }
    (op_.probes ? op_.probes : probe_alike_inputs)(probes);
    if (!probes.list().empty() &&
        is_lacking(case_of(probes.list().front(), probes, generation_.attributes))) {
      return {};
    }
    for (const Probe& probe : probes.list()) {
      Case test = case_of(probe, probes, generation_.attributes);
      if (!fit(test)) continue;
      keep(test);
      if (probe.vary_placement) vary_placement(test);
    }
    return std::move(cases_);
  }

 private:
  // A kernel that does not take the plainest call is not there, and needs no more questions.
  bool is_lacking(Case plain) const {
    for (size_t i = 0; i < plain.inputs.size(); ++i) {
      if (op_.parameter(i).optional) plain.inputs[i] = {};
    }
    try {
      return generation_.offers && !generation_.offers(checked_signature(plain), false);
    } catch (const Refusal&) {
      return false;
    }
  }

  bool is_taken(const Case& test) const {
    try {
      const Signature signature = checked_signature(test);
      return is_supported(test, signature, generation_.contract) &&
             (!generation_.offers || generation_.offers(signature, test.in_place));
    } catch (const Refusal&) {
      return false;
    }
  }

  // Moves the case inside the contract, and leaves out optional inputs that the kernel lacks.
  bool fit(Case& test) const {
    move_inside(generation_.contract, dtype_, test);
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

  void keep(Case test) {
    while (!test.inputs.empty() && !test.inputs.back().spec) test.inputs.pop_back();
    // One call is run once, whatever its labels.
    const std::string label = std::exchange(test.label, "");
    name_case(test);
    if (!seen_.insert(test.name).second) return;
    test.label = label;
    name_case(test);
    cases_.push_back(std::move(test));
  }

  void keep_changed(Case test, const std::function<void(Case&)>& change) {
    change(test);
    if (is_taken(test)) keep(std::move(test));
  }

  std::vector<Placement> placements() const {
    using enum Arrangement;
    std::vector<Placement> all = {{kTransposed}, {kStepped},    {kPadded},
                                  {kRepeated},   {.offset = 1}, {.offset = 3}};
    if (generation_.negative_strides) all.push_back({kReversed});
    if (const int64_t width = generation_.alignment / size_of(dtype_); width > 2) {
      all.push_back({.offset = width / 2});
    }
    if (generation_.deep) {
      all.insert(all.end(), {{.arrangement = kTransposed, .offset = 5}, {.offset = 8}});
    }
    return all;
  }

  void vary_placement(const Case& test) {
    for (const Placement& placement : placements()) {
      const bool repeats = placement.arrangement == Arrangement::kRepeated;
      const auto place = [&](Case& changed, size_t i) {
        // A stride of 0 repeats values, which the operator may forbid in such an input.
        const bool constrained = op_.check_values && !op_.parameter(i).dtypes.empty();
        if (changed.inputs[i].spec && !(repeats && constrained)) {
          changed.inputs[i].placement = placement;
        }
      };
      for (size_t i = 0; i < test.inputs.size(); ++i) {
        keep_changed(test, [&](Case& changed) { place(changed, i); });
      }
      keep_changed(test, [&](Case& changed) {
        for (size_t i = 0; i < test.inputs.size(); ++i) place(changed, i);
      });
      if (generation_.deep || placement.arrangement == Arrangement::kDense) {
        keep_changed(test, [&](Case& changed) { changed.output = placement; });
      }
      if (!op_.may_run_in_place || placement.offset > 1) continue;
      keep_changed(test, [](Case& changed) { changed.in_place = true; });
      keep_changed(test, [&](Case& changed) {
        changed.in_place = true;
        place(changed, 0);
      });
    }
    // For the kernels that heed them.
    keep_changed(test, [](Case& changed) { changed.tiling.cores = 3; });
    if (op_.law && checked_signature(test).output.rank() == 2) {
      for (const Dims& tile : {Dims{1, 40}, Dims{7, 24}}) {
        keep_changed(test, [&](Case& changed) { changed.tiling.tile = tile; });
      }
    }
  }

  const Operator& op_;
  DType dtype_;
  const Generation& generation_;
  std::set<std::string> seen_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> generate_cases(const Operator& op, DType dtype, const Generation& generation) {
  return Generator(op, dtype, generation).run();
}

}  // namespace optest
