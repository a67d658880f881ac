#include "caffe/ops/reduce/lines.hpp"

#include <cstdint>

namespace caffe::ops {
namespace {

/// `lines_t` in lines.clh.
struct DeviceLines {
  std::int32_t count, length, inner;
};

}  // namespace

Lines Lines::Along(const Shape& shape, int axis) {
  const int middle = shape.CanonicalAxis(axis);
  return {shape.count(0, middle), shape[middle], shape.count(middle + 1)};
}

void Lines::Bind(Arguments& arguments) const {
  arguments.AddPlain(DeviceLines{static_cast<std::int32_t>(count()),
                                 static_cast<std::int32_t>(length),
                                 static_cast<std::int32_t>(inner)});
}

Teams::Teams(const Context& ctx, const Lines& lines, DataType type)
    : specialization(type), grid(Grid::Items(lines.count())) {
  constexpr Index kLongLine = 64;
  // A group reads a strided line badly, which pays only if lone items would leave the device idle.
  constexpr Index kFewLines = 4096;
  Index team = 1;
  if (lines.length >= kLongLine && (lines.inner == 1 || lines.count() < kFewLines)) {
    team = ctx.device_info().max_group_size >= 256 ? 256 : 64;
    grid = Grid::Groups(lines.count(), team);
  }
  specialization.Define("TEAM", team);
}

}  // namespace caffe::ops
