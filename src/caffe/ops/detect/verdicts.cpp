#include "caffe/ops/detect/verdicts.hpp"

#include <functional>
#include <limits>
#include <numeric>
#include <utility>

namespace caffe::ops {
namespace {

constexpr auto kImageAndClass = [](const auto& entry) {
  return std::pair<Index, Index>(entry.image, entry.label);
};

/// A NaN comes last.
constexpr auto kScoreToRankBy = [](const auto& entry) {
  return std::isnan(entry.score) ? -std::numeric_limits<double>::infinity() : entry.score;
};

/// Appends the rows of the detections of one class in one image.
void JudgeClassInImage(const Judging& rule, std::span<Candidate<double>> detections,
                       std::span<const TrueBox> truth, std::vector<double>& rows) {
  if (!truth.empty()) std::ranges::stable_sort(detections, std::greater(), kScoreToRankBy);
  std::vector<bool> is_taken(truth.size());
  for (const Candidate<double>& found : detections) {
    size_t nearest = 0;
    double overlap = 0;
    for (size_t i = 0; i < truth.size(); ++i) {
      const double with_this = OverlapOf(found.box, truth[i].box, rule.border);
      if (with_this > overlap) {
        overlap = with_this;
        nearest = i;
      }
    }
    const bool hits = overlap > 0 && overlap >= rule.overlap;
    const bool counts = !hits || rule.counts_difficult || !truth[nearest].is_difficult;
    const bool is_true = hits && !is_taken[nearest];
    if (hits) is_taken[nearest] = true;
    rows.insert(rows.end(),
                {static_cast<double>(found.image), static_cast<double>(found.label), found.score,
                 counts && is_true ? 1.0 : 0.0, counts && !is_true ? 1.0 : 0.0});
  }
}

}  // namespace

std::vector<double> Judge(const Judging& rule, Detections detections, std::vector<TrueBox> truth) {
  std::vector<double> counts(rule.classes);
  for (const TrueBox& box : truth) {
    if (rule.counts_difficult || !box.is_difficult) ++counts[box.label];
  }
  std::vector<double> rows;
  for (Index label = 0; label < rule.classes; ++label) {
    if (label == rule.background) continue;
    rows.insert(rows.end(), {-1, static_cast<double>(label), counts[label], -1, -1});
  }
  std::ranges::stable_sort(detections, {}, kImageAndClass);
  std::ranges::stable_sort(truth, {}, kImageAndClass);
  for (auto first = detections.begin(); first != detections.end();) {
    const std::pair key = kImageAndClass(*first);
    const auto last = std::ranges::upper_bound(detections, key, {}, kImageAndClass);
    JudgeClassInImage(rule, {first, last},
                      {std::ranges::lower_bound(truth, key, {}, kImageAndClass),
                       std::ranges::upper_bound(truth, key, {}, kImageAndClass)},
                      rows);
    first = last;
  }
  return rows;
}

void VerdictPool::Add(const Tensor& rows) {
  WithRealType(rows.type(), [&]<typename T>(T) {
    for (Index first = 0; first < rows.count(); first += kVerdictColumns) {
      const T* row = rows.host<const T>().data() + first;
      OfClass& pooled = classes_[static_cast<Index>(row[1])];
      if (row[0] == -1) {
        pooled.boxes += static_cast<Index>(row[2]);
      } else if (row[3] != 0 || row[4] != 0) {
        pooled.verdicts.push_back({row[2], row[3] != 0});
      }
    }
  });
}

double VerdictPool::AverageOf(OfClass pooled, PrecisionAverage average) {
  if (pooled.boxes == 0) return 0;
  std::ranges::stable_sort(pooled.verdicts, std::greater(), kScoreToRankBy);
  // At each true detection. Precision only falls between them.
  std::vector<double> precisions;
  double seen = 0;
  for (const Verdict& verdict : pooled.verdicts) {
    ++seen;
    if (verdict.is_true) precisions.push_back(static_cast<double>(precisions.size() + 1) / seen);
  }
  if (average != PrecisionAverage::kIntegral) {
    std::partial_sum(precisions.rbegin(), precisions.rend(), precisions.rbegin(),
                     [](double a, double b) { return std::max(a, b); });
  }
  if (average != PrecisionAverage::kElevenPoint) {
    return std::accumulate(precisions.begin(), precisions.end(), 0.0) /
           static_cast<double>(pooled.boxes);
  }
  double sum = 0;
  for (Index tenths = 0; tenths <= 10; ++tenths) {
    const Index needed = std::max<Index>(1, CeilDiv(tenths * pooled.boxes, 10));
    if (needed <= std::ssize(precisions)) sum += precisions[needed - 1];
  }
  return sum / 11;
}

std::map<Index, double> VerdictPool::AveragePrecisions(PrecisionAverage average) const {
  std::map<Index, double> averages;
  for (const auto& [label, pooled] : classes_) averages[label] = AverageOf(pooled, average);
  return averages;
}

}  // namespace caffe::ops
