// Whether a failure comes from a tail, sheer size, an axis of extent 1, or an empty tensor.

#include <algorithm>

#include "optest/base/integers.h"
#include "optest/check/triage/investigation.h"

namespace optest {
namespace {

constexpr int64_t kLargestTile = 4096;

// The least odd multiple, so that no larger tile divides it.
int64_t odd_multiple(int64_t extent, int64_t tile) { return (ceil_div(extent, tile) | 1) * tile; }

// Cuts the number of rows, so that padding their length keeps the case small.
Case thinned(const Case& test) {
  constexpr int64_t kRows = 251;
  const Dims extents = extents_of(test);
  if (extents.size() < 2) return test;
  const int64_t rows = *std::max_element(extents.begin() + 1, extents.end());
  return rows < 8 * kRows ? test : resized(test, rows, kRows).value_or(test);
}

// Rounds up the extent at one place in the list of extents, or all of them.
Edited rounded_up(const Case& test, std::optional<size_t> which, int64_t tile, int64_t more = 0) {
  Edited edited = test;
  Dims extents = extents_of(test);
  if (which && *which >= extents.size()) return {};
  if (which) extents = {extents[*which]};
  std::ranges::sort(extents, std::greater<>());
  for (const int64_t extent : extents) {
    if (!edited) break;
    const int64_t length = (extent % tile == 0 ? extent : odd_multiple(extent, tile)) + more;
    // Equal extents change together. Where that makes the case too large, as with many axes of
    // extent 1, only the last axis grows. Its extent is the first in the list.
    const Edited together = resized(*edited, extent, length);
    edited = !together && which == 0 ? resized(*edited, extent, length, 0, -1) : together;
  }
  return edited;
}

// For a path that serves only some lengths: one more element fills the tile, and mends it.
bool fails_just_short(Rerunner& rerunner, const Case& test, int64_t extent, int64_t tile) {
  const int64_t whole = round_up(extent, tile);
  // With a tile of 2, this would only run the case again.
  return tile > 2 && rerunner.passes(resized(test, extent, whole)) &&
         rerunner.fails(resized(test, extent, whole - 1));
}

bool examine_tail(Rerunner& rerunner, Investigation& found, std::optional<size_t> which) {
  const Case thin = thinned(found.subject);
  const Case& test =
      elements_of(thin) < elements_of(found.subject) && rerunner.fails(thin) ? thin : found.subject;
  const Dims extents = extents_of(test);
  // Tiles are powers of two, or else three times one.
  for (const int64_t generous : Dims{64, 512, kLargestTile, 192, 1536}) {
    if (!rerunner.passes(rounded_up(test, which, generous))) continue;
    int64_t tile = generous % 3 == 0 ? 6 : 2;
    while (tile < generous && !rerunner.passes(rounded_up(test, which, tile))) tile *= 2;
    // Another multiple must pass too: a power of two may pass just because dividing by it is exact.
    if (!rerunner.passes(rounded_up(test, which, tile, 2 * tile))) continue;
    // A longer sum may pass just because it dilutes the error, so a longer ragged one must fail.
    const bool sums = !test.op->traits.elementwise;
    const bool at_any_length =
        !sums ||
        rerunner.fails(rounded_up(test, which, tile, which ? extents[*which] % tile : 1)) ||
        rerunner.fails(rounded_up(test, which, tile, 2 * tile - 1));
    if (!at_any_length && !(which && fails_just_short(rerunner, test, extents[*which], tile))) {
      return false;
    }
    const std::string evidence =
        which ? fmt::format("it fails at a length of {}, and passes at {}", extents[*which],
                            odd_multiple(extents[*which], tile))
              : "it passes with every extent rounded up to one";
    // Only the first extent keeps its place in the list from case to case.
    const auto place = which == 0 ? which : std::nullopt;
    const auto cure = [seed = rerunner.seed(), place, tile](const Case& other) {
      return rounded_up(thinned(with_stored_data(other, seed)), place, tile);
    };
    // Passing at the least tile tried says nothing about the size of the real tile.
    const std::string where = tile == 2 || tile == 6 || !at_any_length
                                  ? ""
                                  : fmt::format(", where a length is no multiple of {}", tile);
    add_cause(found,
              {Symptom::kLastTile,
               fmt::format("only with a partial last tile{}: the tail or its padding is mishandled",
                           where),
               evidence},
              cure);
    return true;
  }
  return false;
}

// A tail of one element would fail at other odd lengths too.
bool examine_unit_axes(Rerunner& rerunner, Investigation& found) {
  const auto lengthened = [seed = rerunner.seed()](const Case& test, int64_t extent) {
    return resized(with_stored_data(test, seed), 1, extent);
  };
  const auto mends = [&](int64_t extent) {
    return rerunner.passes(lengthened(found.subject, extent));
  };
  if (std::ranges::count(extents_of(found.subject), 1) == 0 || !mends(2) || !mends(3) ||
      !mends(5)) {
    return false;
  }
  add_cause(found,
            {Symptom::kUnitAxis, "only with an axis of extent 1",
             "it passes with such axes at 2, 3 and 5"},
            [lengthened](const Case& other) { return lengthened(other, 3); });
  return true;
}

bool examine_whole_tiles(Rerunner& rerunner, Investigation& found) {
  const Dims extents = extents_of(found.subject);
  const auto ragged = [seed = rerunner.seed()](const Case& other) {
    return rounded_up(with_stored_data(other, seed), std::nullopt, 1, 1);
  };
  if (std::ranges::none_of(extents, [](int64_t n) { return n % 16 == 0; }) ||
      !rerunner.passes(ragged(found.subject))) {
    return false;
  }
  add_cause(found,
            {Symptom::kLastTile, "only where the last tile is full",
             "it passes with every extent longer by 1"},
            ragged);
  return true;
}

Edited failing_half(Rerunner& rerunner, const Case& test) {
  // Equal extents are cut together, which may lose the wrong element, and so also one at a time.
  for (const std::optional<int64_t> axis : {std::optional<int64_t>(), {-1}, {-2}}) {
    for (const int64_t extent : extents_of(test)) {
      const int64_t half = extent - extent / 2;
      for (const int64_t first : {int64_t{0}, extent - half, half / 2}) {
        Edited smaller = resized(test, extent, half, first, axis);
        const bool changed = smaller && (smaller->input_specs() != test.input_specs() ||
                                         smaller->attributes != test.attributes);
        if (changed && rerunner.fails(smaller)) return smaller;
      }
    }
  }
  return {};
}

// Halves the case while any half still fails. If much is left, the failure needs that size.
void examine_size(Rerunner& rerunner, Investigation& found) {
  constexpr int64_t kLeastTelling = 2048;
  Case least = found.subject;
  while (elements_of(least) > kLeastTelling) {
    Edited half = failing_half(rerunner, least);
    if (!half) break;
    least = std::move(*half);
  }
  if (elements_of(least) <= kLeastTelling) return;
  const int64_t longest = std::ranges::max(extents_of(least));
  const int64_t half = longest - longest / 2;
  if (!rerunner.passes(resized(least, longest, half, longest - half))) return;
  const auto cure = [seed = rerunner.seed(),
                     most = elements_of(least) / 2](const Case& other) -> Edited {
    const int64_t elements = elements_of(other);
    if (elements <= most) return {};
    const int64_t extent = std::ranges::max(extents_of(other));
    const int64_t length = std::max<int64_t>(extent * most / elements, 1);
    return resized(with_stored_data(other, seed), extent, length, extent - length);
  };
  add_cause(found,
            {Symptom::kSize, "only when large, as with a narrow count, index or partial sum",
             fmt::format("it fails with {} elements and a length of {}, and passes at half that",
                         elements_of(least), longest)},
            cure);
}

bool is_degenerate(const Case& test) {
  const Dims extents = extents_of(test);
  return extents.empty() || elements_of(test) == 0 ||
         std::ranges::any_of(test.inputs, [](const CaseInput& input) {
           return input.spec && input.spec->size() == 0;
         });
}

// Empty axes get a length, and scalars an axis.
Edited filled_out(const Case& test) {
  if (!is_degenerate(test)) return {};
  Case edited = test;
  const bool scalars = elements_of(test) == 1;
  for (CaseInput& input : edited.inputs) {
    if (input.spec) input = {scalars ? TensorSpec{input.spec->dtype, {64}} : *input.spec};
  }
  if (scalars && edited.attributes.contains("shape")) edited.attributes["shape"] = "64";
  return resized(edited, 0, 64);
}

}  // namespace

void examine_shape(Rerunner& rerunner, Investigation& found) {
  if (is_degenerate(found.subject)) {
    if (rerunner.passes(filled_out(found.subject))) {
      add_cause(found,
                {Symptom::kEmpty, "only with an empty or rank-0 tensor",
                 "it passes once the tensor has elements and axes"},
                filled_out);
    }
    return;
  }
  if (examine_unit_axes(rerunner, found)) return;
  const size_t count = extents_of(found.subject).size();
  for (size_t which = 0; which < count; ++which) {
    if (examine_tail(rerunner, found, which)) return;
  }
  if ((count > 1 && examine_tail(rerunner, found, std::nullopt)) ||
      examine_whole_tiles(rerunner, found)) {
    return;
  }
  examine_size(rerunner, found);
}

}  // namespace optest
