#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "caffe/io/image.hpp"
#include "caffe/ops/detect/boxes.hpp"

namespace caffe::io {

/// The boxes in a JSON file of COCO's format: a whole set of `images`, `annotations` and
/// `categories`, or the SSD fork's one `image` with its `annotation` list.
class CocoFile {
 public:
  struct Object {
    int category;
    ops::Box<double> box;  ///< In pixels.
    bool is_crowd;
  };
  struct Image {
    std::string file_name;
    ImageSize size;  ///< 0 x 0 if it is not given.
    std::vector<Object> objects;
  };

  /// Throws FileError, naming the file.
  explicit CocoFile(const std::string& path);

  const std::vector<Image>& images() const { return images_; }
  /// The image whose `file_name` is the longest end of `path`. The fork's one image is any path's.
  /// Throws FileError if there is none.
  const Image& Find(const std::string& path) const;
  std::optional<std::string> NameOf(int category) const;

 private:
  void Read(const std::string& json);

  bool is_whole_set_ = false;
  std::vector<Image> images_;
  std::map<std::string, size_t> by_file_name_;
  std::map<int, std::string> categories_;
};

}  // namespace caffe::io
