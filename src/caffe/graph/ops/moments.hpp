#pragma once

#include "caffe/graph/op.hpp"
#include "caffe/ops/norm/moments.hpp"

namespace caffe::graph {

/// The three parts of ops::Moments, from which Simplify builds a mean and a variance.
class MomentsOp final : public Op {
 public:
  explicit MomentsOp(AxisSpan channels) : channels_(channels) {}

  AxisSpan channels() const { return channels_; }

  std::string name() const override { return "moments"; }
  void Run(Context& ctx, Operands& operands) const override;

 private:
  AxisSpan channels_;
};

/// Sets three results, from number `first` on.
void SetMoments(Operands& operands, int first, const ops::Moments& moments);

}  // namespace caffe::graph
