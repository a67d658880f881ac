#include "caffe/onnx/stated_batch.hpp"

#include <algorithm>

namespace caffe::onnx {
namespace {

constexpr int kNoBatchAxis = -1;
/// The samples are spread over several axes, or share one in an order that is not known.
constexpr int kEntangled = -2;

/// The axis of the samples. It is theirs alone, or it is the first, and they vary slowest along it.
int BatchAxisOf(const DraftBlob& blob) {
  const Extent& batch = blob.draft->stated_batch();
  int found = kNoBatchAxis;
  for (int axis = 0; axis < blob.rank(); ++axis) {
    const std::optional<Extent> rest = blob.extents[axis] / batch;
    if (!rest) continue;
    if (found != kNoBatchAxis || *rest / batch || (axis > 0 && *rest != Extent{1}))
      return kEntangled;
    found = axis;
  }
  return found;
}

Extent ExtentsBefore(const DraftBlob& blob, int axis) {
  return ProductOf(std::span(blob.extents).first(axis));
}

/// Whether the layer combines entries of that axis, and yet keeps its extent.
bool MixesAlong(const DraftLayer& layer, size_t bottom, int axis) {
  const LayerParameter& settings = layer.settings;
  const std::string& type = settings.type();
  const Shape& shape = layer.bottoms[bottom]->shape();
  const int from_the_end = shape.rank() - axis;
  if (type.ends_with("Softmax"))
    return axis == shape.CanonicalAxis(settings.softmax_param().axis());
  if (type == "LayerNorm" || type == "RMSNorm")
    return axis >= shape.CanonicalAxis(settings.layer_norm_param().axis());
  if (type == "MatMul" || type == "Attention") return from_the_end <= (bottom == 0 ? 1 : 2);
  if (type == "Reshape" || type == "Flatten") {
    return ExtentsBefore(*layer.bottoms[0], axis) !=
           ExtentsBefore(*layer.tops[0], BatchAxisOf(*layer.tops[0]));
  }
  if (settings.has_recurrent_param()) return axis != (from_the_end == 1 ? 0 : 1);
  if (type == "CumSum") {
    const auto& axes = settings.cum_sum_param().axis();
    return axes.empty() || axes[0] == axis || axes[0] == -from_the_end;
  }
  const bool is_by_channel =
      type.ends_with("Norm") || type == "LRN" || type == "PReLU" || type == "Scale";
  return type.starts_with("Scatter") || (is_by_channel && axis > 0);
}

}  // namespace

void FreeBatch(const DraftBlob& x, Extents& target) {
  const Extent& batch = x.draft->stated_batch();
  if (BatchAxisOf(x) != 0 || target.empty() || !target[0].is_fixed() || target[0].factor < 1)
    return;
  const Extent others = *(x.extents[0] / batch);
  if (!others.is_fixed() || x.shape()[0] == 0) return;
  const Index size = x.shape()[0] / others.factor;
  if (AreFixed(target) && target[0].factor % size == 0)
    target[0] = batch * Extent{target[0].factor / size};
}

bool KeepsSamplesApart(const DraftLayer& layer) {
  const auto has_batch = [](const DraftBlob* blob) { return BatchAxisOf(*blob) >= 0; };
  for (size_t i = 0; layer.settings.type() != "Shape" && i < layer.bottoms.size(); ++i) {
    const int axis = BatchAxisOf(*layer.bottoms[i]);
    if (axis == kNoBatchAxis) continue;
    if (axis == kEntangled || !std::ranges::all_of(layer.tops, has_batch) ||
        MixesAlong(layer, i, axis))
      return false;
  }
  return true;
}

}  // namespace caffe::onnx
