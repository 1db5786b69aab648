#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "optest/diagnose/detectors.h"
#include "optest/op/operator.h"

namespace optest {
namespace {

// One way to give each element a coordinate: an axis, the rows, or row-major order.
struct Track {
  std::string name;
  int64_t extent = 0;
  int64_t stride = 0;
  bool counts_rows = false;

  // The coordinates at which something is wrong.
  int64_t first = INT64_MAX;
  int64_t last = 0;
  Dims hits;          // ascending; left empty on a very long track
  int64_t wrong = 0;  // elements
};

// Takes every element as wrong whose mark is at least `least`.
void find_hits(const Survey& survey, Mark least, Track& track) {
  const std::vector<Mark>& marks = survey.grading.marks;
  std::vector<bool> hit(track.extent <= kMostSurveyed ? track.extent : 0);
  for (int64_t at = 0; at < std::ssize(marks); ++at) {
    if (marks[at] < least) continue;
    const int64_t coordinate = at / track.stride % track.extent;
    track.first = std::min(track.first, coordinate);
    track.last = std::max(track.last, coordinate);
    ++track.wrong;
    if (!hit.empty()) hit[coordinate] = true;
  }
  for (int64_t i = 0; i < std::ssize(hit); ++i) {
    if (hit[i]) track.hits.push_back(i);
  }
}

std::vector<Track> tracks_of(const Survey& survey) {
  const Dims& shape = survey.shape;
  const Dims strides = dense_strides(shape);
  const int64_t size = survey.output.size();
  // Each output of a reduction stands for a row of its input.
  const bool reduced =
      survey.call.signature.op->traits.reduces && size < survey.call.inputs[0].size();
  std::vector<Track> tracks;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const bool rows =
        reduced ? shape[axis] == size : strides[axis] > 1 && shape[axis] * shape.back() == size;
    tracks.push_back({fmt::format("on axis {}", axis), shape[axis], strides[axis], rows});
  }
  if (shape.size() > 2 && !reduced) {
    tracks.push_back({"among the rows", size / shape.back(), shape.back(), true});
  }
  if (shape.size() > 1) tracks.push_back({"in row-major order", size, 1, reduced});
  return tracks;
}

// Whether the errors fill a region of that many coordinates, and are too many to lie there by
// chance.
bool fills(const Survey& survey, const Track& track, int64_t coordinates) {
  const auto wrong = static_cast<double>(track.wrong);
  const double share = static_cast<double>(coordinates) / static_cast<double>(track.extent);
  return wrong >= 0.6 * share * static_cast<double>(survey.output.size()) &&
         wrong * std::log(share) < std::log(1e-4);
}

MaybeFinding at_the_end(const Survey& survey, const Track& track) {
  const int64_t first = track.first;
  if (first == 0 || !fills(survey, track, track.extent - first)) return {};
  const std::string evidence = fmt::format("the wrong outputs are those from {} to {} {}", first,
                                           track.extent - 1, track.name);
  // The greatest power of two that divides it.
  const auto tile =
      static_cast<int64_t>(uint64_t{1} << std::countr_zero(static_cast<uint64_t>(first)));
  if (first == 255 || first == 65535 || (first >= 8192 && (first == tile || first == 255 * tile))) {
    return Finding{Symptom::kSize,
                   fmt::format("only past {} {}, where a count or an index may overflow", first,
                               track.counts_rows ? "rows" : "elements"),
                   evidence};
  }
  // One output can't tell a last tile of rows from rows that no core was given.
  if (track.counts_rows) {
    return Finding{Symptom::kFromRow, fmt::format("only from row {} on", first), evidence};
  }
  if (track.extent - first <= tile) {
    return Finding{Symptom::kLastTile, "only in the last tile",
                   fmt::format("{}: the tail after tiles of {} or a divisor", evidence, tile)};
  }
  if (first == tile && tile >= 8) {
    return Finding{Symptom::kSize, fmt::format("only after the first tile of {}", tile), evidence};
  }
  if (4 * (track.extent - first) > track.extent) return {};
  return Finding{Symptom::kLastTile,
                 "only in the last tile, or in what is left when the work is shared out", evidence};
}

MaybeFinding in_one_block(const Survey& survey, const Track& track) {
  const int64_t length = track.last - track.first + 1;
  const bool inside = track.last + 1 < track.extent;
  if (length < 2 || track.wrong < 8 || 2 * length > track.extent || !inside ||
      !fills(survey, track, length)) {
    return {};
  }
  return Finding{Symptom::kOneCore, "only in one block, as on one core or in one tile",
                 fmt::format("the wrong outputs are those from {} to {} of {} {}", track.first,
                             track.last, track.extent, track.name)};
}

MaybeFinding periodic(const Survey& survey, const Track& track) {
  for (auto tile = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(track.extent)));
       tile >= 1; tile /= 2) {
    Dims tiles;
    for (const int64_t hit : track.hits) {
      if (tiles.empty() || tiles.back() != hit / tile) tiles.push_back(hit / tile);
    }
    const int64_t period = tiles.size() < 3 ? 0 : tiles[1] - tiles[0];
    const auto uneven = [&](int64_t a, int64_t b) { return b - a != period; };
    if (period < 2 || std::ranges::adjacent_find(tiles, uneven) != tiles.end() ||
        !fills(survey, track, std::ssize(tiles) * tile)) {
      continue;
    }
    // In row-major order, a period of one row just means that some columns are wrong.
    if (track.extent == survey.output.size() && survey.shape.size() > 1 &&
        period * tile == survey.shape.back()) {
      return {};
    }
    const int64_t place = tiles[0] % period;
    if (tile == 1 && period >= 4 && (place == 0 || place == period - 1) &&
        !track.name.ends_with("axis 0")) {
      return Finding{
          Symptom::kTileEdge,
          fmt::format("only at the {} of each tile of {}", place == 0 ? "start" : "end", period),
          fmt::format("{} such places {}, and no others", tiles.size(), track.name)};
    }
    return Finding{Symptom::kOneCore, fmt::format("only on one core or lane of {}", period),
                   fmt::format("in tiles of {} {}, the wrong ones are {}, {}, {} and so on", tile,
                               track.name, tiles[0], tiles[1], tiles[2])};
  }
  return {};
}

}  // namespace

MaybeFinding find_by_place(const Survey& survey) {
  if (survey.wrong.empty()) return {};
  const Grading& grading = survey.grading;
  // The place of some misses says nothing if much of the rest has missed too.
  const int64_t rest = survey.output.size() - grading.count;
  if (10 * grading.unsure > rest) return {};
  // A bug in one place gives some near misses too, so they are first taken with the gross ones.
  const int64_t near = grading.severity == Severity::kWrong
                           ? std::ranges::count(grading.marks, Mark::kImprecise)
                           : 0;
  std::vector<Mark> thresholds;
  if (near > 0) thresholds.push_back(Mark::kImprecise);
  if (10 * near <= rest) thresholds.push_back(mark_of(grading.severity));
  for (const Mark least : thresholds) {
    std::vector<Track> tracks = tracks_of(survey);
    for (Track& track : tracks) find_hits(survey, least, track);
    for (const auto detect : {at_the_end, in_one_block, periodic}) {
      for (const Track& track : tracks) {
        if (MaybeFinding finding = detect(survey, track)) return finding;
      }
    }
  }
  return {};
}

}  // namespace optest
