#include "optest/ops/transform/probes.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "optest/op/operator.h"
#include "optest/op/rare_shapes.h"

namespace optest::transform {
namespace {

// Random data tells each element from every other, so any misplaced one shows.
Probe& add(Probes& probes, const std::vector<Dims>& shapes, const AttributeTexts& attributes) {
  Probe probe{.attributes = attributes};
  for (const Dims& shape : shapes) probe.inputs.push_back({shape});
  return probes.add(std::move(probe));
}

// Makes `call` for every usual shape, and on the ragged one for every layout and kind of value.
void for_usual_shapes(Probes& probes, const std::function<Probe&(const Dims&)>& call) {
  Probe& round = call(kRoundShape);
  round.label = "round";
  round.vary_placement = true;
  call(kRaggedShape).vary_placement = true;
  call({3, 5, 7}).vary_placement = true;
  call({2, 3, 5, 7});
  for (const Dims& shape : probes.any_shapes()) {
    if (!shape.empty()) call(shape).vary_placement = shape == Dims{8193};
  }
  // Moving by arithmetic, such as with a mask or a product by the identity, spoils these.
  Factor values;
  for (const Pattern& data : {Pattern::special(), Pattern::bits()}) {
    values.emplace_back([data, &op = probes.op](Probe& probe) {
      for (size_t i = 0; i < probe.inputs.size(); ++i) {
        if (op.parameter(i).dtypes.empty()) probe.inputs[i].data = data;
      }
    });
    values.back()(call(kRaggedShape));
    values.back()(call(kRoundShape));
  }
  if (is_float(probes.dtype)) probes.add_factor(std::move(values));
}

// Moves also get a high rank with more behind its outer axes than a 16-bit offset reaches.
void for_rare_shapes(Probes& probes, const std::function<Probe&(const Dims&)>& call) {
  for (const auto& [label, shape] : rare_shapes(probes)) call(shape).label = label;
  call({2, 1, 2, 129, 257}).label = "high_rank";
}

void for_all_shapes(Probes& probes, const std::function<Probe&(const Dims&)>& call) {
  for_usual_shapes(probes, call);
  for_rare_shapes(probes, call);
}

// A list with an entry for each axis.
std::string each(const Dims& shape, const std::function<int64_t(int64_t extent)>& entry) {
  Dims entries = shape;
  std::ranges::transform(shape, entries.begin(), entry);
  return list_text(entries);
}

Dims with_extent(Dims shape, int64_t axis, int64_t extent) {
  shape[normalise_axis(axis, shape.size())] = extent;
  return shape;
}

// Calls for the default axis first, so that a kernel without that attribute meets every shape.
void for_axes(Probes& probes, const std::function<Probe&(const Dims&, int64_t axis)>& call) {
  const auto along = [&](const Dims& shape, int64_t axis) -> Probe& {
    Probe& probe = call(shape, axis);
    if (axis != 0) probe.attributes["axis"] = std::to_string(axis);
    return probe;
  };
  for_all_shapes(probes, [&](const Dims& shape) -> Probe& { return along(shape, 0); });
  along(kRaggedShape, 1).vary_placement = true;
  for (const int64_t axis : {1, 2, -1, -2, -3}) along({3, 5, 7}, axis);
  along(kRoundShape, 1);
  along({7, 7, 7}, 1);
  along({3, kLongLength}, -1);
  along({kManyRows, 3}, 1);
  along({3, 2, 5, 2, 7}, 2);
  along({2, 1, 8193, 1, 3}, 2).label = "long_axis";
  along({1, 5, 1, 7, 1}, 2).label = "unit_axes";
  for (const int64_t length : probes.lengths()) along({3, length}, 1);
}

void add_index_type_factor(Probes& probes) {
  probes.add_factor(Factor{[](Probe& probe) { probe.inputs[1].dtype = DType::kInt32; }});
}

// Both index types, and indices of one sign, which set a bug with negative ones apart.
void vary_indices(int64_t length, const std::function<Probe&()>& call) {
  call().inputs[1].dtype = DType::kInt32;
  call().inputs[1].data = Pattern::uniform(0, length);
  call().inputs[1].data = Pattern::mix({0, length - 1, -1, -length});
}

}  // namespace

void probe_transpose(Probes& probes) {
  for_all_shapes(probes, [&](const Dims& shape) -> Probe& {
    Dims cycle = identity_permutation(shape.size());  // not its own inverse from rank 3 on
    std::ranges::rotate(cycle, cycle.begin() + 1);
    return add(probes, {shape}, {{"perm", list_text(cycle)}});
  });
  Dims perm = identity_permutation(3);
  do {
    for (const Dims& shape : {Dims{3, 5, 7}, Dims{7, 7, 7}, Dims{19, 1, 37}, Dims{19, 35, 37}}) {
      add(probes, {shape}, {{"perm", list_text(perm)}});
    }
  } while (std::ranges::next_permutation(perm).found);
  // Dropping an axis of extent 1 renumbers the others.
  do {
    for (const Dims& shape : {Dims{1, 5, 7}, Dims{5, 7, 1}}) {
      add(probes, {shape}, {{"perm", list_text(perm)}}).label = "unit_axes";
    }
  } while (std::ranges::next_permutation(perm).found);
  for (const char* order : {"0,2,1,3", "0,3,1,2", "2,3,0,1", "3,2,1,0", "1,0,3,2", "-1,0,-2,1"}) {
    add(probes, {{2, 3, 5, 7}}, {{"perm", order}});
  }
  add(probes, {{64, 64}}, {{"perm", "1,0"}});
  add(probes, {{3, kLongLength}}, {{"perm", "1,0"}});
  for (int i = 0; probes.deep && i < 24; ++i) {
    const Dims shape = probes.draw_shape(probes.draw(2, kMaxRank), 50'000);
    Dims order = identity_permutation(shape.size());
    for (int64_t j = 1; j < std::ssize(order); ++j) std::swap(order[j], order[probes.draw(0, j)]);
    add(probes, {shape}, {{"perm", list_text(order)}});
  }
}

void probe_reshape(Probes& probes) {
  for_all_shapes(probes, [&](const Dims& shape) -> Probe& {
    return add(probes, {shape}, {{"shape", list_text({shape.rbegin(), shape.rend()})}});
  });
  for (const char* shape : {"105", "15,7", "3,35", "1,5,1,21", "5,-1"}) {
    add(probes, {{3, 5, 7}}, {{"shape", shape}});
  }
  add(probes, {{}}, {{"shape", "1,1"}});
  add(probes, {{1}}, {{"shape", "scalar"}});
}

void probe_broadcast_to(Probes& probes) {
  for_all_shapes(probes, [&](const Dims& shape) -> Probe& {
    return add(probes, {with_extent(shape, 0, 1)}, {{"shape", list_text(shape)}});
  });
  for (const Dims& shape : std::vector<Dims>{
           {}, {1}, {7}, {5, 1}, {5, 7}, {3, 1, 7}, {3, 5, 1}, {1, 5, 1}, {3, 1, 1}, {3, 5, 7}}) {
    add(probes, {shape}, {{"shape", "3,5,7"}});
  }
  for (const Dims& shape : std::vector<Dims>{{3, 1, 7}, {2, 1, 5, 1}, {2, 3, 1, 7}, {2, 1, 1, 7}}) {
    add(probes, {shape}, {{"shape", "2,3,5,7"}});
  }
  add(probes, {{41, 1}}, {{"shape", "41,173"}}).vary_placement = true;
  add(probes, {{7, 1}}, {{"shape", "7,7"}});
  add(probes, {{3, 1}}, {{"shape", list_text({3, kLongLength})}});
  add(probes, {{kLongLength}}, {{"shape", list_text({2, kLongLength})}});
}

void probe_slice(Probes& probes) {
  for_all_shapes(probes, [&](const Dims& shape) -> Probe& {
    return add(probes, {shape},
               {{"starts", each(shape, [](int64_t n) { return n > 8 ? n / 64 : n / 3; })},
                {"ends", list_text(shape)},
                {"steps", each(shape, [](int64_t) { return 1; })}});
  });
  // Each as start, end and step: strided, from the end, past the ends, backwards and empty.
  const std::vector<Dims> slices = {{0, 999, 1},    {1, 40, 2},   {3, 38, 7},     {-30, -2, 1},
                                    {-999, 999, 3}, {39, 2, -1},  {-1, -999, -1}, {999, 0, -3},
                                    {-2, -35, -4},  {30, -1, -1}, {5, 5, 1},      {30, 10, 1},
                                    {7, 8, 999}};
  for (const Dims& s : slices) {
    for (const bool across : {false, true}) {
      const auto both = [&](int64_t value, int64_t whole) {
        return across ? list_text({whole, value}) : list_text({value, whole});
      };
      add(probes, {kRaggedShape},
          {{"starts", both(s[0], 0)}, {"ends", both(s[1], 999)}, {"steps", both(s[2], 1)}});
    }
  }
  add(probes, {{3, 5, 7}}, {{"starts", "2,0,-1"}, {"ends", "-9,5,0"}, {"steps", "-1,2,-2"}})
      .vary_placement = true;
  add(probes, {{kLongLength}}, {{"starts", "-1"}, {"ends", "0"}, {"steps", "-1"}});
  add(probes, {{kLongLength}}, {{"starts", "65600"}, {"ends", "66000"}, {"steps", "3"}});
}

void probe_view(Probes& probes) {
  const auto third = [](int64_t n) { return n / 3; };
  for_all_shapes(probes, [&](const Dims& shape) -> Probe& {
    return add(probes, {shape},
               {{"shape", each(shape, [](int64_t n) { return n - n / 2; })},
                {"offsets", each(shape, [](int64_t n) { return n / 2; })}});
  });
  for (const Dims& shape : {kRaggedShape, Dims{3, 5, 7}, Dims{kLongLength}}) {
    const AttributeTexts overhanging = {{"shape", list_text(shape)},
                                        {"offsets", each(shape, third)}};
    add(probes, {shape}, overhanging);
    add(probes, {shape}, overhanging).attributes["valid_shape"] = each(shape, third);
    add(probes, {shape}, {{"shape", each(shape, third)}, {"offsets", each(shape, third)}});
  }
}

void probe_pad(Probes& probes) {
  const auto widths = [](const Dims& shape, int64_t first) {
    return each(shape, [&](int64_t) { return shape.size() > 5 ? first++ % 2 : first++ % 4; });
  };
  const auto pad = [&](const Dims& shape, AttributeTexts attributes) -> Probe& {
    if (!Number(0).fits(probes.dtype)) attributes["value"] = "1";
    return add(probes, {shape}, attributes);
  };
  for_usual_shapes(probes, [&](const Dims& shape) -> Probe& {
    return pad(shape, {{"before", widths(shape, 1)}, {"after", widths(shape, 2)}});
  });
  // Padding every short axis of these would multiply their size many times.
  for_rare_shapes(probes, [&](const Dims& shape) -> Probe& {
    const Dims none(shape.size(), 0);
    return pad(shape, {{"before", list_text(with_extent(none, 1, 1))},
                       {"after", list_text(with_extent(none, -1, 2))}});
  });
  // The axes behind the last padded one are merged, here into more than a 16-bit count holds.
  for (const char* one_axis : {"1,0,0,0,0", "0,1,0,0,0"}) {
    pad({2, 1, 2, 129, 257}, {{"before", one_axis}, {"after", one_axis}}).label = "outer_axis";
  }
  for (const auto& [before, after] : {std::pair("0,0", "0,0"),
                                      {"0,0", "0,19"},
                                      {"0,19", "0,0"},
                                      {"50,0", "0,0"},
                                      {"0,0", "3,0"},
                                      {"0,300", "1,1"}}) {
    pad(kRaggedShape, {{"before", before}, {"after", after}});
  }
  std::vector<Number> values = edge_values(probes.dtype);
  if (is_float(probes.dtype)) values.emplace_back(0.1);
  for (const Number& value : values) {
    add(probes, {kRaggedShape}, {{"before", "1,2"}, {"after", "2,3"}, {"value", value.text()}});
  }
}

void probe_assemble(Probes& probes) {
  for_all_shapes(probes, [&](const Dims& shape) -> Probe& {
    Dims tile = shape;
    for (int64_t& extent : tile) extent -= extent / 2;
    return add(probes, {tile, shape}, {{"offsets", each(shape, [](int64_t n) { return n / 4; })}});
  });
  for (const char* offsets : {"0,0", "20,86", "0,86", "20,1"}) {
    add(probes, {{21, 87}, kRaggedShape}, {{"offsets", offsets}});
  }
  add(probes, {kRaggedShape, kRaggedShape}, {{"offsets", "0,0"}});
  add(probes, {{1, 1}, kRaggedShape}, {{"offsets", "40,172"}});
  add(probes, {{0, 5}, kRaggedShape}, {{"offsets", "3,3"}});
  add(probes, {{7}, {kLongLength}}, {{"offsets", "66040"}});
}

void probe_concat(Probes& probes) {
  for_axes(probes, [&](const Dims& shape, int64_t axis) -> Probe& {
    if (shape == kRoundShape) return add(probes, {shape, shape}, {});
    return add(probes, {shape, with_extent(shape, axis, 3)}, {});
  });
  add(probes, std::vector<Dims>(kMaxInputs, {5, 7}), {});
  for (const AttributeTexts& axis : {AttributeTexts{}, AttributeTexts{{"axis", "1"}}}) {
    add(probes, std::vector<Dims>(3, {1, 1}), axis).label = "single_elements";
  }
  // Each part is longer than a vector, and the later ones start between two.
  add(probes, {{41, 173}, {41, 67}, {41, 131}}, {{"axis", "1"}}).vary_placement = true;
  add(probes, {{41, 173}, {67, 173}, {131, 173}}, {}).vary_placement = true;
  for (const int64_t axis : {0, 1}) {
    for (const Dims& extents : {Dims{5}, Dims{1, 7, 2}, Dims{0, 7, 0, 3}, Dims{4, 0}, Dims(9, 1),
                                Dims(33, 1), Dims(kMaxInputs, 1)}) {
      std::vector<Dims> shapes;
      for (const int64_t extent : extents) {
        const int64_t more = extents.size() > 4 ? std::ssize(shapes) % 3 : 0;
        shapes.push_back(with_extent({5, 7}, axis, extent + more));
      }
      add(probes, shapes, axis == 0 ? AttributeTexts{} : AttributeTexts{{"axis", "1"}});
    }
  }
}

void probe_gather(Probes& probes) {
  add_index_type_factor(probes);
  for_axes(probes,
           [&](const Dims& shape, int64_t) -> Probe& { return add(probes, {shape, shape}, {}); });
  vary_indices(41, [&]() -> Probe& { return add(probes, {kRaggedShape, kRaggedShape}, {}); });
  // The index may be longer than x on the axis, and shorter on the others.
  add(probes, {kRaggedShape, {67, 173}}, {});
  add(probes, {kRaggedShape, {5, 29}}, {});
  add(probes, {kRaggedShape, {0, 173}}, {});
  add(probes, {kRaggedShape, {5, 257}}, {{"axis", "1"}});
  add(probes, {{3, 5, 7}, {9, 4, 3}}, {});
  add(probes, {{3, 5, 7}, {2, 9, 4}}, {{"axis", "1"}});
  add(probes, {{3, 5, 7}, {2, 4, 9}}, {{"axis", "2"}});
}

void probe_index_select(Probes& probes) {
  add_index_type_factor(probes);
  for_axes(probes, [&](const Dims& shape, int64_t axis) -> Probe& {
    const int64_t length = shape[normalise_axis(axis, shape.size())];
    return add(probes, {shape, {length == 0 || length > 60 ? length : 29}}, {});
  });
  vary_indices(41, [&]() -> Probe& { return add(probes, {kRaggedShape, {29}}, {}); });
  for (const Dims& index : std::vector<Dims>{{}, {0}, {1}, {2, 3}}) {
    add(probes, {kRaggedShape, index}, {});
    add(probes, {{3, 5, 7}, index}, {{"axis", "1"}});
  }
  add(probes, {{7, 3}, {kLongLength}}, {});
}

void probe_scatter(Probes& probes) {
  add_index_type_factor(probes);
  for_axes(probes, [&](const Dims& shape, int64_t axis) -> Probe& {
    const int64_t length = shape[normalise_axis(axis, shape.size())];
    const Dims index = with_extent(shape, axis, length - length / 2);
    return add(probes, {shape, index, index}, {});
  });
  add(probes, {kRaggedShape, kRaggedShape, kRaggedShape}, {}).inputs[1].dtype = DType::kInt32;
  add(probes, {kRaggedShape, {5, 29}, {5, 29}}, {});
  add(probes, {kRaggedShape, {5, 29}, kRaggedShape}, {});
  add(probes, {kRaggedShape, {0, 173}, {0, 173}}, {});
  add(probes, {kRaggedShape, {1, 173}, {1, 173}}, {}).inputs[1].data = Pattern::uniform(-41, 0);
  for (const char* axis : {"1", "2"}) {
    add(probes, {{3, 5, 7}, {2, 4, 4}, {3, 6, 5}}, {{"axis", axis}});
  }
  add(probes, {{3, 5, 7}, {2, 4, 4}, {3, 6, 5}}, {});
}

}  // namespace optest::transform
