// The tables that CheckLayerSettings goes by. A path names a field as "block.field".
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Names, and then empty ones.
using NameList = std::array<std::string_view, 3>;

/// The whole blocks, and the paths of single fields, that a type of layer reads.
NameList SettingsReadBy(std::string_view type);

/// Throws ConfigError, or warns, if the layer's other settings leave this field without effect.
void CheckSettingHasEffect(const LayerParameter& layer, const std::string& path);

/// Throws ConfigError for a value outside the field's range, which is all finite numbers by
/// default.
void CheckSettingRange(const std::string& path, float value);

}  // namespace caffe
