#pragma once

#include <memory>
#include <vector>

#include "caffe/blob.hpp"
#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Applies a `transform_param` to images: (image - mean) * scale, cropped and mirrored.
/// For one thread at a time. Throws Error if an image, the mean and the blob do not agree.
template <typename Dtype>
class DataTransformer {
 public:
  explicit DataTransformer(const TransformationParameter& param, Phase phase);
  DataTransformer(const DataTransformer&) = delete;
  DataTransformer& operator=(const DataTransformer&) = delete;
  virtual ~DataTransformer();

  /// Seeds the crops and the mirroring anew from the calling thread's generator.
  void InitRand();

  /// These fill the first entries of a blob that has the images' InferBlobShape, or more entries.
  void Transform(const Datum& datum, Blob<Dtype>* transformed_blob);
  void Transform(const vector<Datum>& datum_vector, Blob<Dtype>* transformed_blob);
  void Transform(const cv::Mat& cv_img, Blob<Dtype>* transformed_blob);
  void Transform(const vector<cv::Mat>& mat_vector, Blob<Dtype>* transformed_blob);
  /// Crops and mirrors all the images of a blob alike. An empty result is given its shape.
  void Transform(Blob<Dtype>* input_blob, Blob<Dtype>* transformed_blob);

  /// Images x channels x height x width of the result, going by the first image.
  vector<int> InferBlobShape(const Datum& datum);
  vector<int> InferBlobShape(const vector<Datum>& datum_vector);
  vector<int> InferBlobShape(const cv::Mat& cv_img);
  vector<int> InferBlobShape(const vector<cv::Mat>& mat_vector);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace caffe
