// Names and labels are any bytes, and are written into formats that take only some.
#pragma once

#include <string>
#include <string_view>

namespace caffe {

/// With `mark` and two hexadecimal digits for each byte that is not part of a UTF-8 character.
std::string AsUtf8(std::string_view text, std::string_view mark = "\\x");

/// For one field of one line: AsUtf8, with \t, \n, \r or \xNN for each control character.
std::string AsField(std::string_view text);

/// AsUtf8, in quotes and with JSON's escapes.
std::string JsonString(std::string_view text);
/// Nine digits, or null for what is not finite.
std::string JsonNumber(double value);

}  // namespace caffe
