// Every loss is a sum of terms over a divisor. This is that sum, on the host and on a device,
// where ops/loss/mean.clh is the other half.
#pragma once

#include <algorithm>
#include <optional>

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// Where a loss goes. The tensors hold one `real` each.
struct Mean {
  Tensor value;
  /// Receives what the sum was divided by, for the gradient. Never less than 1.
  Tensor divisor;
  /// If absent, the sum is divided by the number of labels that were not ignored.
  std::optional<Index> fixed_divisor;

  /// On the host: stores the mean of terms that add up to `sum`, for `valid` labels.
  template <typename T>
  void Store(double sum, auto valid) const {
    const double by = std::max(
        1.0, fixed_divisor ? static_cast<double>(*fixed_divisor) : static_cast<double>(valid));
    value.host<T>()[0] = static_cast<T>(sum / by);
    divisor.host<T>()[0] = static_cast<T>(by);
  }
};

/// The derivative of the objective with respect to each term of a Mean, left where it was computed
/// so that no pass waits for it.
struct TermWeight {
  Tensor loss_weight;
  Tensor divisor;

  double OnHost() const;
  /// Kernels receive TERM_WEIGHT_PARAMETERS.
  void Bind(Arguments& arguments) const {
    In(loss_weight).Bind(arguments);
    In(divisor).Bind(arguments);
  }
};

/// A Mean in the making on a device. Each work-group adds up some terms; a lone group also
/// finishes the mean, which otherwise takes a second launch.
class Tally {
 public:
  /// Launches `kernel`, whose last parameters are TALLY_PARAMETERS, over `terms` terms.
  template <typename... Parameters, typename... Values>
  static void Run(const Context& ctx, const Kernel<Parameters...>& kernel, Index terms,
                  const Mean& mean, const Values&... values) {
    Run(ctx, kernel, Specialization(mean.value.type()), terms, mean, values...);
  }
  template <typename... Parameters, typename... Values>
  static void Run(const Context& ctx, const Kernel<Parameters...>& kernel,
                  const Specialization& specialization, Index terms, const Mean& mean,
                  const Values&... values) {
    const Tally tally(ctx, terms, mean);
    ctx.Launch(kernel, specialization, tally.grid(), values..., tally);
    tally.Finish(ctx);
  }

  void Bind(Arguments& arguments) const;

 private:
  Tally(const Context& ctx, Index terms, Mean mean);
  Grid grid() const { return Grid::Groups(groups_, group_size_); }
  void Finish(const Context& ctx) const;

  Mean mean_;
  Index terms_;
  Index group_size_;
  Index groups_;
  Tensor partials_;  ///< A sum and a count for each group, if there are several.
};

}  // namespace caffe::ops
