#include "caffe/ops/softmax/softmax.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kSoftmaxFile = "ops/softmax/softmax.cl";
constexpr Kernel<Fibers, In, Out> kSoftmax{kSoftmaxFile, "softmax"};
constexpr Kernel<Fibers, In, In, Out> kSoftmaxGradient{kSoftmaxFile, "softmax_gradient"};
constexpr Kernel<Fibers, In, Out> kSoftmaxNormalizers{kSoftmaxFile, "softmax_normalizers"};

/// The items that share a fiber of `vectors` loads.
Index SoftmaxTeam(const Fibers& fibers, Index vectors, Index group) {
  // A team reads a strided or short fiber badly, which pays only if lone items would leave the
  // device idle.
  constexpr Index kManyFibers = 4096;
  if (vectors <= 8 || (fibers.count() >= kManyFibers && (fibers.inner > 1 || vectors <= 32)))
    return 1;
  if (vectors <= 64) return 8;
  return vectors <= 256 && fibers.count() >= kManyFibers ? 32 : group;
}

/// Launches `kernel` with a team for each fiber. The first of `tensors` has the scores' type.
template <typename... Rest>
void LaunchSoftmax(const Context& ctx, const Kernel<Fibers, Rest...>& kernel, const Fibers& fibers,
                   std::initializer_list<In> tensors, const auto&... operands) {
  const Index width = fibers.inner == 1 ? VectorWidth(fibers.length, tensors) : 1;
  const Index group = ctx.device_info().max_group_size >= 256 ? 256 : 64;
  const Index team = SoftmaxTeam(fibers, fibers.length / width, group);
  Specialization specialization(tensors.begin()->tensor.type());
  specialization.Define("WIDTH", width).Define("TEAM", team).Define("GROUP", group);
  ctx.Launch(kernel, specialization, Grid::Groups(CeilDiv(fibers.count(), group / team), group),
             fibers, operands...);
}

}  // namespace

Format SoftmaxFormat(const Shape& shape, int axis, Format found) {
  return shape.CanonicalAxis(axis) == 1 ? found : RowMajor(found.type);
}

Fibers SoftmaxFibers(const Tensor& tensor, int axis) {
  const Fibers fibers = Fibers::Along(tensor.shape(), axis);
  return tensor.layout() == Layout::kRowMajor ? fibers : Fibers{fibers.count(), fibers.length};
}

void Softmax(Context& ctx, const Fibers& fibers, const Tensor& x, const Tensor& y) {
  if (ctx.fast_host) return fast_host::Softmax(fibers, x, y);
  if (ctx.on_host()) return host::Softmax(fibers, x, y);
  LaunchSoftmax(ctx, kSoftmax, fibers, {x, y}, x, y);
}

void SoftmaxGradient(Context& ctx, const Fibers& fibers, const Tensor& y, const Tensor& dy,
                     const Tensor& dx) {
  if (ctx.on_host()) return host::SoftmaxGradient(fibers, y, dy, dx);
  LaunchSoftmax(ctx, kSoftmaxGradient, fibers, {dx, y, dy}, y, dy, dx);
}

Tensor SoftmaxNormalizers(Context& ctx, const Fibers& fibers, const Tensor& x) {
  Tensor normalizers = ctx.Allocate({fibers.count(), 2}, RealTypeOf(x.type()));
  if (ctx.on_host()) {
    host::SoftmaxNormalizers(fibers, x, normalizers);
  } else {
    LaunchSoftmax(ctx, kSoftmaxNormalizers, fibers, {x}, x, normalizers);
  }
  return normalizers;
}

}  // namespace caffe::ops
