// Writes rows into a paged cache, as an inference engine stores each new token's keys and values.

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "optest/npu/lanes.h"
#include "optest/op/registry.h"

namespace optest::transform {
namespace {

enum : uint8_t { kCache, kRows, kSlots };

constexpr int64_t kNoSlot = -1;

int64_t slot_count(const Signature& signature) {
  const Dims& cache = signature.input(kCache).shape;
  return cache.size() < 2 ? 0 : element_count({cache[0], cache[1]});
}

TensorSpec infer(const Signature& signature) {
  const Dims& cache = signature.input(kCache).shape;
  const Dims& x = signature.input(kRows).shape;
  if (x.empty() || cache.size() != x.size() + 1 ||
      !std::equal(x.begin() + 1, x.end(), cache.begin() + 2)) {
    throw Refusal(Cause::kShape,
                  "x of {} does not fit a cache of {}: they are [rows, ...] and [pages, page, ...]",
                  shape_text(x), shape_text(cache));
  }
  if (const Dims& slots = signature.input(kSlots).shape; slots != Dims{x[0]}) {
    throw Refusal(Cause::kShape, "slots has the shape {}, but x has {} rows", shape_text(slots),
                  x[0]);
  }
  return signature.input(kCache);
}

struct Write {
  int64_t slot;
  int64_t row;
};

// In the order of their slots.
std::vector<Write> writes_of(const Call& call) {
  const std::vector<int64_t> slots = call.inputs[kSlots].to_integers();
  std::vector<Write> writes;
  for (int64_t row = 0; row < std::ssize(slots); ++row) {
    if (slots[row] != kNoSlot) writes.push_back({slots[row], row});
  }
  std::ranges::sort(writes, {}, &Write::slot);
  return writes;
}

void require_valid_slots(const Call& call) {
  const std::vector<Write> writes = writes_of(call);
  const int64_t count = slot_count(call.signature);
  for (const Write& write : writes) {
    if (write.slot < 0 || write.slot >= count) {
      throw Refusal(Cause::kIndex, "slot {} is out of range for a cache of {} slots", write.slot,
                    count);
    }
  }
  if (const auto twice = std::ranges::adjacent_find(writes, {}, &Write::slot);
      twice != writes.end()) {
    throw Refusal(Cause::kIndex, "slot {} is repeated", twice->slot);
  }
}

// A slot that is out of range or repeated becomes the last free one, or -1 if the cache is full.
void make_slots_valid(const Call& call, const Tensor& input) {
  const int64_t count = slot_count(call.signature);
  std::vector<int64_t> slots = input.to_integers();
  std::set<int64_t> taken;
  std::vector<int64_t*> invalid;
  for (int64_t& slot : slots) {
    if (slot == kNoSlot) continue;
    if (slot < 0 || slot >= count || !taken.insert(slot).second) invalid.push_back(&slot);
  }
  int64_t next = count - 1;
  for (int64_t* slot : invalid) {
    while (taken.contains(next)) --next;
    *slot = next < 0 ? kNoSlot : next--;
  }
  input.write(0, std::span<const int64_t>(slots));
}

Reference reference(const Call& call, const Contract& /*contract*/) {
  const Dims& shape = call.output().shape;
  const int64_t width = element_count({shape.begin() + 2, shape.end()});
  return flat_reference(shape, [&call, width, writes = writes_of(call)](int64_t at, int64_t end,
                                                                        ReferenceSink& sink) {
    auto next = std::ranges::lower_bound(writes, at / width, {}, &Write::slot);
    while (at < end) {
      const int64_t written_from = next == writes.end() ? end : next->slot * width;
      const bool untouched = at < written_from;
      const int64_t count = std::min(end, untouched ? written_from : written_from + width) - at;
      if (untouched) {
        expect_copy(sink, at, call.inputs[kCache], at, count);
      } else {
        expect_copy(sink, at, call.inputs[kRows], next->row * width + at - written_from, count);
        ++next;
      }
      at += count;
    }
  });
}

// The scalar unit reads each slot, and steers a copy of the tile's part of that row.
void kernel(const Launch& launch) {
  const npu::Global& cache = launch.output;
  const npu::Global& x = launch.inputs[kRows];
  if (cache.size() == 0) return;
  const int64_t page = cache.shape()[1];
  for_each_tile(launch.device, {x.shape()}, launch.tiling, [&](npu::Lanes& lanes, const Box& box) {
    const npu::Value slots =
        lanes.load_unconverted(launch.inputs[kSlots].window({{box.starts[0]}, {box.shape[0]}}));
    lanes.core().order(npu::Pipe::kVector, npu::Pipe::kScalar);
    Box from = box;
    from.shape[0] = 1;
    Box to = from;
    to.starts.insert(to.starts.begin(), 0);
    to.shape.insert(to.shape.begin(), 1);
    for (int64_t i = 0; i < box.shape[0]; ++i) {
      const int64_t slot = lanes.core().scalar_read(slots.tile(), 0, i);
      if (slot == kNoSlot) continue;
      from.starts[0] = box.starts[0] + i;
      to.starts[0] = slot / page;
      to.starts[1] = slot % page;
      lanes.move(cache.window(to), x.window(from));
    }
  });
}

// Only the rows move: the rest of the cache is neither read nor written.
Work work(const Signature& signature) {
  const auto bytes = [&](size_t input) {
    return static_cast<double>(signature.input(input).size() *
                               size_of(signature.input(input).dtype));
  };
  return {2 * bytes(kRows) + bytes(kSlots), 0};
}

// The cache has room for every row, whatever the sizes, so slots 0, 1, 2... are always valid.
SizedCall call_at(const Sizes& sizes, const AttributeTexts& /*attributes*/) {
  const int64_t rows = sizes.at("rows");
  const int64_t page = sizes.at("page");
  const int64_t pages = ceil_div(rows, page) + sizes.at("spare_pages");
  const int64_t heads = sizes.at("heads");
  const int64_t width = sizes.at("width");
  return {{{pages, page, heads, width}, {rows, heads, width}, {rows}}};
}

void add_probes(Probes& probes) {
  const auto add_with_slots = [&](const char* label, const Sizes& sizes,
                                  const Pattern& slots) -> Probe& {
    Probe& probe = probes.add_sized(label, sizes);
    probe.inputs[kSlots].data = slots;
    return probe;
  };
  probe_each_size(probes);
  const Sizes round = {{"rows", 64}, {"page", 16}, {"heads", 8}, {"width", 128}};
  probes.add_sized("round", round).vary_placement = true;
  probes.add_sized("", {{"rows", 5}, {"page", 128}, {"heads", 1}, {"width", 576}});
  probes.add_sized("full", {{"rows", 48}, {"page", 16}, {"spare_pages", 0}});
  probes.add_sized("far_slots", {{"page", 64}, {"spare_pages", 2063}, {"heads", 1}, {"width", 3}});
  probes.add_sized("", {{"rows", kManyRows}, {"heads", 1}, {"width", 1}});
  probes.add_sized("",
                   {{"rows", 3}, {"page", 2}, {"spare_pages", 1}, {"heads", 1}, {"width", 8193}});

  const Pattern in_order = Pattern::arange(0, 1);
  for (const Sizes& sizes : {Sizes{}, round}) {
    add_with_slots("in_order", sizes, in_order);
    add_with_slots("skipped", sizes, in_order.with({{kNoSlot, {0}}, {kNoSlot, {3}}}));
    // As a batch is padded to a fixed size.
    add_with_slots("skipped", sizes, in_order.with({{kNoSlot, {{-3, std::nullopt}}}}))
        .vary_placement = sizes.empty();
    add_with_slots("skipped", sizes, Pattern::constant(kNoSlot));
    if (!is_float(probes.dtype)) continue;
    // A kernel that merges by arithmetic spreads NaN, and loses the sign of zero.
    for (const size_t input : {kCache, kRows}) {
      probes.add_sized("special", sizes).inputs[input].data = Pattern::special();
    }
  }
  // Rows of other ranks, and calls that have nothing to write.
  for (const Dims& x : std::vector<Dims>{{9}, {9, 173}, {9, 2, 3, 5}, {0, 7}, {9, 0}}) {
    Dims cache = x;
    cache[0] = 4;
    cache.insert(cache.begin(), 5);
    probes.add({"", {{cache}, {x}, {Dims{x[0]}}}});
  }
  probes.add_factor(Factor{[](Probe& probe) { probe.inputs[kSlots].dtype = DType::kInt32; }});
  if (probes.huge) {
    probes.add_sized("huge", {{"page", 128},
                              {"spare_pages", kHugeLength / (128 * 1024) * 9 / 8},
                              {"rows", 173},
                              {"heads", 8},
                              {"width", 128}});
  }
}

const bool kCacheWrite = register_built_in({
    .name = "cache_write",
    .family = "transform",
    .inputs = {{"cache"},
               {"x"},
               {.name = "slots",
                .dtypes = {DType::kInt64, DType::kInt32},
                .role = Role::kIndex,
                .derive = make_slots_valid}},
    .dtypes = known_types(),
    .kernel = kernel,
    .check_values = require_valid_slots,
    .usual_data =
        [](const Signature& signature, size_t input) {
          if (input != kSlots) return Pattern::ordinary(signature.data_type());
          const int64_t count =
              std::max({slot_count(signature), signature.input(kSlots).size(), int64_t{1}});
          return Pattern{Pattern::Kind::kDistinct, {0, count}};
        },
    .work = work,
    .probes = add_probes,
    .outputs = {{.name = "cache",
                 .infer = infer,
                 .reference = reference,
                 .rule = [](const Signature&) { return Rule::moved(); },
                 .writes = kCache}},
    .traits = {.moves_data = true},
    .size_model = SizeModel{{{.name = "rows", .usual = 11, .most = 4099},
                             {.name = "page", .usual = 5, .most = 1031},
                             {.name = "spare_pages", .usual = 3, .least = 0, .most = 1031},
                             {.name = "heads", .usual = 3, .most = 128},
                             {.name = "width", .usual = 13, .most = 2053}},
                            call_at},
    .narrow_types_on_request = true,
});

}  // namespace
}  // namespace optest::transform
