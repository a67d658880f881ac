#include "caffe/solver/scores.hpp"

#include <algorithm>
#include <functional>

#include "caffe/base/error.hpp"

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

}  // namespace

std::string Score::ToString() const {
  if (loss_weight == 0) return fmt::format("{} = {:g}", name, value);
  return fmt::format("{} = {:g} (* {:g} = {:g} loss)", name, value, loss_weight,
                     loss_weight * value);
}

std::vector<Score> ReadScores(const NetGraph& graph) {
  std::vector<Score> scores;
  for (const int id : graph.outputs) {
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
  std::vector<Score> scores = ReadScores(graph);
  if (batches_ == 0) {
    for (const int output : graph.outputs) shapes_.push_back(graph.blob(output).shape());
    sums_ = scores;
    for (Score& sum : sums_) sum.value = 0;
    weights_.resize(sums_.size());
  }
  auto score = scores.begin();
  Index first = 0;
  for (size_t output = 0; output < shapes_.size(); first += shapes_[output++].count()) {
    const Shape& shape = graph.blob(graph.outputs[output]).shape();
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
  loss_sum_ += weight * net_.Loss();
  weight_sum_ += weight;
  ++batches_;
  return scores;
}

std::vector<Score> Evaluation::MeanScores() const {
  std::vector<Score> means = sums_;
  for (size_t i = 0; i < means.size(); ++i) means[i].value /= weights_[i];
  return means;
}

}  // namespace caffe
