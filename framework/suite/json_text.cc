#include "optest/suite/json_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>
#include <vector>

#include "optest/base/error.h"
#include "optest/base/text.h"

namespace optest {
namespace {

using Json = nlohmann::json;

// Text format repeats a field's name for each value of a list, and names are in snake case.
class Rewriter : public Json::json_sax_t {
 public:
  Rewriter(std::string_view json, std::istream& stream, const std::string& file)
      : json_(json), stream_(stream), file_(file) {}

  const std::string& text() const { return text_; }

  bool null() override { return true; }
  bool boolean(bool value) override { return emit(value ? ": true" : ": false"); }
  bool number_integer(int64_t value) override { return emit(fmt::format(": {}", value)); }
  bool number_unsigned(uint64_t value) override { return emit(fmt::format(": {}", value)); }
  bool number_float(double /*value*/, const std::string& digits) override {
    return emit(": " + digits);
  }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool string(std::string& value) override {
    if (value == "NaN" || value == "Infinity" || value == "-Infinity") return emit(": " + value);
    return emit(": " + Json(value).dump());
  }

  bool key(std::string& name) override {
    std::string& field = open_.back().field;
    field.clear();
    for (const char c : name) {
      const bool upper = c >= 'A' && c <= 'Z';
      if (upper && !field.empty()) field += '_';
      field += upper || std::isalnum(static_cast<unsigned char>(c)) != 0 ? lowercase({&c, 1}) : "_";
    }
    return true;
  }

  bool start_object(size_t /*size*/) override {
    if (!open_.empty()) emit(" {");
    open_.emplace_back();
    return true;
  }
  bool end_object() override {
    open_.pop_back();
    if (!open_.empty()) text_ += " }";
    return true;
  }
  bool start_array(size_t /*size*/) override {
    require_object();
    if (std::exchange(open_.back().in_list, true)) {
      fail(fmt::format("{}: a list can't hold lists; write a shape as \"33x257\"",
                       open_.back().field));
    }
    return true;
  }
  bool end_array() override {
    open_.back().in_list = false;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view what = error.what();
    fail(what.substr(std::min(what.find(": "), what.size() - 2) + 2));
  }

 private:
  struct Object {
    std::string field;
    bool in_list = false;
  };

  // Up to the last character that the parser has read, which may be one past a number.
  void catch_up() {
    const std::streamoff position = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    for (; read_ + 1 < position; ++read_) {
      if (json_[read_] != '\n') continue;
      text_ += '\n';
      ++line_;
    }
  }

  void require_object() {
    if (open_.empty()) fail("the file must be one JSON object, such as {\"case\": [...]}");
  }

  bool emit(const std::string& value) {
    require_object();
    catch_up();
    text_ += " " + open_.back().field + value;
    return true;
  }

  [[noreturn]] void fail(std::string_view problem) {
    catch_up();
    throw Error("{}:{}: {}", file_, line_, problem);
  }

  std::string_view json_;
  std::istream& stream_;
  const std::string& file_;
  std::vector<Object> open_;
  std::string text_;
  std::streamoff read_ = 0;
  int line_ = 1;
};

}  // namespace

std::string json_to_text_format(std::string_view json, const std::string& file) {
  std::istringstream stream{std::string(json)};
  Rewriter rewriter(json, stream, file);
  Json::sax_parse(stream, &rewriter, Json::input_format_t::json, true, true);
  return rewriter.text();
}

}  // namespace optest
