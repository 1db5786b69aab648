#include "optest/config/contract_file.h"

#include <cmath>

#include "contract.pb.h"
#include "optest/base/names.h"
#include "optest/io/text/protobuf_versions.h"
#include "optest/io/text/text_format.h"
#include "optest/op/registry.h"

namespace optest {
namespace {

constexpr Names<Accumulator, 4> kAccumulatorNames{"accumulator",
                                                  {"float32", "truncating", "float16", "bfloat16"}};
constexpr Names<InputClass, 5> kInputClassNames{"class of input",
                                                {"nan", "inf", "-inf", "subnormal", "zero"}};
constexpr Names<KnownFailure::Kind, 9> kFailureKindNames{
    "kind of failure",
    {"wrong", "imprecise", "convention", "not_refused", "error", "crash", "hang", "stray_write",
     "changed_input"}};
constexpr Names<Ties, 3> kTiesNames{"rule for ties", {"first", "last", "any"}};

enum class RandomMatch : uint8_t { kBits, kDistribution };
constexpr Names<RandomMatch, 2> kRandomNames{"rule for random operators", {"bits", "distribution"}};

template <class Clause>
std::string reason_of(const Clause& clause, const Place& place) {
  if (trim(clause.reason()).empty()) {
    place.fail("reason", 0, "is missing; every exception needs one");
  }
  return clause.reason();
}

template <class Clause>
Scope scope_of(const Clause& clause, const Place& place) {
  Scope scope;
  for (int i = 0; i < clause.op_size(); ++i) {
    scope.operators.push_back(
        place.at("op", i, [&] { return Registry::global()[clause.op(i)].name; }));
  }
  for (int i = 0; i < clause.dtype_size(); ++i) {
    scope.dtypes.push_back(place.at("dtype", i, [&] { return parse_dtype(clause.dtype(i)); }));
  }
  return scope;
}

// Unset if the field is left out.
template <class Enum, size_t Count>
std::optional<Enum> choice_of(const Names<Enum, Count>& names, const std::string& text,
                              const char* field, const Place& place) {
  if (text.empty()) return std::nullopt;
  return place.at(field, 0, [&] { return names.parse(text); });
}

DeviceRules device_rules_from(const pb::DeviceRule& clause, const Place& place) {
  reason_of(clause, place);
  DeviceRules rules{.scope = scope_of(clause, place)};
  if (clause.has_flush_subnormals()) rules.flush_subnormals = clause.flush_subnormals();
  if (clause.has_flush_float16()) rules.flush_float16 = clause.flush_float16();
  if (clause.has_fast_math()) rules.fast_math = clause.fast_math();
  if (clause.has_tf32()) rules.tf32 = clause.tf32();
  if (clause.has_tf32x3()) rules.tf32x3 = clause.tf32x3();
  if (clause.has_max_ignores_nan()) rules.max_ignores_nan = clause.max_ignores_nan();
  rules.accumulator = choice_of(kAccumulatorNames, clause.accumulator(), "accumulator", place);
  rules.ties = choice_of(kTiesNames, clause.ties(), "ties", place);
  rules.sort_ties = choice_of(kTiesNames, clause.sort_ties(), "sort_ties", place);
  if (const auto match = choice_of(kRandomNames, clause.random(), "random", place)) {
    rules.random_by_distribution = match == RandomMatch::kDistribution;
  }
  return rules;
}

// Throws Error unless one of the operators has such an output.
void require_output(const Scope& scope, const std::string& name) {
  std::vector<std::string> known;
  for (const std::string& op_name : scope.operators) {
    const Operator& op = Registry::global()[op_name];
    for (size_t i = 0; i < op.output_count(); ++i) known.push_back(op.output_name(i));
  }
  if (!known.empty() && std::ranges::count(known, name) == 0) {
    throw Error("{}", unknown_name("output", name, known));
  }
}

OperatorLimit limit_from(const pb::OperatorLimit& clause, const Place& place) {
  for (const auto& [field, value] :
       {std::pair("ulps", clause.ulps()), std::pair("absolute", clause.absolute()),
        std::pair("absolute_times_input", clause.absolute_times_input())}) {
    if (!std::isfinite(value) || value < 0) place.fail(field, 0, "must be finite and not negative");
  }
  OperatorLimit limit{.scope = scope_of(clause, place), .reason = reason_of(clause, place)};
  if (clause.has_ulps()) limit.ulps = clause.ulps();
  if (clause.has_absolute()) limit.absolute = clause.absolute();
  if (clause.has_allow_bias()) limit.allow_bias = clause.allow_bias();
  if (clause.has_any_zero_sign()) limit.any_zero_sign = clause.any_zero_sign();
  if (clause.has_absolute_times_input()) limit.absolute_times_input = clause.absolute_times_input();
  if (clause.has_noise_factor()) {
    if (!std::isfinite(clause.noise_factor()) || clause.noise_factor() < 1) {
      place.fail("noise_factor", 0, "must be finite and at least 1");
    }
    limit.noise_factor = clause.noise_factor();
  }
  for (int i = 0; i < clause.excuse_input_size(); ++i) {
    limit.excused_inputs.push_back(place.at(
        "excuse_input", i, [&] { return kInputClassNames.parse(clause.excuse_input(i)); }));
  }
  for (int i = 0; i < clause.output_size(); ++i) {
    place.at("output", i, [&] { require_output(limit.scope, clause.output(i)); });
    limit.outputs.push_back(clause.output(i));
  }
  if (clause.has_domain_min()) limit.domain_min = clause.domain_min();
  if (clause.has_domain_max()) limit.domain_max = clause.domain_max();
  if (!(limit.domain_min.value_or(-HUGE_VAL) <= limit.domain_max.value_or(HUGE_VAL))) {
    place.fail("domain_max", 0, "is below domain_min");
  }
  const char* elementwise_field = nullptr;
  if (limit.absolute_times_input) elementwise_field = "absolute_times_input";
  if (limit.domain_max) elementwise_field = "domain_max";
  if (limit.domain_min) elementwise_field = "domain_min";
  for (const std::string& op : limit.scope.operators) {
    if (elementwise_field != nullptr && !Registry::global()[op].traits.elementwise) {
      place.fail(elementwise_field, 0,
                 fmt::format("is for elementwise operators, and {} is none", op));
    }
  }
  return limit;
}

Restriction restriction_from(const pb::Support& clause, const Place& place) {
  if (clause.multiple_of() < 0) place.fail("multiple_of", 0, "can't be negative");
  return {scope_of(clause, place),
          clause.never(),
          clause.dense_only(),
          {clause.rank().begin(), clause.rank().end()},
          std::max<int64_t>(clause.multiple_of(), 1),
          reason_of(clause, place)};
}

KnownFailure known_failure_from(const pb::KnownFailure& clause, const Place& place) {
  if (clause.case_().empty()) place.fail("case", 0, "is missing");
  // A name starts with its operator, and a misspelt one would never match.
  const std::string op = clause.case_().substr(0, clause.case_().find('/'));
  if (op.find_first_of("*?") == std::string::npos) {
    place.at("case", 0, [&] { Registry::global()[op]; });
  }
  KnownFailure known{clause.case_(), reason_of(clause, place)};
  for (int i = 0; i < clause.kind_size(); ++i) {
    known.kinds.push_back(
        place.at("kind", i, [&] { return kFailureKindNames.parse(clause.kind(i)); }));
  }
  return known;
}

void add_clauses(const pb::Contract& message, const Place& place, Contract& contract) {
  for (int i = 0; i < message.device_size(); ++i) {
    contract.declare(device_rules_from(message.device(i), place.child("device", i)));
  }
  for (int i = 0; i < message.limit_size(); ++i) {
    contract.limits.push_back(limit_from(message.limit(i), place.child("limit", i)));
  }
  for (int i = 0; i < message.supports_size(); ++i) {
    contract.restrictions.push_back(
        restriction_from(message.supports(i), place.child("supports", i)));
  }
  for (int i = 0; i < message.known_failure_size(); ++i) {
    contract.known_failures.push_back(
        known_failure_from(message.known_failure(i), place.child("known_failure", i)));
  }
}

}  // namespace

Contract with_clauses(Contract contract, const std::string& text) {
  pb::Contract message;
  Place::Tree tree;
  add_clauses(message, parse_text({text}, "a drafted clause", message, tree), contract);
  return contract;
}

Contract read_contract(const pb::Contract& message, const Place& place, const std::string& name) {
  place.require_known_version(message.format_version());
  const std::optional<Contract> preset =
      Contract::preset(message.preset().empty() ? "default" : lowercase(trim(message.preset())));
  if (!preset) {
    place.fail("preset", 0, unknown_name("preset", message.preset(), Contract::preset_names()));
  }
  Contract contract = *preset;
  contract.name = message.name().empty() ? name : message.name();
  add_clauses(message, place, contract);
  const QuietProtobuf quiet;  // about a reason that is not UTF-8
  contract.digest = fmt::format("{:016x}", stable_hash(message.SerializeAsString()));
  return contract;
}

Contract load_contract(const std::string& preset_or_path) {
  if (const std::optional<Contract> preset = Contract::preset(lowercase(preset_or_path))) {
    return *preset;
  }
  const Path path = preset_or_path;
  if (!path.has_extension() && !path.has_parent_path() && !std::filesystem::exists(path)) {
    throw Error("{}", unknown_name("contract", preset_or_path, Contract::preset_names()));
  }
  pb::Contract message;
  Place::Tree tree;
  const std::string text = read_as_text_format(path, *pb::Contract::descriptor());
  return read_contract(message, parse_text({text}, path.string(), message, tree),
                       path.stem().string());
}

}  // namespace optest
