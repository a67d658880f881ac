#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "caffe/layers/gradientless_layer.hpp"

namespace caffe {
namespace {

/// The least and the greatest coordinate on each of two axes.
struct CornerBox {
  CornerBox(const double* values, bool is_centred) {
    for (int axis = 0; axis < 2; ++axis) {
      const double half = values[axis + 2] / 2;
      const double a = is_centred ? values[axis] - half : values[axis];
      const double b = is_centred ? values[axis] + half : values[axis + 2];
      low[axis] = static_cast<float>(std::min(a, b));
      high[axis] = static_cast<float>(std::max(a, b));
    }
  }

  float SharedArea(const CornerBox& other) const {
    const auto side = [&](int axis) {
      return std::max(std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]),
                      0.0F);
    };
    return side(0) * side(1);
  }

  float Overlap(const CornerBox& other) const {
    const float shared = SharedArea(other);
    return shared > 0 ? shared / (SharedArea(*this) + other.SharedArea(other) - shared) : 0;
  }

  std::array<float, 2> low{};
  std::array<float, 2> high{};
};

/// Takes boxes (images x boxes x 4) and scores (images x classes x boxes). The top has the image,
/// the class and the number of each box that stays.
class NonMaxSuppressionLayer final : public GradientlessLayer {
 public:
  explicit NonMaxSuppressionLayer(LayerBase& owner)
      : GradientlessLayer(owner, {.bottoms = {2, 5}, .shapes_depend_on_data = true}),
        given_(settings().non_max_suppression_param()) {}

  void Forward(Context& /*ctx*/, Blobs bottom, Blobs top) override {
    ReadLimits(bottom);
    const Shape& shape = bottom[1].shape();
    const std::vector<double> corners = bottom[0].data().ReadExact();
    const std::vector<double> scores = bottom[1].data().ReadExact();
    std::vector<double> kept;
    for (Index image = 0; image < shape[0]; ++image) {
      for (Index label = 0; label < shape[1]; ++label) {
        for (const Index box : Survivors(corners.data() + image * shape[2] * 4,
                                         {scores.data() + (image * shape[1] + label) * shape[2],
                                          static_cast<size_t>(shape[2])})) {
          for (const Index number : {image, label, box})
            kept.push_back(static_cast<double>(number));
        }
      }
    }
    top[0].Reshape({std::ssize(kept) / 3, 3});
    top[0].data().WriteExact(kept);
  }

 private:
  ElementType TypeOfTop(int /*index*/, Blobs /*bottom*/) const override {
    return ElementType::kInt64;
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& scores = bottom[1].shape();
    if (scores.rank() != 3 || bottom[0].shape() != Shape{scores[0], scores[2], 4}) {
      throw ConfigError(
          "the bottoms are {} and {}, but must be images x boxes x 4 and images x classes x boxes",
          bottom[0].shape(), scores);
    }
    if (top[0].shape().rank() == 0) top[0].Reshape({1, 3});
  }

  void ReadLimits(Blobs bottom) {
    int next = 2;
    const auto read = [&](const auto& stated, double otherwise) -> double {
      std::vector<double> values(stated.begin(), stated.end());
      if (values.empty() && next < bottom.size()) values = bottom[next++].data().ReadExact();
      if (values.size() > 1)
        throw ConfigError("a limit has {} values, but needs one", values.size());
      return values.empty() ? otherwise : values[0];
    };
    most_boxes_ = read(given_.max_boxes(), 0);
    most_overlap_ = read(given_.iou_threshold(), 0);
    least_score_ = read(given_.score_threshold(), -std::numeric_limits<double>::infinity());
    if (next < bottom.size()) throw ConfigError("bottom {} repeats a limit of the settings", next);
  }

  std::vector<Index> Survivors(const double* corners, std::span<const double> scores) const {
    std::vector<Index> candidates;
    for (Index box = 0; box < std::ssize(scores); ++box) {
      if (scores[box] > least_score_) candidates.push_back(box);
    }
    std::ranges::stable_sort(candidates, std::greater(), [&](Index box) { return scores[box]; });
    std::vector<Index> numbers;
    std::vector<CornerBox> boxes;
    for (const Index number : candidates) {
      if (static_cast<double>(numbers.size()) >= most_boxes_) break;
      const CornerBox box(corners + 4 * number, given_.center_boxes());
      const auto suppresses = [&](const CornerBox& better) {
        return better.Overlap(box) > most_overlap_;
      };
      if (std::ranges::any_of(boxes, suppresses)) continue;
      numbers.push_back(number);
      boxes.push_back(box);
    }
    return numbers;
  }

  const NonMaxSuppressionParameter& given_;
  double most_boxes_ = 0;
  double most_overlap_ = 0;
  double least_score_ = 0;
};

CAFFE_REGISTER_LAYER(NonMaxSuppression, NonMaxSuppressionLayer);

}  // namespace
}  // namespace caffe
