// Runs a net on single pictures, and compares its outputs with another's.
#pragma once

#include <span>
#include <vector>

#include "caffe/core/tensor.hpp"
#include "caffe/net.hpp"

namespace caffe::int8 {

/// One picture's values of each output.
using Outputs = std::vector<std::vector<float>>;

/// Without the last layers that turn scores into probabilities, labels or boxes.
NetParameter UpToScores(NetParameter net);

class TrialNet {
 public:
  /// `layers` has one input, and gets the parameters that it lacks from `owner`, if there is one.
  explicit TrialNet(const NetParameter& layers, const TrialNet* owner = nullptr);

  Net<float>& net() { return net_; }
  /// A net that takes only its stated batch gets that many copies.
  Outputs Run(const Tensor& picture);
  /// 0 unless its one output has a score for each class.
  Index classes() const;

 private:
  void Reshape(const Shape& input);

  Net<float> net_;
  Index batch_ = 1;
};

/// As QuantizerReport defines it.
class Change {
 public:
  void Add(const Outputs& exact, const Outputs& rounded);
  double value() const;

 private:
  struct Squares {
    double errors = 0;
    double values = 0;
  };
  std::vector<Squares> outputs_;
};

}  // namespace caffe::int8
