// Compares a net on a device with the same net on the host.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "caffe/net/net_impl.hpp"

namespace caffe::verify {

/// What came of a comparison.
struct Finding {
  /// The largest error, relative to the largest value of its blob.
  double error = 0;
  /// The first difference beyond the tolerance, and where it is. Empty if there is none.
  std::string failure;
  /// What could not be compared, and why.
  std::string omission;
};

/// Builds the net that is to run in a context, with its inputs and parameters. Each call follows
/// the same random seed, and must give the same values.
using NetMaker = std::function<std::shared_ptr<NetImpl>(const Context&)>;
/// Told how much is done, and what comes next.
using ProgressReport = std::function<void(double fraction, std::string_view next)>;

/// The error that one layer may have.
double LayerTolerance(const Context& ctx);

/// The largest difference over the largest magnitude in `expected`, or over `least_scale` if that
/// is more. Infinite if the shapes differ, or either has a NaN.
double RelativeError(const Array& found, const Array& expected, double least_scale = 0);

/// Runs the net one layer at a time, forward and then backward. The host gives each layer the
/// device's inputs, so errors do not pile up and the first layer to differ is the one at fault.
///
/// Then runs it as planned, with its layers fused. Rounding may tip a rectifier or a maximum the
/// other way there, so those results need only be about as near the host's as the unfused ones.
///
/// Outputs that are no losses get random gradients. Restarts the thread's random numbers.
Finding CompareNetWithHost(const NetMaker& make_net, const Context& ctx,
                           const ProgressReport& report = {});

}  // namespace caffe::verify
