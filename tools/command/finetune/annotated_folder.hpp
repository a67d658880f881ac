// Pictures with their annotation files, in the layouts that labelling tools leave.
#pragma once

#include <string>
#include <vector>

#include "caffe/io/annotations.hpp"
#include "caffe/io/list_files.hpp"

namespace caffe::tools {

struct AnnotatedFolder {
  io::AnnotationFormat format = io::AnnotationFormat::kVoc;
  std::vector<io::AnnotatedPath> pictures;
  /// A classes.txt among the annotations, if there is one.
  std::string classes_file;
};

/// Pairs the pictures below `folder` with the files below `annotations`, or with that one file: the
/// .xml of their name; or else the .txt; or else the .json that lists them. Of several, a picture
/// takes the one whose path is most like its own. One without any is left out, with a warning.
/// Throws FileError.
AnnotatedFolder FindAnnotatedPictures(const std::string& folder, const std::string& annotations);

/// The background and the classes of `names_file`; or if that is empty, those that the set has.
LabelMap LabelMapOf(const AnnotatedFolder& set, const std::string& names_file);

}  // namespace caffe::tools
