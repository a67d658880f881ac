#include "caffe/net/implied_settings.hpp"

#include <fmt/ranges.h>
#include <glog/logging.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

constexpr std::string_view kConvolvingTypes[] = {"Convolution", "ConvolutionDepthwise",
                                                 "DepthwiseConvolution", "Im2col"};
constexpr std::string_view kOtherImageTypes[] = {"Deconvolution", "Interp",   "LRN", "Pooling",
                                                 "PriorBox",      "Upsample", "SPP"};
/// Each pixel of their tops lies where that of the first bottom does.
constexpr std::string_view kPixelwiseTypes[] = {
    "AbsVal",  "BN",      "BNLL",  "BatchNorm", "Bias",     "Clip",           "Dropout",
    "ELU",     "Eltwise", "Exp",   "Log",       "MVN",      "MergeCrop",      "Normalize",
    "PReLU",   "Power",   "ReLU",  "ReLU6",     "Scale",    "ShuffleChannel", "Sigmoid",
    "Softmax", "Split",   "Swish", "TanH",      "Threshold"};

bool IsOfType(const LayerParameter& layer, std::span<const std::string_view> types) {
  return std::ranges::count(types, layer.type()) > 0;
}

bool LeadsToImageLayer(const NetParameter& net, const std::string& input) {
  std::set<std::string> reached = {input};
  for (const LayerParameter& layer : net.layer()) {
    if (layer.bottom().empty()) continue;
    const bool reads_all = layer.type() == "Concat" || layer.type() == "Eltwise";
    const auto end = reads_all ? layer.bottom().end() : layer.bottom().begin() + 1;
    const auto is_reached = [&](const std::string& blob) { return reached.contains(blob); };
    if (std::none_of(layer.bottom().begin(), end, is_reached)) continue;
    if (IsOfType(layer, kConvolvingTypes) || IsOfType(layer, kOtherImageTypes)) return true;
    reached.insert(layer.top().begin(), layer.top().end());
  }
  return false;
}

/// Along one axis, pixel x of a blob lies at `scale * x + shift` in another.
struct PixelMap {
  double scale = 1;
  double shift = 0;
};

/// One entry for each spatial axis, or one for all. Never empty.
template <typename T>
using PerAxis = std::vector<T>;

template <typename T>
const T& OnAxis(const PerAxis<T>& values, size_t axis) {
  return values[std::min(axis, values.size() - 1)];
}

/// A window's setting, from whichever of its spellings is used.
PerAxis<double> WindowSetting(const google::protobuf::RepeatedField<std::uint32_t>& list,
                              bool has_pair, double height, double width, double all) {
  if (has_pair) return {height, width};
  return list.empty() ? PerAxis<double>{all} : PerAxis<double>(list.begin(), list.end());
}

/// From the position of a window to that of its centre. A list overrules its single value.
template <typename Settings, typename List>
PerAxis<PixelMap> CentresOfWindows(const Settings& s, const List& kernels, const List& strides,
                                   const List& pads, double kernel, double stride, double pad) {
  const auto sizes = WindowSetting(kernels, s.has_kernel_h(), s.kernel_h(), s.kernel_w(), kernel);
  const auto steps = WindowSetting(strides, s.has_stride_h(), s.stride_h(), s.stride_w(), stride);
  const auto margins =
      WindowSetting(pads, s.has_pad_h() || s.has_pad_w(), s.pad_h(), s.pad_w(), pad);
  const auto gaps = WindowSetting(s.dilation(), false, 1, 1, 1);
  PerAxis<PixelMap> maps(std::max({sizes.size(), steps.size(), margins.size(), gaps.size()}));
  for (size_t i = 0; i < maps.size(); ++i) {
    maps[i] = {OnAxis(steps, i), OnAxis(gaps, i) * (OnAxis(sizes, i) - 1) / 2 - OnAxis(margins, i)};
  }
  return maps;
}

PerAxis<PixelMap> Inverted(PerAxis<PixelMap> maps) {
  for (PixelMap& map : maps) map = {1 / map.scale, -map.shift / map.scale};
  return maps;
}

