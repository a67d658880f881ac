#include <algorithm>

#include "caffe/ops/norm/lrn.hpp"
#include "caffe/ops/simd/dispatch.hpp"

namespace caffe::ops {
namespace {

/// The kernels' LRN_PARAMETERS.
struct ResponseArgument {
  void Bind(Arguments& arguments) const {
    arguments.AddIndex(shape.count() / width);
    for (const Index extent : {shape[1] / width, shape[3], shape[2]}) {
      Divisor(extent).Bind(arguments);
    }
    arguments.AddIndex(response.radius);
    for (const double value : {response.bias, response.factor, response.power}) {
      arguments.AddReal(value);
    }
  }

  /// Whether a vector's neighbours all lie in the two vectors beside it.
  bool backward_in_one_pass() const { return response.across_channels && response.radius <= width; }

  Specialization specialization(DataType type) const {
    Specialization result(type);
    result.Define("WIDTH", width)
        .Define("ACROSS", response.across_channels ? 1 : 0)
        .Define("IN_ONE_PASS", backward_in_one_pass() ? 1 : 0)
        .Define("POSITIVE_BASE", response.has_positive_base() ? 1 : 0)
        .Define("RADIUS", response.across_channels ? std::min(response.radius, shape[1] - 1) : 0);
    return result;
  }
  Grid grid() const { return Grid::Items(shape.count() / width); }

  const LocalResponse& response;
  const Shape& shape;
  Index width;
};

constexpr Kernel<ResponseArgument, In, Out> kLrnForward{"ops/norm/lrn.cl", "lrn_forward"};
constexpr Kernel<ResponseArgument, In, In, Out> kLrnSquaresGradient{"ops/norm/lrn.cl",
                                                                    "lrn_squares_gradient"};
constexpr Kernel<ResponseArgument, In, In, In, Out> kLrnBackward{"ops/norm/lrn.cl", "lrn_backward"};

}  // namespace

void NormalizeLocally(Context& ctx, const LocalResponse& response, const Tensor& x,
                      const Tensor& y) {
  if (TakesFastHost(ctx, x)) return fast_host::NormalizeLocally(ctx, response, x, y);
  if (ctx.on_host()) return host::NormalizeLocally(response, x, y);
  if (x.count() == 0) return;
  const ResponseArgument lrn{response, x.shape(), VectorWidth(x.shape()[1], {x, y})};
  ctx.Launch(kLrnForward, lrn.specialization(x.type()), lrn.grid(), lrn, x, y);
}

void NormalizeLocallyGradient(Context& ctx, const LocalResponse& response, const Tensor& x,
                              const Tensor& dy, const Tensor& dx) {
  if (TakesFastHost(ctx, dy)) return fast_host::NormalizeLocallyGradient(ctx, response, x, dy, dx);
  if (ctx.on_host()) return host::NormalizeLocallyGradient(response, x, dy, dx);
  if (x.count() == 0) return;
  const ResponseArgument lrn{response, x.shape(), VectorWidth(x.shape()[1], {x, dy, dx})};
  const Specialization specialization = lrn.specialization(x.type());
  Tensor dsquares;
  if (!lrn.backward_in_one_pass()) {
    dsquares = ctx.AllocateLike(x);
    ctx.Launch(kLrnSquaresGradient, specialization, lrn.grid(), lrn, x, dy, dsquares);
  }
  ctx.Launch(kLrnBackward, specialization, lrn.grid(), lrn, x, dy, dsquares, dx);
}

}  // namespace caffe::ops
