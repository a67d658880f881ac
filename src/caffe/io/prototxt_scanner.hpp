#pragma once

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <string_view>
#include <utility>

#include "caffe/io/parse_error.hpp"

namespace caffe::io {

/// A line and a column, from 0, as protobuf's errors count them.
using TextPlace = std::pair<int, int>;

/// The words, numbers, quoted strings and signs of a prototxt, as parts of its text. Needs no
/// schema, and tolerates mistakes.
class PrototxtScanner {
 public:
  explicit PrototxtScanner(std::string_view text);

  /// Empty at the end. Skips comments, and colons, which may be left out.
  std::string_view Next();
  std::string_view Peek() const { return next_.text; }

  /// Where the last token starts.
  TextPlace place() const { return last_.place; }
  /// The offset just after the last token.
  size_t position() const { return last_.offset + last_.text.size(); }

 private:
  struct Token {
    std::string_view text;
    size_t offset = 0;
    TextPlace place;
  };

  void ScanAhead();

  std::string_view text_;
  google::protobuf::io::ArrayInputStream input_;
  FirstParseError ignored_;
  google::protobuf::io::Tokenizer tokenizer_{&input_, &ignored_};
  Token last_;
  Token next_;
};

}  // namespace caffe::io
