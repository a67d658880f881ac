#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"
#include "caffe/blob.hpp"
#include "caffe/element_type.hpp"
#include "caffe/onnx/schema.pb.h"

namespace caffe::onnx {

/// Something that is valid ONNX, and that no layer does.
using Unsupported = FormattedError<struct UnsupportedKind>;

/// Reals of any width count as Dtype. Throws Unsupported for a type that no blob holds.
ElementType ElementTypeOf(Index onnx_type);

/// An ONNX file, with its side files. Errors do not name the file.
class ModelFile {
 public:
  explicit ModelFile(const std::string& path);

  const schema::Model& model() const { return model_; }
  /// The values of one of the model's tensors, as a folded blob. Each is read once.
  std::shared_ptr<Blob<float>> ValuesOf(const schema::Tensor& tensor);

 private:
  std::string ReadSideFile(const schema::Tensor& tensor, size_t bytes) const;

  std::filesystem::path path_;
  schema::Model model_;
  std::map<const schema::Tensor*, std::shared_ptr<Blob<float>>> values_;
};

}  // namespace caffe::onnx
