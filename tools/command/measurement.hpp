// Times a net's passes, whole and step by step.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caffe/net/net_impl.hpp"

namespace caffe::tools {

/// One part of a training step, traced.
struct TracedPart {
  /// On the host, each step of the plan is one entry without a kernel name.
  std::vector<TracedLaunch> launches;
  std::vector<WorkNote> notes;
};

/// An inference pass leaves `backward` and `update` empty.
struct TracedPass {
  TracedPart forward;
  TracedPart backward;
  TracedPart update;
};

struct Measurement {
  std::string net;
  std::string device;
  Precision precision = Precision::kFp32;
  int iterations = 0;

  /// Means over passes that follow each other without a wait. A TEST net has only the first.
  double forward_ms = 0;
  std::optional<double> forward_backward_ms;
  std::optional<double> step_ms;
  /// How long the host needs to enqueue a step, or a TEST net's pass, on an idle device.
  std::optional<double> enqueue_ms;
  DeviceStatistics statistics{};

  /// The steps of the plan, in order.
  std::vector<std::string> steps;
  /// From a further pass, which does not count in the means.
  TracedPass trace;
  /// On a device, from another: the host's time in each step, for both directions. That is all the
  /// time of a layer that computes on the host, and for the others what enqueueing takes.
  std::vector<TracedLaunch> host_spans;
};

/// Runs a float net where `Caffe` says. A TRAIN net's parameters change a little.
Measurement Measure(NetImpl& net, int iterations);

}  // namespace caffe::tools
