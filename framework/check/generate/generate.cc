#include "optest/check/generate/generate.h"

#include <algorithm>
#include <set>
#include <utility>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/check/edits.h"
#include "optest/check/generate/crossing.h"
#include "optest/check/generate/fitter.h"
#include "optest/suite/inputs.h"
#include "report.pb.h"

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
  SizedCall sized;
  if (!probe.sizes.empty() && op.size_model) {
    test.sizes = op.size_model->with(probe.sizes);
    sized = op.size_model->call_at(test.sizes, test.attributes);
    test.attributes.insert(sized.attributes.begin(), sized.attributes.end());
  }
  for (size_t i = 0; i < probe.inputs.size(); ++i) {
    const auto& [shape, data, dtype] = probe.inputs[i];
    CaseInput& input = test.inputs.emplace_back();
    if (shape) {
      input = {.spec = TensorSpec{dtype.value_or(op.usual_type(i, probes.dtype)),
                                  i < sized.inputs.size() ? sized.inputs[i] : *shape},
               .pattern = data};
    }
  }
  return test;
}

// All but the written arguments, which lie where their inputs do.
void place_outputs(Case& test, const Placement& placement) {
  for (size_t i = 0; i < test.op->output_count(); ++i) {
    CaseOutput output = test.output_at(i);
    if (test.input_under(i) || output.absent) continue;
    output.placement = placement;
    test.set_output(i, std::move(output));
  }
}

std::vector<size_t> optional_outputs(const Operator& op) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (op.outputs[i].optional) indices.push_back(i);
  }
  return indices;
}

bool suits(const Placement& placement, const CaseInput& input) {
  const Dims shape = input.spec.value_or(TensorSpec{}).shape;
  // A vector has no rows to pad, and is its own transpose.
  if (placement.offset == 0 && placement.layout_of(shape).is_dense()) return false;
  if (placement.arrangement != Arrangement::kRepeated) return true;
  // Rows with stride 0 share memory, so they can't each hold their own special value. And very many
  // equal rows would test something else: how the roundings of a constant sum add up.
  return (!input.pattern || input.pattern->plants.empty()) && shape.front() <= 256;
}

class Generator {
 public:
  Generator(const Operator& op, DType dtype, const Generation& generation)
      : op_(op), dtype_(dtype), generation_(generation), fitter_(op, dtype, generation) {}

  std::vector<Case> run() && {
    Probes probes(op_, dtype_, generation_.seed ^ stable_hash(op_.name));
    probes.deep = generation_.deep;
    probes.huge = generation_.huge;
    probes.tiles = generation_.tiles;
    if (generation_.alignment > size_of(dtype_)) {
      probes.tiles.push_back(generation_.alignment / size_of(dtype_));
    }
    (op_.probes ? op_.probes : probe_alike_inputs)(probes);
    for (const Probe& probe : probes.list()) {
      const auto lacking = fitter_.is_lacking(case_of(probe, probes, generation_.attributes));
      if (!lacking.has_value()) continue;
      if (*lacking) return {};
      break;
    }
    for (const Probe& probe : probes.list()) {
      Case test = case_of(probe, probes, generation_.attributes);
      if (!fitter_.fit(test)) {
        count_dropped(test);
        continue;
      }
      keep(test);
      if (probe.vary_placement) vary_placement(test);
    }
    // After all the plain ones, which make the clearer examples of a failure.
    for (const Probe& probe : probes.list()) cross(probe, probes);
    return std::move(cases_);
  }

