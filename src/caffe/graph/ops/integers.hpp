// The ops of int8 layers. A value that holds bytes is read only by these, and by a Reshape that
// moves no element. None has a gradient: a backward pass through one throws when it runs.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/graph/op.hpp"
#include "caffe/ops/int8/int8.hpp"

namespace caffe::graph {

using ops::int8::Quantization;

class IntegerOp : public Op {
 public:
  Values Gradient(const GradientCall& call) const final;
};

/// Has a residual, if its epilogue adds one, as its last input.
class FinishingOp : public IntegerOp {
 public:
  explicit FinishingOp(const ops::int8::Epilogue& epilogue) : epilogue_(epilogue) {}

  const ops::int8::Epilogue& epilogue() const { return epilogue_; }
  /// The same op with another.
  virtual std::shared_ptr<const Op> With(const ops::int8::Epilogue& epilogue) const = 0;

 protected:
  std::string NameWithEpilogue(std::string name) const;
  /// Calls `run` with the place for the result.
  void RunInto(Context& ctx, Operands& operands,
               const std::function<void(const ops::int8::Output&)>& run) const;

 private:
  ops::int8::Epilogue epilogue_;
};

/// By element. Its input holds reals, or bytes that `from` explains.
class ConvertOp final : public FinishingOp {
 public:
  ConvertOp(const std::optional<Quantization>& from, const ops::int8::Epilogue& epilogue)
      : FinishingOp(epilogue), from_(from) {}

  const std::optional<Quantization>& from() const { return from_; }

  std::shared_ptr<const Op> With(const ops::int8::Epilogue& epilogue) const override;
  std::string name() const override;
  void Run(Context& ctx, Operands& operands) const override;

 private:
  std::optional<Quantization> from_;
};

Value Quantize(Value reals, const Quantization& to);
Value Dequantize(Value bytes, const Quantization& from);
/// What a node that one of those two made converts to, or from. Nothing for any other node.
std::optional<Quantization> QuantizesTo(const Node& node);
std::optional<Quantization> DequantizesFrom(const Node& node);

/// Its inputs are those of ops::int8::ProductCall.
class IntegerProductOp final : public FinishingOp {
 public:
  enum Input { kBytes, kPacked, kFactors, kOffsets };

  IntegerProductOp(const ops::int8::Problem& problem, const ops::int8::Epilogue& epilogue)
      : FinishingOp(epilogue), problem_(problem) {}

  std::shared_ptr<const Op> With(const ops::int8::Epilogue& epilogue) const override;
  std::string name() const override { return NameWithEpilogue("int8 product"); }
  void Run(Context& ctx, Operands& operands) const override;

 private:
  ops::int8::Problem problem_;
};

struct IntegerProductSettings {
  ops::int8::Problem problem;
  Shape result;
  /// That of the bytes.
  float scale;
  /// As for ops::int8::RoundFilters.
  std::vector<float> weight_scales;
};

/// Gives reals. `weights` is a parameter, and `bias` may be no value. All the products in the
/// process that read the same weights in the same way share their packed form.
Value IntegerProduct(const IntegerProductSettings& settings, Value bytes, Value weights,
                     Value bias);

/// Gives bytes for a maximum, and reals for an average: see ops::int8::Pool.
Value IntegerPool(const ops::PoolProblem& problem, Value bytes, const Quantization& from);

/// Along the channels.
Value JoinBytes(const Values& parts);

}  // namespace caffe::graph
