#include <optional>

#include "caffe/layers/detection/checks.hpp"
#include "caffe/layers/gradientless_layer.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/ops/detect/anchors.hpp"

namespace caffe {
namespace {

/// A setting for both axes, in either of its spellings.
struct PriorLength {
  std::string_view name;
  std::string_view stem;  ///< Of the fields STEM_h and STEM_w.
  bool has_one;
  bool has_pair;
  double one;
  ops::BoxSize pair;
};

std::optional<ops::BoxSize> GivenPriorLength(const PriorLength& length) {
  if (length.has_one && length.has_pair) {
    throw ConfigError("both {0} and {1}_h or {1}_w are set. Keep one of the two forms.",
                      length.name, length.stem);
  }
  if (length.has_one) return {{PositiveSetting(length.name, length.one), length.one}};
  if (!length.has_pair) return std::nullopt;
  return {{PositiveSetting(fmt::format("{}_w", length.stem), length.pair[0]),
           PositiveSetting(fmt::format("{}_h", length.stem), length.pair[1])}};
}

std::vector<ops::BoxSize> PairedSettings(std::string_view across_name, const auto& across,
                                         std::string_view down_name, const auto& down) {
  if (across.size() != down.size()) {
    throw ConfigError("there are {} of {} and {} of {}. Give them in pairs.", across.size(),
                      across_name, down.size(), down_name);
  }
  std::vector<ops::BoxSize> pairs;
  pairs.reserve(across.size());
  for (int i = 0; i < std::ssize(across); ++i) pairs.push_back({across[i], down[i]});
  return pairs;
}

ops::BoxSize PixelsOf(const Shape& images) {
  return {static_cast<double>(images[3]), static_cast<double>(images[2])};
}

/// SSD's default boxes around each pixel of the first bottom, as shares of the image in the second.
/// Only their shapes are read. The top is 1 x 2 x 4n: n boxes, and then the variances of each.
class PriorBoxLayer final : public GradientlessLayer {
 public:
  explicit PriorBoxLayer(LayerBase& owner)
      : GradientlessLayer(owner, {.bottoms = {1, 2}}), given_(settings().prior_box_param()) {
    grid_ = {
        .sizes = Sizes(), .offsets = Offsets(), .clips = given_.clip(), .variances = Variances()};
    image_ = GivenPriorLength(
        {"img_size",
         "img",
         given_.has_img_size(),
         given_.has_img_h() || given_.has_img_w(),
         static_cast<double>(given_.img_size()),
         {static_cast<double>(given_.img_w()), static_cast<double>(given_.img_h())}});
    step_ = GivenPriorLength({"step",
                              "step",
                              given_.has_step(),
                              given_.has_step_h() || given_.has_step_w(),
                              given_.step(),
                              {given_.step_w(), given_.step_h()}});
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& map = bottom[0].shape();
    RequirePlanes(map, "the feature map");
    grid_.rows = map[2];
    grid_.columns = map[3];
    grid_.image = image_ ? *image_ : ImageIn(bottom);
    const ops::BoxSize pixels = PixelsOf(map);
    grid_.step =
        step_.value_or(ops::BoxSize{grid_.image[0] / pixels[0], grid_.image[1] / pixels[1]});
    top[0].Reshape({1, 2, 4 * map.count(2) * std::ssize(grid_.sizes) * std::ssize(grid_.offsets)});
  }

  void Forward(Context& ctx, Blobs /*bottom*/, Blobs top) override {
    if (!priors_ || grid_ != grid_of_priors_) {
      priors_.emplace(top[0].type()).Reshape(top[0].shape());
      ops::WritePriors(grid_, priors_->WriteHost());
      grid_of_priors_ = grid_;
    }
    top[0].data().CopyFrom(ctx, *priors_);
  }

 private:
  std::vector<ops::BoxSize> Offsets() const {
    if (given_.offset_w().empty() && given_.offset_h().empty()) {
      return {{given_.offset(), given_.offset()}};
    }
    if (given_.has_offset()) {
      throw ConfigError("both offset and offset_h or offset_w are set. Keep one of the two forms.");
    }
    return PairedSettings("offset_w", given_.offset_w(), "offset_h", given_.offset_h());
  }

  std::vector<ops::BoxSize> Sizes() const {
    if (given_.width().empty() && given_.height().empty()) return SizesFromRatios();
    if (given_.min_size_size() + given_.max_size_size() + given_.aspect_ratio_size() > 0) {
      throw ConfigError(
          "width and height replace min_size, max_size and aspect_ratio. Keep one of the two "
          "forms.");
    }
    return PairedSettings("width", PositiveSettings("width", given_.width()), "height",
                          PositiveSettings("height", given_.height()));
  }

  std::vector<ops::BoxSize> SizesFromRatios() const {
    const auto smaller = PositiveSettings("min_size", given_.min_size());
    const auto larger = PositiveSettings("max_size", given_.max_size());
    if (smaller.empty()) throw ConfigError("prior_box_param needs a min_size");
    if (!larger.empty() && larger.size() != smaller.size()) {
      throw ConfigError("there are {} of min_size and {} of max_size. Give one for each, or none.",
                        smaller.size(), larger.size());
    }
    return ops::PriorSizes(smaller, larger, PositiveSettings("aspect_ratio", given_.aspect_ratio()),
                           given_.flip());
  }

  std::array<double, 4> Variances() const {
    const auto values = PositiveSettings("variance", given_.variance());
    if (values.size() == 4) return {values[0], values[1], values[2], values[3]};
    if (values.size() > 1) {
      throw ConfigError("variance is given {} times. Give it once, or 4 times.", values.size());
    }
    const double all = values.empty() ? 0.1 : values[0];
    return {all, all, all, all};
  }

  static ops::BoxSize ImageIn(Blobs bottom) {
    if (bottom.size() < 2) throw ConfigError("needs the image as a second bottom, or img_size");
    RequirePlanes(bottom[1].shape(), "the image");
    return PixelsOf(bottom[1].shape());
  }

  const PriorBoxParameter& given_;
  std::optional<ops::BoxSize> image_;
  std::optional<ops::BoxSize> step_;
  ops::PriorGrid grid_;
  /// On a device the top shares their buffer, so a pass launches nothing.
  std::optional<Array> priors_;
  ops::PriorGrid grid_of_priors_;
};

CAFFE_REGISTER_LAYER(PriorBox, PriorBoxLayer);

}  // namespace
}  // namespace caffe
