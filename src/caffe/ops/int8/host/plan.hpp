#pragma once

#include "caffe/ops/int8/host/kernels.hpp"
#include "caffe/ops/int8/problem.hpp"

namespace caffe::ops::int8::host {

enum class Method {
  kDirect,
  /// For so few pixels that reading the weights is most of the work: see Kernels::multiply_narrow.
  kNarrow,
  kWinograd,
  kDepthwise,
  /// For the usual depthwise filters: see Kernels::slide. A last panel that is not whole starts
  /// early instead, so its filters come at its end.
  kSliding,
  /// These two gather their windows. The first takes the Kernels::for_small_bytes.
  kSplit,
  kAmx,
};

/// How some kernels go about a problem. Packing and running both follow from it.
struct Plan {
  Plan(const Kernels& offered, const Problem& given);

  /// Through all the groups. Each group starts a new one.
  Index panels() const;
  /// The filters of a panel: the first, and how many there are.
  Index FirstFilter(Index panel) const;
  Index CountFilters(Index panel) const;
  Index window_words() const;
  bool is_depthwise() const { return method == Method::kDepthwise || method == Method::kSliding; }
  bool gathers() const { return method == Method::kSplit || method == Method::kAmx; }
  /// Whether it gathers straight from the input, which is then one row for each window.
  bool gathers_in_place() const;
  /// Whether it is worth trying Kernels::gather_tiny.
  bool may_be_tiny() const;
  /// What gathering takes from each byte.
  int shift() const;
  /// Winograd's method has a packed panel for each point.
  Index point_bytes() const;
  Index panel_bytes() const;

  Method method;
  const Kernels& kernels;
  /// With small groups joined, and a pointwise image as one column.
  Problem problem;
  /// A run is this many taps of a row, which are neighbours in the prepared image.
  Index run_taps;
  Index runs_in_row;
  Index run_words;

 private:
  Index group_panels() const;
};

}  // namespace caffe::ops::int8::host
