#pragma once

#include <deque>

#include "caffe/net/graph.hpp"

namespace caffe {

/// The exponential moving average of a net's parameters, which the update advances. It starts as
/// their values after the first update. Until then, and for a parameter that does not learn, such
/// as a running statistic, the present values stand for it.
class WeightAverage {
 public:
  /// A `decay` of 0 keeps none. `graph` outlives this.
  WeightAverage(const NetGraph& graph, double decay);

  bool is_kept() const { return decay_ > 0; }
  /// Where the update keeps that of a learnable parameter; null unless one is kept.
  Array* ArrayOf(size_t learnable) { return is_kept() ? &averages_[learnable].data() : nullptr; }
  /// The new values' share in the update that is being made.
  double TakeShare();

  /// Makes a net that shares the parameters use their averages instead.
  void ShareWith(const NetGraph& test) const;
  /// As SaveWeights, with the averages.
  NetParameter Weights() const;

  void Save(SolverState& state) const;
  /// Throws ConfigError if `state` has averages of other parameters.
  void CheckFits(const SolverState& state) const;
  /// Starts anew if `state` has none.
  void Restore(const SolverState& state);

 private:
  bool Has(size_t learnable) const { return has_begun_ && graph_.params.lr_mult[learnable] != 0; }

  const NetGraph& graph_;
  double decay_;
  std::deque<Variable> averages_;
  bool has_begun_ = false;
};

}  // namespace caffe
