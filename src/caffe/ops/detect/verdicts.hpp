// How good detections are: each is judged against the true boxes, and the verdicts of many batches
// give each class an average precision. All of this is on the host.
#pragma once

#include <map>
#include <vector>

#include "caffe/ops/detect/detection.hpp"
#include "caffe/ops/detect/true_boxes.hpp"

namespace caffe::ops {

inline constexpr Index kVerdictColumns = 5;

struct Judging {
  Index classes;
  Index background;
  /// A detection is true if its nearest box of the same image and class overlaps it by this much,
  /// and no better detection has taken that box.
  double overlap;
  /// Otherwise such boxes need not be found, and a detection of one is neither true nor false.
  bool counts_difficult;
  double border;  ///< As in ops/detect/boxes.hpp.
};

/// Rows of kVerdictColumns. First, for each class but the background: -1, the class, its number of
/// boxes, -1 and -1. Then image, class, score, true and false: by image, class and falling score,
/// but in their given order if the image has no box of the class.
std::vector<double> Judge(const Judging& rule, Detections detections, std::vector<TrueBox> truth);

enum class PrecisionAverage {
  kIntegral,     ///< Of the precision at each true detection, over the true boxes.
  kMaxIntegral,  ///< The same, of the best precision from that detection on.
  kElevenPoint,  ///< Of the best precision at a recall of at least 0, 0.1, ... 1.
};

/// The verdicts of any number of batches.
class VerdictPool {
 public:
  /// Takes a host tensor of rows from Judge.
  void Add(const Tensor& rows);
  /// By class. One without boxes scores 0.
  std::map<Index, double> AveragePrecisions(PrecisionAverage average) const;

 private:
  struct Verdict {
    double score;
    bool is_true;
  };
  struct OfClass {
    Index boxes = 0;
    std::vector<Verdict> verdicts;
  };

  static double AverageOf(OfClass pooled, PrecisionAverage average);

  std::map<Index, OfClass> classes_;
};

}  // namespace caffe::ops
