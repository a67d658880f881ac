// Initial values for the parameters of users' layers, as the built-in layers get them.
#pragma once

#include <string>

#include "caffe/blob.hpp"
#include "caffe/proto/caffe.pb.h"
#include "caffe/util/math_functions.hpp"

namespace caffe {

namespace internal {
/// Fills `blob` as a filler of `type` with the other settings of `param` does.
void FillBlob(const std::string& type, FillerParameter param, BlobBase& blob);
}  // namespace internal

template <typename Dtype>
class Filler {
 public:
  explicit Filler(const FillerParameter& param) : filler_param_(param) {}
  virtual ~Filler() = default;

  /// Throws Error for an unknown type, or settings that do not suit the blob's shape.
  virtual void Fill(Blob<Dtype>* blob) {
    internal::FillBlob(filler_param_.type(), filler_param_, *blob);
  }

 protected:
  FillerParameter filler_param_;
};

/// The filler that `param.type()` names. The caller owns it.
template <typename Dtype>
Filler<Dtype>* GetFiller(const FillerParameter& param) {
  return new Filler<Dtype>(param);
}

// Each of these fills in its own way, whatever `param.type()` says.
#define CAFFE_DEFINE_FILLER(Name, type)                     \
  template <typename Dtype>                                 \
  class Name##Filler : public Filler<Dtype> {               \
   public:                                                  \
    using Filler<Dtype>::Filler;                            \
    void Fill(Blob<Dtype>* blob) override {                 \
      internal::FillBlob(type, this->filler_param_, *blob); \
    }                                                       \
  }
CAFFE_DEFINE_FILLER(Bilinear, "bilinear");
CAFFE_DEFINE_FILLER(Constant, "constant");
CAFFE_DEFINE_FILLER(Gaussian, "gaussian");
CAFFE_DEFINE_FILLER(MSRA, "msra");
CAFFE_DEFINE_FILLER(PositiveUnitball, "positive_unitball");
CAFFE_DEFINE_FILLER(Uniform, "uniform");
CAFFE_DEFINE_FILLER(Xavier, "xavier");
#undef CAFFE_DEFINE_FILLER

}  // namespace caffe
