#include "caffe/solver/weight_average.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/net/trained_weights.hpp"

namespace caffe {

WeightAverage::WeightAverage(const NetGraph& graph, double decay) : graph_(graph), decay_(decay) {
  if (!is_kept()) return;
  for (const Variable* parameter : graph.params.learnable) {
    averages_.emplace_back(parameter->type(), parameter->shape());
  }
}

double WeightAverage::TakeShare() { return std::exchange(has_begun_, is_kept()) ? 1 - decay_ : 1; }

void WeightAverage::ShareWith(const NetGraph& test) const {
  std::map<const void*, const Array*> by_storage;
  for (size_t i = 0; i < averages_.size(); ++i) {
    if (Has(i)) by_storage[graph_.params.learnable[i]->data().identity()] = &averages_[i].data();
  }
  for (Variable* parameter : test.params.all) {
    const auto found = by_storage.find(parameter->data().identity());
    if (found != by_storage.end()) parameter->data().Share(*found->second);
  }
}

NetParameter WeightAverage::Weights() const {
  NetParameter weights = SaveWeights(graph_, false);
  for (int layer = 0; layer < graph_.num_layers(); ++layer) {
    int position = graph_.nodes[layer].first_param;
    for (BlobProto& blob : *weights.mutable_layer(layer)->mutable_blobs()) {
      const int id = graph_.params.learnable_ids[position++];
      if (!Has(id)) continue;
      // A parameter that is shared may have another shape in each layer.
      const BlobShape shape = blob.shape();
      blob.Clear();
      WriteProto(averages_[id], false, blob);
      *blob.mutable_shape() = shape;
    }
  }
  return weights;
}

void WeightAverage::Save(SolverState& state) const {
  if (!has_begun_) return;
  for (size_t i = 0; i < averages_.size(); ++i) {
    BlobProto& blob = *state.add_average();
    if (Has(i)) {
      WriteProto(averages_[i], false, blob);
    } else {
      blob.mutable_shape()->add_dim(0);
    }
  }
}

void WeightAverage::CheckFits(const SolverState& state) const {
  if (!is_kept() || state.average().empty()) return;
  const auto fits = [](const BlobProto& blob, const Variable& average) {
    const Index values = blob.double_data().empty() ? blob.data_size() : blob.double_data_size();
    return values == 0 || values == average.count();
  };
  if (!std::equal(state.average().begin(), state.average().end(), averages_.begin(),
                  averages_.end(), fits)) {
    throw ConfigError("its average of the weights is not of this net's parameters");
  }
}

void WeightAverage::Restore(const SolverState& state) {
  has_begun_ = is_kept() && !state.average().empty();
  for (int i = 0; i < std::ssize(averages_); ++i) {
    averages_[i].data().SetZero();
    if (!Has(i)) continue;
    const BlobProto& blob = state.average(i);
    if (blob.data().empty() && blob.double_data().empty()) {
      // It was frozen until now.
      const Array& values = graph_.params.learnable[i]->data();
      averages_[i].data().CopyFrom(Context::Host(values.type()), values);
    } else {
      ReadValues(blob, averages_[i]);
    }
  }
}

}  // namespace caffe
