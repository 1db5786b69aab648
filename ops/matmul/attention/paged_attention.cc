// paged_attention: one new token of each sequence attends to its keys in a paged cache.

#include <algorithm>
#include <cmath>

#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/matmul/attention/flash.h"
#include "optest/ops/matmul/attention/probes.h"

namespace optest::attention::paged {
namespace {

enum : uint8_t { kQ, kKeys, kValues, kTable, kLengths };

struct Paging {
  explicit Paging(const Signature& signature)
      : pages(signature.input(kKeys).shape[0]),
        page(signature.input(kKeys).shape[1]),
        key_heads(signature.input(kKeys).shape[2]),
        group(signature.input(kQ).shape[1] / key_heads),
        sequences(signature.input(kTable).shape[0]),
        per_sequence(signature.input(kTable).shape[1]) {}

  int64_t capacity() const { return pages == 0 ? 0 : per_sequence * page; }

  // The query heads that share a key head are its rows.
  template <class View>
  View rows_of(const View& by_head, int64_t head) const {
    return sliced(at_index(by_head, {head / key_heads}), 0, head % key_heads * group, group);
  }

  // `entries` are those of the table for the pages that hold these keys.
  template <class View>
  std::vector<Run<View>> runs_of(const std::vector<View>& inputs, int64_t head, const Dims& entries,
                                 int64_t first, int64_t count) const {
    std::vector<Run<View>> runs;
    for (const int64_t entry : entries) {
      const int64_t taken = std::min(page - first % page, count);
      const auto part = [&](const View& cache) {
        return sliced(at_index(cache.permute({0, 2, 1, 3}), {entry, head % key_heads}), 0,
                      first % page, taken);
      };
      runs.push_back({part(inputs[kKeys]), part(inputs[kValues])});
      first += taken;
      count -= taken;
    }
    return runs;
  }

  Box entries_for(int64_t sequence, int64_t first, int64_t count) const {
    return {{sequence, first / page}, {1, ceil_div(first + count, page) - first / page}};
  }

