#pragma once

#include <cstdint>
#include <vector>

#include "caffe/core/array.hpp"
#include "caffe/net/graph.hpp"

namespace caffe {

class BuiltinLayer;
class RecurrentLayer;

/// Takes back what the passes of an iteration change before its update: positions in data and in
/// random streams, running statistics, and the states that recurrent layers carry over.
class IterationUndo {
 public:
  /// `graph` outlives this.
  explicit IterationUndo(const NetGraph& graph);

  /// Remembers the present. On a device that is one copy for all statistics, and no wait.
  void Mark(const Context& ctx);
  /// Goes back to the last Mark, whose context is `ctx`.
  void Undo(const Context& ctx);

 private:
  struct Position {
    BuiltinLayer* layer;
    std::vector<std::uint64_t> counters;
  };
  struct CarriedState {
    RecurrentLayer* layer;
    size_t index;
    Tensor earlier;
  };
  struct Copy {
    Array* values;
    Tensor earlier;
  };

  void PlaceStatistics(const Context& ctx);

  const NetGraph& graph_;
  /// The parameters that built-in layers maintain by themselves, and that other layers may.
  std::vector<Variable*> statistics_;
  std::vector<Variable*> host_statistics_;
  /// On a device: the buffer in which `statistics_` lie, and a copy of it.
  Tensor arena_;
  Tensor earlier_arena_;

  std::vector<Position> positions_;
  std::vector<CarriedState> carried_states_;
  std::vector<Copy> copies_;
};

}  // namespace caffe
