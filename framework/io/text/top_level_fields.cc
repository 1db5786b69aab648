#include "optest/io/text/top_level_fields.h"

#include <algorithm>
#include <utility>

#include "optest/base/text.h"
#include "optest/io/text/json_text.h"
#include "optest/io/text/text_format.h"
#include "optest/io/text/tokens.h"

namespace optest {
namespace {

// Once parsed, even an empty message `{}` takes about 200 bytes, so their number is limited.
constexpr int64_t kMaxMessages = 4'000'000;
// No schema of ours has this many top-level fields, so further ones are not recorded.
constexpr size_t kMostFields = 100;

}  // namespace

TopLevelFields::TopLevelFields(Path path, std::string_view text)
    : path_(std::move(path)),
      text_(text),
      json_(TokenReader(text, Syntax::kJson).peek() == "{" ||
            lowercase(path_.extension().string()) == ".json") {
  const int64_t top = json_ ? 1 : 0;
  int64_t depth = 0;
  std::string_view previous;
  TokenReader tokens(text, json_ ? Syntax::kJson : Syntax::kTextFormat);
  while (!tokens.peek().empty()) {
    const std::string_view token = tokens.next();
    const bool opens = token == "{" || token == "<" || token == "[";
    if (depth == top && (opens || token == ":") && fields_.size() < kMostFields) {
      if (const std::string name = loose_name(previous); !name.empty()) {
        fields_[name] = {tokens.offset_of(token), tokens.peek()};
      }
    }
    if (opens) ++depth;
    if (opens && token != "[") ++messages_;
    if (token == "}" || token == ">" || token == "]") depth = std::max<int64_t>(depth - 1, 0);
    previous = token;
  }
}

bool TopLevelFields::has_only_fields_of(const google::protobuf::Descriptor& type) const {
  const bool telling = fields_.size() > fields_.count("formatversion") + fields_.count("name");
  return telling && std::ranges::all_of(fields_, [&](const auto& field) {
           return find_field_loosely(type, field.first) != nullptr;
         });
}

// Before anything is parsed, as a later version may have fields and forms that we lack.
void TopLevelFields::require_readable_version(const google::protobuf::Descriptor& schema) const {
  const auto field = fields_.find("formatversion");
  if (field == fields_.end()) return;
  std::string_view digits = field->second.value;
  if (digits.starts_with('"')) digits.remove_prefix(1);
  digits = digits.substr(0, std::min<size_t>(digits.find_first_not_of("0123456789"), 9));
  if (digits.empty()) return;
  const int line =
      1 + static_cast<int>(std::ranges::count(text_.substr(0, field->second.offset), '\n'));
  Place(path_.string(), line, line, nullptr, &schema)
      .require_known_version(static_cast<uint32_t>(parse_uint(digits)));
}

std::string TopLevelFields::as_text_format(const google::protobuf::Descriptor& schema) const {
  if (trim(text_).empty()) throw Error("{}: is empty", path_.string());
  if (messages_ > kMaxMessages) {
    throw Error("{}: has {} blocks in braces; the limit is {}", path_.string(), messages_,
                kMaxMessages);
  }
  require_readable_version(schema);
  return json_ ? json_to_text_format(text_, path_.string(), schema) : std::string(text_);
}

}  // namespace optest