  int64_t pages;
  int64_t page;
  int64_t key_heads;
  int64_t group;
  int64_t sequences;
  int64_t per_sequence;
};

TensorSpec infer(const Signature& signature) {
  const Dims& q = require_rank(signature, kQ, 3, "[B, heads, D]");
  const Dims& k = require_rank(signature, kKeys, 4, "[pages, page, heads, D]");
  const Dims& v = require_rank(signature, kValues, 4, "[pages, page, heads, D]");
  const Dims& table = require_rank(signature, kTable, 2, "[B, pages of a sequence]");
  require_last_axis(signature, kQ);
  require_last_axis(signature, kValues);
  if (k[1] == 0) throw Refusal(Cause::kShape, "a page must hold at least one token");
  require_shape(signature, kKeys, {k[0], k[1], k[2], q[2]});
  require_shape(signature, kValues, {k[0], k[1], k[2], v[3]});
  require_shape(signature, kTable, {q[0], table[1]});
  require_shape(signature, kLengths, {q[0]});
  require_whole_groups(q[1], k[2]);
  return {signature.data_type(), {q[0], q[1], v[3]}};
}

// What lies past a length is dead, in the table as in the cache.
void require_valid_pages(const Call& call) {
  const Paging paging(call.signature);
  const Dims lengths = call.inputs[kLengths].to_integers();
  for (int64_t i = 0; i < paging.sequences; ++i) {
    if (lengths[i] < 0 || lengths[i] > paging.per_sequence * paging.page) {
      throw Refusal(
          Cause::kIndex,
          "sequence {} has the length {}, but its row of block_table holds {} pages of {}", i,
          lengths[i], paging.per_sequence, paging.page);
    }
    for (const int64_t entry :
         call.inputs[kTable].window(paging.entries_for(i, 0, lengths[i])).to_integers()) {
      if (entry >= 0 && entry < paging.pages) continue;
      throw Refusal(Cause::kIndex,
                    "sequence {} uses page {}, which is out of range for a cache of {} pages", i,
                    entry, paging.pages);
    }
  }
}

void make_table_valid(const Call& call, const Tensor& table) {
  const Paging paging(call.signature);
  const Dims lengths = call.inputs[kLengths].to_integers();
  for (int64_t i = 0; i < paging.sequences; ++i) {
    const bool valid = lengths[i] >= 0 && lengths[i] <= paging.capacity();
    bring_into_range(table.window(paging.entries_for(i, 0, valid ? lengths[i] : paging.capacity())),
                     0, paging.pages);
  }
}

Reference paged_reference(const Call& call, const Contract& contract) {
  const Paging paging(call.signature);
  return reference(
      call, contract, {call.attributes().real("scale")}, paging.sequences * paging.key_heads,
      paging.group, [&call, paging, lengths = call.inputs[kLengths].to_integers()](int64_t head) {
        const int64_t sequence = head / paging.key_heads;
        const Dims entries = call.inputs[kTable]
                                 .window(paging.entries_for(sequence, 0, lengths[sequence]))
                                 .to_integers();
        return Head{{sequence, head % paging.key_heads * paging.group},
                    paging.rows_of(call.inputs[kQ], head),
                    {},
                    paging.runs_of(call.inputs, head, entries, 0, lengths[sequence])};
      });
}

void kernel(const Launch& launch) {
  const Paging paging(launch.signature);
  const auto read = [](npu::Core& core, const npu::Global& window) {
    Dims values = core.scalar_read(window);
    core.order(npu::Pipe::kScalar, npu::Pipe::kCopyIn);
    return values;
  };
  const auto head_at = [&](int64_t head) {
    return DeviceHead{
        .queries = paging.rows_of(launch.inputs[kQ], head),
        .output = paging.rows_of(launch.output, head),
        .runs = [&, head](npu::Core& core, int64_t first, int64_t count) {
          const Box entries = paging.entries_for(head / paging.key_heads, first, count);
          return paging.runs_of(launch.inputs, head,
                                read(core, launch.inputs[kTable].window(entries)), first, count);
        }};
  };
  const auto key_counts = [&](npu::Core& core) {
    Dims counts;
    for (const int64_t length : read(core, launch.inputs[kLengths])) {
      counts.insert(counts.end(), paging.key_heads, length);
    }
    return counts;
  };
  launch_flash(launch, {{launch.attributes().real("scale")},
                        paging.sequences * paging.key_heads,
                        paging.capacity(),
                        head_at,
                        key_counts});
}

// Shapes don't tell the lengths, so this is for sequences that fill their rows of the table. A page
// that several share is read once.
Work work(const Signature& signature) {
  const Paging paging(signature);
  const auto widths =
      static_cast<double>(signature.input(kKeys).shape[3] + signature.input(kValues).shape[3]);
  const auto tokens = static_cast<double>(paging.sequences * paging.capacity());
  const double cached = std::min(tokens, static_cast<double>(paging.pages * paging.page)) *
                        static_cast<double>(paging.key_heads) * widths;
  const auto own = static_cast<double>(signature.input(kQ).size() + signature.output.size());
  return {(cached + own) * static_cast<double>(size_of(signature.data_type())),
          2 * tokens * static_cast<double>(paging.key_heads * paging.group) * widths,
          npu::Unit::kCube};
}

Pattern usual_data(const Signature& signature, size_t input) {
  const Paging paging(signature);
  if (input == kLengths) {
    return paging.capacity() == 0 ? Pattern::constant(0)
                                  : Pattern::uniform(1, paging.capacity() + 1);
  }
  return input == kTable ? indices_below(paging.pages) : Pattern::normal(0, 1);
}

SizedCall call_at(const Sizes& sizes, const AttributeTexts& /*attributes*/) {
  const int64_t sequences = sizes.at("sequences");
  const int64_t each = sizes.at("pages_each");
  const Dims cache = {sequences * each + sizes.at("spare_pages"), sizes.at("page"),
                      sizes.at("key_heads"), sizes.at("depth")};
  return {{{sequences, cache[2] * sizes.at("group"), cache[3]},
           cache,
           cache,
           {sequences, each},
           {sequences}}};
}

void add_probes(Probes& probes) {
  probe_each_size(probes);
  const Sizes round = {
      {"sequences", 4}, {"page", 16}, {"pages_each", 8}, {"group", 4}, {"depth", 128}};
  probes.add_sized("round", round).vary_placement = true;
  add_with_data(probes, "page_edges", round, {{}, {}, {}, {}, Pattern::cycle({16, 17, 128, 1})});
  add_with_data(probes, "empty_sequence", round, {{}, {}, {}, {}, Pattern::cycle({0, 40, 0, 15})});
  add_with_data(probes, "shared_pages", round,
                {{}, {}, {}, Pattern::cycle({3, 1, 4, 0, 5, 9, 2, 6})});
  // Each sequence ends 5 tokens into page 2. Every other slot is dead, and so is the rest of its
  // row.
  const PlantedValue::Span all;
  const Pattern dead =
      Pattern::normal(0, 1).with({{std::nan(""), {2, {5, std::nullopt}, all, all}},
                                  {std::nan(""), {{3, std::nullopt}, all, all, all}}});
  add_with_data(probes, "dead_slots", round,
                {{}, dead, dead, Pattern::cycle({1, 0, 2, 7, 7, 7, 7, 7}), Pattern::constant(37)});
  add_with_data(probes, "dead_entries", round,
                {{}, {}, {}, Pattern::cycle({1, 0, 2, -1, -1, -1, -1, -1}), Pattern::constant(48)});
  add_with_data(probes, "far_pages",
                {{"spare_pages", 4200}, {"page", 16}, {"key_heads", 1}, {"depth", 16}},
                {{}, {}, {}, Pattern::uniform(4100, 4200)});
  const Sizes far = {{"sequences", 2},   {"page", 128},    {"pages_each", 33},
                     {"spare_pages", 0}, {"key_heads", 1}, {"depth", 64}};
  for (const auto& [label, q, k, v] : attention_data()) {
    add_with_data(probes, label, far,
                  {q, k, v, Pattern::arange(0, 1), Pattern::cycle({4099, 173})});
  }
  probes.add_factor(std::vector<AttributeTexts>{{{"scale", "0.05"}}});
  add_type_factor(probes, {kTable, kLengths}, DType::kInt64);
}

const bool kPagedAttention = register_built_in({
    .name = "paged_attention",
    .family = "matmul",
    .inputs = {{"q"},
               {"k_cache"},
               {"v_cache"},
               index_parameter("block_table", make_table_valid, {DType::kInt32, DType::kInt64}),
               index_parameter("lengths",
                               [](const Call& call, const Tensor& input) {
                                 bring_into_range(input, 0, Paging(call.signature).capacity() + 1);
                               },
                               {DType::kInt32, DType::kInt64})},
    .attributes = {scale_attribute()},
    .dtypes = float_types(),
    .infer = infer,
    .reference = paged_reference,
    .rule = [](const Signature&) { return Rule::rounded_once(); },
    .kernel = kernel,
    .check_values = require_valid_pages,
    .usual_data = usual_data,
    .work = work,
    .probes = add_probes,
    .size_model = SizeModel{{{.name = "sequences", .usual = 3, .most = 257},
                             {.name = "page", .usual = 5, .most = 257},
                             {.name = "pages_each", .usual = 7, .most = 1025},
                             {.name = "spare_pages", .usual = 2, .least = 0, .most = 2},
                             {.name = "key_heads", .usual = 2, .most = 7},
                             {.name = "group", .usual = 3, .most = 64},
                             {.name = "depth", .usual = 40, .most = 257}},
                            call_at},
});

}  // namespace
}  // namespace optest::attention::paged
