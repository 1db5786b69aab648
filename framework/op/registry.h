#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "optest/op/operator.h"

namespace optest {

class Registry {
 public:
  // The one that `register_operator` fills before main starts.
  static Registry& global();

  // Throws std::logic_error if the name is taken, or a required member is unset.
  void add(Operator op);

  bool contains(std::string_view name) const { return operators_.contains(name); }
  // Throws Error, with the nearest name, if there is none.
  const Operator& operator[](std::string_view name) const;
  // By family, then by name.
  std::vector<const Operator*> all() const;

 private:
  std::map<std::string, Operator, std::less<>> operators_;
};

// For the top level of an operator's file: `const bool kExp = register_operator(...);`
bool register_operator(Operator op);

}  // namespace optest
