#include "caffe/ops/detect/detection.hpp"

#include <algorithm>
#include <iterator>

#include "caffe/base/error.hpp"

namespace caffe::ops {
namespace {

using Detection = Candidate<double>;

constexpr auto kRanksHigher = [](const Detection& a, const Detection& b) {
  if (a.score != b.score) return a.score > b.score;
  return a.label != b.label ? a.label < b.label : a.origin < b.origin;
};

bool OverlapExceeds(const Box<double>& a, const Box<double>& b, double border, double limit) {
  const double shared = SharedArea(a, b, border);
  return shared > 0 && shared > limit * (AreaOf(a, border) + AreaOf(b, border) - shared);
}

/// Suppression within one class of one image. It points to its candidates.
class ClassSuppression {
 public:
  using Candidates = std::vector<const Detection*>;

  explicit ClassSuppression(const Suppression& rule) : rule_(rule), limit_(rule.overlap) {}

  /// Most candidates beyond the class's limit cost one comparison.
  void Add(const Detection& candidate) {
    if (cutoff_ != nullptr && kRanksHigher(*cutoff_, candidate)) return;
    candidates_.push_back(&candidate);
    if (std::ssize(candidates_) > 2 * rule_.considered_per_class) KeepBestCandidates();
  }

  /// Those that take part, in no order.
  const Candidates& KeepBestCandidates() {
    const Index most = rule_.considered_per_class;
    if (most < 0 || std::ssize(candidates_) <= most) return candidates_;
    std::ranges::nth_element(candidates_, candidates_.begin() + most,
                             [](auto* a, auto* b) { return kRanksHigher(*a, *b); });
    cutoff_ = candidates_[most];
    candidates_.resize(most);
    return candidates_;
  }

  /// Takes the candidates from the best down, and returns whether this one stays.
  bool Judge(const Detection& candidate) {
    const auto hides = [&](const Detection& better) {
      return OverlapExceeds(better.box, candidate.box, rule_.border, limit_);
    };
    if (std::ranges::any_of(kept_, hides)) return false;
    kept_.push_back(candidate);
    if (limit_ > 0.5) limit_ *= rule_.decay;
    return true;
  }

  const Detections& kept() const { return kept_; }

 private:
  const Suppression& rule_;
  double limit_;
  const Detection* cutoff_ = nullptr;
  Candidates candidates_;
  Detections kept_;
};

/// All classes are judged from one heap, so the work ends with the last box that stays: the many
/// worse ones are neither sorted nor compared.
void JudgeImage(Index most_kept, std::vector<ClassSuppression>& classes) {
  ClassSuppression::Candidates heap;
  for (ClassSuppression& of_class : classes) {
    std::ranges::copy(of_class.KeepBestCandidates(), std::back_inserter(heap));
  }
  const auto ranks_lower = [](auto* a, auto* b) { return kRanksHigher(*b, *a); };
  std::ranges::make_heap(heap, ranks_lower);
  for (Index kept = 0; kept != most_kept && !heap.empty(); heap.pop_back()) {
    std::ranges::pop_heap(heap, ranks_lower);
    if (classes[heap.back()->label].Judge(*heap.back())) ++kept;
  }
}

}  // namespace

Detections Suppress(const Suppression& rule, const Detections& candidates) {
  std::vector<std::vector<ClassSuppression>> images;
  for (const Detection& candidate : candidates) {
    if (candidate.image >= std::ssize(images)) images.resize(candidate.image + 1);
    std::vector<ClassSuppression>& classes = images[candidate.image];
    while (candidate.label >= std::ssize(classes)) classes.emplace_back(rule);
    classes[candidate.label].Add(candidate);
  }
  Detections kept;
  for (std::vector<ClassSuppression>& classes : images) {
    JudgeImage(rule.kept_per_image, classes);
    for (const ClassSuppression& of_class : classes) {
      std::ranges::copy(of_class.kept(), std::back_inserter(kept));
    }
  }
  return kept;
}

void WriteDetections(const Detections& detections, const Tensor& rows) {
  WithRealType(rows.type(), [&]<typename T>(T) {
    T* out = rows.host<T>().data();
    if (detections.empty()) {
      for (Index row = 0; row < rows.count() / kDetectionColumns; ++row) {
        *out++ = static_cast<T>(row);
        out = std::fill_n(out, kDetectionColumns - 1, T{-1});
      }
    }
    for (const Detection& found : detections) {
      *out++ = static_cast<T>(found.image);
      *out++ = static_cast<T>(found.label);
      *out++ = static_cast<T>(found.score);
      out = std::ranges::copy(found.box, out).out;
    }
  });
}

Detections ReadDetections(const Tensor& rows) {
  const auto number = [](double value) {
    if (value >= -1 && value < INT32_MAX) return static_cast<std::int32_t>(value);
    throw ConfigError("a detection has {:g} as its image or its class", value);
  };
  Detections detections;
  WithRealType(rows.type(), [&]<typename T>(T) {
    for (Index first = 0; first < rows.count(); first += kDetectionColumns) {
      const T* row = rows.host<const T>().data() + first;
      const std::int32_t image = number(row[0]);
      detections.push_back(
          {{row[3], row[4], row[5], row[6]}, row[2], image, image < 0 ? -1 : number(row[1]), 0});
    }
  });
  return detections;
}

void WriteRegions(const Detections& regions, const Tensor& rows, const Tensor& scores) {
  WithRealType(rows.type(), [&]<typename T>(T) {
    T* out = rows.host<T>().data();
    for (const Detection& region : regions) {
      *out++ = static_cast<T>(region.image);
      out = std::ranges::copy(region.box, out).out;
    }
    if (scores) std::ranges::transform(regions, scores.host<T>().begin(), &Detection::score);
  });
}

}  // namespace caffe::ops
