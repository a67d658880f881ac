// A net that is built only for its shapes, so it needs neither its data nor its weights.
#pragma once

#include <memory>
#include <optional>

#include "caffe/base/shape.hpp"
#include "caffe/net.hpp"

namespace caffe::tools {

/// What -shape says of one sample, if it is given.
std::optional<Shape> NamedSampleShape();

/// Gives the first top of the first Input that shape for each sample. Throws ConfigError if the net
/// has no Input.
void ResizeFirstInput(const Shape& sample, NetParameter& model);

/// ReadModelInItsPhase, without the layers that its state rules out.
NetParameter ReadOutline();

/// Builds it without filling parameters. An Input stands in for a data layer whose source is
/// absent.
std::unique_ptr<Net<float>> BuildOutline(NetParameter model);

}  // namespace caffe::tools
