// From a trained net in floating point to one in int8, by watching it at work on some pictures.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/base/shape.hpp"
#include "caffe/net.hpp"

namespace caffe::int8 {

struct QuantizerSettings {
  /// A folder of pictures, or a database.
  std::string data;
  /// The most pictures that choose the scales, and the most others that the report is about.
  Index samples;
  Index test_samples;
  /// The largest change of the outputs. To keep to it, the layers that change them most are left in
  /// floating point.
  double tolerance;
  /// Those that are left so in any case.
  std::vector<std::string> float_layers;
};

/// A *change* is the root mean square of an output's error, over that of the output; of several
/// outputs, the largest. It is taken before a last Softmax or the like.
struct QuantizerReport {
  struct FloatLayer {
    std::string name;
    /// If it alone is in int8. Nothing for one that was asked for.
    std::optional<double> change;
  };

  Index samples = 0;
  Index int8_layers = 0;
  std::vector<FloatLayer> float_layers;

  /// The rest is about pictures that chose nothing.
  Index test_samples = 0;
  double change = 0;
  /// For a classifier: on how many the two nets agree; how many have a label; and on how many of
  /// those each net is right.
  std::optional<Index> agreements;
  Index labelled = 0;
  Index right_in_float = 0;
  Index right_in_int8 = 0;
};

struct QuantizedNet {
  /// With a description that holds its net.
  std::unique_ptr<Net<float>> net;
  QuantizerReport report;
};

/// `trained` is as BuildTrainedNet gives it, and says how its pictures are prepared. Throws Error.
QuantizedNet Quantize(const Net<float>& trained, const QuantizerSettings& settings);

}  // namespace caffe::int8
