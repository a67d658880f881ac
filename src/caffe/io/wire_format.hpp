// Walks serialised messages without a schema.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace caffe::io {

/// Calls `visit` with the number and the bytes of each string or message field in `message`, and
/// skips the other fields. Throws FileError if `message` is cut short or is not a message.
void ForEachField(std::string_view message,
                  const std::function<void(int number, std::string_view bytes)>& visit);

/// The contents of a file that holds one well-formed message. Throws FileError, naming the file.
std::string ReadMessageFile(const std::string& path);

}  // namespace caffe::io
