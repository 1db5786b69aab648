#include "optest/ops/transform/transform.h"

#include <utility>

#include "optest/op/registry.h"

namespace optest::transform {

bool add(Operator op) {
  op.family = "transform";
  op.dtypes = all_types();
  op.rule = [](const Signature&) { return Rule::moved(); };
  if (!op.work) {
    op.work = [](const Signature& signature) { return Work::touching_all(signature, 0); };
  }
  return register_operator(std::move(op));
}

Dims per_axis(const Signature& signature, std::string_view name) {
  Dims entries = signature.attributes.integers(name);
  if (entries.size() != signature.input(0).rank()) {
    throw Refusal(Cause::kAttribute, "{}={} needs one entry for each axis of {}", name,
                  list_text(entries), shape_text(signature.input(0).shape));
  }
  return entries;
}

Work reading_the_output(const Signature& signature) {
  const auto elements = static_cast<double>(element_count(valid_box(signature).shape));
  return {2 * elements * static_cast<double>(size_of(signature.output.dtype))};
}

}  // namespace optest::transform
