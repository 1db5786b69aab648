#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>

#include "optest/base/integers.h"
#include "optest/base/parallel.h"
#include "optest/judge/element_rules.h"
#include "optest/plots/error_plots.h"

namespace optest {
namespace {

// As report.proto lists them.
enum class Level : char {
  kNotJudged = '0',
  kExact,
  kWithinHalf,
  kWithin,
  kTenfold,
  kThousandfold,
  kFarOff,
  kWrongClass
};

constexpr int64_t kMostRows = 48;
constexpr int64_t kMostColumns = 96;
// As in the judge: where a second look costs a whole sum, this many failures settle the matter.
constexpr int kMostCostlyFailures = 64;

// The last two of some extents, as rows and columns.
std::array<int64_t, 2> plane_of(const Dims& extents) {
  const size_t rank = extents.size();
  return {rank > 1 ? extents[rank - 2] : 1, rank > 0 ? extents[rank - 1] : 1};
}

struct CellGrid {
  explicit CellGrid(const Dims& shape) {
    const auto [height, width] = plane_of(shape);
    // Powers of two, as tiles mostly are, so that few cells straddle an edge.
    const auto shift_for = [](int64_t extent, int64_t most) {
      return static_cast<int>(std::bit_width<uint64_t>(ceil_div(extent, most) - 1));
    };
    row_shift = shift_for(height, kMostRows);
    column_shift = shift_for(width, kMostColumns);
    columns = ceil_div(width, int64_t{1} << column_shift);
    levels.assign(ceil_div(height, int64_t{1} << row_shift) * columns, Level::kNotJudged);
  }

  Level& at(const Dims& index) {
    const size_t rank = index.size();
    return levels[(rank > 1 ? index[rank - 2] >> row_shift : 0) * columns +
                  (rank > 0 ? index[rank - 1] >> column_shift : 0)];
  }

  int row_shift;
  int column_shift;
  int64_t columns;
  std::vector<Level> levels;
};

class MapSink : public ReferenceSink {
 public:
  MapSink(const Tensor& output, const Tensor& golden, const Limit& limit, bool costly)
      : grid(output.shape()), output_(output), golden_(golden), limit_(limit), costly_(costly) {}

  void enter(const Region& region) override {
    region_ = region;
    output_view_ = region.view(output_);
    if (golden_.present()) golden_view_ = region.view(golden_);
  }

  void expect(const Expected& block) override {
    reals_.resize(block.values.size());
    output_view_.read(block.first, std::span(reals_));
    stored_.resize(block.values.size());
    if (golden_.present()) golden_view_.read(block.first, std::span(stored_));
    const std::span<const double> expected = golden_.present() ? stored_ : block.values;
    mark(block.first, expected.size(), [&](size_t i, Level so_far) {
      return level_of(block, static_cast<int64_t>(i), reals_[i], expected[i], so_far);
    });
  }

  void expect_integers(int64_t first, std::span<const int64_t> values) override {
    std::vector<int64_t> got(values.size());
    std::vector<int64_t> expected(values.begin(), values.end());
    output_view_.read(first, std::span(got));
    if (golden_.present()) golden_view_.read(first, std::span(expected));
    mark(first, got.size(),
         [&](size_t i, Level) { return got[i] == expected[i] ? Level::kExact : Level::kFarOff; });
  }

  CellGrid grid;

 private:
  template <class LevelAt>
  void mark(int64_t first, size_t count, LevelAt level_at) {
    const auto& [starts, shape] = region_.box;
    Dims index = region_.index_at(first);
    for (size_t i = 0; i < count; ++i) {
      Level& cell = grid.at(index);
      cell = std::max(cell, level_at(i, cell));
      for (size_t step = index.size(); step-- > 0;) {
        const int64_t axis = region_.order[step];
        if (++index[axis] < starts[axis] + shape[axis]) break;
        index[axis] = starts[axis];
      }
    }
  }

