#include "optest/gtest/bridge.h"

#include <algorithm>
#include <functional>

#include "optest/report/result_text.h"
#include "optest/suite/loader.h"

namespace optest {
namespace {

class FunctionTest : public ::testing::Test {
 public:
  explicit FunctionTest(std::function<void()> body) : body_(std::move(body)) {}

 private:
  void TestBody() override { body_(); }

  std::function<void()> body_;
};

void add_test(const std::string& suite, std::string name, const Path& file, int line,
              const std::function<void()>& body) {
  std::ranges::replace_if(
      name, [](char c) { return std::string_view(":-*? ").find(c) != std::string_view::npos; },
      '_');
  ::testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, file.c_str(), line,
                          [body]() -> FunctionTest* { return new FunctionTest(body); });
}

void report(const Case& test, const pb::CaseResult& result) {
  if (result.status() == pb::SKIPPED) GTEST_SKIP() << result.message();
  if (result.status() != pb::PASSED) {
    ADD_FAILURE_AT(test.file.c_str(), test.line) << result_text(result);
  }
  ::testing::Test::RecordProperty("limit_used",
                                  fmt::format("{:.3g}", result.accuracy().metrics().limit_used()));
}

}  // namespace

void register_gtest_cases(const std::vector<Path>& paths, const std::shared_ptr<Backend>& backend,
                          const RunOptions& options) {
  Suite suite = load_suite(paths);
  if (paths.empty()) suite.errors.emplace_back("no case file was given");
  for (size_t i = 0; i < suite.errors.size(); ++i) {
    add_test("case_files", fmt::format("error_{}", i + 1), __FILE__, __LINE__,
             [error = suite.errors[i]] { FAIL() << error; });
  }
  for (const Case& test : suite.cases) {
    const size_t slash = test.name.find('/');
    add_test(test.name.substr(0, slash), test.name.substr(slash + 1), test.file, test.line,
             [=] { report(test, run_case(test, *backend, options)); });
  }
}

bool IsCorrectOutputOf::MatchAndExplain(const Tensor& output, std::ostream* explanation) const {
  const std::string problem = output.spec() == call_.output()
                                  ? judge(call_, output, contract_).explanation()
                                  : "but the operator gives " + call_.output().text();
  if (explanation != nullptr) *explanation << problem;
  return problem.empty();
}

void IsCorrectOutputOf::DescribeTo(std::ostream* out) const {
  *out << "is a correct output of " << call_.signature.op->name;
}

void IsCorrectOutputOf::DescribeNegationTo(std::ostream* out) const {
  *out << "is a wrong output of " << call_.signature.op->name;
}

}  // namespace optest
