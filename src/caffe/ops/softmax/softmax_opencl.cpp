#include "caffe/ops/softmax/softmax.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kSoftmaxFile = "ops/softmax/softmax.cl";
constexpr Kernel<Fibers, In, Out> kSoftmax{kSoftmaxFile, "softmax"};
constexpr Kernel<Fibers, In, In, Out> kSoftmaxGradient{kSoftmaxFile, "softmax_gradient"};

}  // namespace

void Softmax(Context& ctx, const Fibers& fibers, const Tensor& x, const Tensor& y) {
  if (ctx.on_host()) return host::Softmax(fibers, x, y);
  const Teams teams(ctx, fibers, x.type());
  ctx.Launch(kSoftmax, teams.specialization, teams.grid, fibers, x, y);
}

void SoftmaxGradient(Context& ctx, const Fibers& fibers, const Tensor& y, const Tensor& dy,
                     const Tensor& dx) {
  if (ctx.on_host()) return host::SoftmaxGradient(fibers, y, dy, dx);
  const Teams teams(ctx, fibers, y.type());
  ctx.Launch(kSoftmaxGradient, teams.specialization, teams.grid, fibers, y, dy, dx);
}

}  // namespace caffe::ops
