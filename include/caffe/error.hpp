#pragma once

#include <stdexcept>
#include <string>

namespace caffe {

/// What the library throws. The message names the place, the value found and the remedy.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : std::runtime_error(message), message_(message) {}

  const char* what() const noexcept override { return message_.c_str(); }

  /// Puts `place` (a file, a layer) before the message. Callers add theirs and rethrow.
  template <typename Text>
  void AddContext(const Text& place) {
    message_.insert(0, std::string(place) + ": ");
  }

 private:
  std::string message_;
};

}  // namespace caffe
