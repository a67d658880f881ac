// Which launches of a tape go to the side queue, and when. A weight gradient is needed only by the
// update, so it can fill the gaps that the short kernels of a backward pass leave in a GPU.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "caffe/runtime/device.hpp"

namespace caffe {

/// The buffers that a launch takes, by any numbers.
struct Footprint {
  std::vector<int> reads;
  std::vector<int> writes;
  /// Of all of them, as a measure of its work.
  Index bytes = 0;
  bool may_go_aside = false;
};

/// A launch's place in the new order.
struct Turn {
  int launch;
  QueueRole queue = QueueRole::kMain;
  /// The queues wait for each other before it, and then run a *batch* of side launches.
  bool begins_batch = false;
};

/// Asks that a buffer be no other's until a launch is over, and returns whether it will be.
using KeepBuffer = std::function<bool(int buffer, int until_launch)>;

/// An order that gives the same results as that of `launches`, with batches of about `batch_bytes`.
/// The main queue must wait for the other after the last turn.
std::vector<Turn> PlanSideWork(std::span<const Footprint> launches, Index batch_bytes,
                               const KeepBuffer& keep);

}  // namespace caffe
