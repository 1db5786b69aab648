#include "optest/check/triage/investigation.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optest/suite/inputs.h"

namespace optest {
namespace {

// True if the case passes once it is edited. If it still fails, the edited case becomes the
// subject.
bool is_needed(Rerunner& rerunner, Investigation& found, const Edit& edit) {
  const Edited edited = edit(found.subject);
  const Rerunner::Status status = rerunner.ask(edited);
  if (edited && status == Rerunner::Status::kFails) {
    found.subject = with_stored_data(*edited, rerunner.seed());
  }
  return status == Rerunner::Status::kPasses;
}

// "a is transposed", for each tensor whose placement `unusual` describes.
std::string placements_text(const Case& test,
                            const std::function<std::string(const Placement&)>& unusual) {
  std::vector<std::string> parts;
  for (size_t i = 0; i <= test.inputs.size(); ++i) {
    const bool output = i == test.inputs.size();
    const std::string text = unusual(output ? test.output : test.inputs[i].placement);
    if (!text.empty()) {
      parts.push_back(
          fmt::format("{} is {}", output ? "the output" : test.op->input_name(i), text));
    }
  }
  return join(parts, " and ");
}

void examine_placement(Rerunner& rerunner, Investigation& found) {
  const Case& test = found.subject;
  const bool in_place = is_needed(rerunner, found, out_of_place);
  // One by one first, so that the evidence names only the inputs that matter.
  for (size_t i = 0; i < test.inputs.size() && i < 4; ++i) {
    is_needed(rerunner, found, [i](const Case& some) { return plainly_placed(some, i); });
  }
  if (is_needed(rerunner, found, made_dense)) {
    const std::string which = placements_text(test, [](const Placement& placement) {
      return std::string(placement.arrangement == Arrangement::kDense
                             ? ""
                             : kArrangementNames[placement.arrangement]);
    });
    add_cause(found,
              {Symptom::kStrided, "only when strided: an operand is taken to be contiguous",
               fmt::format("it fails where {}, and passes on a dense copy", which)},
              made_dense);
  }
  if (in_place) {
    add_cause(found, {Symptom::kInPlace, "only in place", "it passes with an output of its own"},
              out_of_place);
  }
  if (is_needed(rerunner, found, aligned)) {
    const std::string which = placements_text(test, [](const Placement& placement) {
      return placement.offset == 0
                 ? ""
                 : fmt::format("at element {} past an aligned address", placement.offset);
    });
    add_cause(found,
              {Symptom::kMisaligned, "only when misaligned",
               fmt::format("it fails where {}, and passes when aligned", which)},
              aligned);
  }
  if (is_needed(rerunner, found, without_broadcast)) {
    add_cause(found,
              {Symptom::kBroadcast, "only when an operand is broadcast",
               "it passes with the operands expanded to their full shapes"},
              [seed = rerunner.seed()](const Case& other) {
                return without_broadcast(with_stored_data(other, seed));
              });
  }
}

std::string data_text(const Case& test) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    const CaseInput& input = test.inputs[i];
    if (!input.pattern || !input.stored.present()) continue;
    std::vector<double> values = input.stored.load().to_doubles();
    std::erase_if(values, [](double x) { return std::isnan(x); });
    if (values.empty()) continue;
    const auto [least, greatest] = std::ranges::minmax(values);
    parts.push_back(
        least == greatest
            ? fmt::format("{} is {:.6g} throughout", test.op->input_name(i), least)
            : fmt::format("{} lies in [{:.6g}, {:.6g}]", test.op->input_name(i), least, greatest));
  }
  return join(parts, " and ");
}

void examine_values(Rerunner& rerunner, Investigation& found) {
  if (!is_needed(rerunner, found, with_usual_data)) return;
  for (const ValueClass& kind : value_classes()) {
    if (!is_needed(rerunner, found, [&](const Case& test) { return without_values(test, kind); })) {
      continue;
    }
    const auto cure = [seed = rerunner.seed(), kind](const Case& other) {
      return without_values(with_stored_data(other, seed), kind);
    };
    add_cause(found,
              {kind.symptom, fmt::format("only with {}", kind.name),
               "it passes with ordinary numbers in those places"},
              cure);
    return;
  }
  add_cause(
      found,
      {Symptom::kData, only_on_data(found.subject),
       fmt::format("it fails where {}, and passes on ordinary data", data_text(found.subject))},
      with_usual_data);
}

void examine_attributes(Rerunner& rerunner, Investigation& found, const Case& plain) {
  for (const auto& [name, value] : AttributeTexts(found.subject.attributes)) {
    if (name == "shape" || name == "dtype") continue;
    const auto edit = [name = name, plain](const Case& test) {
      return with_plain_attribute(test, name, plain);
    };
    if (!is_needed(rerunner, found, edit)) continue;
    const auto usual = plain.attributes.find(name);
    add_cause(found,
              {Symptom::kAttribute, fmt::format("only with some values of {}", name),
               fmt::format("it fails with {}={}, and passes with {}", name, value,
                           usual == plain.attributes.end() ? "the default" : usual->second)},
              edit);
  }
}

void examine_optional_inputs(Rerunner& rerunner, Investigation& found) {
  for (size_t i = 0; i < found.subject.inputs.size(); ++i) {
    const auto edit = [i](const Case& test) { return without_input(test, i); };
    if (!is_needed(rerunner, found, edit)) continue;
    add_cause(found,
              {Symptom::kAttribute,
               fmt::format("only with the input {}", found.subject.op->input_name(i)),
               "it passes with that left out"},
              edit);
  }
}

}  // namespace

std::string only_on_data(const Case& test) {
  return "only on some data" + (test.label.empty() ? "" : ": " + test.label);
}

void add_cause(Investigation& found, Finding finding, Edit cure) {
  finding.by_experiment = true;
  if (!found.cure || outranks(finding.symptom, found.cured.symptom)) {
    found.cure = std::move(cure);
    found.cured = finding;
  }
  add_findings(found.findings, {std::move(finding)});
}

Investigation investigate(Rerunner& rerunner, const Case& failed, const Findings& seen,
                          const Case& plain, const std::vector<const Case*>* earlier) {
  Investigation found{with_stored_data(failed, rerunner.seed())};
  Findings shown = seen;
  if (examine_state(rerunner, found, earlier)) {
    examine_placement(rerunner, found);
    examine_values(rerunner, found);
    examine_attributes(rerunner, found, plain);
    examine_optional_inputs(rerunner, found);
    examine_shape(rerunner, found);
    // The plainer case shows the pattern more clearly.
    const Rerunner::Run run =
        rerunner.run(found.subject, {.poison = rerunner.poison, .explain = true});
    if (rerunner.reproduces(run)) shown = run.result.findings;
  } else if (!found.before.empty()) {
    shown.clear();
  }
  if (rerunner.passed_over_a_failure()) {
    for (Finding& finding : found.findings) {
      if (finding.by_experiment) finding.evidence += ", other failures aside";
    }
  }
  add_findings(found.findings, shown);
  return found;
}

}  // namespace optest
