#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "optest/diagnose/value_classes.h"
#include "optest/suite/case.h"

// Internal: a case with one thing changed. Each gives nothing where there is nothing to change.
// The result may be an illegal call, which running it will show.

namespace optest {

using Edited = std::optional<Case>;
using Edit = std::function<Edited(const Case&)>;

// With its inputs drawn and stored, so that later edits keep their values.
Case with_stored_data(Case test, uint64_t seed);

Edited with_usual_data(const Case& test);
Edited out_of_place(const Case& test);
Edited made_dense(const Case& test);
Edited aligned(const Case& test);
Edited plainly_placed(const Case& test, size_t input);
Edited without_input(const Case& test, size_t input);  // if it is optional
// The attribute as `plain` has it.
Edited with_plain_attribute(const Case& test, const std::string& name, const Case& plain);

// The rest need stored data.

Edited without_broadcast(const Case& test);
Edited without_values(const Case& test, const ValueClass& kind);

// With each input that follows from others made valid again.
Case with_derived_inputs_mended(Case test);
void store(CaseInput& input, const Tensor& tensor);

// Whether its shapes are still those that its `sizes` give.
bool has_named_sizes(const Case& test);
// With those of its named sizes changed. Each axis that changes holds its old elements from `first`
// on, round and round.
Edited with_sizes(const Case& test, const Sizes& changed, int64_t first = 0);

// The distinct values of its named sizes, or else the extents of its shapes, innermost first.
Dims extents_of(const Case& test);
int64_t elements_of(const Case& test);
// Every axis of `extent` becomes `length` long, and holds its old elements from `first` on, round
// and round. With `only_axis`, which counts from the back as -1 does, others stay as they are.
Edited resized(const Case& test, int64_t extent, int64_t length, int64_t first = 0,
               std::optional<int64_t> only_axis = {});

}  // namespace optest
