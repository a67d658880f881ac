// glog's logging and checks, changed so that CHECK, its relatives and LOG(FATAL) throw
// caffe::Error. A program that catches nothing ends as it would have, and one that does can go on.
#pragma once

#include <glog/logging.h>

#include <memory>
#include <sstream>
#include <string>
#include <utility>

#include "caffe/error.hpp"

namespace caffe {  // NOLINT(modernize-concat-nested-namespaces): C++11.
namespace internal {

/// Collects a message, and throws it at the end of the statement.
class FatalMessage {
 public:
  FatalMessage(const char* file, int line) : file_(file), line_(line) {}

  /// `comparison` is glog's CheckOpString for a failed CHECK_EQ or the like. Its text is ours to
  /// free: a raw pointer up to glog 0.6, and from 0.7 on a unique_ptr, in another namespace.
  template <typename Comparison>
  FatalMessage(const char* file, int line, Comparison&& comparison) : FatalMessage(file, line) {
    const std::unique_ptr<std::string> text(std::move(comparison.str_));
    stream_ << "Check failed: " << *text << ' ';
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): glog's macros leave no other place to throw from.
  [[noreturn]] ~FatalMessage() noexcept(false) {
    std::string message = stream_.str();
    if (!message.empty() && message.back() != ' ') message += ' ';
    throw Error(message + "(" + file_ + ":" + std::to_string(line_) + ")");
  }

  std::ostream& stream() { return stream_; }

 private:
  const char* file_;
  int line_;
  std::ostringstream stream_;
};

template <typename Pointer>
Pointer NotNull(const char* file, int line, const char* name, Pointer&& pointer) {
  if (pointer == nullptr) {
    FatalMessage(file, line).stream() << "Check failed: " << name << " is null";
  }
  return std::forward<Pointer>(pointer);
}

}  // namespace internal
}  // namespace caffe

#undef COMPACT_GOOGLE_LOG_FATAL
#define COMPACT_GOOGLE_LOG_FATAL ::caffe::internal::FatalMessage(__FILE__, __LINE__)

#undef CHECK_OP
#define CHECK_OP(name, op, left, right) \
  CHECK_OP_LOG(name, op, left, right, ::caffe::internal::FatalMessage)

#undef CHECK_NOTNULL
#define CHECK_NOTNULL(pointer) ::caffe::internal::NotNull(__FILE__, __LINE__, #pointer, (pointer))
