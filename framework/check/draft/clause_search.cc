#include "optest/check/draft/clause_search.h"

#include <algorithm>
#include <array>
#include <set>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/check/draft/fit_limit.h"
#include "optest/config/contract_file.h"

namespace optest {
namespace {

using Clauses = std::vector<std::string>;

// A rule that is either in force or not.
struct Switch {
  const char* block;
  const char* field;
  const char* reason;
};

// Of two that admit the same, the narrower comes first.
constexpr std::array<Switch, 13> kConventions = {{
    {"device", "flush_subnormals: true", "subnormals are flushed to zero"},
    {"device", "flush_float16: true", "float16 subnormals are flushed to zero"},
    {"device", "max_ignores_nan: true", "max and min pass over NaN"},
    {"device", R"(ties: "last")", "the last of equal extremes wins"},
    {"device", R"(ties: "any")", "any of equal extremes may win"},
    {"device", R"(sort_ties: "any")", "equal values come in any order"},
    {"device", R"(random: "distribution")", "the generator has a stream of its own"},
    {"limit", "any_zero_sign: true", "a zero may have either sign"},
    {"limit", R"(excuse_input: "nan")", "results of NaN differ"},
    {"limit", R"(excuse_input: "subnormal")", "results of subnormals differ"},
    {"limit", R"(excuse_input: "-inf")", "results that -inf leaves undefined differ"},
    {"limit", R"(excuse_input: "inf")", "results that infinity leaves undefined differ"},
    {"limit", R"(excuse_input: "zero")", "-0 is taken for +0"},
}};
constexpr Switch kBias = {"limit", "allow_bias: true", "the errors lean one way"};
constexpr Switch kTf32 = {"device", "tf32: true", "products are as precise as TF32's"};

class ClauseSearch {
 public:
  ClauseSearch(const DraftCases& cases, Backend& backend, const RunOptions& options)
      : options_(options), plainest_(KeptRun::of(*cases.plainest, backend, options)) {
    for (const Case* test : cases.lesser) {
      std::optional<KeptRun> run = KeptRun::of(*test, backend, options);
      if (run && run->result().failed()) lesser_.push_back(std::move(*run));
    }
    for (const Case* test : cases.wrong) {
      std::optional<KeptRun> run = KeptRun::of(*test, backend, options);
      if (run && run->result().severity == Severity::kWrong) wrong_.push_back(std::move(*run));
    }
    for (const KeptRun& run : lesser_) left_.push_back({&run, run.result()});
  }

  DraftedClauses run() {
    if (lesser_.empty()) return {};
    declare_conventions();
    declare_precision();
    try_clause(clause(kBias));
    // A case has the severity of its worst element, so some conventions show only now.
    declare_conventions();
    DraftedClauses drafted{.clauses = needed_clauses()};
    for (const Failing& failing : left_) {
      drafted.left.emplace_back(&failing.run->test(), failing.result);
    }
    return drafted;
  }

 private:
  struct Failing {
    const KeptRun* run;
    Result result;
  };

  std::string clause(std::string_view block, std::string_view fields,
                     std::string_view reason) const {
    const KeptRun& any = lesser_.front();
    // A contract file can name only operators that are registered.
    const std::string op =
        any.test().recipe ? "" : "op: " + double_quote(any.test().op->name) + " ";
    return fmt::format("{} {{ {}dtype: \"{}\" {} reason: {} }}", block, op,
                       name_of(any.call().signature.data_type()), fields, double_quote(reason));
  }
  std::string clause(const Switch& rule) const {
    return clause(rule.block, rule.field, rule.reason);
  }

  Contract contract_with(const Clauses& clauses) const {
    return with_clauses(options_.contract, join(clauses, "\n"));
  }
  Contract contract_and(const std::string& one_more) const {
    Clauses clauses = clauses_;
    clauses.push_back(one_more);
    return contract_with(clauses);
  }

  std::vector<Failing> failing_under(const Contract& contract) const {
    std::vector<Failing> failing;
    for (const Failing& each : left_) {
      Result result = each.run->under(contract);
      if (result.failed()) failing.push_back({each.run, std::move(result)});
    }
    return failing;
  }

  // The failing cases, and then their wrong elements.
  static std::pair<size_t, int64_t> distance(const std::vector<Failing>& failing) {
    int64_t elements = 0;
    for (const auto& [run, result] : failing) {
      if (result.outputs.empty() && result.verdict) elements += result.verdict->counts.wrong;
      for (const OutputResult& output : result.outputs) elements += output.verdict.counts.wrong;
    }
    return {failing.size(), elements};
  }

  bool keeps_the_wrong(const Contract& contract) const {
    return std::ranges::all_of(wrong_, [&](const KeptRun& run) {
      const Result result = run.under(contract);
      return result.failed() && result.severity == Severity::kWrong;
    });
  }

  // A rule for ties, say, may mend one case and break another, which had passed.
  bool keeps_the_plainest(const Contract& contract) const {
    return !plainest_ || plainest_->result().failed() || !plainest_->under(contract).failed();
  }

