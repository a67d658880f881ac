// Text files that list other files. Blank lines, and white space around a line, do not count.
// Every function throws FileError, naming the file and the line.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "caffe/io/image.hpp"

namespace caffe::io {

/// One path on each line.
std::vector<std::string> ReadPathList(const std::string& path);

struct LabelledPath {
  std::string path;
  int label;
};

/// On each line a path, which may hold spaces, then white space and a whole number. If no line
/// ends in a number, each is a path alone and has the label 0.
std::vector<LabelledPath> ReadImageList(const std::string& path);

struct AnnotatedPath {
  std::string image;
  std::string annotation;
};

/// On each line two paths. They may hold spaces: a tab parts them, or else the first white space
/// that follows a file's extension.
std::vector<AnnotatedPath> ReadAnnotatedList(const std::string& path);

struct ListedBox {
  int label;
  std::array<double, 4> numbers;
};

/// On each line a class and four numbers. The file may be empty.
std::vector<ListedBox> ReadBoxList(const std::string& path);

/// On each line a name, a height and a width.
std::vector<ImageSize> ReadSizeList(const std::string& path);

struct Window {
  int label;
  float overlap;  ///< With the nearest true object.
  Region region;
};

struct WindowedImage {
  std::string path;
  int channels;
  std::vector<Window> windows;
};

/// For each image: "# index", its path, its channels, height and width, the number of its windows,
/// and for each of them "label overlap x1 y1 x2 y2", with both corners inside the window.
std::vector<WindowedImage> ReadWindowList(const std::string& path);

}  // namespace caffe::io
