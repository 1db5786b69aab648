#pragma once

#include <map>
#include <set>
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
  // Internal: the same for one of ours, which gives way to a user's own of that name, whichever
  // comes first. So a new built-in name breaks no one's program.
  void add_built_in(Operator op);
  // Internal: lets the next `add` of that name take the place of what is there.
  void give_way(const std::string& name) { giving_way_.insert(name); }
  // Internal: true of a name from `add_built_in` that no operator of the user's has taken.
  bool gives_way(const std::string& name) const { return giving_way_.contains(name); }

  bool contains(std::string_view name) const { return operators_.contains(name); }
  // Throws Error, with the nearest name, if there is none.
  const Operator& operator[](std::string_view name) const;
  // By family, then by name.
  std::vector<const Operator*> all() const;

 private:
  std::map<std::string, Operator, std::less<>> operators_;
  std::set<std::string> giving_way_;
};

// For the top level of an operator's file: `const bool kExp = register_operator(...);`
bool register_operator(Operator op);
// Internal: see Registry::add_built_in.
bool register_built_in(Operator op);

}  // namespace optest
