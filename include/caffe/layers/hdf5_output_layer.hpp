#pragma once

#include <string>

#include "caffe/layers/wrapped_layer.hpp"

#define HDF5_DATA_DATASET_NAME "data"
#define HDF5_DATA_LABEL_NAME "label"

namespace caffe {

template <typename Dtype>
class HDF5OutputLayer : public WrappedLayer<Dtype> {
 public:
  explicit HDF5OutputLayer(const LayerParameter& param)
      : WrappedLayer<Dtype>(param, "HDF5Output") {}

  std::string file_name() const { return this->layer_param_.hdf5_output_param().file_name(); }
};

}  // namespace caffe
