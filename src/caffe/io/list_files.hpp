// Text files that list other files. Blank lines, and white space around a line, do not count.
// Every function throws FileError, naming the file and the line.
#pragma once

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
