#include "optest/suite/text_format.h"

#include <google/protobuf/io/tokenizer.h>

#include <algorithm>

#include "optest/base/text.h"
#include "optest/suite/json_text.h"

namespace optest {
namespace {

namespace protobuf = google::protobuf;

class FirstError : public protobuf::io::ErrorCollector {
 public:
  void AddError(int at_line, int at_column, const std::string& text) override {
    if (!message.empty()) return;
    line = std::max(at_line, 0);
    column = std::max(at_column, 0);
    message = text;
  }

  int line = 0;
  int column = 0;
  std::string message;
};

bool is_name_character(char c) {
  return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0;
}

size_t offset_of(std::string_view text, int line, int column) {
  size_t start = 0;
  for (int i = 0; i < line; ++i) start = std::min(text.find('\n', start), text.size() - 1) + 1;
  return std::min(start + column, text.size());
}

// The parser does not say which field it was reading; that is the last name before a colon.
std::string last_field(std::string_view before) {
  const size_t colon = before.rfind(':');
  if (colon == std::string_view::npos) return "";
  const std::string_view head = trim(before.substr(0, colon));
  size_t start = head.size();
  while (start > 0 && is_name_character(head[start - 1])) --start;
  return std::string(head.substr(start));
}

std::string explain(const FirstError& error, const TextPiece& piece, const std::string& file) {
  size_t offset = offset_of(piece.text, error.line, error.column);
  std::string problem;
  const std::vector<std::string> quoted = split(error.message, '"');
  const protobuf::Descriptor* type =
      quoted.size() >= 4 && quoted[2] == "has no field named"
          ? protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(quoted[1])
          : nullptr;
  if (type != nullptr) {
    std::vector<std::string> known;
    known.reserve(type->field_count());
    for (int i = 0; i < type->field_count(); ++i) known.push_back(type->field(i)->name());
    problem = unknown_name("field", quoted[3], known);
    offset = std::min(offset, piece.text.rfind(quoted[3], offset));
  } else {
    const std::string field = last_field(piece.text.substr(0, offset));
    problem = (field.empty() ? "" : field + ": ") + error.message;
    if (error.message.starts_with("Expected string")) problem += "; put the value in quotes";
  }
  const auto line = piece.first_line + std::ranges::count(piece.text.substr(0, offset), '\n');
  return fmt::format("{}:{}: {}", file, line, problem);
}

}  // namespace

int Place::line_of(const std::string& field, int index) const {
  const protobuf::FieldDescriptor* descriptor = type_->FindFieldByName(field);
  if (tree_ == nullptr || descriptor == nullptr) return line_;
  if (!descriptor->is_repeated()) index = -1;
  // A list in brackets has one location for all its values.
  for (; index >= (descriptor->is_repeated() ? 0 : -1); --index) {
    const int line = tree_->GetLocation(descriptor, index).line;
    if (line >= 0) return first_line_ + line;
  }
  return line_;
}

Place Place::child(const std::string& field, int index) const {
  const protobuf::FieldDescriptor* descriptor = type_->FindFieldByName(field);
  const Tree* tree = tree_ == nullptr ? nullptr
                                      : tree_->GetTreeForNested(
                                            descriptor, descriptor->is_repeated() ? index : -1);
  return {file_, first_line_, line_of(field, index), tree, descriptor->message_type()};
}

void Place::fail(const std::string& field, int index, std::string_view problem) const {
  throw Error("{}:{}: {}: {}", file_, line_of(field, index), field, problem);
}

void Place::require_known_version(uint32_t version) const {
  if (version <= kInputFormatVersion) return;
  fail("format_version", 0,
       fmt::format("version {} is from a later release; this one reads up to {}", version,
                   kInputFormatVersion));
}

Place parse_text(const TextPiece& piece, const std::string& file, protobuf::Message& message,
                 Place::Tree& tree, bool allow_unknown_fields) {
  constexpr int kMaxNesting = 32;
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(&tree);
  parser.AllowUnknownField(allow_unknown_fields);
  parser.SetRecursionLimit(kMaxNesting);
  if (!parser.ParseFromString(std::string(piece.text), &message)) {
    throw Error("{}", explain(error, piece, file));
  }
  return {file, piece.first_line, piece.first_line, &tree, message.GetDescriptor()};
}

std::vector<TextPiece> split_blocks(std::string_view text) {
  std::vector<TextPiece> pieces;
  size_t start = 0;
  int first_line = 1;
  const auto cut = [&](size_t end) {
    pieces.push_back({text.substr(start, end - start), first_line});
    first_line += static_cast<int>(std::ranges::count(pieces.back().text, '\n'));
    start = end;
  };
  int depth = 0;
  char closer = '\0';  // of the string or comment that we are in
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (closer != '\0') {
      if (c == '\\' && closer != '\n') ++i;
      if (c == closer || c == '\n') closer = '\0';
    } else if (c == '"' || c == '\'' || c == '#') {
      closer = c == '#' ? '\n' : c;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if ((c == '}' || c == ']') && --depth <= 0) {
      depth = 0;
      if (text.substr(i + 1).find_first_of(",;") == 0) ++i;
      cut(i + 1);
    } else if (depth > 0 && text.substr(i).starts_with("\ncase {")) {
      depth = 0;  // The block before lacks a bracket, and should not swallow this one.
      cut(i);
    }
  }
  cut(text.size());
  return pieces;
}

std::string read_as_text_format(const Path& path) {
  const std::string text = read_text(path);
  const bool json = trim(text).starts_with('{') || lowercase(path.extension().string()) == ".json";
  return json ? json_to_text_format(text, path.string()) : text;
}

}  // namespace optest
