#include "optest/op/sizes.h"

#include <stdexcept>

namespace optest {

Sizes SizeModel::with(const Sizes& given) const {
  Sizes all;
  for (const NamedSize& size : sizes) all[size.name] = size.usual;
  for (const auto& [name, value] : given) {
    if (!all.contains(name)) throw std::logic_error("the operator has no size named " + name);
    all[name] = value;
  }
  return all;
}

}  // namespace optest
