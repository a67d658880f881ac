// The SSD fork's helpers for boxes, on the host. A box is "normalized" if its coordinates are
// shares of the image; otherwise they number pixels, and both ends belong to it. A result may be
// one of the arguments.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "caffe/caffe.hpp"

namespace caffe {

using EmitType = EmitConstraint_EmitType;
using CodeType = PriorBoxParameter_CodeType;
using MatchType = MultiBoxLossParameter_MatchType;
using LocLossType = MultiBoxLossParameter_LocLossType;
using ConfLossType = MultiBoxLossParameter_ConfLossType;
using MiningType = MultiBoxLossParameter_MiningType;
/// Boxes by their class; -1 stands for all classes.
using LabelBBox = map<int, vector<NormalizedBBox>>;

// Orders by score.

inline bool SortBBoxAscend(const NormalizedBBox& a, const NormalizedBBox& b) {
  return a.score() < b.score();
}
inline bool SortBBoxDescend(const NormalizedBBox& a, const NormalizedBBox& b) {
  return SortBBoxAscend(b, a);
}
template <typename T>
bool SortScorePairAscend(const pair<float, T>& a, const pair<float, T>& b) {
  return a.first < b.first;
}
template <typename T>
bool SortScorePairDescend(const pair<float, T>& a, const pair<float, T>& b) {
  return SortScorePairAscend(b, a);
}

// Geometry. A pointer to Dtype is to xmin, ymin, xmax and ymax.

NormalizedBBox UnitBBox();
bool IsCrossBoundaryBBox(const NormalizedBBox& box);
/// All zeros for boxes that do not meet.
void IntersectBBox(const NormalizedBBox& a, const NormalizedBBox& b, NormalizedBBox* intersection);
/// The area: 0 for an inverted box, else its `size` if it has one.
float BBoxSize(const NormalizedBBox& box, bool normalized = true);
template <typename Dtype>
Dtype BBoxSize(const Dtype* box, bool normalized = true);
/// Intersection over union.
float JaccardOverlap(const NormalizedBBox& a, const NormalizedBBox& b, bool normalized = true);
template <typename Dtype>
Dtype JaccardOverlap(const Dtype* a, const Dtype* b);
/// The share of `a` that lies in `b`.
float BBoxCoverage(const NormalizedBBox& a, const NormalizedBBox& b);
bool MeetEmitConstraint(const NormalizedBBox& frame, const NormalizedBBox& box,
                        const EmitConstraint& constraint);

void ClipBBox(const NormalizedBBox& box, float height, float width, NormalizedBBox* clipped);
inline void ClipBBox(const NormalizedBBox& box, NormalizedBBox* clipped) {
  ClipBBox(box, 1, 1, clipped);
}
void ScaleBBox(const NormalizedBBox& box, int height, int width, NormalizedBBox* scaled);
/// From shares of `frame` to the coordinates that `frame` is in.
void LocateBBox(const NormalizedBBox& frame, const NormalizedBBox& box, NormalizedBBox* located);
/// The reverse, clipped to the frame. False if nothing is left.
bool ProjectBBox(const NormalizedBBox& frame, const NormalizedBBox& box, NormalizedBBox* projected);
/// From shares of the net's input to the pixels of an image of this height and width.
void OutputBBox(const NormalizedBBox& box, const pair<int, int>& image_size, bool has_resize,
                const ResizeParameter& resize, NormalizedBBox* in_image);

// Boxes as offsets from priors. With `variance_in_target`, the variances count as 1.

void EncodeBBox(const NormalizedBBox& prior, const vector<float>& variances, CodeType code_type,
                bool variance_in_target, const NormalizedBBox& box, NormalizedBBox* offsets);
void DecodeBBox(const NormalizedBBox& prior, const vector<float>& variances, CodeType code_type,
                bool variance_in_target, bool clip, const NormalizedBBox& offsets,
                NormalizedBBox* box);
void DecodeBBoxes(const vector<NormalizedBBox>& priors, const vector<vector<float>>& variances,
                  CodeType code_type, bool variance_in_target, bool clip,
                  const vector<NormalizedBBox>& offsets, vector<NormalizedBBox>* boxes);
/// For `num` images, and all classes but the background.
void DecodeBBoxesAll(const vector<LabelBBox>& offsets, const vector<NormalizedBBox>& priors,
                     const vector<vector<float>>& variances, int num, bool share_location,
                     int num_loc_classes, int background_label_id, CodeType code_type,
                     bool variance_in_target, bool clip, vector<LabelBBox>* boxes);

// From the data of the detection layers' blobs. Results go by image, and then by class.

template <typename Dtype>
void GetGroundTruth(const Dtype* rows, int count, int background_label_id, bool use_difficult,
                    map<int, vector<NormalizedBBox>>* boxes);
template <typename Dtype>
void GetGroundTruth(const Dtype* rows, int count, int background_label_id, bool use_difficult,
                    map<int, LabelBBox>* boxes);
template <typename Dtype>
void GetDetectionResults(const Dtype* rows, int count, int background_label_id,
                         map<int, LabelBBox>* detections);
template <typename Dtype>
void GetPriorBBoxes(const Dtype* data, int num_priors, vector<NormalizedBBox>* priors,
                    vector<vector<float>>* variances);
template <typename Dtype>
void GetLocPredictions(const Dtype* data, int num, int num_priors, int num_loc_classes,
                       bool share_location, vector<LabelBBox>* offsets);
template <typename Dtype>
void GetConfidenceScores(const Dtype* data, int num, int num_priors, int num_classes,
                         bool class_major, vector<map<int, vector<float>>>* scores);
template <typename Dtype>
void GetConfidenceScores(const Dtype* data, int num, int num_priors, int num_classes,
                         vector<map<int, vector<float>>>* scores) {
  GetConfidenceScores(data, num, num_priors, num_classes, false, scores);
}

// Choosing among boxes. A `top_k` of -1 sets no limit.

/// Adds the scores above `threshold` with their positions, and leaves the highest, in order.
void GetMaxScoreIndex(const vector<float>& scores, float threshold, int top_k,
                      vector<pair<float, int>>* ranked);
/// Goes down the `top_k` best boxes, and keeps each that overlaps no kept one by more than
/// `nms_threshold`. While that is above 0.5, each kept box multiplies it by `eta`.
void ApplyNMSFast(const vector<NormalizedBBox>& boxes, const vector<float>& scores,
                  float score_threshold, float nms_threshold, float eta, int top_k,
                  vector<int>* kept);
template <typename Dtype>
void ApplyNMSFast(const Dtype* boxes, const Dtype* scores, int num, float score_threshold,
                  float nms_threshold, float eta, int top_k, vector<int>* kept);
/// For each prediction: the position of the true box of class `label` that it is matched with, or
/// -1, or -2 if it is ignored; and its overlap with that box, or else its greatest.
void MatchBBox(const vector<NormalizedBBox>& truth, const vector<NormalizedBBox>& predictions,
               int label, MatchType match_type, float overlap_threshold,
               bool ignore_cross_boundary_bbox, vector<int>* matches, vector<float>* overlaps);

// Scoring. A pair is a detection's score, and 1 or 0.

/// The running sum of the second members, from the highest score down.
void CumSum(const vector<pair<float, int>>& pairs, vector<int>* sums);
/// `ap_version` is "11point", "MaxIntegral" or "Integral".
void ComputeAP(const vector<pair<float, int>>& true_positives, int num_pos,
               const vector<pair<float, int>>& false_positives, const string& ap_version,
               vector<float>* precisions, vector<float>* recalls, float* average_precision);

}  // namespace caffe
