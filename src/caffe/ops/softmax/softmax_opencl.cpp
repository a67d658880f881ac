#include "caffe/ops/softmax/softmax.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kSoftmaxFile = "ops/softmax/softmax.cl";
constexpr Kernel<Lines, In, Out> kSoftmax{kSoftmaxFile, "softmax"};
constexpr Kernel<Lines, In, In, Out> kSoftmaxGradient{kSoftmaxFile, "softmax_gradient"};
constexpr Kernel<Lines, In, Out> kSoftmaxNormalizers{kSoftmaxFile, "softmax_normalizers"};

/// The items that share a line of `vectors` loads.
Index SoftmaxTeam(const Lines& lines, Index vectors, Index group) {
  // A team reads a strided or short line badly, which pays only if lone items would leave the
  // device idle.
  constexpr Index kManyLines = 4096;
  if (vectors <= 8 || (lines.count() >= kManyLines && (lines.inner > 1 || vectors <= 32))) return 1;
  if (vectors <= 64) return 8;
  return vectors <= 256 && lines.count() >= kManyLines ? 32 : group;
}

/// Launches `kernel` with a team for each line. The first of `tensors` has the scores' type.
template <typename... Rest>
void LaunchSoftmax(const Context& ctx, const Kernel<Lines, Rest...>& kernel, const Lines& lines,
                   std::initializer_list<In> tensors, const auto&... operands) {
  const Index width = lines.inner == 1 ? VectorWidth(lines.length, tensors) : 1;
  const Index group = ctx.device_info().max_group_size >= 256 ? 256 : 64;
  const Index team = SoftmaxTeam(lines, lines.length / width, group);
  Specialization specialization(tensors.begin()->tensor.type());
  specialization.Define("WIDTH", width).Define("TEAM", team).Define("GROUP", group);
  ctx.Launch(kernel, specialization, Grid::Groups(CeilDiv(lines.count(), group / team), group),
             lines, operands...);
}

}  // namespace

Format SoftmaxFormat(const Shape& shape, int axis, Format found) {
  return shape.CanonicalAxis(axis) == 1 ? found : RowMajor(found.type);
}

Lines SoftmaxLines(const Tensor& tensor, int axis) {
  const Lines lines = Lines::Along(tensor.shape(), axis);
  return tensor.layout() == Layout::kRowMajor ? lines : Lines{lines.count(), lines.length};
}

void Softmax(Context& ctx, const Lines& lines, const Tensor& x, const Tensor& y) {
  if (ctx.fast_host) return fast_host::Softmax(lines, x, y);
  if (ctx.on_host()) return host::Softmax(lines, x, y);
  LaunchSoftmax(ctx, kSoftmax, lines, {x, y}, x, y);
}

void SoftmaxGradient(Context& ctx, const Lines& lines, const Tensor& y, const Tensor& dy,
                     const Tensor& dx) {
  if (ctx.on_host()) return host::SoftmaxGradient(lines, y, dy, dx);
  LaunchSoftmax(ctx, kSoftmaxGradient, lines, {dx, y, dy}, y, dy, dx);
}

Tensor SoftmaxNormalizers(Context& ctx, const Lines& lines, const Tensor& x) {
  Tensor normalizers = ctx.Allocate({lines.count(), 2}, RealTypeOf(x.type()));
  if (ctx.on_host()) {
    host::SoftmaxNormalizers(lines, x, normalizers);
  } else {
    LaunchSoftmax(ctx, kSoftmaxNormalizers, lines, {x}, x, normalizers);
  }
  return normalizers;
}

}  // namespace caffe::ops
