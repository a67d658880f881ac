#include <cmath>

#include "caffe/base/error.hpp"
#include "caffe/compat/boxes/corners.hpp"
#include "caffe/util/bbox_util.hpp"

namespace caffe {
namespace {

/// Every code is (form(box) - form(prior)) / unit. The form is a box's corners or, for CENTER_SIZE,
/// its centre and the logarithms of its extents.
class OffsetCode {
 public:
  OffsetCode(const NormalizedBBox& prior, const vector<float>& variances, CodeType type,
             bool variance_in_target)
      : is_centred_(type == PriorBoxParameter::CENTER_SIZE), origin_(FormOf(CornersOf(prior))) {
    if (!variance_in_target && variances.size() != 4) {
      throw ConfigError("a prior has {} variances, but needs 4", variances.size());
    }
    for (int i = 0; i < 4; ++i) {
      const bool is_relative = type == PriorBoxParameter::CORNER_SIZE || (is_centred_ && i < 2);
      units_[i] = (is_relative ? ExtentAlong(CornersOf(prior), i % 2) : 1.0) *
                  (variance_in_target ? 1 : variances[i]);
      if (units_[i] <= 0) throw ConfigError("a prior's extents and variances must be positive");
    }
  }

  std::array<double, 4> Encode(const BoxCorners& box) const {
    std::array<double, 4> offsets = FormOf(box);
    for (int i = 0; i < 4; ++i) offsets[i] = (offsets[i] - origin_[i]) / units_[i];
    return offsets;
  }

  std::array<double, 4> Decode(const BoxCorners& offsets) const {
    std::array<double, 4> form{};
    for (int i = 0; i < 4; ++i) form[i] = origin_[i] + offsets[i] * units_[i];
    if (!is_centred_) return form;
    const double across = std::exp(form[2]) / 2;
    const double down = std::exp(form[3]) / 2;
    return {form[0] - across, form[1] - down, form[0] + across, form[1] + down};
  }

 private:
  std::array<double, 4> FormOf(const BoxCorners& box) const {
    if (!is_centred_) return {box[0], box[1], box[2], box[3]};
    const double width = ExtentAlong(box, 0);
    const double height = ExtentAlong(box, 1);
    if (width <= 0 || height <= 0) throw ConfigError("CENTER_SIZE cannot code an empty box");
    return {box[0] + width / 2, box[1] + height / 2, std::log(width), std::log(height)};
  }

  bool is_centred_;
  std::array<double, 4> origin_;
  std::array<double, 4> units_{};
};

}  // namespace

void EncodeBBox(const NormalizedBBox& prior, const vector<float>& variances, CodeType code_type,
                bool variance_in_target, const NormalizedBBox& box, NormalizedBBox* offsets) {
  const OffsetCode code(prior, variances, code_type, variance_in_target);
  SetCorners(code.Encode(CornersOf(box)).data(), *offsets);
}

void DecodeBBox(const NormalizedBBox& prior, const vector<float>& variances, CodeType code_type,
                bool variance_in_target, bool clip, const NormalizedBBox& offsets,
                NormalizedBBox* box) {
  const OffsetCode code(prior, variances, code_type, variance_in_target);
  SetCorners(code.Decode(CornersOf(offsets)).data(), *box);
  box->set_size(BBoxSize(CornersOf(*box).data()));
  if (clip) ClipBBox(*box, box);
}

void DecodeBBoxes(const vector<NormalizedBBox>& priors, const vector<vector<float>>& variances,
                  CodeType code_type, bool variance_in_target, bool clip,
                  const vector<NormalizedBBox>& offsets, vector<NormalizedBBox>* boxes) {
  if (variances.size() != priors.size() || offsets.size() != priors.size()) {
    throw ConfigError("there are {} priors, but variances for {} and offsets for {}", priors.size(),
                      variances.size(), offsets.size());
  }
  vector<NormalizedBBox> decoded(priors.size());
  for (size_t i = 0; i < priors.size(); ++i) {
    DecodeBBox(priors[i], variances[i], code_type, variance_in_target, clip, offsets[i],
               &decoded[i]);
  }
  *boxes = std::move(decoded);
}

void DecodeBBoxesAll(const vector<LabelBBox>& offsets, const vector<NormalizedBBox>& priors,
                     const vector<vector<float>>& variances, int num, bool share_location,
                     int num_loc_classes, int background_label_id, CodeType code_type,
                     bool variance_in_target, bool clip, vector<LabelBBox>* boxes) {
  CHECK_EQ(std::ssize(offsets), num) << "the offsets are for another number of images";
  vector<LabelBBox> decoded(num);
  for (int image = 0; image < num; ++image) {
    for (int c = 0; c < num_loc_classes; ++c) {
      if (!share_location && c == background_label_id) continue;
      const auto found = offsets[image].find(share_location ? -1 : c);
      CHECK(found != offsets[image].end()) << "there are no offsets for class " << c;
      DecodeBBoxes(priors, variances, code_type, variance_in_target, clip, found->second,
                   &decoded[image][found->first]);
    }
  }
  *boxes = std::move(decoded);
}

}  // namespace caffe
