#include "caffe/ops/norm/moments.hpp"

namespace caffe::ops {

Moments MeasureMoments(const Context& ctx, const Tensor& x, AxisSpan channels) {
  const Index count = x.shape().count(channels.first, channels.last);
  Formula formula;
  const int value = formula.Input(0);
  const int pivot = formula.Input(1);
  const int deviation = formula.Apply(Primitive::kSubtract, value, pivot);
  const int square = formula.Apply(Primitive::kMultiply, deviation, deviation);
  // One channel is walked as many columns, each of which would have a pivot of its own.
  const bool is_single = channels.empty() && x.count() > 0;
  const MapInput inputs[] = {
      {Role::kElements, x},
      is_single ? MapInput{Role::kChannels, {x.memory(), x.offset(), {1}, x.format()}}
                : MapInput{Role::kFirstElements, x}};
  MapOutput outputs[] = {{Role::kChannels, pivot, ctx.Allocate({count}, RealTypeOf(x.type()))},
                         {.role = Role::kPartialSums, .term = deviation, .count = count},
                         {.role = Role::kPartialSums, .term = square, .count = count}};
  Map(ctx, {x.shape(), x.format(), channels}, formula, inputs, outputs);
  return {outputs[0].tensor, outputs[1].tensor, outputs[2].tensor};
}

Moments MomentsOfEpilogue(const Context& ctx, const Tensor& moments) {
  /// Beyond these, the few groups that add the parts up are slower than one more launch.
  constexpr Index kMostParts = 1024;
  const Index parts = moments.shape()[0];
  const Index channels = moments.shape()[2];
  Tensor rows = moments.Reshaped({parts, 2 * channels}, Layout::kChannelsLast);
  if (parts > kMostParts && ctx.device_info().is_gpu) {
    Formula copy;
    const MapInput input{Role::kElements, rows};
    MapOutput fewer{.role = Role::kPartialSums, .term = copy.Input(0), .count = 2 * channels};
    Map(ctx, {rows.shape(), rows.format(), {1, 2}}, copy, {&input, 1}, {&fewer, 1});
    rows = fewer.tensor.Reshaped(fewer.tensor.shape(), Layout::kChannelsLast);
  }
  return {{}, rows.Channels(0, channels), rows.Channels(channels, channels)};
}

}  // namespace caffe::ops
