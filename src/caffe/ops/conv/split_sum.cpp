#include "caffe/ops/conv/split_sum.hpp"

#include <algorithm>
#include <bit>

namespace caffe::ops {
namespace {

constexpr Kernel<Index, Index, Index, Divisor, In, Gapped, Epilogue> kFinishSplitSum{
    "ops/conv/split_sum.cl", "finish_split_sum"};

/// How many work-items share the splits of one vector: as few as will fill the device.
Index SlicesOfSplitSum(const DeviceInfo& device, Index vectors, Index splits, Index group_size) {
  constexpr Index kItemsToFillAUnit = 1024;
  constexpr Index kLeastVectorsInAGroup = 8;
  if (!device.is_gpu) return 1;
  const Index slices = std::min({device.compute_units * kItemsToFillAUnit / vectors, splits / 4,
                                 group_size / kLeastVectorsInAGroup});
  return static_cast<Index>(std::bit_floor(static_cast<size_t>(std::max<Index>(slices, 1))));
}

}  // namespace

void FinishSplitSum(const Context& ctx, const Tensor& partials, Index channels,
                    const Epilogue& epilogue, const Tensor& result) {
  const Index width =
      VectorWidth(channels, {partials, result, epilogue.scale, epilogue.shift, epilogue.residual});
  const Index splits = partials.count() / result.count();
  const Index vectors = result.count() / width;
  const Index group_size = ctx.device_info().max_group_size >= 256 ? 256 : 64;
  const Index slices = SlicesOfSplitSum(ctx.device_info(), vectors, splits, group_size);
  const Index columns = group_size / slices;
  ctx.Launch(kFinishSplitSum,
             Specialization(result.type()).Define("WIDTH", width).Define("ITEMS", group_size),
             Grid::Groups({CeilDiv(vectors, columns), 1, 1}, {columns, slices, 1}), result.count(),
             splits, slices, channels, partials, result, epilogue);
}

}  // namespace caffe::ops
