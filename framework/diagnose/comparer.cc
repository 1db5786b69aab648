#include "optest/diagnose/comparer.h"

#include <array>
#include <cmath>

#include "optest/base/parallel.h"
#include "optest/judge/element_rules.h"
#include "optest/op/operator.h"
#include "optest/tensor/convert.h"
#include "optest/tensor/number.h"

namespace optest {
namespace {

using State = Compared::State;

// Turns the reference's blocks into elements that have a position and an expected value.
class ElementSink : public ReferenceSink {
 public:
  explicit ElementSink(TensorSpec spec) : spec_(std::move(spec)) {}

  void enter(const Region& region) override {
    positions_ = Layout::dense(spec_.shape).window(region.box).permute(region.order);
  }

  void expect(const Expected& block) final {
    start_block(block.first, block.values.size());
    for (size_t i = 0; i < elements_.size(); ++i) {
      if (is_float(spec_.dtype)) {
        elements_[i].expected = block.values[i];
        elements_[i].slack = block.slack.empty() ? 0 : block.slack[i];
      } else {
        set_expected(elements_[i], saturate_to(spec_.dtype, block.values[i]));
      }
    }
    take(block.first, elements_, block.second_look);
  }

  void expect_integers(int64_t first, std::span<const int64_t> values) final {
    start_block(first, values.size());
    for (size_t i = 0; i < elements_.size(); ++i) set_expected(elements_[i], values[i]);
    take(first, elements_, {});
  }

 protected:
  // `first` is the block's position in its region.
  virtual void take(int64_t first, std::span<Compared> elements, const SecondLook& look) = 0;

  double real_of(int64_t bits) const { return Number::of_integer(spec_.dtype, bits).real(); }
  void set_expected(Compared& element, int64_t bits) const {
    element.expected_bits = bits;
    element.expected = real_of(bits);
  }

 private:
  void start_block(int64_t first, size_t count) {
    elements_.clear();
    RunCursor cursor(positions_, first);
    cursor.advance(static_cast<int64_t>(count), [&](int64_t start, int64_t length) {
      for (int64_t step = 0; step < length; ++step) {
        elements_.push_back({.position = start + step * cursor.stride()});
      }
    });
  }

  TensorSpec spec_;
  Layout positions_;
  std::vector<Compared> elements_;
};

class WindowSink : public ElementSink {
 public:
  WindowSink(const TensorSpec& spec, int64_t first, std::span<double> window)
      : ElementSink(spec), first_(first), window_(window) {}

 private:
  void take(int64_t, std::span<Compared> elements, const SecondLook&) override {
    for (const Compared& element : elements) {
      const int64_t at = element.position - first_;
      if (at >= 0 && at < std::ssize(window_)) window_[at] = element.expected;
    }
  }

  int64_t first_;
  std::span<double> window_;
};

class ComparingSink : public ElementSink {
 public:
  ComparingSink(const Tensor& output, const Tensor& golden, const Limit& limit, bool costly,
                const Comparer::Visitor& visit)
      : ElementSink(output.spec()),
        output_(output),
        golden_(golden),
        limit_(limit),
        most_looks_(costly ? 64 : INT64_MAX),
        visit_(visit) {}

  void enter(const Region& region) override {
    ElementSink::enter(region);
    output_view_ = region.view(output_);
    if (golden_.present()) golden_view_ = region.view(golden_);
  }

  bool stopped() const { return stopped_; }

 private:
  void take(int64_t first, std::span<Compared> elements, const SecondLook& look) override {
    if (stopped_) return;
    if (is_float(limit_.dtype)) {
      compare_floats(first, elements, look);
    } else {
      compare_integers(first, elements, look);
    }
    stopped_ = !visit_(elements);
  }

