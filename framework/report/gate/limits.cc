#include "optest/report/gate/limits.h"

#include <algorithm>

#include "optest/base/text.h"
#include "optest/io/text/text_format.h"
#include "optest/op/registry.h"

namespace optest {
namespace {

void check(const pb::GateLimit& limit, const Place& place, const std::vector<std::string>& known) {
  for (int i = 0; i < limit.op_size(); ++i) {
    const auto matches = [&](const std::string& op) { return glob_matches(limit.op(i), op); };
    if (std::ranges::none_of(known, matches)) {
      place.fail("op", i, unknown_name("operator", limit.op(i), known));
    }
  }
  const auto at_least = [&](const char* field, bool given, double value, double least) {
    if (given && !(value >= least)) place.fail(field, 0, fmt::format("must be at least {}", least));
  };
  at_least("cycles_percent", limit.has_cycles_percent(), limit.cycles_percent(), 0);
  at_least("time_percent", limit.has_time_percent(), limit.time_percent(), 0);
  at_least("accuracy_factor", limit.has_accuracy_factor(), limit.accuracy_factor(), 1);
}

}  // namespace

GateLimits::GateLimits(const Path& path, std::vector<std::string> other_operators) {
  Place::Tree tree;
  const std::string text = read_as_text_format(path, *decltype(file_)::descriptor());
  const Place place = parse_text({text}, path.string(), file_, tree);
  place.require_known_version(file_.format_version());
  std::vector<std::string> known = std::move(other_operators);
  for (const Operator* op : Registry::global().all()) known.push_back(op->name);
  for (int i = 0; i < file_.limit_size(); ++i) {
    check(file_.limit(i), place.child("limit", i), known);
  }
}

Margins GateLimits::of(std::string_view op) const {
  Margins margins;
  const auto matches = [&](const std::string& glob) { return glob_matches(glob, op); };
  for (const pb::GateLimit& limit : file_.limit()) {
    if (!limit.op().empty() && std::ranges::none_of(limit.op(), matches)) continue;
    if (limit.has_cycles_percent()) margins.cycles_percent = limit.cycles_percent();
    if (limit.has_time_percent()) margins.time_percent = limit.time_percent();
    if (limit.has_accuracy_factor()) margins.accuracy_factor = limit.accuracy_factor();
  }
  return margins;
}

}  // namespace optest
