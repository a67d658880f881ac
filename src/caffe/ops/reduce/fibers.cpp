#include "caffe/ops/reduce/fibers.hpp"

#include <cstdint>

namespace caffe::ops {
namespace {

/// `fibers_t` in fibers.clh.
struct DeviceFibers {
  std::int32_t count, length, inner;
};

}  // namespace

Fibers Fibers::Along(const Shape& shape, int axis) {
  const int middle = shape.CanonicalAxis(axis);
  return {shape.count(0, middle), shape[middle], shape.count(middle + 1)};
}

void Fibers::Bind(Arguments& arguments) const {
  arguments.AddPlain(DeviceFibers{static_cast<std::int32_t>(count()),
                                  static_cast<std::int32_t>(length),
                                  static_cast<std::int32_t>(inner)});
}

Teams::Teams(const Context& ctx, const Fibers& fibers, DataType type)
    : specialization(type), grid(Grid::Items(fibers.count())) {
  constexpr Index kLongFiber = 64;
  // A group reads a strided fiber badly, which pays only if lone items would leave the device idle.
  constexpr Index kFewFibers = 4096;
  Index team = 1;
  if (fibers.length >= kLongFiber && (fibers.inner == 1 || fibers.count() < kFewFibers)) {
    team = ctx.device_info().max_group_size >= 256 ? 256 : 64;
    grid = Grid::Groups(fibers.count(), team);
  }
  specialization.Define("TEAM", team);
}

}  // namespace caffe::ops
