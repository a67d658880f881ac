#include "caffe/model/int8/placement.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "caffe/model/int8/folding.hpp"

namespace caffe::int8 {
namespace {

bool IsPlainSum(const LayerParameter& layer) {
  const EltwiseParameter& given = layer.eltwise_param();
  const bool adds = given.operation() == EltwiseParameter::SUM &&
                    std::ranges::count(given.coeff(), 1.0F) == given.coeff_size();
  return layer.bottom_size() == 2 && (layer.type() == "Add" || (layer.type() == "Eltwise" && adds));
}

bool IsAverage(const LayerParameter& layer) {
  return layer.type() == "Pooling" && layer.pooling_param().pool() == PoolingParameter::AVE;
}

/// Whether rounding its top comes to the same as rounding its bottoms, and clamping.
bool PassesBytesOn(const LayerParameter& layer) {
  const std::string& type = layer.type();
  if (type == "ReLU" || type == "ReLU6") {
    return layer.relu_param().negative_slope() == 0 && layer.relu6_param().negative_slope() == 0;
  }
  if (type == "Pooling") {
    return layer.pooling_param().pool() == PoolingParameter::MAX && layer.top_size() == 1;
  }
  return type == "Clip" || type == "Concat" || type == "Dropout";
}

/// For each layer, the bottom that it is to read as bytes.
class BytePlaces {
 public:
  BytePlaces(const NetParameter& net, const std::set<int>& products, const BlobShapes& shapes)
      : net_(net), readers_(ReadersOfBlobs(net)), shapes_(shapes) {
    for (int i = 0; i < net.layer_size(); ++i) FollowSource(i, products.contains(i));
    for (int i = net.layer_size() - 1; i >= 0; --i) Decide(i, products.contains(i));
  }

  const std::map<int, int>& rounded_bottoms() const { return rounded_bottoms_; }

 private:
  void FollowSource(int index, bool is_product) {
    const LayerParameter& layer = net_.layer(index);
    const auto is_of_integers = [this](const std::string& blob) {
      return of_integers_.contains(blob);
    };
    if (is_product) product_tops_[layer.top(0)] = index;
    if (is_product || ((PassesBytesOn(layer) || IsPlainSum(layer)) &&
                       std::ranges::any_of(layer.bottom(), is_of_integers))) {
      of_integers_.insert(layer.top(0));
    }
  }

  /// The later layers have been decided.
  void Decide(int index, bool is_product) {
    const LayerParameter& layer = net_.layer(index);
    if (is_product || (IsAverage(layer) && SuitsAverage(layer.bottom(0)))) {
      rounded_bottoms_[index] = 0;
    } else if (IsPlainSum(layer) && EndsInBytes(layer.top(0))) {
      PlaceAtSum(index);
    } else if (PassesBytesOn(layer) && EndsInBytes(layer.top(0))) {
      passers_.insert(index);
    }
  }

  bool SuitsAverage(const std::string& blob) {
    const auto takes_bytes = [this](int reader) {
      return IsAverage(net_.layer(reader)) || product_tops_.contains(FirstTop(reader));
    };
    return of_integers_.contains(blob) && std::ranges::all_of(readers_[blob], takes_bytes);
  }

  std::string FirstTop(int layer) const {
    return net_.layer(layer).top().empty() ? "" : net_.layer(layer).top(0);
  }

  bool EndsInBytes(const std::string& blob) {
    const auto takes_bytes = [this](int reader) {
      return rounded_bottoms_.contains(reader) || passers_.contains(reader);
    };
    return !readers_[blob].empty() && std::ranges::all_of(readers_[blob], takes_bytes);
  }

  /// The later of two products takes the sum into its epilogue.
  void PlaceAtSum(int index) {
    const auto& terms = net_.layer(index).bottom();
    const auto product_of = [this](const std::string& blob) {
      return product_tops_.contains(blob) && readers_[blob].size() == 1 ? product_tops_[blob] : -1;
    };
    const int first = product_of(terms[0]);
    const int second = product_of(terms[1]);
    if (first != second && shapes_.at(terms[0]) == shapes_.at(terms[1])) {
      rounded_bottoms_[index] = first < second ? 0 : 1;
    }
  }

  const NetParameter& net_;
  std::map<std::string, std::vector<int>> readers_;
  const BlobShapes& shapes_;
  std::map<std::string, int> product_tops_;
  /// The blobs that an integer product can give as bytes.
  std::set<std::string> of_integers_;
  std::set<int> passers_;
  std::map<int, int> rounded_bottoms_;
};

void StateQuantization(const ops::int8::Quantization& quantization, LayerParameter& layer) {
  layer.mutable_int8_param()->set_scale(quantization.scale);
  if (quantization.zero_point != 0)
    layer.mutable_int8_param()->set_zero_point(quantization.zero_point);
}

}  // namespace

std::set<std::string> RoundableBlobs(const NetParameter& net, const std::set<int>& products) {
  std::set<std::string> blobs;
  for (int i = 0; i < net.layer_size(); ++i) {
    const LayerParameter& layer = net.layer(i);
    if (products.contains(i) || IsAverage(layer) || IsPlainSum(layer)) {
      blobs.insert(layer.bottom().begin(), layer.bottom().end());
    }
  }
  return blobs;
}

NetParameter WithInt8Layers(NetParameter net, const std::set<int>& products,
                            const Quantizations& quantizations, const BlobShapes& shapes) {
  const int count = net.layer_size();
  const std::map<int, int> rounded = BytePlaces(net, products, shapes).rounded_bottoms();
  std::map<int, int> quantizers;
  for (const auto& [index, bottom] : rounded) {
    const std::string blob = net.layer(index).bottom(bottom);
    const auto quantization = quantizations.find(blob);
    if (quantization == quantizations.end()) continue;
    if (!IsPlainSum(net.layer(index))) {
      StateQuantization(quantization->second, *net.mutable_layer(index));
      continue;
    }
    quantizers[index] = net.layer_size();
    LayerParameter& quantizer = AppendLayer(net, blob + "/int8", "Quantize", {blob});
    StateQuantization(quantization->second, quantizer);
    net.mutable_layer(index)->set_bottom(bottom, quantizer.top(0));
  }
  google::protobuf::RepeatedPtrField<LayerParameter> layers;
  for (int i = 0; i < count; ++i) {
    if (quantizers.contains(i)) *layers.Add() = std::move(*net.mutable_layer(quantizers[i]));
    *layers.Add() = std::move(*net.mutable_layer(i));
  }
  net.mutable_layer()->Swap(&layers);
  return net;
}

}  // namespace caffe::int8
