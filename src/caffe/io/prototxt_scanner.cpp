#include "caffe/io/prototxt_scanner.hpp"

namespace caffe::io {

PrototxtScanner::PrototxtScanner(std::string_view text)
    : text_(text), input_(text.data(), static_cast<int>(text.size())) {
  tokenizer_.set_comment_style(google::protobuf::io::Tokenizer::SH_COMMENT_STYLE);
  ScanAhead();
}

std::string_view PrototxtScanner::Next() {
  last_ = next_;
  ScanAhead();
  return last_.text;
}

// The tokenizer tells only lines and columns, so the offset is walked up to those.
void PrototxtScanner::ScanAhead() {
  constexpr int kTabWidth = 8;
  bool has_token = tokenizer_.Next();
  while (has_token && tokenizer_.current().text == ":") has_token = tokenizer_.Next();
  const auto& token = tokenizer_.current();
  auto& [line, column] = next_.place;
  while (next_.offset < text_.size() && next_.place < TextPlace(token.line, token.column)) {
    const char passed = text_[next_.offset++];
    column += passed == '\t' ? kTabWidth - column % kTabWidth : 1;
    if (passed == '\n') next_.place = {line + 1, 0};
  }
  next_.text = text_.substr(next_.offset, has_token ? token.text.size() : 0);
}

}  // namespace caffe::io
