#include "optest/report/comparable.h"

#include <fmt/format.h>

#include <initializer_list>

#include "optest/report/devices.h"

namespace optest {
namespace {

struct Aspect {
  const char* what;
  std::string a;
  std::string b;
};

std::string first_difference(std::initializer_list<Aspect> aspects) {
  const auto shown = [](const std::string& text) { return text.empty() ? "none" : text; };
  for (const auto& [what, a, b] : aspects) {
    if (a != b) {
      return fmt::format("the {} is {} in one and {} in the other", what, shown(a), shown(b));
    }
  }
  return "";
}

std::string with_digest(const std::string& name, const std::string& digest) {
  return digest.empty() ? name : fmt::format("{} (digest {})", name, digest);
}

std::string chip_of(const pb::Run& run, bool by_digest) {
  if (!run.backend().starts_with("npu:")) return "";
  return with_digest(run.backend().substr(4), by_digest ? run.chip_digest() : "");
}

// A contract file is the same contract under any name.
std::string contract_of(const pb::Run& run, bool same_file) {
  return same_file ? "" : with_digest(run.contract(), run.contract_digest());
}

}  // namespace

std::string why_not_comparable(const pb::Run& a, const pb::Run& b) {
  const bool digests = !a.chip_digest().empty() && !b.chip_digest().empty();
  const bool same_file = !a.contract_digest().empty() && a.contract_digest() == b.contract_digest();
  return first_difference({
      {"seed", std::to_string(a.seed()), std::to_string(b.seed())},
      {"modelled chip", chip_of(a, digests), chip_of(b, digests)},
      {"contract", contract_of(a, same_file), contract_of(b, same_file)},
      {"--thresholds method", a.thresholds(), b.thresholds()},
  });
}

std::string why_not_one_run(const pb::Run& a, const pb::Run& b) {
  if (std::string why = why_not_comparable(a, b); !why.empty()) return why;
  const auto cases = [](const pb::Plan& plan) {
    return with_digest(fmt::format("{} cases", plan.cases()), plan.cases_digest());
  };
  return first_difference({
      {"version", a.version(), b.version()},
      {"backend", without_device_indices(a.backend()), without_device_indices(b.backend())},
      {"--against backend", without_device_indices(a.against()),
       without_device_indices(b.against())},
      {"selection", cases(a.plan()), cases(b.plan())},
      {"rest of the flags", without_device_indices(a.plan().settings()),
       without_device_indices(b.plan().settings())},
  });
}

}  // namespace optest
