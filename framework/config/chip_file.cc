#include "optest/config/chip_file.h"

#include <array>
#include <cmath>

#include "chip.pb.h"
#include "optest/base/text.h"
#include "optest/config/contract_file.h"
#include "optest/io/text/text_format.h"

namespace optest {
namespace {

struct BuiltIn {
  std::string_view name;
  std::string_view text;
};

constexpr std::array<BuiltIn, 3> kBuiltIn = {{
    {
        "910b",
#include "910b.textproto.inc"
    },
    {
        "950",
#include "950.textproto.inc"
    },
    {
        "mini",
#include "mini.textproto.inc"
    },
}};

const BuiltIn* find_built_in(const std::string& name) {
  for (const BuiltIn& chip : kBuiltIn) {
    if (chip.name == lowercase(name)) return &chip;
  }
  return nullptr;
}

void add_instructions(const pb::Chip& message, const Place& place, npu::Chip& chip) {
  for (int i = 0; i < message.instructions_size(); ++i) {
    const pb::Instructions& entry = message.instructions(i);
    const Place at = place.child("instructions", i);
    npu::Instruction instruction{.cost = {entry.per_repeat(), entry.startup()}};
    if (entry.per_repeat() == 0) at.fail("per_repeat", 0, "must be given, and positive");
    if (entry.dtype().empty()) instruction.dtypes.set();
    for (int j = 0; j < entry.dtype_size(); ++j) {
      instruction.dtypes.set(
          npu::index_of(at.at("dtype", j, [&] { return parse_dtype(entry.dtype(j)); })));
    }
    for (int j = 0; j < entry.name_size(); ++j) {
      const npu::Op op = at.at("name", j, [&] { return npu::kOpNames.parse(entry.name(j)); });
      chip.instructions[npu::index_of(op)] = instruction;
    }
  }
  for (int i = 0; i < message.lacks_size(); ++i) {
    const npu::Op op = place.at("lacks", i, [&] { return npu::kOpNames.parse(message.lacks(i)); });
    chip.instructions[npu::index_of(op)].dtypes.reset();
  }
}

void set_figures(const pb::Chip& facts, const Place& place, npu::Chip& chip) {
  constexpr double kMost = 1 << 20;
  const auto positive = [&]<class T>(const char* field, T value) {
    if (!(value > 0 && value <= kMost)) {
      place.fail(field, 0, fmt::format("must be given, and in (0, {}]", kMost));
    }
    return value;
  };
  const auto kib = [&](const char* field, int value) {
    return int64_t{positive(field, value)} << 10;
  };
  chip.cube_cores = positive("cube_cores", facts.cube_cores());
  chip.vector_cores = positive("vector_cores", facts.vector_cores());
  chip.clock_mhz = positive("clock_mhz", facts.clock_mhz());
  chip.capacity = {kib("ub_kib", facts.ub_kib()), kib("l1_kib", facts.l1_kib()),
                   kib("l0a_kib", facts.l0a_kib()), kib("l0b_kib", facts.l0b_kib()),
                   kib("l0c_kib", facts.l0c_kib())};
  chip.l2_bytes = kib("l2_mib", facts.l2_mib()) << 10;
  const double hertz = chip.clock_mhz * 1e6;
  chip.global_bytes_per_cycle = positive("global_gb_per_s", facts.global_gb_per_s()) * 1e9 / hertz;
  const pb::DmaRates& dma = facts.dma_gib_per_s();
  chip.route_bytes_per_cycle = {dma.global_to_ub(),  dma.global_to_l1(), dma.ub_to_global(),
                                dma.l0c_to_global(), dma.l1_to_l0a(),    dma.l1_to_l0b()};
  for (double& rate : chip.route_bytes_per_cycle) {
    rate = positive("dma_gib_per_s", rate) * 0x1p30 / hertz;
  }
  chip.read_latency = facts.read_latency();
  chip.write_latency = facts.write_latency();
  chip.barrier_cycles = facts.barrier_cycles();
  chip.flag_cycles = facts.flag_cycles();
  chip.scalar_cycles = facts.scalar_cycles();
  chip.with_scalar_operand = {facts.with_scalar_operand().per_repeat(),
                              facts.with_scalar_operand().startup()};
}

// `facts` gathers the figures of the bases, for this file's own to replace.
void read_chip(std::string_view text, const Path& path, pb::Chip& facts, ChipFile& result) {
  pb::Chip message;
  Place::Tree tree;
  const Place place = parse_text({text}, path.string(), message, tree);
  place.require_known_version(message.format_version());
  if (!message.base().empty()) {
    const BuiltIn* base = find_built_in(message.base());
    if (base == nullptr) {
      place.fail("base", 0, unknown_name("chip", message.base(), built_in_chips()));
    }
    read_chip(base->text, base->name, facts, result);
  }
  facts.MergeFrom(message);
  result.chip.name = message.name().empty() ? path.stem().string() : message.name();
  set_figures(facts, place, result.chip);
  add_instructions(message, place, result.chip);
  if (message.has_contract()) {
    result.contract = read_contract(message.contract(), place.child("contract"), result.chip.name);
  }
}

}  // namespace

std::vector<std::string> built_in_chips() {
  std::vector<std::string> names;
  names.reserve(kBuiltIn.size());
  for (const BuiltIn& chip : kBuiltIn) names.emplace_back(chip.name);
  return names;
}

ChipFile load_chip(const std::string& name_or_path) {
  ChipFile result;
  pb::Chip facts;
  const Path path = name_or_path;
  if (const BuiltIn* chip = find_built_in(name_or_path)) {
    read_chip(chip->text, chip->name, facts, result);
  } else if (path.has_extension() || std::filesystem::exists(path)) {
    read_chip(read_as_text_format(path, *pb::Chip::descriptor()), path, facts, result);
  } else {
    throw Error("{}", unknown_name("chip", name_or_path, built_in_chips()));
  }
  return result;
}

}  // namespace optest
