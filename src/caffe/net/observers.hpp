#pragma once

#include <array>
#include <functional>
#include <vector>

#include "caffe/net/graph.hpp"

namespace caffe {

/// When a callback runs, for each layer.
enum class Moment { kBeforeForward, kAfterForward, kBeforeBackward, kAfterBackward };

/// Whoever looks at a net between its layers: callbacks, and the log of `debug_info`.
class Observers {
 public:
  using Callback = std::function<void(int layer)>;

  explicit Observers(const NetGraph& graph) : graph_(graph) {}

  void Add(Moment moment, Callback callback);
  void set_debug_info(bool enabled) { debug_info_ = enabled; }
  /// Whether anybody may look at blobs.
  bool any() const { return has_callbacks_ || debug_info_; }

  void Notify(Moment moment, int layer) const;

 private:
  const NetGraph& graph_;
  std::array<std::vector<Callback>, 4> callbacks_;
  bool has_callbacks_ = false;
  bool debug_info_ = false;
};

}  // namespace caffe
