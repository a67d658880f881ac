// What a device algorithm for convolution implements. algorithm.cpp tries them in order.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/ops/conv/conv.hpp"
#include "caffe/tuning/variant.hpp"

namespace caffe::ops {

class ConvCache;

enum class ConvDirection { kForward, kDataGradient, kWeightGradient };

/// One way in which an algorithm can run a call, such as a tile and a number of splits.
using ConvVariant = tuning::Variant;
using tuning::FromVariant;
using tuning::ToVariant;

/// One direction of one problem, with its operands.
///
/// | direction       | first | second | result |
/// |-----------------|-------|--------|--------|
/// | kForward        | x     | w      | y      |
/// | kDataGradient   | dy    | w      | dx     |
/// | kWeightGradient | x     | dy     | dw     |
///
/// The epilogue of a weight gradient holds at most a residual, which is then dw itself.
/// An algorithm never meets an empty operand.
struct ConvCall {
  const ConvProblem& problem;
  ConvDirection direction;
  const Tensor& first;
  const Tensor& second;
  const Tensor& result;
  const Epilogue& epilogue;
  /// One of the algorithm's Variants() for this call. Empty leaves the choice to the algorithm.
  tuning::VariantView variant = {};
  /// What the caller keeps between calls for the fast host; may be null.
  ConvCache* cache = nullptr;

  /// If not, an operand is empty and every sum is 0.
  bool has_terms() const { return first.count() > 0 && second.count() > 0; }
  /// The extent of the result's innermost axis on a device.
  Index result_channels() const {
    if (direction == ConvDirection::kForward) return problem.out_channels;
    return problem.in_channels / (direction == ConvDirection::kDataGradient ? 1 : problem.groups);
  }
};

/// What the functions of conv.hpp do, for a caller that has a cache. Operands may be empty.
void RunConvolution(Context& ctx, const ConvCall& call);

/// Stateless and thread-safe.
class ConvAlgorithm {
 public:
  virtual ~ConvAlgorithm() = default;

  virtual std::string_view name() const = 0;
  /// Why the algorithm cannot run `call` on this device, or nothing if it can. Asked on every call.
  virtual std::optional<std::string> Refusal(const Context& ctx, const ConvCall& call) const = 0;
  /// Whether kDefault should take it for a call that it accepts, rather than go on down the list.
  virtual bool IsPreferred(const Context& /*ctx*/, const ConvCall& /*call*/) const { return true; }
  /// The same, asked of any call before Refusal: it spares the programs that Refusal would build.
  virtual bool MayBePreferred(const Context& /*ctx*/, const ConvCall& /*call*/) const {
    return true;
  }
  /// Whether `result` may be a run of channels (Tensor::Channels).
  virtual bool takes_gapped_result() const { return false; }
  /// The variants worth timing for a call that it accepts, all within the device's stated limits.
  virtual std::vector<ConvVariant> Variants(const Context& /*ctx*/,
                                            const ConvCall& /*call*/) const {
    return {};
  }
  /// Runs a call that it accepts, and notes its name, its variant and the problem's flops in `ctx`.
  virtual void Run(Context& ctx, const ConvCall& call) const = 0;
};

/// The refusal, if any, of an algorithm that works through the *phases* of a problem: the sets of
/// input pixels that are equal modulo the stride. A stride far beyond the image has too many.
std::optional<std::string> WhyNotByPhases(const ConvProblem& problem);

/// Every device algorithm, in the order that kDefault tries them.
std::span<const ConvAlgorithm* const> ConvAlgorithms();

/// The first algorithm of the call's engine that accepts it and is preferred, or else the first
/// that accepts it. Throws DeviceError, with each refusal, if there is none.
const ConvAlgorithm& ChooseConvAlgorithm(const Context& ctx, const ConvCall& call);

/// Null if the engine has no algorithm of that name.
const ConvAlgorithm* FindConvAlgorithm(Engine engine, std::string_view name);

/// Runs a call that `algorithm` accepts, through a dense copy if it cannot write a run of channels.
void RunConvAlgorithm(Context& ctx, const ConvAlgorithm& algorithm, const ConvCall& call);

}  // namespace caffe::ops
