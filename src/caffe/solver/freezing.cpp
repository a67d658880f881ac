#include "caffe/solver/freezing.hpp"

#include <fnmatch.h>

#include <string>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/io/upgrade.hpp"
#include "caffe/layers/norm/bn_layer.hpp"
#include "caffe/net/state_filter.hpp"

namespace caffe {
namespace {

void FreezeLayer(LayerParameter& layer) {
  layer.set_frozen(true);
  if (layer.type() == "BatchNorm") layer.mutable_batch_norm_param()->set_use_global_stats(true);
  if (layer.type() == "BN" && KeepsMovingAverages(layer))
    layer.mutable_bn_param()->set_frozen(true);
}

}  // namespace

void FreezeLayers(const SolverParameter& settings, NetParameter& net) {
  if (settings.freeze().empty()) return;
  io::UpgradeNet(net);
  FilterLayers(net);
  std::vector<std::string> names;
  for (const LayerParameter& layer : net.layer()) names.push_back(layer.name());
  for (const std::string& pattern : settings.freeze()) {
    bool has_matched = false;
    for (LayerParameter& layer : *net.mutable_layer()) {
      if (layer.name() != pattern && fnmatch(pattern.c_str(), layer.name().c_str(), 0) != 0)
        continue;
      FreezeLayer(layer);
      has_matched = true;
    }
    if (!has_matched) {
      throw ConfigError(R"(freeze: "{}" names no layer of the training net.{})", pattern,
                        DidYouMean(pattern, names));
    }
  }
}

}  // namespace caffe
