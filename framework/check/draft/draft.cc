#include "optest/check/draft/draft.h"

#include <algorithm>
#include <map>

#include "contract.pb.h"
#include "optest/base/plural.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/check/draft/clause_search.h"
#include "optest/io/overwrite.h"
#include "optest/io/text/text_format.h"
#include "optest/judge/element_text.h"

namespace optest {
namespace {

constexpr std::string_view kHeading = "# Drafted by `run-op-test check --draft-contract`.";

bool names_a_file(const std::string& contract) { return !Contract::preset(lowercase(contract)); }

std::string opening(const std::optional<std::string>& held_to, const Contract& contract) {
  std::string text;
  if (held_to && names_a_file(*held_to)) {
    text = std::string(trim(read_as_text_format(*held_to, *pb::Contract::descriptor()))) + "\n\n";
  } else if (contract.name != "default" && Contract::preset(contract.name)) {
    text = fmt::format("preset: \"{}\"\n\n", contract.name);
  }
  return text + std::string(kHeading) + " Read each clause before you keep it.\n";
}

std::string evidence_of(const Result& result) {
  const std::optional<Verdict>& verdict = result.verdict;
  if (!verdict || verdict->counts.wrong == 0 || !verdict->worst) return first_line(result.message);
  return first_line(worst_text(*verdict->worst));
}

std::string clause_text(DraftedClause drafted) {
  constexpr size_t kMostShown = 3;
  std::ranges::stable_sort(drafted.mended, std::greater<>(), &Result::times_over_limit);
  std::string text = fmt::format("\n# Mends {}:\n", counted(drafted.mended.size(), "case"));
  for (size_t i = 0; i < std::min(kMostShown, drafted.mended.size()); ++i) {
    const Result& result = drafted.mended[i];
    text += fmt::format("#   {}\n#     {}\n", first_line(result.name), evidence_of(result));
  }
  return text + drafted.text + "\n";
}

std::string known_failure_text(const Case& test, const Result& result) {
  const bool accepted = result.failure == Result::Failure::kNotRefused;
  const char* kind = result.severity == Severity::kImprecise ? "imprecise" : "convention";
  // A contract file can name only operators that are registered.
  const std::string glob = test.recipe ? "*" + test.name.substr(test.name.find('/')) : test.name;
  return fmt::format(
      "known_failure {{ case: {} kind: \"{}\" reason: {} }}\n", double_quote(glob),
      accepted ? "not_refused" : kind,
      double_quote(accepted ? "it accepts an illegal call" : shortened(evidence_of(result), 120)));
}

// The cases of one operator and type.
struct Group {
  const Case* plainest = nullptr;
  std::vector<const Case*> lesser;
  std::vector<const Case*> wrong;
};

}  // namespace

void require_draftable(const Path& path, const std::optional<std::string>& held_to) {
  require_writable(path);
  std::error_code ignored;
  if (held_to && names_a_file(*held_to) && std::filesystem::equivalent(path, *held_to, ignored)) {
    return;
  }
  require_absent_or("a drafted contract", path,
                    [](std::string_view bytes) { return bytes.find(kHeading) != bytes.npos; });
}

std::string draft_contract(const Path& path, const std::optional<std::string>& held_to,
                           const Suite& suite, const std::vector<Result>& results, Backend& backend,
                           const RunOptions& options) {
  std::map<std::pair<std::string, std::string>, Group> groups;
  std::vector<std::string> known_failures;
  size_t wrong = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    const Result& result = results[i];
    const Case& test = suite.cases[i];
    Group& group = groups[{result.op, result.dtype}];
    if (group.plainest == nullptr && result.verdict) group.plainest = &test;
    if (!result.failed()) continue;
    const bool is_wrong = result.severity == Severity::kWrong;
    wrong += is_wrong ? 1 : 0;
    if (result.failure == Result::Failure::kWrongOutput) {
      (is_wrong ? group.wrong : group.lesser).push_back(&test);
    } else if (!is_wrong) {
      known_failures.push_back(known_failure_text(test, result));
    }
  }

  std::string text = opening(held_to, options.contract);
  size_t clauses = 0;
  for (const auto& [key, group] : groups) {
    if (group.lesser.empty()) continue;
    const DraftedClauses drafted =
        search_clauses({group.plainest, group.lesser, group.wrong}, backend, options);
    for (const DraftedClause& clause : drafted.clauses) text += clause_text(clause);
    clauses += drafted.clauses.size();
    for (const auto& [test, result] : drafted.left) {
      known_failures.push_back(known_failure_text(*test, result));
    }
  }
  if (!known_failures.empty()) {
    text += "\n# No clause admits these without admitting too much.\n" + join(known_failures, "");
  }
  write_file(path, text);
  return fmt::format("drafted {}: {} clause{}, and {} listed by name; {} `wrong` will still fail",
                     path.string(), clauses, clauses == 1 ? "" : "s",
                     counted(known_failures.size(), "case"), wrong);
}

}  // namespace optest
