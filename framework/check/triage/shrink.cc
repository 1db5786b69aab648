#include "optest/check/triage/shrink.h"

#include <algorithm>
#include <cmath>

#include "optest/check/edits.h"

namespace optest {
namespace {

// Most patterns need many elements to show, and would stop the shrinking. These don't.
bool shows_in_any_size(Symptom symptom) {
  return symptom == Symptom::kSaturation || symptom == Symptom::kIgnoredAttribute ||
         symptom == Symptom::kLostTerm;
}

class Shrinker {
 public:
  Shrinker(Rerunner& rerunner, const Investigation& found)
      : rerunner_(rerunner), found_(found), best_(found.subject) {}

  Case run() && {
    const Rerunner::Run first = rerunner_.run(best_, {.poison = rerunner_.poison, .explain = true});
    if (!rerunner_.reproduces(first)) return std::move(best_);
    for (const Finding& finding : first.result.findings) {
      if (shows_in_any_size(finding.symptom)) kept_ = finding.symptom;
    }
    while (cut_a_named_size()) {
    }
    // Equal extents are cut together, as operands must agree, and then one axis at a time.
    while (cut_an_axis(std::nullopt) || cut_an_axis(-1) || cut_an_axis(-2) || cut_an_axis(-3)) {
    }
    simplify_values();
    return std::move(best_);
  }

 private:
  bool adopt(const Edited& candidate) {
    if (!candidate) return false;
    const Rerunner::Run run =
        rerunner_.run(*candidate, {.poison = rerunner_.poison, .explain = kept_.has_value()});
    if (!rerunner_.reproduces(run) || (kept_ && !has_symptom(run.result.findings, *kept_))) {
      return false;
    }
    Case stored = with_stored_data(*candidate, rerunner_.seed());
    // If what mended the larger case leaves this one failing, it has met another bug.
    if (found_.cure && rerunner_.fails(found_.cure(stored))) return false;
    best_ = std::move(stored);
    return true;
  }

  bool is_shared(int64_t extent) const {
    return std::ranges::any_of(best_.inputs, [&](const CaseInput& input) {
      return input.spec && std::ranges::count(input.spec->shape, extent) > 1;
    });
  }

  // One element, and then ever more.
  static Dims lengths_below(int64_t extent) {
    Dims lengths = {1};
    for (int64_t cut = extent / 2; cut >= 1; cut /= 2) lengths.push_back(extent - cut);
    std::erase_if(lengths, [&](int64_t length) { return length >= extent; });
    return lengths;
  }

  bool cut_a_named_size() {
    const Sizes sizes = best_.sizes;
    for (const auto& [name, value] : sizes) {
      for (const int64_t length : lengths_below(value)) {
        for (const int64_t first : {int64_t{0}, value - length}) {
          if (rerunner_.has_time() && adopt(with_sizes(best_, {{name, length}}, first))) {
            return true;
          }
        }
      }
    }
    return false;
  }

  // Tries to keep the elements at either end.
  bool cut_an_axis(std::optional<int64_t> axis) {
    if (has_named_sizes(best_)) return false;
    Dims extents = extents_of(best_);
    std::ranges::sort(extents, std::greater<>());
    for (const int64_t extent : extents) {
      if (axis && !is_shared(extent)) continue;
      for (const int64_t length : lengths_below(extent)) {
        if (!rerunner_.has_time()) continue;
        for (const int64_t first : {int64_t{0}, extent - length}) {
          const Edited smaller = resized(best_, extent, length, first, axis);
          const bool changed = smaller && (smaller->input_specs() != best_.input_specs() ||
                                           smaller->attributes != best_.attributes);
          if (changed && adopt(smaller)) return true;
        }
      }
    }
    return false;
  }

  // Runs of elements become 0 or 1 where that changes nothing, so that the rest stand out.
  void simplify_values() {
    constexpr int64_t kMostReadable = 256;
    for (size_t input = 0; input < best_.inputs.size(); ++input) {
      const Tensor& tensor = best_.inputs[input].stored.tensor;
      const int64_t size = tensor.present() && tensor.size() <= kMostReadable ? tensor.size() : 0;
      simplify_run(input, 0, size);
    }
  }

  void simplify_run(size_t input, int64_t first, int64_t count) {
    if (count == 0 || !rerunner_.has_time()) return;
    for (const double simple : {1.0, 0.0}) {
      Case candidate = best_;
      Tensor& tensor = candidate.inputs[input].stored.tensor;
      tensor = tensor.clone();
      tensor.write(first, std::vector<double>(count, simple));
      if (adopt(with_derived_inputs_mended(std::move(candidate)))) return;
    }
    if (count == 1 || best_.inputs[input].stored.tensor.size() > 16 * count) return;
    simplify_run(input, first, count / 2);
    simplify_run(input, first + count / 2, count - count / 2);
  }

  Rerunner& rerunner_;
  const Investigation& found_;
  Case best_;
  std::optional<Symptom> kept_;  // a cause that each smaller case must still show
};

}  // namespace

Case shrink(Rerunner& rerunner, const Investigation& found) {
  return Shrinker(rerunner, found).run();
}

}  // namespace optest
