#include "optest/judge/pairs.h"

namespace optest {
namespace {

class PairSink : public ReferenceSink {
 public:
  PairSink(const Tensor& golden, const std::vector<Tensor>& results,
           const std::function<void(const Pairs&)>& visit)
      : golden_(golden), results_(results), visit_(visit) {
    pairs_.results.resize(results.size());
  }

  void enter(const Region& region) override {
    views_.clear();
    for (const Tensor& result : results_) views_.push_back(region.view(result));
    if (golden_.present()) golden_view_ = region.view(golden_);
  }

  void expect(const Expected& block) override {
    pairs_.expected = block.values;
    pairs_.slack = block.slack;
    pairs_.second_look = block.second_look;
    if (golden_.present()) {
      stored_.resize(block.values.size());
      golden_view_.read(block.first, stored_);
      pairs_.expected = stored_;
    }
    for (size_t i = 0; i < views_.size(); ++i) {
      pairs_.results[i].resize(block.values.size());
      views_[i].read(block.first, pairs_.results[i]);
    }
    visit_(pairs_);
  }

  void expect_integers(int64_t /*first*/, std::span<const int64_t> /*values*/) override {}

 private:
  const Tensor& golden_;
  const std::vector<Tensor>& results_;
  const std::function<void(const Pairs&)>& visit_;
  Tensor golden_view_;
  std::vector<Tensor> views_;
  std::vector<double> stored_;
  Pairs pairs_;
};

}  // namespace

void visit_pairs(const Reference& reference, int64_t part, const Tensor& golden,
                 const std::vector<Tensor>& results,
                 const std::function<void(const Pairs&)>& visit) {
  PairSink sink(golden, results, visit);
  reference.evaluate(part, sink);
}

}  // namespace optest
