#include "optest/traced/traced_output.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "optest/base/error.h"

namespace optest {
namespace {

template <class T>
T element_of(const Tensor& array, int64_t position) {
  T value{};
  array.read(position, std::span(&value, 1));
  return value;
}

// Hands a traced output to the judge, block by block.
class Expectations {
 public:
  explicit Expectations(const TracedOutput& traced)
      : is_float_(is_float(traced.dtype)),
        exact_(traced.per_element("exact")),
        deviation_(traced.per_element("deviation")),
        low_(traced.per_element("low")),
        high_(traced.per_element("high")),
        loose_bits_(traced.per_element("loose_bits")),
        unjudged_(traced.per_element("unjudged")),
        first_(traced.per_element("first")),
        last_(traced.per_element("last")) {
    if (first_.present()) candidates_ = traced.arrays.at("candidates").to_integers();
  }

  void give(int64_t begin, int64_t end, ReferenceSink& sink) const {
    for (int64_t first = begin; first < end; first += kBlockSize) {
      const int64_t count = std::min(kBlockSize, end - first);
      if (is_float_) {
        give_doubles(first, count, sink);
      } else {
        give_integers(first, count, sink);
      }
    }
  }

 private:
  void give_doubles(int64_t first, int64_t count, ReferenceSink& sink) const {
    std::array<double, kBlockSize> value_block;
    std::array<double, kBlockSize> slack_block;
    const std::span values(value_block.data(), count);
    const std::span slack(slack_block.data(), deviation_.present() ? count : 0);
    exact_.read(first, values);
    if (deviation_.present()) deviation_.read(first, slack);
    for (double& deviation : slack) deviation *= kTracedDeviations;
    sink.expect({first, values, slack, [this, first](int64_t index, double got) {
                   return alternatives(first + index, got);
                 }});
  }

  // A double can't hold every int64, so only the elements that have alternatives go as doubles.
  void give_integers(int64_t first, int64_t count, ReferenceSink& sink) const {
    const bool all_fixed = !low_.present() && !unjudged_.present() && !first_.present();
    int64_t run = first;
    for (int64_t position = first; !all_fixed && position < first + count; ++position) {
      if (!has_alternatives(position)) continue;
      expect_copy(sink, run, exact_, run, position - run);
      give_doubles(position, 1, sink);
      run = position + 1;
    }
    expect_copy(sink, run, exact_, run, first + count - run);
  }

  bool is_unjudged(int64_t position) const {
    return unjudged_.present() && element_of<int64_t>(unjudged_, position) != 0;
  }

  bool has_alternatives(int64_t position) const {
    const auto differ = [position](const Tensor& a, const Tensor& b) {
      return a.present() && element_of<int64_t>(a, position) != element_of<int64_t>(b, position);
    };
    return is_unjudged(position) || differ(low_, high_) || differ(first_, last_);
  }

  Alternatives alternatives(int64_t position, double got) const {
    if (is_unjudged(position)) return {Alternative::unjudged()};
    if (is_in_range(position, got) || differs_in_loose_bits(position, got) ||
        is_tied_index(position, got)) {
      return {{.value = got}};
    }
    return {};
  }

  bool is_in_range(int64_t position, double got) const {
    return low_.present() && element_of<double>(low_, position) <= got &&
           got <= element_of<double>(high_, position);
  }

  bool differs_in_loose_bits(int64_t position, double got) const {
    if (!loose_bits_.present() || std::abs(got) > 0x1p53) return false;
    const int64_t changed = static_cast<int64_t>(got) ^ element_of<int64_t>(exact_, position);
    return (changed & ~element_of<int64_t>(loose_bits_, position)) == 0;
  }

  bool is_tied_index(int64_t position, double got) const {
    if (!first_.present()) return false;
    const auto last = element_of<int64_t>(last_, position);
    for (auto i = element_of<int64_t>(first_, position); i <= last; ++i) {
      if (static_cast<double>(candidates_.at(i)) == got) return true;
    }
    return false;
  }

  bool is_float_;
  Tensor exact_;
  Tensor deviation_;
  Tensor low_;
  Tensor high_;
  Tensor loose_bits_;
  Tensor unjudged_;
  Tensor first_;
  Tensor last_;
  std::vector<int64_t> candidates_;
};

}  // namespace

TensorSpec TracedOutput::spec() const {
  const auto exact = arrays.find("exact");
  if (exact == arrays.end()) throw Error("a traced output has no exact values");
  return {dtype, exact->second.shape()};
}

Tensor TracedOutput::per_element(const std::string& name) const {
  const auto found = arrays.find(name);
  if (found == arrays.end()) return {};
  if (found->second.shape() != spec().shape) {
    throw Error("the array '{}' of a traced {} is {}", name, spec().text(),
                found->second.spec().text());
  }
  return found->second;
}

Reference traced_reference(const TracedOutput& traced) {
  const auto expectations = std::make_shared<const Expectations>(traced);
  return flat_reference(traced.spec().shape,
                        [expectations](int64_t begin, int64_t end, ReferenceSink& sink) {
                          expectations->give(begin, end, sink);
                        });
}

Rule traced_rule(const TracedOutput& traced) {
  return traced.arrays.contains("deviation") ? Rule::rounded_once() : Rule::exact();
}

Limit traced_limit(const TracedOutput& traced, const Contract& contract, std::string_view op) {
  Limit limit = Limit::resolve(traced_rule(traced), contract, op, traced.dtype, traced.dtype);
  // The bias test counts only elements with hardly any slack, and those are held to ULP/2 anyway.
  limit.check_bias = false;
  return limit;
}

}  // namespace optest
