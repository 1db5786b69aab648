#include "optest/io/text/json_text.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>
#include <utility>
#include <vector>

#include "optest/base/error.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/io/text/text_format.h"
#include "optest/io/text/tokens.h"

namespace optest {
namespace {

using Json = nlohmann::json;
using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

// Python writes NaN and Infinity bare, and people leave a comma after the last item.
std::string to_strict_json(std::string_view json) {
  std::string strict;
  size_t copied = 0;
  TokenReader tokens(json, Syntax::kJson);
  while (!tokens.peek().empty()) {
    std::string_view token = tokens.next();
    const size_t offset = tokens.offset_of(token);
    if (json.substr(offset).starts_with("-Infinity") && tokens.peek() == "Infinity") {
      token = json.substr(offset, 1 + tokens.next().size());
    }
    const bool bare = token == "NaN" || token == "Infinity" || token == "-Infinity";
    const bool last_comma = token == "," && (tokens.peek() == "]" || tokens.peek() == "}");
    if (!bare && !last_comma) continue;
    strict += json.substr(copied, offset - copied);
    if (bare) strict += double_quote(token);
    copied = offset + token.size();
  }
  return strict.append(json.substr(copied));
}

// The name is cut short, as the rewritten text repeats it for each value of a list.
std::string snake_case(std::string_view name) {
  std::string snake;
  for (const char c : name.substr(0, 100)) {
    if (c >= 'A' && c <= 'Z' && !snake.empty()) snake += '_';
    snake += is_name_character(c) ? c : '_';
  }
  return lowercase(snake);
}

// Text format repeats a field's name for each value of a list.
class Rewriter : public Json::json_sax_t {
 public:
  Rewriter(std::string_view json, std::istream& stream, const std::string& file,
           const Descriptor& schema)
      : json_(json), stream_(stream), file_(file), schema_(schema) {}

  std::string take_text() { return std::move(text_); }

  // As a field's value, it leaves the field out. In a list, that would shift the others.
  bool null() override {
    if (current().in_list) fail(current().name + ": a list can't hold null");
    return true;
  }
  bool boolean(bool value) override { return emit(value ? ": true" : ": false"); }
  bool number_integer(int64_t value) override { return emit(fmt::format(": {}", value)); }
  bool number_unsigned(uint64_t value) override { return emit(fmt::format(": {}", value)); }
  bool number_float(double value, const std::string& digits) override {
    const bool whole = value == std::trunc(value) && std::abs(value) <= 0x1p53;
    return emit(whole ? fmt::format(": {:.0f}", value) : ": " + digits);
  }
  bool binary(Json::binary_t& /*value*/) override { return false; }

  // Protobuf's JSON allows any number in quotes, and itself writes 64-bit integers so.
  bool string(std::string& value) override {
    const FieldDescriptor* field = current().field;
    const bool numeric = field != nullptr && field->cpp_type() != FieldDescriptor::CPPTYPE_STRING;
    const bool one_word = !value.empty() && std::ranges::all_of(value, [](char c) {
      return is_name_character(c) || c == '.' || c == '+' || c == '-';
    });
    // Text format would read a leading zero as octal.
    const size_t zero = value.starts_with('-') ? 1 : 0;
    const bool octal = one_word && value[zero] == '0' && is_name_character(value[zero + 1]);
    return emit(": " + (numeric && one_word && !octal ? value : double_quote(value)));
  }

  bool key(std::string& name) override {
    Object& object = current();
    object.field = object.type != nullptr ? find_field_loosely(*object.type, name) : nullptr;
    object.name = object.field != nullptr ? std::string(object.field->name()) : snake_case(name);
    return true;
  }

  bool start_object(size_t /*size*/) override {
    if (open_.empty()) {
      open_.push_back({&schema_});
      return true;
    }
    if (std::ssize(open_) > kMaxNesting) {
      fail(fmt::format("nests deeper than the limit of {}", kMaxNesting));
    }
    emit(" {");
    const FieldDescriptor* field = current().field;
    open_.push_back({field != nullptr ? field->message_type() : nullptr});
    return true;
  }
  bool end_object() override {
    open_.pop_back();
    if (!open_.empty()) text_ += " }";
    return true;
  }
  bool start_array(size_t /*size*/) override {
    if (std::exchange(current().in_list, true)) {
      fail(current().name + ": a list can't hold lists; write a shape as \"33x257\"");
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
    const Descriptor* type = nullptr;  // null inside a field that the schema lacks
    const FieldDescriptor* field = nullptr;
    std::string name;  // of the field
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

  Object& current() {
    if (open_.empty()) fail("the file must be one JSON object, such as {\"case\": [...]}");
    return open_.back();
  }

  bool emit(const std::string& value) {
    catch_up();
    text_ += " " + current().name + value;
    if (std::ssize(text_) > kMaxTextFileBytes) {
      fail(fmt::format("as protobuf text, it is beyond the limit of {} bytes", kMaxTextFileBytes));
    }
    return true;
  }

  [[noreturn]] void fail(std::string_view problem) {
    catch_up();
    throw Error("{}:{}: {}", file_, line_, problem);
  }

  std::string_view json_;
  std::istream& stream_;
  const std::string& file_;
  const Descriptor& schema_;
  std::vector<Object> open_;
  std::string text_;
  std::streamoff read_ = 0;
  int line_ = 1;
};

}  // namespace

std::string json_to_text_format(std::string_view json, const std::string& file,
                                const Descriptor& schema) {
  const std::string strict = to_strict_json(json);
  std::istringstream stream(strict);
  Rewriter rewriter(strict, stream, file, schema);
  Json::sax_parse(stream, &rewriter, Json::input_format_t::json, true, true);
  return rewriter.take_text();
}

}  // namespace optest
