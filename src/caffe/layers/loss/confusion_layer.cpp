#include "caffe/layers/loss/confusion_layer.hpp"

#include <algorithm>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/loss/overlap.hpp"

namespace caffe {

ConfusionLayer::ConfusionLayer(LayerBase& owner)
    : BuiltinLayer(owner, {.bottoms = Arity::Exactly(2),
                           .tops = {1, owner.layer_param().type() == "MeanIoU" ? 2 : 1},
                           .first_bottom_without_gradient = 0,
                           .backward_reads_bottoms = false,
                           .backward_reads_tops = false}) {}

void ConfusionLayer::Reshape(Blobs bottom, Blobs top) {
  lines_ = ops::Lines::Along(bottom[0].shape(), settings().accuracy_param().axis());
  CheckLabelCount(lines_, bottom);
  if (!counts_) counts_.emplace(top[0].type());
  counts_->Reshape({lines_.length, lines_.length});
  top[0].Reshape(is_matrix() ? counts_->shape() : Shape());
  if (top.size() > 1) top[1].Reshape({lines_.length});
}

void ConfusionLayer::Forward(Context& ctx, Blobs bottom, Blobs top) {
  const ops::Classified scores = Classify(ctx, lines_, bottom[0].data().Read(ctx), bottom[1],
                                          IgnoredLabel(settings().accuracy_param()));
  const Tensor counts = counts_->data().Write(ctx);
  ops::CountConfusion(ctx, scores, counts);
  if (is_matrix()) return Transfer(ctx, counts, top[0].data().Write(ctx));
  const ops::Mean mean{.value = top[0].data().Write(ctx),
                       .divisor = ctx.Allocate({}, counts.type())};
  ops::IntersectionOverUnion(
      ctx, lines_.length, counts, mean,
      top.size() > 1 ? top[1].data().Write(ctx) : ctx.Allocate({lines_.length}, counts.type()));
}

void ConfusionLayer::AddCounts(double weight, std::vector<double>& sums) const {
  const Tensor counts = counts_->data().ReadHost();
  if (!sums.empty() && std::ssize(sums) != counts.count()) {
    throw ConfigError("the number of classes has changed from one batch to the next");
  }
  sums.resize(counts.count());
  WithRealType(counts.type(), [&]<typename T>(T) {
    const auto values = counts.host<const T>();
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * values[i];
  });
}

std::vector<double> ConfusionLayer::TopFor(int top, const std::vector<double>& sums) const {
  if (is_matrix()) return sums;
  Context ctx = Context::Host(DataType::kDouble);
  const auto doubles = [&](Index count) { return ctx.Allocate({count}, DataType::kDouble); };
  const Tensor counts = doubles(std::ssize(sums));
  std::ranges::copy(sums, counts.host<double>().begin());
  const ops::Mean mean{.value = doubles(1), .divisor = doubles(1)};
  const Tensor by_class = doubles(lines_.length);
  ops::IntersectionOverUnion(ctx, lines_.length, counts, mean, by_class);
  const auto values = (top == 0 ? mean.value : by_class).host<double>();
  return {values.begin(), values.end()};
}

namespace {
CAFFE_REGISTER_LAYER(ConfusionMatrix, ConfusionLayer);
CAFFE_REGISTER_LAYER(MeanIoU, ConfusionLayer);
}  // namespace

}  // namespace caffe
