#pragma once

#include <boost/shared_ptr.hpp>
#include <string>

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

/// The Layer<Dtype> that presents a built-in layer to nets and to users.
template <typename Dtype>
shared_ptr<Layer<Dtype>> AdaptBuiltin(const LayerParameter& param, BuiltinFactory factory);

/// Whether LayerRegistry makes the built-in layer for `type`, and not another in its place.
template <typename Dtype>
bool MakesBuiltinLayer(const std::string& type);

}  // namespace caffe