  void compare_floats(int64_t first, std::span<Compared> elements, const SecondLook& look) {
    std::array<double, kBlockSize> got;
    std::array<double, kBlockSize> stored;
    output_view_.read(first, std::span(got.data(), elements.size()));
    if (golden_.present()) golden_view_.read(first, std::span(stored.data(), elements.size()));
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      Compared& element = elements[i];
      const double own = element.expected;
      element.got = got[i];
      if (golden_.present()) element.expected = stored[i];
      const Alternative usual{.value = element.expected, .slack = element.slack};
      if (fit_of(limit_, element.got, usual) != Fit::kWrong) continue;
      element.state = look ? look_again(look, i, own, element) : State::kMiss;
    }
  }

  // `own` is the reference's value, around which the alternatives lie.
  State look_again(const SecondLook& look, int64_t index, double own, Compared& element) {
    const double error = std::abs(element.got - element.expected);
    // Counted apart, as an overflow that the contract admits may come after many finite misses.
    int64_t& misses = std::isfinite(error) ? finite_misses_ : other_misses_;
    if (misses >= most_looks_) {
      const bool near = error <= 2 * allowance(limit_, element.expected, element.slack);
      return near ? State::kUnsure : State::kMiss;
    }
    for (Alternative other : look(index, element.got)) {
      if (other.value == own && other.kind == Alternative::Kind::kValid) {
        element.slack = std::max(element.slack, other.slack);
      }
      if (golden_.present() && std::isfinite(own)) other.value += element.expected - own;
      const Fit fit = fit_of(limit_, element.got, other);
      if (fit != Fit::kWrong) return fit == Fit::kUnjudged ? State::kUnjudged : State::kRight;
    }
    ++misses;
    return State::kMiss;
  }

  void compare_integers(int64_t first, std::span<Compared> elements, const SecondLook& look) {
    std::array<int64_t, kBlockSize> got;
    std::array<int64_t, kBlockSize> stored;
    output_view_.read(first, std::span(got.data(), elements.size()));
    if (golden_.present()) golden_view_.read(first, std::span(stored.data(), elements.size()));
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      Compared& element = elements[i];
      const int64_t own = element.expected_bits;
      element.got_bits = got[i];
      element.got = real_of(got[i]);
      if (golden_.present()) set_expected(element, stored[i]);
      if (element.got_bits == element.expected_bits) continue;
      element.state = State::kMiss;
      if (!look || element.expected_bits != own || finite_misses_ >= most_looks_) continue;
      for (const Alternative& other : look(i, element.got)) {
        if (other.kind == Alternative::Kind::kUnjudged) {
          element.state = State::kUnjudged;
        } else if (saturate_to(limit_.dtype, other.value) == element.got_bits) {
          element.state = State::kRight;
        }
      }
      if (element.state == State::kMiss) ++finite_misses_;
    }
  }

  const Tensor& output_;
  const Tensor& golden_;
  const Limit& limit_;
  int64_t most_looks_;  // that end in a miss
  const Comparer::Visitor& visit_;
  Tensor output_view_;
  Tensor golden_view_;
  int64_t finite_misses_ = 0;
  int64_t other_misses_ = 0;
  bool stopped_ = false;
};

}  // namespace

Comparer::Comparer(Call call, Tensor output, Contract contract, Tensor golden)
    : call_(std::move(call)),
      contract_(std::move(contract)),
      output_(std::move(output)),
      golden_(std::move(golden)),
      reference_(reference_of(call_, contract_)),
      limit_(allow_for_golden(limit_of(call_.signature, contract_), golden_, output_)) {}

bool Comparer::compare(int64_t part, const Visitor& visit) const {
  ComparingSink sink(output_, golden_, limit_, reference_.costly_second_look, visit);
  reference_.evaluate(part, sink);
  return !sink.stopped();
}

std::vector<double> Comparer::expected_values(int64_t first, int64_t count) const {
  std::vector<double> values(count);
  parallel_for(reference_.parts, [&](int64_t part) {
    WindowSink sink(output_.spec(), first, values);
    reference_.evaluate(part, sink);
  });
  return values;
}

}  // namespace optest
