#pragma once

#include <string>
#include <vector>

#include "caffe/common.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

template <typename Dtype>
class Layer;

/// Makes layers by their type name. Thread-safe.
template <typename Dtype>
class LayerRegistry {
 public:
  using Creator = shared_ptr<Layer<Dtype>> (*)(const LayerParameter&);

  /// A later creator replaces an earlier or a built-in one of the same name.
  static void AddCreator(const std::string& type, Creator creator);
  /// Throws Error, with the nearest known name, if the type is unknown.
  static shared_ptr<Layer<Dtype>> CreateLayer(const LayerParameter& param);
  /// Sorted.
  static std::vector<std::string> LayerTypeList();
};

template <typename Dtype>
class LayerRegisterer {
 public:
  LayerRegisterer(const std::string& type, typename LayerRegistry<Dtype>::Creator creator) {
    LayerRegistry<Dtype>::AddCreator(type, creator);
  }
};

}  // namespace caffe

/// Registers `creator<Dtype>` for layers of type "type".
#define REGISTER_LAYER_CREATOR(type, creator)                                                 \
  static const ::caffe::LayerRegisterer<float> kFloatRegisterer##type(#type, creator<float>); \
  static const ::caffe::LayerRegisterer<double> kDoubleRegisterer##type(#type, creator<double>)

/// Registers the class template `typeLayer` for layers of type "type".
#define REGISTER_LAYER_CLASS(type)                                                    \
  template <typename Dtype>                                                           \
  ::boost::shared_ptr<::caffe::Layer<Dtype>> Create##type##Layer(                     \
      const ::caffe::LayerParameter& param) {                                         \
    return ::boost::shared_ptr<::caffe::Layer<Dtype>>(new type##Layer<Dtype>(param)); \
  }                                                                                   \
  REGISTER_LAYER_CREATOR(type, Create##type##Layer)

// Last, because it includes this header in turn.
#include "caffe/layer.hpp"
