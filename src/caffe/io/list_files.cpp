#include "caffe/io/list_files.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "caffe/base/error.hpp"
#include "caffe/io/file_contents.hpp"

namespace caffe::io {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n";

std::string_view TrimEnd(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

/// Takes lines, words and numbers from a file, and knows which line it is on.
class ListScanner {
 public:
  explicit ListScanner(const std::string& path) : path_(path), text_(ReadTextFile(path)) {
    if (AtEnd()) throw FileError("{}: is empty", path);
  }

  bool AtEnd() const {
    return text_.find_first_not_of(kWhiteSpace, position_) == std::string::npos;
  }
  std::string_view Line() { return TrimEnd(TakeUntil("\r\n")); }
  std::string_view Word() { return TakeUntil(kWhiteSpace); }

  /// A whole number may be written with a fraction of zeros, as numpy and spreadsheets do.
  template <typename Number>
  Number Parse(std::string_view word, std::string_view what) const {
    const char* end = word.data() + word.size();
    double value = 0;
    const auto result = std::from_chars(word.data() + (word.starts_with('+') ? 1 : 0), end, value);
    constexpr bool kWhole = std::is_integral_v<Number>;
    if (result.ec != std::errc() || result.ptr != end || !(std::abs(value) <= kLargestNumber) ||
        (kWhole && value != std::floor(value))) {
      Fail(fmt::format(R"({} "{:.60}" is not a {}number of at most 9 digits)", what, word,
                       kWhole ? "whole " : ""));
    }
    return static_cast<Number>(value);
  }
  template <typename Number>
  Number Next(std::string_view what) {
    return Parse<Number>(Word(), what);
  }

  [[noreturn]] void Fail(std::string_view problem) const {
    const std::string_view before = std::string_view(text_).substr(0, position_);
    throw FileError("{}:{}: {}", path_, std::ranges::count(before, '\n') + 1, problem);
  }

 private:
  /// Small enough for the difference of two to fit an int.
  static constexpr int kLargestNumber = 999'999'999;

  std::string_view TakeUntil(std::string_view stops) {
    const size_t first = text_.find_first_not_of(kWhiteSpace, position_);
    if (first == std::string::npos) Fail("the file ends too early");
    position_ = std::min(text_.find_first_of(stops, first), text_.size());
    return std::string_view(text_).substr(first, position_ - first);
  }

  std::string path_;
  std::string text_;
  size_t position_ = 0;
};

/// Whether any line has a last word that is a number. Takes a copy, to leave the position alone.
bool HasLabels(ListScanner scanner) {
  while (!scanner.AtEnd()) {
    const std::string_view line = scanner.Line();
    const size_t last_of_path = line.find_last_not_of("+-.0123456789eE");
    const size_t gap = line.find_last_of(kWhiteSpace);
    if (gap != std::string_view::npos && gap == last_of_path) return true;
  }
  return false;
}

Window ScanWindow(ListScanner& scanner) {
  Window window{.label = scanner.Next<int>("the label"),
                .overlap = scanner.Next<float>("the overlap")};
  Region& region = window.region;
  region.x = scanner.Next<int>("x1");
  region.y = scanner.Next<int>("y1");
  region.width = scanner.Next<int>("x2") - region.x + 1;
  region.height = scanner.Next<int>("y2") - region.y + 1;
  if (region.width <= 0 || region.height <= 0) scanner.Fail("x2 or y2 is less than x1 or y1");
  return window;
}

}  // namespace

std::vector<std::string> ReadPathList(const std::string& path) {
  std::vector<std::string> paths;
  for (ListScanner scanner(path); !scanner.AtEnd();) paths.emplace_back(scanner.Line());
  return paths;
}

std::vector<LabelledPath> ReadImageList(const std::string& path) {
  std::vector<LabelledPath> images;
  ListScanner scanner(path);
  const bool has_labels = HasLabels(scanner);
  while (!scanner.AtEnd()) {
    const std::string_view line = scanner.Line();
    if (!has_labels) {
      images.push_back({std::string(line), 0});
      continue;
    }
    const size_t gap = line.find_last_of(kWhiteSpace);
    if (gap == std::string_view::npos) {
      scanner.Fail(fmt::format(R"("{:.200}" is not a path, a space and a label)", line));
    }
    images.push_back({std::string(TrimEnd(line.substr(0, gap))),
                      scanner.Parse<int>(line.substr(gap + 1), "the label")});
  }
  return images;
}

std::vector<WindowedImage> ReadWindowList(const std::string& path) {
  std::vector<WindowedImage> images;
  for (ListScanner scanner(path); !scanner.AtEnd();) {
    if (scanner.Word() != "#") scanner.Fail(R"(an image must start with "# index")");
    scanner.Next<int>("the image's index");
    WindowedImage& image = images.emplace_back();
    image.path = scanner.Line();
    image.channels = scanner.Next<int>("the number of channels");
    scanner.Next<int>("the height");
    scanner.Next<int>("the width");
    const int count = scanner.Next<int>("the number of windows");
    for (int i = 0; i < count; ++i) image.windows.push_back(ScanWindow(scanner));
  }
  return images;
}

}  // namespace caffe::io
