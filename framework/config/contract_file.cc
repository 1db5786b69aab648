#include "optest/config/contract_file.h"

#include <google/protobuf/stubs/logging.h>

#include <cmath>

#include "contract.pb.h"
#include "optest/base/names.h"
#include "optest/io/text/text_format.h"
#include "optest/op/registry.h"

namespace optest {
namespace {

constexpr Names<Accumulator, 3> kAccumulatorNames{"accumulator",
                                                  {"float32", "truncating", "float16"}};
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

void apply_device_rule(const pb::DeviceRule& rule, const Place& place, Contract& contract) {
  reason_of(rule, place);
  if (rule.has_flush_subnormals()) contract.flush_subnormals = rule.flush_subnormals();
  if (rule.has_flush_float16()) contract.flush_float16 = rule.flush_float16();
  if (rule.has_fast_math()) contract.fast_math = rule.fast_math();
  if (rule.has_tf32()) contract.tf32 = rule.tf32();
  if (rule.has_max_ignores_nan()) contract.max_ignores_nan = rule.max_ignores_nan();
  if (!rule.accumulator().empty()) {
    contract.accumulator =
        place.at("accumulator", 0, [&] { return kAccumulatorNames.parse(rule.accumulator()); });
  }
  if (!rule.random().empty()) {
    contract.random_by_distribution = place.at("random", 0, [&] {
      return kRandomNames.parse(rule.random());
    }) == RandomMatch::kDistribution;
  }
  if (!rule.ties().empty()) {
    contract.ties = place.at("ties", 0, [&] { return kTiesNames.parse(rule.ties()); });
  }
}

OperatorLimit limit_from(const pb::OperatorLimit& clause, const Place& place) {
  for (const auto& [field, value] :
       {std::pair("ulps", clause.ulps()), std::pair("absolute", clause.absolute())}) {
    if (!std::isfinite(value) || value < 0) place.fail(field, 0, "must be finite and not negative");
  }
  OperatorLimit limit{.scope = scope_of(clause, place), .reason = reason_of(clause, place)};
  if (clause.has_ulps()) limit.ulps = clause.ulps();
  if (clause.has_absolute()) limit.absolute = clause.absolute();
  if (clause.has_allow_bias()) limit.allow_bias = clause.allow_bias();
  if (clause.has_domain_min()) limit.domain_min = clause.domain_min();
  if (clause.has_domain_max()) limit.domain_max = clause.domain_max();
  if (!(limit.domain_min.value_or(-HUGE_VAL) <= limit.domain_max.value_or(HUGE_VAL))) {
    place.fail("domain_max", 0, "is below domain_min");
  }
  for (const std::string& op : limit.scope.operators) {
    if ((limit.domain_min || limit.domain_max) && Registry::global()[op].family != "elementwise") {
      place.fail(limit.domain_min ? "domain_min" : "domain_max", 0,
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

}  // namespace

Contract read_contract(const pb::Contract& message, const Place& place, const std::string& name) {
  place.require_known_version(message.format_version());
  const std::optional<Contract> preset =
      Contract::preset(message.preset().empty() ? "default" : lowercase(trim(message.preset())));
  if (!preset) {
    place.fail("preset", 0, unknown_name("preset", message.preset(), Contract::preset_names()));
  }
  Contract contract = *preset;
  contract.name = message.name().empty() ? name : message.name();
  for (int i = 0; i < message.device_size(); ++i) {
    apply_device_rule(message.device(i), place.child("device", i), contract);
  }
  for (int i = 0; i < message.limit_size(); ++i) {
    contract.limits.push_back(limit_from(message.limit(i), place.child("limit", i)));
  }
  for (int i = 0; i < message.supports_size(); ++i) {
    contract.restrictions.push_back(
        restriction_from(message.supports(i), place.child("supports", i)));
  }
  for (int i = 0; i < message.known_failure_size(); ++i) {
    const pb::KnownFailure& clause = message.known_failure(i);
    const Place at = place.child("known_failure", i);
    if (clause.case_().empty()) at.fail("case", 0, "is missing");
    // A name starts with its operator, and a misspelt one would never match.
    const std::string op = clause.case_().substr(0, clause.case_().find('/'));
    if (op.find_first_of("*?") == std::string::npos) {
      at.at("case", 0, [&] { Registry::global()[op]; });
    }
    contract.known_failures.push_back({clause.case_(), reason_of(clause, at)});
  }
  const google::protobuf::LogSilencer quiet;  // about a reason that is not UTF-8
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
