#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "optest/problem/reference_worker.h"

namespace optest {

int64_t size_at(const NamedTexts& point, const std::string& name);
NamedTexts with_size(NamedTexts point, const std::string& name, int64_t value);

// Internal: finds sizes that the reference accepts and a budget of work allows. Nobody states
// constraints such as "heads is a multiple of kv_heads", so it finds its way by trying.
class SizeSearch {
 public:
  SizeSearch(ReferenceWorker& worker, DType dtype) : worker_(worker), dtype_(dtype) {}

  NamedTexts usual() const;
  std::vector<std::string> free_sizes() const;
  CallSurvey survey(const NamedTexts& point, double budget) const {
    return worker_.survey(dtype_, point, budget);
  }

  // The point, with other sizes than those in `keep` mended or shrunk as far as is needed.
  std::optional<NamedTexts> fit(NamedTexts point, const std::set<std::string>& keep,
                                double budget) const;
  // With each size as small as the reference lets it be.
  NamedTexts least(NamedTexts point, double budget) const;

  // Only multiples of `step` work for that size; with 0, only its usual value does.
  void set_step(const std::string& name, int64_t step) { steps_[name] = step; }
  // The nearest value from `value` up that is likely to work.
  int64_t snapped(const std::string& name, int64_t value) const;

 private:
  bool is_rejected(const NamedTexts& point, double budget) const;
  std::optional<NamedTexts> mended(const NamedTexts& point, const std::set<std::string>& keep,
                                   double budget) const;
  std::optional<NamedTexts> smaller(const NamedTexts& point, const std::string& name,
                                    const std::set<std::string>& keep, double budget) const;

  ReferenceWorker& worker_;
  DType dtype_;
  std::map<std::string, int64_t> steps_;
};

}  // namespace optest
