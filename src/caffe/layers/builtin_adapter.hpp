#pragma once

#include <boost/shared_ptr.hpp>

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

/// The Layer<Dtype> that presents a built-in layer to nets and to users.
template <typename Dtype>
shared_ptr<Layer<Dtype>> AdaptBuiltin(const LayerParameter& param, BuiltinFactory factory);

}  // namespace caffe
