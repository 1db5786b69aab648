#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "optest/diagnose/detectors.h"

namespace optest {
namespace {

// One axis of the output, or all of it in row-major order.
struct Track {
  std::string name;
  int64_t extent;
  Dims hits;  // the coordinates at which something is wrong, ascending
  double per_coordinate;
};

Track track_of(const Survey& survey, std::string name, int64_t extent, int64_t stride) {
  std::vector<bool> hit(extent);
  for (const int64_t at : survey.wrong) hit[at / stride % extent] = true;
  Track track{std::move(name),
              extent,
              {},
              static_cast<double>(survey.size()) / static_cast<double>(extent)};
  for (int64_t i = 0; i < extent; ++i) {
    if (hit[i]) track.hits.push_back(i);
  }
  return track;
}

// Whether the errors fill a region of that many coordinates, and are too many to lie there by
// chance.
bool fills(const Survey& survey, const Track& track, int64_t coordinates) {
  const auto wrong = static_cast<double>(survey.wrong.size());
  const double share = static_cast<double>(coordinates) / static_cast<double>(track.extent);
  return wrong >= 0.6 * static_cast<double>(coordinates) * track.per_coordinate &&
         wrong * std::log(share) < std::log(1e-4);
}

std::optional<Finding> at_the_end(const Survey& survey, const Track& track) {
  const int64_t first = track.hits.front();
  if (first == 0 || !fills(survey, track, track.extent - first)) return {};
  const std::string evidence = fmt::format("the wrong outputs are those from {} to {} {}", first,
                                           track.extent - 1, track.name);
  const auto tile =
      static_cast<int64_t>(uint64_t{1} << std::countr_zero(static_cast<uint64_t>(first)));
  if (first == 255 || first == 65535 || (first >= 8192 && (first == tile || first == 255 * tile))) {
    return Finding{
        Symptom::kSize,
        fmt::format("only past {} elements, where a count or an index may overflow", first),
        evidence};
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

std::optional<Finding> in_one_block(const Survey& survey, const Track& track) {
  const int64_t length = track.hits.back() - track.hits.front() + 1;
  const bool inside = track.hits.back() + 1 < track.extent;
  if (length < 2 || survey.wrong.size() < 8 || 2 * length > track.extent || !inside ||
      !fills(survey, track, length)) {
    return {};
  }
  return Finding{Symptom::kOneCore, "only in one block, as on one core or in one tile",
                 fmt::format("the wrong outputs are those from {} to {} of {} {}",
                             track.hits.front(), track.hits.back(), track.extent, track.name)};
}

std::optional<Finding> periodic(const Survey& survey, const Track& track) {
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
    // Such a period in row-major order is only a column.
    if (track.extent == survey.size() && survey.shape.size() > 1 &&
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

Findings find_by_place(const Survey& survey) {
  if (survey.wrong.empty()) return {};
  std::vector<Track> tracks;
  const Dims strides = dense_strides(survey.shape);
  for (size_t axis = survey.shape.size(); axis-- > 0;) {
    tracks.push_back(
        track_of(survey, fmt::format("on axis {}", axis), survey.shape[axis], strides[axis]));
  }
  if (tracks.size() > 1) tracks.push_back(track_of(survey, "in row-major order", survey.size(), 1));
  for (const auto detect : {at_the_end, in_one_block, periodic}) {
    for (const Track& track : tracks) {
      if (const std::optional<Finding> finding = detect(survey, track)) return {*finding};
    }
  }
  return {};
}

}  // namespace optest
