// Finds where a loss that is not finite came from. Training runs fused steps and looks at nothing,
// so the pass is run again, one layer at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/net/net_impl.hpp"

namespace caffe {

/// A loss is not finite, so the run's state is not worth a snapshot.
using DivergenceError = FormattedError<struct DivergenceKind>;

/// Where a net's built-in layers are in their data and their random streams.
class NetPosition {
 public:
  NetPosition() = default;
  explicit NetPosition(const NetGraph& graph);

  /// `graph` is the one that the position was taken from.
  void Restore(const NetGraph& graph) const;

 private:
  std::vector<std::vector<std::uint64_t>> counters_;
};

/// Runs a forward pass up to the first blob that is not finite, and describes that blob and its
/// layer. With `keep_batch`, the layers without bottoms do not run, and their tops stay.
std::optional<std::string> FindFirstNonFiniteBlob(Context ctx, NetImpl& net, bool keep_batch);

}  // namespace caffe