/// `outer` after `inner`.
PerAxis<PixelMap> Composed(const PerAxis<PixelMap>& outer, const PerAxis<PixelMap>& inner) {
  PerAxis<PixelMap> maps(std::max(outer.size(), inner.size()));
  for (size_t i = 0; i < maps.size(); ++i) {
    const auto [scale, shift] = OnAxis(outer, i);
    maps[i] = {scale * OnAxis(inner, i).scale, scale * OnAxis(inner, i).shift + shift};
  }
  return maps;
}

bool KeepsPixels(const LayerParameter& layer) {
  const auto& type = layer.type();
  if (type == "Concat") return layer.concat_param().axis() <= 1 && layer.concat_param().axis() >= 0;
  if (type == "Slice") return layer.slice_param().axis() <= 1 && layer.slice_param().axis() >= 0;
  if (type == "LRN") return layer.lrn_param().fuse_type() == LRNParameter::UNFUSED;
  return IsOfType(layer, kPixelwiseTypes);
}

/// From a layer's tops to its first bottom, if positions can be followed through it.
std::optional<PerAxis<PixelMap>> PixelMapOf(const LayerParameter& layer) {
  if (KeepsPixels(layer)) return PerAxis<PixelMap>(1);
  const bool is_transposed = layer.type() == "Deconvolution";
  if (const ConvolutionParameter& s = layer.convolution_param();
      (is_transposed || IsOfType(layer, kConvolvingTypes)) && s.axis() == 1) {
    const auto maps = CentresOfWindows(s, s.kernel_size(), s.stride(), s.pad(), 1, 1, 0);
    return is_transposed ? Inverted(maps) : maps;
  }
  if (const PoolingParameter& s = layer.pooling_param();
      layer.type() == "Pooling" && s.axis() == 1 && !s.global_pooling()) {
    return CentresOfWindows(s, s.kernel_sizes(), s.strides(), s.pads(), s.kernel_size(), s.stride(),
                            s.pad());
  }
  if (layer.type() == "Upsample" && layer.upsample_param().has_scale()) {
    const double scale = layer.upsample_param().scale();
    return Inverted({{scale, (scale - 1) / 2}});
  }
  if (layer.type() == "Crop" && layer.crop_param().axis() == 2) {
    PerAxis<PixelMap> maps;
    for (const double offset : layer.crop_param().offset()) maps.push_back({1, offset});
    return maps.empty() ? PerAxis<PixelMap>(1) : maps;
  }
  return std::nullopt;
}

/// Where a blob's pixels lie in the earliest blob that they can be followed back to.
struct PixelOrigin {
  const std::string* blob;  ///< The `top` that made it.
  PerAxis<PixelMap> maps = PerAxis<PixelMap>(1);
};

/// Empty if no crop lines the two up, or if that from 0 does. Half a pixel is rounded down.
std::vector<std::uint32_t> AligningOffsets(const PixelOrigin& whole, const PixelOrigin& model) {
  constexpr double kRounding = 1e-6;
  if (whole.blob != model.blob) return {};
  std::vector<std::uint32_t> offsets;
  for (const auto [scale, shift] : Composed(Inverted(whole.maps), model.maps)) {
    const bool can_align =
        std::abs(scale - 1) < kRounding && shift > -kRounding && shift < INT32_MAX;
    if (!can_align) return {};
    offsets.push_back(static_cast<std::uint32_t>(shift + kRounding));
  }
  if (std::ranges::max(offsets) == 0) offsets.clear();
  return offsets;
}

void AlignCrop(const std::vector<std::uint32_t>& offsets, LayerParameter& crop) {
  if (offsets.empty() || !crop.crop_param().offset().empty() || crop.crop_param().axis() != 2)
    return;
  const std::string aligned = fmt::format("offset: [{}]", fmt::join(offsets, ", "));
  if (crop.has_crop_param()) {
    LOG(WARNING) << "Layer \"" << crop.name() << "\" crops at offset 0, but its bottoms line up at "
                 << aligned << ". State the offset that is meant.";
    return;
  }
  LOG(WARNING) << "Layer \"" << crop.name()
               << "\" has no crop_param, and lines its bottoms up with " << aligned
               << ". A net trained with BVLC Caffe needs crop_param { offset: 0 }.";
  crop.mutable_crop_param()->mutable_offset()->Add(offsets.begin(), offsets.end());
}

