#include "caffe/filler.hpp"

#include "caffe/core/variable.hpp"
#include "caffe/layers/fill.hpp"

namespace caffe::internal {

void FillBlob(const std::string& type, FillerParameter param, BlobBase& blob) {
  param.set_type(type);
  FillArray(param, DrawRandomKey(), blob.variable().data());
}

}  // namespace caffe::internal
