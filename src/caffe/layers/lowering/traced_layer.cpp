#include "caffe/layers/lowering/traced_layer.hpp"

namespace caffe {

void TracedLayer::Reshape(Blobs bottom, Blobs top) {
  graph::Graph trial;
  Values bottoms;
  bottom_types_.clear();
  for (int i = 0; i < bottom.size(); ++i) {
    bottoms.push_back(Constant(trial, bottom[i].shape(), 0));
    bottom_types_.push_back(bottom[i].element_type());
  }
  Values params;
  for (int i = 0; i < num_params(); ++i) params.push_back(Constant(trial, param(i).shape(), 0));
  const Values tops = Lower(bottoms, params);
  for (int i = 0; i < top.size(); ++i) top[i].Reshape(tops[i].shape());
}

}  // namespace caffe