void BalanceEdgeLoss(const LayerParameter& source, bool has_stated_crops, LayerParameter& loss) {
  constexpr float kWeightOfZerosInRcf = 1.1F;
  const bool is_of_rcf = source.image_data_param().has_ignore_label();
  if (has_stated_crops && !is_of_rcf) {
    throw ConfigError(
        R"(layer "{}": forks differ on a SigmoidCrossEntropyLoss of edge maps. For RCF's, give )"
        R"(layer "{}" an image_data_param {{ ignore_label: 255 }}. For HED's, make the type )"
        "BalancedSigmoidLoss. For Caffe's, add a loss_param {{}}.",
        loss.name(), source.name());
  }
  LOG(WARNING) << "Layer \"" << loss.name() << "\" balances its two classes, as in "
               << (is_of_rcf ? "RCF" : "HED") << ". For Caffe's loss, give it a loss_param {}.";
  loss.set_type("BalancedSigmoidLoss");
  if (!is_of_rcf) return;
  loss.mutable_loss_param()->add_class_weighting(kWeightOfZerosInRcf);
  loss.mutable_loss_param()->add_class_weighting(1);
}

}  // namespace

void ShapeOpenInputs(NetParameter& net) {
  constexpr std::int64_t kUsualImage[] = {1, 3, 224, 224};
  for (LayerParameter& layer : *net.mutable_layer()) {
    if (layer.type() != "Input" || !layer.input_param().shape().empty()) continue;
    const auto is_image = [&](const std::string& top) { return LeadsToImageLayer(net, top); };
    if (std::ranges::none_of(layer.top(), is_image)) continue;
    for (const std::string& top : layer.top()) {
      BlobShape& shape = *layer.mutable_input_param()->add_shape();
      if (!is_image(top)) continue;
      shape.mutable_dim()->Add(std::begin(kUsualImage), std::end(kUsualImage));
      LOG(WARNING) << "The input \"" << top << "\" has no shape, and starts as 1x3x224x224. If the "
                   << "weights are for another, state that in the prototxt.";
    }
  }
}

void AlignCrops(NetParameter& net) {
  std::map<std::string, PixelOrigin> origins;
  for (LayerParameter& layer : *net.mutable_layer()) {
    // An unknown bottom is left for the wiring to report.
    const auto origin_of = [&](int bottom) -> const PixelOrigin* {
      const auto found =
          bottom < layer.bottom_size() ? origins.find(layer.bottom(bottom)) : origins.end();
      return found == origins.end() ? nullptr : &found->second;
    };
    const PixelOrigin* const first = origin_of(0);
    if (layer.type() == "Crop" && first != nullptr && origin_of(1) != nullptr) {
      AlignCrop(AligningOffsets(*first, *origin_of(1)), layer);
    }
    const auto maps = PixelMapOf(layer);
    std::optional<PixelOrigin> followed;
    if (maps && first != nullptr) followed = PixelOrigin{first->blob, Composed(first->maps, *maps)};
    for (const std::string& top : layer.top()) {
      origins.insert_or_assign(top, followed.value_or(PixelOrigin{&top}));
    }
  }
}

void BalanceEdgeLosses(NetParameter& net) {
  const bool has_stated_crops = std::ranges::any_of(net.layer(), &LayerParameter::has_crop_param);
  std::map<std::string, const LayerParameter*> sources;  // Of edge maps.
  for (LayerParameter& layer : *net.mutable_layer()) {
    if (layer.type() == "ImageLabelmapData" && layer.top_size() == 2)
      sources[layer.top(1)] = &layer;
    if (layer.type() == "SigmoidCrossEntropyLoss" && !layer.has_loss_param() &&
        layer.bottom_size() == 2 && sources.contains(layer.bottom(1))) {
      BalanceEdgeLoss(*sources.at(layer.bottom(1)), has_stated_crops, layer);
    }
  }
}

}  // namespace caffe