  // Declares it, if it brings the cases closer to passing and admits nothing that is wrong.
  bool try_clause(const std::string& text) {
    if (left_.empty() || std::ranges::count(clauses_, text) > 0) return false;
    const Contract contract = contract_and(text);
    std::vector<Failing> failing = failing_under(contract);
    if (distance(failing) >= distance(left_)) return false;
    if (!keeps_the_wrong(contract) || !keeps_the_plainest(contract)) return false;
    clauses_.push_back(text);
    left_ = std::move(failing);
    return true;
  }

  bool has_left(Severity severity) const {
    return std::ranges::any_of(
        left_, [&](const Failing& failing) { return failing.result.severity == severity; });
  }

  // Only the cases that are a matter of convention have a say, as an excuse also hides imprecision.
  void declare_conventions() {
    for (const Switch& rule : kConventions) {
      if (!has_left(Severity::kConvention)) return;
      const Contract contract = contract_and(clause(rule));
      const bool helps = std::ranges::any_of(left_, [&](const Failing& failing) {
        if (failing.result.severity != Severity::kConvention) return false;
        const Result result = failing.run->under(contract);
        return !result.failed() || distance({{failing.run, result}}) < distance({failing});
      });
      if (helps) try_clause(clause(rule));
    }
  }

  // The device rules whose kind of error the diagnosis has seen.
  std::set<std::string> suggested_rules() const {
    std::set<std::string> rules;
    for (const KeptRun& run : lesser_) {
      if (run.result().severity != Severity::kImprecise) continue;
      if (run.test().recipe) rules.insert(clause(kTf32));
      for (const Finding& finding : run.result().findings) {
        const size_t reason = finding.remedy.rfind(" reason:");
        if (reason == std::string::npos) continue;
        rules.insert(fmt::format("{} reason: {} }}", finding.remedy.substr(0, reason),
                                 double_quote(finding.summary)));
      }
    }
    return rules;
  }

  // For one output, the best first.
  Clauses fitted_limits(size_t output) const {
    std::vector<const KeptRun*> runs;
    runs.reserve(left_.size());
    for (const Failing& failing : left_) runs.push_back(failing.run);
    const Operator& op = *lesser_.front().call().signature.op;
    const std::string name =
        op.output_count() > 1 ? "output: " + double_quote(op.output_name(output)) + " " : "";
    Clauses clauses;
    if (!plainest_) return clauses;
    for (const FittedLimit& limit : fit_limits(runs, output, *plainest_, contract_with(clauses_))) {
      clauses.push_back(clause("limit", name + limit.fields, "fitted to the measured errors"));
    }
    return clauses;
  }

  void declare_precision() {
    if (!has_left(Severity::kImprecise)) return;
    // A device rule is often far wider than the errors need, so it must mend more than a limit
    // does.
    const Clauses limits = fitted_limits(0);
    size_t fewest = limits.empty() ? left_.size() : failing_under(contract_and(limits[0])).size();
    std::string best;
    for (const std::string& rule : suggested_rules()) {
      const size_t count = failing_under(contract_and(rule)).size();
      if (count >= fewest) continue;
      fewest = count;
      best = rule;
    }
    if (!best.empty()) try_clause(best);

    constexpr size_t kMostTried = 6;
    for (size_t i = 0; i < lesser_.front().call().signature.output_count(); ++i) {
      const Clauses fitted = i == 0 && best.empty() ? limits : fitted_limits(i);
      for (size_t k = 0; k < std::min(kMostTried, fitted.size()) && !try_clause(fitted[k]); ++k) {
      }
    }
  }

  // The cases that pass with all the clauses, as they fail with only these.
  std::vector<Result> failing_again(const Clauses& clauses) const {
    const Contract contract = contract_with(clauses);
    std::vector<Result> results;
    for (const KeptRun& run : lesser_) {
      if (std::ranges::count(left_, &run, &Failing::run) > 0) continue;
      if (Result result = run.under(contract); result.failed()) {
        results.push_back(std::move(result));
      }
    }
    return results;
  }

  // Drops those that no case needs, the later and wider ones first.
  std::vector<DraftedClause> needed_clauses() {
    std::vector<DraftedClause> needed;
    for (size_t i = clauses_.size(); i-- > 0;) {
      Clauses others = clauses_;
      others.erase(others.begin() + static_cast<ptrdiff_t>(i));
      std::vector<Result> mended = failing_again(others);
      if (mended.empty()) {
        clauses_ = others;
      } else {
        needed.insert(needed.begin(), {clauses_[i], std::move(mended)});
      }
    }
    left_ = failing_under(contract_with(clauses_));
    return needed;
  }

  const RunOptions& options_;
  std::optional<KeptRun> plainest_;
  std::vector<KeptRun> lesser_;
  std::vector<KeptRun> wrong_;
  Clauses clauses_;
  std::vector<Failing> left_;  // of `lesser_`, those that still fail under `clauses_`
};

}  // namespace

DraftedClauses search_clauses(const DraftCases& cases, Backend& backend,
                              const RunOptions& options) {
  return ClauseSearch(cases, backend, options).run();
}

}  // namespace optest
