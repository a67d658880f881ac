// What the layers of connectionist temporal classification check alike. Each throws ConfigError.
#pragma once

#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"

namespace caffe {

/// The three axes of scores, without any of extent 1 after them. `axes` names the first two.
inline Shape SequenceScoresOf(const Shape& scores, std::string_view axes = "steps x samples") {
  if (scores.rank() < 3 || scores.count(3) != 1 || scores[2] == 0) {
    throw ConfigError("the scores are {}, but must be {} x classes", scores, axes);
  }
  return scores.Axes(0, 3);
}

/// Samples x the room for each one's labels.
inline Shape LabelSequencesOf(const Shape& labels, Index samples) {
  if (labels.rank() == 0 || labels[0] != samples) {
    throw ConfigError("the labels are {}, but must have a row for each of {} samples", labels,
                      samples);
  }
  return {samples, labels.count(1)};
}

/// A `stated` one of -1 is the last.
inline Index BlankClassOf(int stated, Index classes) {
  if (stated < -1 || stated >= classes) {
    throw ConfigError("the blank is class {}, but the scores have {} classes", stated, classes);
  }
  return stated < 0 ? classes - 1 : stated;
}

/// The label that pads a row, besides the blank.
inline constexpr int kNoLabel = -1;

}  // namespace caffe