 private:
  void count_dropped(const Case& test) {
    std::vector<pb::Dropped>* const all = generation_.dropped;
    const auto rejection = all != nullptr ? fitter_.rejection_of(test) : std::nullopt;
    if (!rejection) return;
    auto entry = std::ranges::find_if(*all, [&](const pb::Dropped& dropped) {
      return dropped.op() == op_.name && dropped.dtype() == name_of(dtype_) &&
             dropped.reason().starts_with(rejection->reason);
    });
    if (entry == all->end()) {
      entry = all->emplace(all->end());
      entry->set_op(op_.name);
      entry->set_dtype(std::string(name_of(dtype_)));
      entry->set_reason(printable(rejection->reason + rejection->example));
    }
    entry->set_cases(entry->cases() + 1);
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
    if (fitter_.is_taken(test)) keep(std::move(test));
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
        if (changed.inputs[i].spec && !(repeats && op_.is_constrained(i))) {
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
        keep_changed(test, [&](Case& changed) { place_outputs(changed, placement); });
      }
      if (!op_.may_run_in_place || placement.offset > 1) continue;
      keep_changed(test, [](Case& changed) { changed.in_place = true; });
      keep_changed(test, [&](Case& changed) {
        changed.in_place = true;
        place(changed, 0);
      });
    }
    for (const size_t i : optional_outputs(op_)) {
      keep_changed(test, [i](Case& changed) { changed.set_output(i, {.absent = true}); });
    }
    // For the kernels that heed them.
    keep_changed(test, [](Case& changed) { changed.tiling.cores = 3; });
    if (op_.law && checked_signature(test).output.rank() == 2) {
      for (const Dims& tile : {Dims{1, 40}, Dims{7, 24}}) {
        keep_changed(test, [&](Case& changed) { changed.tiling.tile = tile; });
      }
    }
  }

  void cross(const Probe& probe, const Probes& probes) {
    const auto fitted = [&](const Probe& some) {
      Case test = case_of(some, probes, generation_.attributes);
      return fitter_.fit(test) ? Edited(std::move(test)) : std::nullopt;
    };
    Edited plain = fitted(probe);
    if (!plain) return;
    name_case(*plain);
    crossing_.start(plain->name, probe.label,
                    std::max(elements_of(*plain), checked_signature(*plain).output.size()));
    std::vector<Probe> varied(crossing_.copies(), probe);
    std::vector<Case> copies(crossing_.copies(), *plain);
    for (const Factor& factor : probes.factors()) {
      const Crossing::Column column = crossing_.next_factor(factor.size());
      for (size_t i = 0; i < column.size(); ++i) {
        const std::optional<size_t> variation = column[i];
        if (!variation) continue;
        Probe changed = varied[i];
        factor[*variation](changed);
        // What the kernel does not take is left out, and the other variations stay.
        if (Edited test = fitted(changed)) {
          varied[i] = std::move(changed);
          copies[i] = std::move(*test);
        }
      }
    }
    cross_placements(copies);
    for (Case& test : copies) {
      test.tags = {kCrossedTag};
      keep(std::move(test));
    }
  }

  void cross_placements(std::vector<Case>& copies) {
    const auto apply = [&](const Crossing::Column& column,
                           const std::function<void(Case&, size_t)>& change) {
      for (size_t i = 0; i < column.size(); ++i) {
        const std::optional<size_t> variation = column[i];
        if (!variation) continue;
        Case changed = copies[i];
        change(changed, *variation);
        if (fitter_.is_taken(changed)) copies[i] = std::move(changed);
      }
    };
    std::vector<Placement> all = placements();
    // One misaligned offset is enough; others find nothing new. A stride of 0 repeats values, which
    // could make the data invalid.
    std::erase_if(all, [&](const Placement& placement) {
      return placement.offset > 1 ||
             (op_.check_values && placement.arrangement == Arrangement::kRepeated);
    });
    apply(crossing_.next_factor(all.size(), true), [&](Case& test, size_t variation) {
      // A third of the time, one input alone.
      const size_t alone = crossing_.below(3 * test.inputs.size() + 1);
      for (size_t i = 0; i < test.inputs.size(); ++i) {
        CaseInput& input = test.inputs[i];
        if (!input.spec || (alone < test.inputs.size() && alone != i)) continue;
        const bool repeats = all[variation].arrangement == Arrangement::kRepeated;
        input.placement = suits(all[variation], input) && !(repeats && op_.is_constrained(i))
                              ? all[variation]
                              : Placement{Arrangement::kStepped};
      }
    });
    if (op_.may_run_in_place) {
      apply(crossing_.next_factor(1), [](Case& test, size_t) { test.in_place = true; });
    }
    for (const size_t i : optional_outputs(op_)) {
      apply(crossing_.next_factor(1),
            [i](Case& test, size_t) { test.set_output(i, {.absent = true}); });
    }
    if (generation_.deep) {
      apply(crossing_.next_factor(all.size()),
            [&](Case& test, size_t variation) { place_outputs(test, all[variation]); });
    }
  }

  const Operator& op_;
  DType dtype_;
  const Generation& generation_;
  Fitter fitter_;
  Crossing crossing_;
  std::set<std::string> seen_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> generate_cases(const Operator& op, DType dtype, const Generation& generation) {
  return Generator(op, dtype, generation).run();
}

}  // namespace optest
