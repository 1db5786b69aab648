#include "optest/io/text/tokens.h"

#include <algorithm>
#include <utility>

#include "optest/base/quoting.h"
#include "optest/base/text.h"

namespace optest {

using google::protobuf::io::Tokenizer;

size_t OffsetFinder::find(int line, int column) {
  for (; line_ < line; ++line_) {
    offset_ = std::min(text_.find('\n', offset_), text_.size() - 1) + 1;
    column_ = 0;
  }
  // Protobuf counts a tab as the way to the next multiple of eight.
  for (; column_ < column && offset_ < text_.size(); ++offset_) {
    column_ += text_[offset_] == '\t' ? 8 - column_ % 8 : 1;
  }
  return std::min(offset_, text_.size());
}

TokenReader::TokenReader(std::string_view text, Syntax syntax)
    : text_(text),
      offsets_(text),
      stream_(text.data(), static_cast<int>(text.size())),
      tokenizer_(&stream_, &errors_) {
  tokenizer_.set_comment_style(syntax == Syntax::kJson ? Tokenizer::CPP_COMMENT_STYLE
                                                       : Tokenizer::SH_COMMENT_STYLE);
  tokenizer_.set_allow_f_after_float(true);
  next();
}

std::string_view TokenReader::next() {
  const bool found = tokenizer_.Next();
  const Tokenizer::Token& token = tokenizer_.current();
  const size_t offset = found ? offsets_.find(token.line, token.column) : text_.size();
  return std::exchange(upcoming_, text_.substr(offset, token.text.size()));
}

std::string loose_name(std::string_view name) {
  std::string loose = lowercase(name);
  std::erase_if(loose, [](char c) { return c == '_' || !is_name_character(c); });
  return loose;
}

}  // namespace optest
