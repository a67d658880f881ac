#include "caffe/solver/scores.hpp"

#include <algorithm>
#include <functional>

#include "caffe/base/error.hpp"
#include "caffe/layers/loss/confusion_layer.hpp"

namespace caffe {
namespace {

bool FitsInside(const Shape& part, const Shape& whole) {
  return std::ranges::equal(part, whole, std::less_equal());
}

/// The row-major position in `whole` of the element that has this position in its corner `part`.
Index PositionInside(Index position, const Shape& part, const Shape& whole) {
  Index result = 0;
  for (int axis = part.rank() - 1; axis >= 0; position /= part[axis--]) {
    result += position % part[axis] * whole.count(axis + 1);
  }
  return result;
}

Shape ShapeOfScores(const NetGraph& graph, int output) {
  return HoldsVerdicts(graph, output) ? Shape() : graph.blob(output).shape();
}

}  // namespace

std::string Score::ToString() const {
  if (loss_weight == 0) return fmt::format("{} = {:g}", name, value);
  return fmt::format("{} = {:g} (* {:g} = {:g} loss)", name, value, loss_weight,
                     loss_weight * value);
}

std::vector<Score> ReadScores(const NetGraph& graph, ops::PrecisionAverage average) {
  DetectionScores detections(graph, average);
  detections.AddBatch();
  const std::map<std::string, double> precisions = detections.Means();
  std::vector<Score> scores;
  for (const int id : graph.outputs) {
    if (const auto found = precisions.find(graph.blob_names[id]); found != precisions.end()) {
      scores.push_back({found->first, found->second, 0});
      continue;
    }
    const Tensor values = graph.blob(id).data().ReadHost();
    WithRealType(values.type(), [&]<typename T>(T) {
      for (const T value : values.host<T>()) {
        scores.push_back({graph.blob_names[id], value, graph.blob_loss_weights[id]});
      }
    });
  }
  return scores;
}

std::vector<Score> Evaluation::RunBatch(const Context& ctx) {
  Context inference = ctx;
  inference.backward_follows = false;
  net_.Forward(inference);
  return AddBatch(1, false);
}

std::vector<Score> Evaluation::AddBatch(double weight, bool is_short) {
  const NetGraph& graph = net_.graph();
  std::vector<Score> scores = ReadScores(graph, detections_.average());
  detections_.AddBatch();
  if (batches_ == 0) {
    for (const int output : graph.outputs) shapes_.push_back(ShapeOfScores(graph, output));
    sums_ = scores;
    for (Score& sum : sums_) sum.value = 0;
    weights_.resize(sums_.size());
  }
  auto score = scores.begin();
  Index first = 0;
  for (size_t output = 0; output < shapes_.size(); first += shapes_[output++].count()) {
    const Shape shape = ShapeOfScores(graph, graph.outputs[output]);
    const Shape& whole = shapes_[output];
    const bool is_whole = shape.count() == whole.count();
    if (!is_whole && !(is_short && FitsInside(shape, whole))) {
      throw ConfigError(
          "{}: the outputs have {} values in batch {} and had {} before, so they have no mean. "
          "Pass those that change in size to a Silence layer",
          graph.source, scores.size(), batches_, sums_.size());
    }
    const double share = is_whole ? weight : 1;
    for (Index i = 0; i < shape.count(); ++i, ++score) {
      const Index place = first + (is_whole ? i : PositionInside(i, shape, whole));
      sums_[place].value += share * score->value;
      weights_[place] += share;
    }
  }
  AddConfusions(is_short ? 1 : weight);
  loss_sum_ += weight * net_.Loss();
  weight_sum_ += weight;
  ++batches_;
  return scores;
}

std::vector<Score> Evaluation::MeanScores() const {
  std::vector<Score> means = sums_;
  for (size_t i = 0; i < means.size(); ++i) means[i].value /= weights_[i];
  ScoreConfusions(means);
  for (const auto& [name, precision] : detections_.Means()) {
    const auto score = std::ranges::find(means, name, &Score::name);
    if (score != means.end()) score->value = precision;
  }
  return means;
}

void Evaluation::AddConfusions(double weight) {
  const NetGraph& graph = net_.graph();
  for (int i = 0; i < graph.num_layers(); ++i) {
    if (const auto* layer = dynamic_cast<const ConfusionLayer*>(graph.nodes[i].layer->builtin())) {
      graph.InLayer(i, [&] { layer->AddCounts(weight, confusions_[i]); });
    }
  }
}

void Evaluation::ScoreConfusions(std::vector<Score>& scores) const {
  const NetGraph& graph = net_.graph();
  for (const auto& [position, sums] : confusions_) {
    const Node& node = graph.nodes[position];
    const auto& layer = dynamic_cast<const ConfusionLayer&>(*node.layer->builtin());
    for (int top = 0; top < std::ssize(node.top_ids); ++top) {
      const std::vector<double> values = layer.TopFor(top, sums);
      auto value = values.begin();
      for (Score& score : scores) {
        if (score.name == graph.blob_names[node.top_ids[top]] && value != values.end())
          score.value = *value++;
      }
    }
  }
}

}  // namespace caffe
