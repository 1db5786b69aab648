#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "optest/accuracy/limit.h"
#include "optest/judge/scan.h"
#include "optest/judge/verdict.h"
#include "optest/op/reference.h"

// Internal: judges the blocks of one part of a reference, element by element.

namespace optest {

struct Tally {
  ErrorSums sums;
  Counts counts;
  bool zero_would_fail = false;
  bool has_slack = false;
  double worst_share = 0;
  double worst_error = 0;  // ranks elements whose share is infinite
  std::optional<Element> worst;
  std::optional<Dims> first_wrong;

  void merge(const Tally& other);
  Metrics metrics() const;
};

class TallySink : public ReferenceSink {
 public:
  // `golden`, if present, stands in for the reference's values.
  TallySink(const Tensor& output, const Tensor& golden, const Limit& limit, bool costly_second_look)
      : output_(output), golden_(golden), limit_(limit), costly_second_look_(costly_second_look) {}

  void enter(const Region& region) override;
  void expect(const Expected& block) override;
  void expect_integers(int64_t first, std::span<const int64_t> values) override;

  Tally finish();

 private:
  // An element kept as numbers until the end, as most are soon outdone.
  struct Worst {
    int64_t position = 0;
    double got = 0;
    double expected = 0;
    double limit = 0;
    int64_t got_bits = 0;
    int64_t expected_bits = 0;
  };

  void judge_floats(const Expected& block, std::span<const double> values);
  void judge_suspects(const Expected& block, std::span<const double> values,
                      std::span<const int32_t> suspects);
  void judge_integers(int64_t first, std::span<const int64_t> values,
                      const SecondLook& second_look);
  Alternatives second_look(const SecondLook& look, int64_t index, double got);
  void note_wrong(int64_t position);
  void offer_worst(double share, double error, const Worst& element);
  void leave_region();

  const Tensor& output_;
  const Tensor& golden_;
  const Limit& limit_;
  bool costly_second_look_;
  Region region_;
  Tensor output_view_;
  Tensor golden_view_;
  ScanState scan_;
  Tally tally_;
  std::optional<Worst> worst_;
  std::optional<int64_t> first_wrong_;
  alignas(64) std::array<double, kBlockSize> got_;
};

}  // namespace optest
