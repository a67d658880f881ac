#pragma once

#include <algorithm>
#include <cctype>
#include <string_view>

namespace caffe::io {

/// Cuts prototxt into words, quoted strings and single signs. Unlike protobuf's tokenizer, it tells
/// where in the text they lie.
class PrototxtScanner {
 public:
  explicit PrototxtScanner(std::string_view text) : text_(text) {}

  /// Empty at the end. Skips comments, and colons, which may be left out.
  std::string_view Next() {
    SkipWhile(IsBlank);
    while (Take('#')) {
      SkipWhile([](unsigned char c) { return c != '\n'; });
      SkipWhile(IsBlank);
    }
    const size_t start = position_;
    if (Take('"') || Take('\'')) {
      SkipStringUpTo(text_[start]);
    } else {
      SkipWhile([](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
      if (position_ == start) Advance();
    }
    return text_.substr(start, position_ - start);
  }

  std::string_view Peek() const { return PrototxtScanner(*this).Next(); }
  /// Just after the last token.
  size_t position() const { return position_; }

 private:
  static bool IsBlank(unsigned char c) { return std::isspace(c) != 0 || c == ':'; }

  void Advance() { position_ = std::min(position_ + 1, text_.size()); }

  bool Take(char c) {
    const bool is_next = position_ < text_.size() && text_[position_] == c;
    if (is_next) Advance();
    return is_next;
  }

  void SkipWhile(bool (*holds)(unsigned char)) {
    while (position_ < text_.size() && holds(static_cast<unsigned char>(text_[position_]))) {
      Advance();
    }
  }

  void SkipStringUpTo(char quote) {
    while (position_ < text_.size() && !Take(quote)) {
      Take('\\');
      Advance();
    }
  }

  std::string_view text_;
  size_t position_ = 0;
};

}  // namespace caffe::io
