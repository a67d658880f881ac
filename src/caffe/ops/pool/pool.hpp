// Pooling over the windows of 2-D images, which are channels-last on a device.
#pragma once

#include <algorithm>

#include "caffe/core/context.hpp"
#include "caffe/core/random.hpp"

namespace caffe::ops {

/// One spatial axis: output i covers inputs i * stride - pad + j, for j < window.
struct PoolAxis {
  Index input = 1;
  Index window = 1;
  Index stride = 1;
  Index pad = 0;
  Index output = 1;

  /// The inputs [first, last) of a window that lie in the image.
  Index first(Index i) const { return std::max<Index>(i * stride - pad, 0); }
  Index last(Index i) const { return std::min(i * stride - pad + window, input); }
  /// How much of a window lies in the padded image.
  Index padded_size(Index i) const { return std::min(window, input + 2 * pad - i * stride); }
};

/// A window that misses the image gives 0 by any method.
enum class PoolMethod {
  kMax,         ///< The first of the largest inputs. NaN wins.
  kAverage,     ///< The sum, over the size of the window within the padded image.
  kStochastic,  ///< An input drawn with a probability in proportion to its value.
  kExpected,    ///< What kStochastic gives on average: sum(x^2) / sum(x). Has no gradient here.
};

struct PoolProblem {
  PoolMethod method = PoolMethod::kMax;
  PoolAxis rows;
  PoolAxis columns;

  bool chooses() const { return method == PoolMethod::kMax || method == PoolMethod::kStochastic; }
};

/// What the methods that choose one input of each window take and give. All of it is optional.
struct PoolChoice {
  /// If set, `*record` becomes a compact record of the choices, for PoolGradient.
  Tensor* record = nullptr;
  /// `real`s in the layout of y: each choice as row * columns + column, or -1 if there is none.
  Tensor mask;
  /// Draws are counted by the row-major position in y.
  RandomKey key;
};

void Pool(Context& ctx, const PoolProblem& problem, const Tensor& x, const Tensor& y,
          const PoolChoice& choice = {});

/// `record` is what Pool left, if the method chooses.
void PoolGradient(Context& ctx, const PoolProblem& problem, const Tensor& record, const Tensor& dy,
                  const Destination& dx);

namespace host {
void Pool(const Context& ctx, const PoolProblem& problem, const Tensor& x, const Tensor& y,
          const PoolChoice& choice);
void PoolGradient(const PoolProblem& problem, const Tensor& record, const Tensor& dy,
                  const Destination& dx);
}  // namespace host

}  // namespace caffe::ops
