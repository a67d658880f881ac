#include "caffe/base/progress_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace caffe {
namespace {

constexpr const char* kEraseTerminalLine = "\r\x1b[K";

int TerminalColumns() {
  constexpr int kUsualColumns = 80;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                         : kUsualColumns;
}

std::string TimeLeftText(double seconds_left) {
  constexpr double kLongest = 1e9;
  if (!(seconds_left >= 0 && seconds_left < kLongest)) return "";
  const auto seconds = std::lround(seconds_left);
  if (seconds < 3600) return fmt::format("{}:{:02} left  ", seconds / 60, seconds % 60);
  return fmt::format("{}:{:02}:{:02} left  ", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace

std::string ProgressLine(double fraction, double seconds_left, std::string_view text, int columns) {
  constexpr int kCells = 24;
  const double done = fraction > 0 ? std::min(fraction, 1.0) : 0;
  std::string line =
      fmt::format("[{:.<{}}] {:3}%  {}{}", std::string(static_cast<size_t>(done * kCells), '#'),
                  kCells, static_cast<int>(done * 100), TimeLeftText(seconds_left), text);
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return line.substr(0, std::max(columns, 0));
}

ProgressBar::ProgressBar() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

bool ProgressBar::is_due() const {
  constexpr std::chrono::milliseconds kPeriod(100);
  return is_terminal_ && (!is_drawn_ || Clock::now() - last_time_ >= kPeriod);
}

void ProgressBar::Show(double fraction, std::string_view text) {
  if (!is_due()) return;
  last_time_ = Clock::now();
  if (first_fraction_ < 0) {
    first_fraction_ = fraction;
    first_time_ = last_time_;
  }
  const double seconds = std::chrono::duration<double>(last_time_ - first_time_).count();
  const double gained = fraction - first_fraction_;
  const double left = seconds >= 1 && gained > 0 ? seconds * (1 - fraction) / gained : -1;
  // A character in the last column would wrap the line on some terminals.
  const std::string line = ProgressLine(fraction, left, text, TerminalColumns() - 1);
  std::fputs((kEraseTerminalLine + line).c_str(), stderr);
  is_drawn_ = true;
}

void ProgressBar::Erase() {
  if (is_drawn_) std::fputs(kEraseTerminalLine, stderr);
  is_drawn_ = false;
}

}  // namespace caffe
