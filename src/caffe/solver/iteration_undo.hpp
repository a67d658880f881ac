#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "caffe/core/array.hpp"
#include "caffe/net/graph.hpp"

namespace caffe {

class BuiltinLayer;

/// Takes back what the passes of an iteration change before its update: positions in data and in
/// random streams, running statistics, and the states that recurrent layers carry over.
class IterationUndo {
 public:
  /// `graph` outlives this.
  explicit IterationUndo(const NetGraph& graph);

  /// Remembers the start of `iteration`. On a device that is one copy for all statistics, and no
  /// wait. Unless `earlier_are_good`, a kernel may have reported a fault that the host has not
  /// seen; the device then keeps what it had at the start of that fault's iteration.
  void Mark(const Context& ctx, int iteration, bool earlier_are_good);
  /// Whether a Mark may be made before the earlier iterations are known to be good.
  bool can_reach_far() const { return host_statistics_.empty(); }
  /// Whether `iteration` was marked, and no later one whose earlier ones were good.
  bool Reaches(int iteration) const { return positions_.contains(iteration); }
  /// Goes back to the Mark, in `ctx`, of the first iteration with a fault, or else of the last.
  void Undo(const Context& ctx, int iteration);

 private:
  struct Position {
    BuiltinLayer* layer;
    std::vector<std::uint64_t> counters;
  };

  /// Calls `visit(array)` for each statistic and carried state of the built-in layers.
  template <typename Visit>
  void ForEachState(const Visit& visit) const;
  void PlaceStatistics(const Context& ctx);

  const NetGraph& graph_;
  /// The parameters that built-in layers maintain by themselves, and that other layers may.
  std::vector<Variable*> statistics_;
  std::vector<Variable*> host_statistics_;
  /// On a device: the buffer in which `statistics_` lie, and a copy of it.
  Tensor arena_;
  Tensor earlier_arena_;

  std::map<int, std::vector<Position>> positions_;
  /// In the order of ForEachState, and of `host_statistics_`.
  std::vector<Tensor> earlier_;
  std::vector<Tensor> earlier_on_host_;
};

}  // namespace caffe
