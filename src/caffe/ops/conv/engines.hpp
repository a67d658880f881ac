// Which engine a convolution runs on. An engine is a named list of algorithms.
#pragma once

#include <span>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// An engine's device algorithms, in the order that it tries them. kDefault's are all there are.
std::span<const ConvAlgorithm* const> AlgorithmsOfEngine(Engine engine);

/// The run's engine, or else the problem's own. A problem without spatial axes is a plain matrix
/// product, such as an InnerProduct's or one inside an algorithm, and the run's does not apply.
Engine RequestedEngine(const Context& ctx, const ConvProblem& problem);

/// The requested engine if it takes `call` where `ctx` runs. Otherwise kDefault, after a warning
/// that the process gives once for each engine and reason, with the first layer that it concerns.
/// A call without terms needs no engine, and gets kDefault without a warning.
Engine ChooseEngine(const Context& ctx, const ConvCall& call);

}  // namespace caffe::ops
