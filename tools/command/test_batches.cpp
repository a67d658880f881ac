#include "test_batches.hpp"

#include <glog/logging.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "caffe/layers/data/prefetching_layer.hpp"

namespace caffe::tools {
namespace {

PrefetchingLayer* DataLayerOf(const Node& node) {
  return dynamic_cast<PrefetchingLayer*>(node.layer->builtin());
}

void SetRows(Index rows, Variable& blob) {
  const Shape shape = blob.shape();
  blob.Reshape(Shape{rows}.Append(shape.Axes(1, shape.rank())));
}

void ReshapeForBatchOf(Index size, NetImpl& net) {
  for (const Node& node : net.graph().nodes) {
    if (DataLayerOf(node) == nullptr) continue;
    for (int top = 0; top < std::ssize(node.tops); ++top) {
      if (DataLayerOf(node)->HasRowPerSample(top)) SetRows(size, node.tops[top]->variable());
    }
  }
  net.Reshape();
}

/// Whether the net takes a batch of `size`, with no layer that makes a `whole` one of it.
bool TakesShortBatch(Index size, Index whole, NetImpl& net) {
  const auto has_rows = [](Index rows) {
    return [rows](const BlobBase* blob) { return blob->num_axes() > 0 && blob->shape(0) == rows; };
  };
  bool follows = false;
  try {
    ReshapeForBatchOf(size, net);
    follows = std::ranges::none_of(net.graph().nodes, [&](const Node& node) {
      return std::ranges::any_of(node.bottoms, has_rows(size)) &&
             std::ranges::any_of(node.tops, has_rows(whole));
    });
  } catch (const std::exception& error) {  // A Python layer's are no Errors.
    LOG(INFO) << "The net cannot take a batch of " << size << ": " << error.what();
  }
  ReshapeForBatchOf(whole, net);
  return follows;
}

/// Runs, in order, the layers that are no data layers.
void ForwardWithoutReading(Context& ctx, NetImpl& net) {
  const NetGraph& graph = net.graph();
  int first = 0;
  for (int layer = 0; layer <= graph.num_layers(); ++layer) {
    if (layer < graph.num_layers() && DataLayerOf(graph.nodes[layer]) == nullptr) continue;
    if (first < layer) net.Forward(ctx, {first, layer - 1});
    first = layer + 1;
  }
}

}  // namespace

void TestBatches::CoverTestSetOnce() {
  std::vector<PrefetchingLayer*> layers;
  for (const Node& node : net_.graph().nodes) {
    if (DataLayerOf(node) != nullptr) layers.push_back(DataLayerOf(node));
  }
  const std::optional<Index> samples =
      layers.empty() ? std::nullopt : layers.front()->CountSamples();
  if (!samples) {
    LOG(INFO) << "The size of this net's test set is not known.";
    return;
  }
  batch_size_ = layers.front()->batch_size();
  for (PrefetchingLayer* layer : std::span(layers).subspan(1)) {
    if (layer->batch_size() == batch_size_ && layer->CountSamples() == samples) continue;
    LOG(INFO) << "This net's data layers differ in their batch sizes or numbers of samples.";
    return;
  }
  LOG(INFO) << "The test set has " << *samples << " samples.";
  whole_batches_ = *samples / batch_size_;
  rest_ = *samples % batch_size_;
  if (rest_ > 0) {
    repeats_rest_ = !TakesShortBatch(rest_, batch_size_, net_);
    const auto gives_boxes = [](const PrefetchingLayer* layer) {
      return !layer->HasRowPerSample(1);
    };
    if (repeats_rest_ && std::ranges::any_of(layers, gives_boxes)) {
      throw ConfigError(
          "the last {} samples make a short batch, which this net cannot take. Choose a batch_size "
          "that divides {}, or give -iterations.",
          rest_, *samples);
    }
    last_batches_ = repeats_rest_ ? rest_ / std::gcd(rest_, batch_size_) : 1;
    LOG_IF(INFO, repeats_rest_) << fmt::format(
        "The last {} samples are repeated to fill {} batches, and weigh as much as any others.",
        rest_, last_batches_);
  }
  for (PrefetchingLayer* layer : layers) layer->RewindAndStopAt(*samples);
}

std::vector<Score> TestBatches::RunNext(Evaluation& evaluation) {
  Context ctx = Context::Current(DataType::kFloat);
  ctx.backward_follows = false;
  const Index round = done_++ - whole_batches_;
  if (round < 0) return evaluation.RunBatch(ctx);
  if (repeats_rest_) {
    if (round == 0) ReadLastSamples(ctx);
    RepeatLastSamples(round * batch_size_);
    ForwardWithoutReading(ctx, net_);
  } else {
    net_.Forward(ctx);
  }
  const double share = static_cast<double>(rest_) / static_cast<double>(batch_size_);
  return evaluation.AddBatch(share / static_cast<double>(last_batches_), !repeats_rest_);
}

void TestBatches::ReadLastSamples(Context& ctx) {
  for (int layer = 0; layer < net_.graph().num_layers(); ++layer) {
    const Node& node = net_.graph().nodes[layer];
    if (DataLayerOf(node) == nullptr) continue;
    net_.Forward(ctx, {layer, layer});
    for (BlobBase* top : node.tops) {
      const Tensor values = top->variable().data().ReadHost();
      const std::span elements = values.host<float>();
      last_samples_.emplace_back(&top->variable(), std::vector(elements.begin(), elements.end()));
    }
  }
}

void TestBatches::RepeatLastSamples(Index first) const {
  for (const auto& [top, values] : last_samples_) {
    SetRows(batch_size_, *top);
    Index position = first * top->shape().count(1);
    const Tensor batch = top->data().WriteHost();
    for (float& value : batch.host<float>()) value = values[position++ % std::ssize(values)];
  }
}

}  // namespace caffe::tools
