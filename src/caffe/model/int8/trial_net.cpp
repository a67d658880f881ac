#include "caffe/model/int8/trial_net.hpp"

#include <algorithm>
#include <cmath>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"

namespace caffe::int8 {

NetParameter UpToScores(NetParameter net) {
  constexpr std::string_view kTypes[] = {"ArgMax", "DetectionOutput", "Sigmoid", "Softmax"};
  while (net.layer_size() > 0 && std::ranges::count(kTypes, net.layer().rbegin()->type()) > 0) {
    net.mutable_layer()->RemoveLast();
  }
  return net;
}

TrialNet::TrialNet(const NetParameter& layers, const TrialNet* owner) : net_(layers) {
  if (owner != nullptr) net_.ShareTrainedLayersWith(&owner->net_);
  net_.KeepOnly({});
  const Shape stated = net_.input_blobs()[0]->variable().shape();
  try {
    Reshape(Shape{1}.Append(stated.Axes(1, stated.rank())));
  } catch (const ConfigError&) {
    batch_ = stated[0];
    Reshape(stated);
  }
}

void TrialNet::Reshape(const Shape& input) {
  net_.input_blobs()[0]->variable().Reshape(input);
  net_.Reshape();
}

Outputs TrialNet::Run(const Tensor& picture) {
  Variable& input = net_.input_blobs()[0]->variable();
  const Shape shape = Shape{batch_}.Append(picture.shape());
  if (input.shape() != shape) Reshape(shape);
  const Tensor batch = input.data().WriteHost();
  for (Index i = 0; i < batch_; ++i) {
    std::ranges::copy(picture.host<float>(), batch.Slice(i, 1).host<float>().begin());
  }
  Outputs outputs;
  for (const Blob<float>* output : net_.Forward()) {
    outputs.emplace_back(output->cpu_data(), output->cpu_data() + output->count());
  }
  return outputs;
}

Index TrialNet::classes() const {
  if (net_.num_outputs() != 1) return 0;
  const Shape& shape = net_.output_blobs()[0]->variable().shape();
  return shape.rank() >= 2 && shape[1] > 1 && shape.count(2) == 1 ? shape[1] : 0;
}

void Change::Add(const Outputs& exact, const Outputs& rounded) {
  outputs_.resize(exact.size());
  for (size_t output = 0; output < exact.size(); ++output) {
    // Lists of findings that differ in length have no values in common places.
    if (exact[output].size() != rounded[output].size()) continue;
    for (size_t i = 0; i < exact[output].size(); ++i) {
      const double value = exact[output][i];
      if (!std::isfinite(value)) continue;
      outputs_[output].errors += std::pow(rounded[output][i] - value, 2);
      outputs_[output].values += value * value;
    }
  }
}

double Change::value() const {
  double largest = 0;
  for (const auto& [errors, values] : outputs_) {
    if (std::isnan(errors)) return INFINITY;
    if (errors > 0) largest = std::max(largest, std::sqrt(errors / values));
  }
  return largest;
}

}  // namespace caffe::int8
