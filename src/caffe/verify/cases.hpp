// The small nets that `caffe verify` runs.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/verify/net_comparison.hpp"

namespace caffe::verify {

struct CaseLayer {
  std::string_view type;
  std::string_view settings;  ///< As in a prototxt.
  /// "BOTTOMS > TOPS". With no bottoms, it takes all the inputs.
  std::string_view wiring = "> y";
};

/// A net with random parameters. In phase TRAIN it has `force_backward`.
struct NetCase {
  /// A word for each of the inputs x0, x1...: a shape such as "2x8x7x6", for values in (-1, 1).
  /// With "+" after it they are positive, with "<5" whole numbers below 5, and with "=1,2.5" these
  /// values, repeated as need be.
  std::string_view inputs;
  std::vector<CaseLayer> layers;
  Phase phase = TRAIN;

  /// Its layers' types and settings, on one line.
  std::string ToString() const;
};

/// Each layer type that computes, on its own.
std::span<const NetCase> LayerCases();
/// Nets that the passes of the plan have something to do in.
std::span<const NetCase> FusionCases();

/// A NetMaker for a case. Inputs lie as a convolution would leave them in `ctx`.
std::shared_ptr<NetImpl> MakeCaseNet(const NetCase& net_case, const Context& ctx);

}  // namespace caffe::verify
