// The kinds of Error, each built from a format string and its arguments.
#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include "caffe/error.hpp"

namespace caffe {

template <typename Kind>
class FormattedError : public Error {
 public:
  template <typename... Args>
  explicit FormattedError(fmt::format_string<Args...> format, Args&&... args)
      : Error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A setting, shape, value or call that cannot be right.
using ConfigError = FormattedError<struct ConfigKind>;
/// A file or database that cannot be read, understood or written.
using FileError = FormattedError<struct FileKind>;
/// A device that is absent, out of memory, or refuses a kernel.
using DeviceError = FormattedError<struct DeviceKind>;

/// Returns `action()`. An Error that escapes it gets `place` before its message.
template <typename Action>
decltype(auto) WithContext(std::string_view place, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (Error& error) {
    error.AddContext(place);
    throw;
  }
}

}  // namespace caffe
