// Pooling over the windows of images with any number of axes, which are channels-last except on
// the plain host.
#pragma once

#include <algorithm>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/core/random.hpp"

namespace caffe::ops {

inline constexpr int kMaxPoolAxes = 6;

/// One spatial axis: output i covers inputs i * stride - pad + j * dilation, for taps j < window.
struct PoolAxis {
  Index input = 1;
  Index window = 1;
  Index stride = 1;
  Index pad = 0;
  Index output = 1;
  Index dilation = 1;

  /// From a window's first tap to its last.
  Index extent() const { return (window - 1) * dilation + 1; }
  Index start(Index i) const { return i * stride - pad; }
  /// How many taps of window i lie before input `bound`.
  Index taps_before(Index i, Index bound) const {
    const Index room = std::clamp<Index>(bound - start(i), 0, extent());
    return dilation == 1 ? room : CeilDiv(room, dilation);
  }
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
  std::vector<PoolAxis> axes;  ///< Outermost first; from 1 to kMaxPoolAxes.

  /// Whether the axes are rows and columns, without dilation.
  bool is_planar() const {
    return axes.size() == 2 && axes[0].dilation == 1 && axes[1].dilation == 1;
  }
  bool chooses() const { return method == PoolMethod::kMax || method == PoolMethod::kStochastic; }
};

/// What the methods that choose one input of each window take and give. All of it is optional.
struct PoolChoice {
  /// If set, `*record` becomes a compact record of the choices, for PoolGradient.
  Tensor* record = nullptr;
  /// `real`s in the layout of y: each choice's position in its image, or -1 if there is none.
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

namespace fast_host {
void Pool(const Context& ctx, const PoolProblem& problem, const Tensor& x, const Tensor& y,
          const PoolChoice& choice);
void PoolGradient(const Context& ctx, const PoolProblem& problem, const Tensor& record,
                  const Tensor& dy, const Destination& dx);
}  // namespace fast_host

}  // namespace caffe::ops
