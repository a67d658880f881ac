#include "caffe/layers/shape/parts.hpp"

#include "caffe/layers/shape/common_format.hpp"
#include "caffe/ops/copy/join.hpp"

namespace caffe {

void JoinParts(Context& ctx, int axis, const std::vector<const Array*>& parts, Array& whole) {
  if (parts.size() == 1) return whole.CopyFrom(ctx, *parts.front());
  const Format format = CommonFormat(ctx, parts);
  std::vector<ops::Part> sources;
  Index start = 0;
  for (const Array* part : parts) {
    sources.push_back({part->Read(ctx, format), start});
    start += part->shape()[axis];
  }
  ops::CopyParts(ctx, ops::Towards::kWhole, axis, sources, whole.Write(ctx, format));
}

void CutParts(Context& ctx, int axis, const Array& whole, Blobs parts, Side side, Flags wanted) {
  if (parts.size() == 1 && wanted[0]) return (parts[0].*side)().CopyFrom(ctx, whole);
  const Tensor source = whole.Read(ctx, whole.format(ctx));
  std::vector<ops::Part> targets;
  Index start = 0;
  for (int i = 0; i < parts.size(); ++i) {
    if (wanted[i]) targets.push_back({(parts[i].*side)().Write(ctx, source.format()), start});
    start += parts[i].shape()[axis];
  }
  ops::CopyParts(ctx, ops::Towards::kParts, axis, targets, source);
}

}  // namespace caffe
