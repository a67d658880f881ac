// Reads the files in which people mark the objects in pictures.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "caffe/io/class_map.hpp"
#include "caffe/io/coco_file.hpp"

namespace caffe::io {

enum class AnnotationFormat {
  kVoc,      ///< PASCAL VOC's XML, whose classes are names.
  kCoco,     ///< See CocoFile.
  kCorners,  ///< Lines of label, left, top, right and bottom, in pixels.
  kYolo,     ///< Lines of class from 0, centre x and y, width and height, as shares of the image.
};

/// The class of each object in one of VOC's files. Throws FileError, naming it.
std::vector<std::string> ReadVocClasses(const std::string& path);

/// Thread-safe. Every function throws FileError, naming the annotation file.
class AnnotationReader {
 public:
  /// `classes` gives VOC's names their labels, and COCO's ids or else their names. Without it,
  /// COCO's ids are the labels. YOLO's class 0 is always label 1, since 0 is the background.
  explicit AnnotationReader(std::optional<ClassMap> classes) : classes_(std::move(classes)) {}

  /// A record without its datum, for the image at `image_path`, which has that size.
  AnnotatedDatum Read(AnnotationFormat format, const std::string& path,
                      const std::string& image_path, ImageSize size);

  /// One that holds several images is read only once.
  std::shared_ptr<const CocoFile> OpenCoco(const std::string& path);

 private:
  std::optional<ClassMap> classes_;
  std::mutex mutex_;  ///< Guards what follows.
  std::map<std::string, std::shared_ptr<const CocoFile>> coco_sets_;
};

}  // namespace caffe::io
