#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "caffe/layers/detection/checks.hpp"
#include "caffe/layers/gradientless_layer.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/ops/reduce/lines.hpp"

namespace caffe {
namespace {

/// From regions, and the loss, label and box weights of each: the labels and weights again, but
/// only for the `roi_per_img` regions of each image with the largest losses. Works on the host.
class BoxAnnotatorOHEMLayer final : public GradientlessLayer {
 public:
  explicit BoxAnnotatorOHEMLayer(LayerBase& owner)
      : GradientlessLayer(owner, {.bottoms = Arity::Exactly(4), .tops = Arity::Exactly(2)}),
        given_(settings().box_annotator_ohem_param()) {
    PositiveSetting("roi_per_img", given_.roi_per_img());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape regions = WithFourAxes(bottom[kRegions].shape());
    RequireRegions(regions.Axes(0, 2));
    for (const int i : {kLosses, kLabels, kWeights}) {
      const Shape shape = WithFourAxes(bottom[i].shape());
      Shape needed = regions;
      needed[1] = i == kWeights ? shape[1] : 1;
      if (shape != needed) {
        throw ConfigError("bottom {} is {}, but the regions need {}", i, bottom[i].shape(), needed);
      }
      if (i != kLosses) top[i - kLabels].Reshape(shape);
    }
  }

  void Forward(Context& /*ctx*/, Blobs bottom, Blobs top) override {
    WithRealType(top[0].type(), [&]<typename T>(T) { Annotate<T>(bottom, top); });
  }

 private:
  enum Bottom { kRegions, kLosses, kLabels, kWeights };

  /// Largest first, with NaN before all. Of equals the earlier comes first.
  template <typename T>
  static std::vector<Index> RankByLoss(std::span<const T> losses) {
    std::vector<Index> order(losses.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](Index i) { return std::isnan(losses[i]) ? INFINITY : losses[i]; });
    return order;
  }

  template <typename T>
  void Annotate(Blobs bottom, Blobs top) const {
    const auto read = [&](int i) { return bottom[i].data().ReadHost().template host<const T>(); };
    const auto regions = read(kRegions);
    const auto labels = read(kLabels);
    const auto weights = read(kWeights);
    const auto kept_labels = top[0].data().WriteHost().host<T>();
    const auto kept_weights = top[1].data().WriteHost().host<T>();
    std::ranges::fill(kept_labels, static_cast<T>(given_.ignore_label()));
    std::ranges::fill(kept_weights, 0);
    const auto rows = ops::Lines::Along(WithFourAxes(bottom[kRegions].shape()), 1);
    const auto boxes = ops::Lines::Along(top[1].shape(), 1);
    std::map<T, Index> taken;
    for (const Index region : RankByLoss(read(kLosses))) {
      const T image = regions[rows.At(region, 0)];
      if (std::isnan(image) || image < 0) throw ConfigError("a region is in image {}", image);
      if (taken[std::trunc(image)]++ >= given_.roi_per_img()) continue;
      kept_labels[region] = labels[region];
      for (Index k = 0; k < boxes.length; ++k) {
        kept_weights[boxes.At(region, k)] = weights[boxes.At(region, k)];
      }
    }
  }

  const BoxAnnotatorOHEMParameter& given_;
};

CAFFE_REGISTER_LAYER(BoxAnnotatorOHEM, BoxAnnotatorOHEMLayer);

}  // namespace
}  // namespace caffe
