#include <algorithm>
#include <cstdio>

#include "optest/base/text.h"
#include "optest/op/registry.h"
#include "options.h"

namespace optest::cli {
namespace {

// With `grouped`, whole families of types go by one word.
std::string types_text(DTypes dtypes, bool grouped) {
  std::vector<std::string> words;
  for (const auto& [word, group] :
       {std::pair("any", all_types()), std::pair("floats", float_types()),
        std::pair("integers", integer_types()), std::pair("narrow", narrow_types())}) {
    const auto has = [&](DType dtype) { return std::ranges::count(dtypes, dtype) > 0; };
    if (!grouped || !std::ranges::all_of(group, has)) continue;
    words.emplace_back(word);
    for (const DType dtype : group) std::erase(dtypes, dtype);
  }
  for (const DType dtype : dtypes) words.emplace_back(name_of(dtype));
  return join(words, grouped ? ", " : " ");
}

// For the attributes' defaults.
std::string rule_text(const Operator& op, size_t output) {
  Signature signature{.op = &op, .output_index = output};
  for (const AttributeSpec& spec : op.attributes) {
    if (spec.default_text) signature.attributes.set(spec.name, spec.parse(*spec.default_text));
  }
  const Rule rule = rule_of(signature);
  if (rule.kind == Rule::Kind::kExact) return "exact";
  if (rule.kind == Rule::Kind::kCorrectlyRounded) return "correctly rounded";
  return rule.ulps >= 1 ? fmt::format("{} ULP", rule.ulps) : "derived from the data";
}

std::string rule_text(const Operator& op) {
  if (op.output_count() == 1) return rule_text(op, 0);
  std::vector<std::string> parts;
  parts.reserve(op.output_count());
  for (size_t i = 0; i < op.output_count(); ++i) {
    parts.push_back(fmt::format("{}: {}", op.output_name(i), rule_text(op, i)));
  }
  return join(parts, "; ");
}

}  // namespace

int list_command(const ListFlags& flags) {
  prepare(flags.foreign);
  const bool markdown = flags.markdown;
  std::string text =
      markdown ? "| Family | Operator | Types | Float32 limit |\n|---|---|---|---|\n" : "";
  std::string family;
  std::vector<const Operator*> ops =
      flags.ops.empty() ? Registry::global().all() : std::vector<const Operator*>{};
  for (const std::string& name : flags.ops) ops.push_back(&Registry::global()[name]);
  for (const Operator* op : ops) {
    if (markdown) {
      text += fmt::format("| {} | `{}` | {} | {} |\n", op->family, op->signature_text(),
                          types_text(op->dtypes, true), rule_text(*op));
      continue;
    }
    if (std::exchange(family, op->family) != op->family) {
      text += fmt::format("{}{}:\n", text.empty() ? "" : "\n", family);
    }
    text += fmt::format("  {:<44}  {}\n", op->signature_text(), types_text(op->dtypes, false));
  }
  std::fputs(text.c_str(), stdout);
  return 0;
}

}  // namespace optest::cli