  Level level_of(const Expected& block, int64_t i, double got, double expected, Level so_far) {
    const double slack = block.slack.empty() ? 0 : block.slack[i];
    const double error = std::abs(got - expected);
    const double share = error / allowance(limit_, expected, slack);
    const bool fits = is_float(limit_.dtype)
                          ? fit_of(limit_, got, {.value = expected, .slack = slack}) != Fit::kWrong
                          : error == 0;
    if (fits) {
      if (!(error > 0)) return Level::kExact;
      return share <= 0.5 ? Level::kWithinHalf : Level::kWithin;
    }
    Level wrong = share <= 10 ? Level::kTenfold : Level::kThousandfold;
    if (!(share <= 1000)) wrong = std::isfinite(error) ? Level::kFarOff : Level::kWrongClass;
    if (so_far >= wrong || !block.second_look || (costly_ && failures_ >= kMostCostlyFailures)) {
      return wrong;
    }
    for (Alternative other : block.second_look(i, got)) {
      if (other.value == block.values[i]) other.value = expected;
      const Fit fit = is_float(limit_.dtype) || other.kind == Alternative::Kind::kUnjudged
                          ? fit_of(limit_, got, other)
                          : (got == other.value ? Fit::kWithinLimit : Fit::kWrong);
      if (fit != Fit::kWrong) return fit == Fit::kUnjudged ? Level::kNotJudged : Level::kWithin;
    }
    ++failures_;
    return wrong;
  }

  const Tensor& output_;
  const Tensor& golden_;
  const Limit& limit_;
  bool costly_;
  int failures_ = 0;
  Region region_;
  Tensor output_view_;
  Tensor golden_view_;
  std::vector<double> reals_;
  std::vector<double> stored_;
};

// A case's view or tile cuts the input of a reduction, whose output keeps only some of the axes.
Dims on_output_axes(const Dims& extents, const Signature& signature) {
  const Dims& output = signature.output.shape;
  if (extents.size() == output.size()) return extents;
  if (!signature.has_input(0) || extents.size() != signature.input(0).rank()) return {};
  Dims kept;
  for (size_t axis = 0; axis < extents.size() && kept.size() < output.size(); ++axis) {
    if (signature.input(0).shape[axis] == output[kept.size()]) kept.push_back(extents[axis]);
  }
  return kept.size() == output.size() ? kept : Dims{};
}

void record_tiling(const npu::Tiling& tiling, const Signature& signature, pb::ErrorMap& map) {
  const auto record = [&](const Dims& extents, auto& field) {
    if (extents.empty()) return;
    const auto whole = plane_of(signature.output.shape);
    const auto part = plane_of(extents);
    for (size_t i = 0; i < 2; ++i) field.Add(part[i] > 0 ? std::min(part[i], whole[i]) : whole[i]);
  };
  if (const auto& cube = tiling.cube) {
    record({cube->m.l0, cube->n.l0}, *map.mutable_tile());
    record(tiling.view.empty() ? Dims{cube->m.l1, cube->n.l1} : tiling.view, *map.mutable_view());
  } else {
    record(on_output_axes(tiling.tile, signature), *map.mutable_tile());
    record(on_output_axes(tiling.view, signature), *map.mutable_view());
  }
}

}  // namespace

void map_errors(const JudgedCall& judged, const Reference& reference, const Tensor& golden,
                pb::ErrorMap& map) {
  const Dims& shape = judged.output.shape();
  const Limit limit =
      allow_for_golden(limit_of(judged.call.signature, judged.contract), golden, judged.output);
  CellGrid whole(shape);
  std::mutex mutex;
  parallel_for(reference.parts, [&](int64_t part) {
    MapSink sink(judged.output, golden, limit, reference.costly_second_look);
    reference.evaluate(part, sink);
    const std::scoped_lock lock(mutex);
    std::ranges::transform(whole.levels, sink.grid.levels, whole.levels.begin(),
                           [](Level a, Level b) { return std::max(a, b); });
  });
  map.mutable_shape()->Add(shape.begin(), shape.end());
  map.add_cell(int64_t{1} << whole.row_shift);
  map.add_cell(int64_t{1} << whole.column_shift);
  record_tiling(judged.test.tiling, judged.call.signature, map);
  for (size_t first = 0; first < whole.levels.size(); first += whole.columns) {
    map.add_rows(reinterpret_cast<const char*>(&whole.levels[first]), whole.columns);
  }
}

}  // namespace optest
