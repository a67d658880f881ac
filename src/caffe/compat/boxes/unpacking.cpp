#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"
#include "caffe/compat/boxes/corners.hpp"
#include "caffe/util/bbox_util.hpp"

namespace caffe {
namespace {

constexpr Index kTruthRowLength = 8;
constexpr Index kDetectionRowLength = 7;

template <typename Dtype>
NormalizedBBox SizedBox(const Dtype* corners) {
  NormalizedBBox box;
  SetCorners(corners, box);
  box.set_size(BBoxSize(box));
  return box;
}

/// Calls `visit(image, label, row, box)`. Both kinds of row begin with the image, or -1 for none,
/// and the class, and have their corners from entry 3 on.
template <typename Dtype, typename Visit>
void ForEachBoxRow(const Dtype* rows, int count, Index length, int background, const Visit& visit) {
  for (const Dtype* row = rows; row < rows + count * length; row += length) {
    const auto image = static_cast<int>(row[0]);
    const auto label = static_cast<int>(row[1]);
    if (image == -1) continue;
    if (label == background) {
      throw ConfigError("image {} has a box of class {}, the background", image, label);
    }
    visit(image, label, row, SizedBox(row + 3));
  }
}

}  // namespace

template <typename Dtype>
void GetGroundTruth(const Dtype* rows, int count, int background_label_id, bool use_difficult,
                    map<int, vector<NormalizedBBox>>* boxes) {
  boxes->clear();
  ForEachBoxRow(rows, count, kTruthRowLength, background_label_id,
                [&](int image, int label, const Dtype* row, NormalizedBBox box) {
                  box.set_label(label);
                  box.set_difficult(row[7] != 0);
                  if (use_difficult || !box.difficult()) (*boxes)[image].push_back(std::move(box));
                });
}

template <typename Dtype>
void GetGroundTruth(const Dtype* rows, int count, int background_label_id, bool use_difficult,
                    map<int, LabelBBox>* boxes) {
  map<int, vector<NormalizedBBox>> by_image;
  GetGroundTruth(rows, count, background_label_id, use_difficult, &by_image);
  boxes->clear();
  for (const auto& [image, own] : by_image) {
    for (const NormalizedBBox& box : own) (*boxes)[image][box.label()].push_back(box);
  }
}

template <typename Dtype>
void GetDetectionResults(const Dtype* rows, int count, int background_label_id,
                         map<int, LabelBBox>* detections) {
  detections->clear();
  ForEachBoxRow(rows, count, kDetectionRowLength, background_label_id,
                [&](int image, int label, const Dtype* row, NormalizedBBox box) {
                  box.set_score(static_cast<float>(row[2]));
                  (*detections)[image][label].push_back(std::move(box));
                });
}

template <typename Dtype>
void GetPriorBBoxes(const Dtype* data, int num_priors, vector<NormalizedBBox>* priors,
                    vector<vector<float>>* variances) {
  priors->clear();
  variances->clear();
  for (Index i = 0; i < num_priors; ++i) {
    priors->push_back(SizedBox(data + 4 * i));
    const Dtype* const own = data + 4 * (num_priors + i);
    variances->emplace_back(own, own + 4);
  }
}

template <typename Dtype>
void GetLocPredictions(const Dtype* data, int num, int num_priors, int num_loc_classes,
                       bool share_location, vector<LabelBBox>* offsets) {
  CHECK(!share_location || num_loc_classes == 1) << "shared locations are of one class";
  offsets->assign(num, {});
  for (LabelBBox& image : *offsets) {
    for (Index i = 0; i < Index{num_priors} * num_loc_classes; ++i, data += 4) {
      const int label = share_location ? -1 : static_cast<int>(i % num_loc_classes);
      SetCorners(data, image[label].emplace_back());
    }
  }
}

template <typename Dtype>
void GetConfidenceScores(const Dtype* data, int num, int num_priors, int num_classes,
                         bool class_major, vector<map<int, vector<float>>>* scores) {
  scores->assign(num, {});
  for (map<int, vector<float>>& image : *scores) {
    for (Index i = 0; i < Index{num_priors} * num_classes; ++i) {
      const auto label = static_cast<int>(class_major ? i / num_priors : i % num_classes);
      image[label].push_back(static_cast<float>(*data++));
    }
  }
}

#define CAFFE_INSTANTIATE_UNPACKING(T)                                                          \
  template void GetGroundTruth(const T*, int, int, bool, map<int, vector<NormalizedBBox>>*);    \
  template void GetGroundTruth(const T*, int, int, bool, map<int, LabelBBox>*);                 \
  template void GetDetectionResults(const T*, int, int, map<int, LabelBBox>*);                  \
  template void GetPriorBBoxes(const T*, int, vector<NormalizedBBox>*, vector<vector<float>>*); \
  template void GetLocPredictions(const T*, int, int, int, bool, vector<LabelBBox>*);           \
  template void GetConfidenceScores(const T*, int, int, int, bool, vector<map<int, vector<float>>>*)
CAFFE_INSTANTIATE_UNPACKING(float);
CAFFE_INSTANTIATE_UNPACKING(double);

}  // namespace caffe
