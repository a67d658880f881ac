// Linear maps of one or two neighbouring axes, given as tables: any resizing, any kind of padding
// but a constant, any average. The transposed tables give the gradient.
#pragma once

#include <vector>

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// Each output is the sum of its taps' weights times their inputs.
struct AxisTaps {
  struct Tap {
    Index input;
    double weight;
  };

  AxisTaps Transposed() const;
  /// As ApplyTaps takes them: where each output's taps start and the last one's end, and then the
  /// taps. Throws ConfigError if floats could not hold those numbers.
  std::vector<double> Table() const;

  Index inputs;
  std::vector<std::vector<Tap>> outputs;
};

/// x and y are outer x rows x columns x inner, row-major and of one type. The tables are `real`.
void ApplyTaps(Context& ctx, const Tensor& row_table, const Tensor& column_table, const Tensor& x,
               const Tensor& y);

}  // namespace caffe::ops
