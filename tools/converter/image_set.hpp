// What convert_imageset and convert_annoset share: their flags for images, and the making of a
// database from a list.
#pragma once

#include <string>
#include <vector>

#include "caffe/base/shape.hpp"
#include "caffe/io/image.hpp"

namespace caffe::tools {

/// For a usage text.
extern const char* const kImageSetFlags;

/// An image as it will be stored, and the size of its file.
struct StoredImage {
  Datum datum;
  io::ImageSize original{};
};

/// Reads an image as the flags say. A size of 0 x 0 leaves that to them too.
Datum ReadAsFlagsSay(const std::string& path, io::ImageSize size = {});

/// The images that go into a database. Its functions are called on several threads at once.
class ImageSet {
 public:
  virtual ~ImageSet() = default;

  virtual Index size() const = 0;
  /// As it follows the root folder.
  virtual const std::string& NameOf(Index image) const = 0;
  /// A FileError from this is one that -skip_unreadable passes over.
  virtual StoredImage Read(const std::string& path) const { return {ReadAsFlagsSay(path)}; }
  virtual std::string RecordOf(Index image, StoredImage stored) = 0;
};

/// `list` is for messages.
void WriteImageSet(ImageSet& images, const std::string& root, const std::string& list,
                   const std::string& database);

}  // namespace caffe::tools
