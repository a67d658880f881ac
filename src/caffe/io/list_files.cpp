#include "caffe/io/list_files.hpp"

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cctype>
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
  ListScanner(std::string path, std::string text)
      : path_(std::move(path)), text_(std::move(text)) {}
  /// For a list that must have entries.
  explicit ListScanner(const std::string& path) : ListScanner(path, ReadTextFile(path)) {
    if (AtEnd()) throw FileError("{}: is empty", path);
  }

  bool AtEnd() const {
    return text_.find_first_not_of(kWhiteSpace, position_) == std::string::npos;
  }
  std::string_view Line() { return TrimEnd(TakeUntil("\r\n")); }
  std::string_view Word() { return TakeUntil(kWhiteSpace); }
  std::vector<std::string> WordsOfLine() {
    std::vector<std::string> words;
    boost::split(words, std::string(Line()), boost::is_any_of(" \t"), boost::token_compress_on);
    return words;
  }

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

/// Where the first of two paths on a line ends, if that can be told.
size_t EndOfFirstPath(std::string_view line) {
  constexpr size_t kNone = std::string_view::npos;
  if (const size_t tab = line.find('\t'); tab != kNone) return tab;
  for (size_t gap = 0; (gap = line.find(' ', gap + 1)) != kNone;) {
    const size_t dot = line.find_last_of("./ ", gap - 1);
    const bool follows_extension = dot != kNone && line[dot] == '.' &&
                                   std::isalpha(static_cast<unsigned char>(line[dot + 1])) != 0;
    if (follows_extension) return gap;
  }
  return line.find(' ');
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

std::vector<AnnotatedPath> ReadAnnotatedList(const std::string& path) {
  std::vector<AnnotatedPath> images;
  for (ListScanner scanner(path); !scanner.AtEnd();) {
    const std::string_view line = scanner.Line();
    const size_t gap = EndOfFirstPath(line);
    if (gap == std::string_view::npos) {
      scanner.Fail(
          fmt::format(R"("{:.200}" is not an image, a space and an annotation file)", line));
    }
    images.push_back({std::string(TrimEnd(line.substr(0, gap))),
                      std::string(line.substr(line.find_first_not_of(kWhiteSpace, gap)))});
  }
  return images;
}

std::vector<ListedBox> ReadBoxList(const std::string& path) {
  std::vector<ListedBox> boxes;
  if (ReadFileStart(path, 4).find_first_not_of("\xEF\xBB\xBF") == std::string::npos) return boxes;
  for (ListScanner scanner(path, ReadTextFile(path)); !scanner.AtEnd();) {
    const std::vector<std::string> words = scanner.WordsOfLine();
    if (words.size() != 5) {
      scanner.Fail(
          fmt::format("has {} words, where a class and four numbers are expected", words.size()));
    }
    ListedBox& box = boxes.emplace_back();
    box.label = scanner.Parse<int>(words[0], "the class");
    for (int k = 0; k < 4; ++k)
      box.numbers[k] = scanner.Parse<double>(words[k + 1], "the coordinate");
  }
  return boxes;
}

std::vector<ImageSize> ReadSizeList(const std::string& path) {
  std::vector<ImageSize> sizes;
  for (ListScanner scanner(path); !scanner.AtEnd();) {
    const std::vector<std::string> words = scanner.WordsOfLine();
    if (words.size() < 3) scanner.Fail("is not a name, a height and a width");
    sizes.push_back({scanner.Parse<int>(words[words.size() - 2], "the height"),
                     scanner.Parse<int>(words.back(), "the width")});
    if (sizes.back().height <= 0 || sizes.back().width <= 0)
      scanner.Fail("the size is not positive");
  }
  return sizes;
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
