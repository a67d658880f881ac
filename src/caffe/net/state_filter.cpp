#include "caffe/net/state_filter.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

bool IsIncluded(const LayerParameter& layer, const NetState& state) {
  if (layer.include_size() > 0 && layer.exclude_size() > 0) {
    throw ConfigError(
        "layer \"{}\" ({}): has both include and exclude rules. Keep the rules of one kind.",
        layer.name(), layer.type());
  }
  const auto is_met = [&](const NetStateRule& rule) { return MeetsRule(state, rule); };
  if (layer.include_size() > 0) return std::ranges::any_of(layer.include(), is_met);
  return std::ranges::none_of(layer.exclude(), is_met);
}

}  // namespace

bool MeetsRule(const NetState& state, const NetStateRule& rule) {
  if (rule.has_phase() && rule.phase() != state.phase()) return false;
  if (rule.has_min_level() && state.level() < rule.min_level()) return false;
  if (rule.has_max_level() && state.level() > rule.max_level()) return false;
  const auto is_on = [&](const std::string& stage) {
    return std::ranges::find(state.stage(), stage) != state.stage().end();
  };
  return std::ranges::all_of(rule.stage(), is_on) && std::ranges::none_of(rule.not_stage(), is_on);
}

void FilterLayers(NetParameter& net) {
  google::protobuf::RepeatedPtrField<LayerParameter> included;
  for (LayerParameter& layer : *net.mutable_layer()) {
    if (IsIncluded(layer, net.state())) included.Add(std::move(layer));
  }
  net.mutable_layer()->Swap(&included);
}

}  // namespace caffe
