#include "caffe/base/text_escapes.hpp"

#include <fmt/format.h>

#include <boost/locale/utf.hpp>
#include <cmath>

namespace caffe {

std::string AsUtf8(std::string_view text, std::string_view mark) {
  namespace utf = boost::locale::utf;
  std::string valid;
  for (const char *start = text.data(), *end = start + text.size(); start != end;) {
    const char* next = start;
    const utf::code_point letter = utf::utf_traits<char>::decode(next, end);
    if (letter == utf::illegal || letter == utf::incomplete) {
      valid += fmt::format("{}{:02x}", mark, static_cast<unsigned char>(*start++));
    } else {
      valid.append(start, next);
      start = next;
    }
  }
  return valid;
}

std::string AsField(std::string_view text) {
  constexpr std::string_view kNamed = "\t\n\r";
  constexpr std::string_view kNames = "tnr";
  std::string field;
  for (const char letter : AsUtf8(text)) {
    if (const size_t named = kNamed.find(letter); named != std::string_view::npos) {
      field += {'\\', kNames[named]};
    } else if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') {
      field += fmt::format("\\x{:02x}", int{letter});
    } else {
      field += letter;
    }
  }
  return field;
}

std::string JsonNumber(double value) {
  return std::isfinite(value) ? fmt::format("{:.9g}", value) : "null";
}

std::string JsonString(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : AsUtf8(text)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    const bool is_control = static_cast<unsigned char>(letter) < ' ';
    quoted += is_control ? fmt::format("\\u{:04x}", int{letter}) : std::string(1, letter);
  }
  return quoted + '"';
}

}  // namespace caffe
