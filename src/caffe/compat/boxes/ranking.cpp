// Suppression, matching and average precision: all that goes down a list of boxes in order.
#include <algorithm>
#include <numeric>

#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"
#include "caffe/util/bbox_util.hpp"

namespace caffe {
namespace {

template <typename Overlap>
vector<int> Suppress(const vector<float>& scores, float least_score, float limit, float eta,
                     int top_k, const Overlap& overlap) {
  vector<pair<float, int>> ranked;
  GetMaxScoreIndex(scores, least_score, top_k, &ranked);
  vector<int> kept;
  for (const pair<float, int>& candidate : ranked) {
    const auto hides = [&](int better) { return overlap(candidate.second, better) > limit; };
    if (std::ranges::any_of(kept, hides)) continue;
    kept.push_back(candidate.second);
    if (limit > 0.5F) limit *= std::min(eta, 1.0F);
  }
  return kept;
}

struct BoxPairing {
  float overlap;
  int prediction;
  int truth;
};

/// Each true box in turn gets the free prediction that overlaps it most; then, up to
/// `least_overlap`, each other prediction gets its best true box.
void MatchPairings(vector<BoxPairing> pairings, size_t truths, float least_overlap,
                   vector<int>& matches, vector<float>& overlaps) {
  std::ranges::stable_sort(pairings, std::greater(), &BoxPairing::overlap);
  vector<bool> is_taken(truths);
  for (const bool is_first_round : {true, false}) {
    for (const auto& [overlap, prediction, truth] : pairings) {
      if (matches[prediction] != -1) continue;
      if (is_first_round ? is_taken[truth] : overlap < least_overlap) continue;
      is_taken[truth] = true;
      matches[prediction] = truth;
      overlaps[prediction] = overlap;
    }
  }
}

}  // namespace

void GetMaxScoreIndex(const vector<float>& scores, float threshold, int top_k,
                      vector<pair<float, int>>* ranked) {
  for (int i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > threshold) ranked->emplace_back(scores[i], i);
  }
  std::ranges::stable_sort(*ranked, SortScorePairDescend<int>);
  if (top_k >= 0 && top_k < std::ssize(*ranked)) ranked->resize(top_k);
}

void ApplyNMSFast(const vector<NormalizedBBox>& boxes, const vector<float>& scores,
                  float score_threshold, float nms_threshold, float eta, int top_k,
                  vector<int>* kept) {
  CHECK_EQ(boxes.size(), scores.size()) << "each box needs a score";
  *kept = Suppress(scores, score_threshold, nms_threshold, eta, top_k,
                   [&](int a, int b) { return JaccardOverlap(boxes[a], boxes[b]); });
}

template <typename Dtype>
void ApplyNMSFast(const Dtype* boxes, const Dtype* scores, int num, float score_threshold,
                  float nms_threshold, float eta, int top_k, vector<int>* kept) {
  *kept = Suppress(vector<float>(scores, scores + num), score_threshold, nms_threshold, eta, top_k,
                   [&](Index a, Index b) { return JaccardOverlap(boxes + 4 * a, boxes + 4 * b); });
}

template void ApplyNMSFast(const float*, const float*, int, float, float, float, int, vector<int>*);
template void ApplyNMSFast(const double*, const double*, int, float, float, float, int,
                           vector<int>*);

void MatchBBox(const vector<NormalizedBBox>& truth, const vector<NormalizedBBox>& predictions,
               int label, MatchType match_type, float overlap_threshold,
               bool ignore_cross_boundary_bbox, vector<int>* matches, vector<float>* overlaps) {
  constexpr float kLeastOverlap = 1e-6F;
  constexpr int kIgnored = -2;
  matches->assign(predictions.size(), -1);
  overlaps->assign(predictions.size(), 0);
  vector<BoxPairing> pairings;
  for (int p = 0; p < std::ssize(predictions); ++p) {
    for (int t = 0; t < std::ssize(truth); ++t) {
      if (label != -1 && truth[t].label() != label) continue;
      if (ignore_cross_boundary_bbox && IsCrossBoundaryBBox(predictions[p])) {
        (*matches)[p] = kIgnored;
      } else if (const float overlap = JaccardOverlap(predictions[p], truth[t]);
                 overlap > kLeastOverlap) {
        pairings.push_back({overlap, p, t});
        (*overlaps)[p] = std::max((*overlaps)[p], overlap);
      }
    }
  }
  const bool is_one_to_one = match_type == MultiBoxLossParameter::BIPARTITE;
  MatchPairings(std::move(pairings), truth.size(), is_one_to_one ? INFINITY : overlap_threshold,
                *matches, *overlaps);
}

void CumSum(const vector<pair<float, int>>& pairs, vector<int>* sums) {
  vector<pair<float, int>> ranked = pairs;
  std::ranges::stable_sort(ranked, SortScorePairDescend<int>);
  sums->resize(ranked.size());
  std::transform_inclusive_scan(ranked.begin(), ranked.end(), sums->begin(), std::plus(),
                                [](const pair<float, int>& entry) { return entry.second; });
}

void ComputeAP(const vector<pair<float, int>>& true_positives, int num_pos,
               const vector<pair<float, int>>& false_positives, const string& ap_version,
               vector<float>* precisions, vector<float>* recalls, float* average_precision) {
  CHECK_EQ(true_positives.size(), false_positives.size()) << "each detection is in both lists";
  if (ap_version != "11point" && ap_version != "MaxIntegral" && ap_version != "Integral") {
    throw ConfigError(R"(ap_version "{}" is none of 11point, MaxIntegral and Integral)",
                      ap_version);
  }
  vector<int> hits;
  vector<int> misses;
  CumSum(true_positives, &hits);
  CumSum(false_positives, &misses);
  if (num_pos == 0) hits.clear();
  precisions->clear();
  recalls->clear();
  for (size_t i = 0; i < hits.size(); ++i) {
    precisions->push_back(static_cast<float>(hits[i]) / static_cast<float>(hits[i] + misses[i]));
    recalls->push_back(static_cast<float>(hits[i]) / static_cast<float>(num_pos));
  }

  vector<float> heights = *precisions;
  if (ap_version != "Integral") {
    std::inclusive_scan(heights.rbegin(), heights.rend(), heights.rbegin(), std::ranges::max);
  }
  double area = 0;
  if (ap_version == "11point") {
    for (int tenths = 0; tenths <= 10; ++tenths) {
      const auto reached = std::ranges::find_if(
          hits, [&](Index found) { return 10 * found >= Index{tenths} * num_pos; });
      if (reached != hits.end()) area += heights[reached - hits.begin()] / 11;
    }
  } else {
    for (size_t i = 0; i < hits.size(); ++i) {
      area += heights[i] * ((*recalls)[i] - (i > 0 ? (*recalls)[i - 1] : 0));
    }
  }
  *average_precision = static_cast<float>(area);
}

}  // namespace caffe
