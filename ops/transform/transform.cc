#include "optest/ops/transform/transform.h"

#include <utility>

#include "optest/op/registry.h"
#include "optest/ops/transform/built_in.h"

namespace optest::transform {
namespace {

bool add_with_types(Operator op, DTypes dtypes) {
  op.family = "transform";
  op.dtypes = std::move(dtypes);
  op.rule = [](const Signature&) { return Rule::moved(); };
  if (!op.work) {
    op.work = [](const Signature& signature) { return Work::touching_all(signature, 0); };
  }
  return register_operator(std::move(op));
}

}  // namespace

bool add(Operator op) { return add_with_types(std::move(op), all_types()); }

bool add_with_narrow_types(Operator op) {
  op.narrow_types_on_request = true;
  return add_with_types(std::move(op), known_types());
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
  return {2 * elements * bits_of(signature.output.dtype) / 8};
}

}  // namespace optest::transform
