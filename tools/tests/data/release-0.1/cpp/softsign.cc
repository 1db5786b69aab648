#include <cmath>

#include "optest/ops/elementwise/elementwise.h"

namespace optest::elementwise {
namespace {

const bool kSoftsign = add({
    .name = "softsign",
    .rule = Rule::approximated(3),
    .reference = [](double x) { return x / (1 + std::abs(x)); },
    .baseline = [](float x) { return x / (1 + std::abs(x)); },
    .kernel = [](const Value& x) { return x / (abs(x) + 1); },
});

}  // namespace
}  // namespace optest::elementwise
