// A model's description in files. Every function throws FileError.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// The free text that ONNX and safetensors files hold, by key.
using Metadata = std::map<std::string, std::string>;

/// | key                 | value                          |
/// |---------------------|--------------------------------|
/// | caffe.deploy        | a NetParameter, as prototxt    |
/// | caffe.preprocessing | a Preprocessing, as prototxt   |
/// | caffe.classes       | a JSON list of names, by label |
Metadata MetadataOf(const ModelDescription& description);
/// Other keys are ignored.
ModelDescription DescriptionIn(const Metadata& metadata);

/// What weights of any format say of themselves, which may be nothing.
ModelDescription ReadDescription(const std::string& weights);

/// Replaces each part of `description` that `stated` has.
void Overlay(const ModelDescription& stated, ModelDescription& description);

struct ClassNames {
  /// By label, in UTF-8. A label that a LabelMap leaves out is named by its number.
  std::vector<std::string> names;
  bool is_label_map = false;
};

/// From a LabelMap, or a file with a name on each line.
ClassNames ReadClassNames(const std::string& path);

}  // namespace caffe::io
