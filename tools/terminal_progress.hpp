#pragma once

#include <fmt/format.h>
#include <glog/logging.h>

#include <iostream>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "caffe/base/progress_bar.hpp"

namespace caffe::tools {

/// While it lives, what its thread logs as INFO only tells of progress. They do not nest.
class ProgressLines {
 public:
  ProgressLines() { are_logged_ = true; }
  ProgressLines(const ProgressLines&) = delete;
  ProgressLines& operator=(const ProgressLines&) = delete;
  ~ProgressLines() { are_logged_ = false; }

  static bool are_logged() { return are_logged_; }

 private:
  static inline thread_local bool are_logged_ = false;
};

/// While it lives and standard error is a terminal, a progress bar stands there in place of
/// ProgressLines, and the other messages appear above it. A pipe, and the files
/// of -log_dir, get every line. For one thread at a time, though any may log.
class TerminalProgress final : private google::LogSink {
 public:
  TerminalProgress() {
    if (!is_terminal_) return;
    // Without this, glog would turn to files in /tmp.
    for (int severity = 0; FLAGS_logtostderr && severity < google::NUM_SEVERITIES; ++severity) {
      google::SetLogDestination(static_cast<google::LogSeverity>(severity), "");
    }
    FLAGS_logtostderr = FLAGS_alsologtostderr = false;
    FLAGS_stderrthreshold = google::GLOG_FATAL;
    google::AddLogSink(this);
  }
  TerminalProgress(const TerminalProgress&) = delete;
  TerminalProgress& operator=(const TerminalProgress&) = delete;
  ~TerminalProgress() override {
    if (!is_terminal_) return;
    google::RemoveLogSink(this);
    FLAGS_alsologtostderr = true;
  }

  bool is_visible() const { return is_terminal_; }

  /// `fraction` runs up to 1. The text is formatted only if the bar is drawn now.
  template <typename... Args>
  void Show(double fraction, fmt::format_string<Args...> text, Args&&... args) {
    const std::scoped_lock lock(mutex_);
    if (bar_.is_due()) bar_.Show(fraction, fmt::format(text, std::forward<Args>(args)...));
  }

  /// For a task of `total` things, such as "images".
  void ShowCount(std::int64_t done, std::int64_t total, std::string_view things) {
    Show(static_cast<double>(done) / static_cast<double>(total), "{} of {} {}", done, total,
         things);
  }

 private:
  void send(google::LogSeverity severity, const char* /*path*/, const char* /*file*/, int /*line*/,
            const google::LogMessageTime& /*time*/, const char* text, size_t size) override {
    if (severity == google::GLOG_INFO && ProgressLines::are_logged()) return;
    const std::string message(text, size);
    const std::scoped_lock lock(mutex_);
    bar_.Erase();
    std::cerr << (severity == google::GLOG_INFO ? "" : "warning: ") + message + '\n';
  }

  std::mutex mutex_;
  ProgressBar bar_;
  const bool is_terminal_ = bar_.is_due();
};

}  // namespace caffe::tools
