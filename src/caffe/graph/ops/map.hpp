#pragma once

#include <vector>

#include "caffe/graph/op.hpp"

namespace caffe::graph {

/// The nodes that the scheduler has fused into one pass: see ops::Map.
class MapOp final : public Op {
 public:
  struct Result {
    ops::Role role;
    int term;
  };

  MapOp(Shape shape, AxisSpan channels, ops::Formula formula, std::vector<ops::Role> inputs,
        std::vector<Result> results);

  AxisSpan channels() const { return channels_; }
  /// Whether the result comes by the way, from a pass over elements that is there for others.
  bool is_by_product(size_t result) const;

  std::string name() const override;
  void Run(Context& ctx, Operands& operands) const override;

 private:
  Format FormatOf(const Context& ctx, const Operands& operands) const;
  Tensor ReadInput(const Context& ctx, const Operands& operands, int input, Format format) const;

  Shape shape_;
  AxisSpan channels_;
  ops::Formula formula_;
  std::vector<ops::Role> inputs_;
  std::vector<Result> results_;
};

/// The format nearest to `present` that an ops::MapDomain with these channels can have.
Format FormatForChannels(const Context& ctx, Format present, AxisSpan channels);

}  // namespace caffe::graph
