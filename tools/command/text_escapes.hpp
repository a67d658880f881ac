// Names and labels are any bytes, and are written into formats that take only some.
#pragma once

#include <string>
#include <string_view>

namespace caffe::tools {

/// With `mark` and two hexadecimal digits for each byte that is not part of a UTF-8 character.
std::string AsUtf8(std::string_view text, std::string_view mark = "\\x");

/// For one field of one line: AsUtf8, with \t, \n, \r or \xNN for each control character.
std::string AsField(std::string_view text);

}  // namespace caffe::tools
