#include "caffe/net/param_sharing.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/layers/builtin_layer.hpp"

namespace caffe {
namespace {

ParamSpec SpecOf(LayerBase& layer, int index) {
  const LayerParameter& settings = layer.layer_param();
  ParamSpec spec = index < settings.param_size() ? settings.param(index) : ParamSpec();
  if (settings.frozen()) spec.set_lr_mult(0);
  const BuiltinLayer* builtin = layer.builtin();
  if (builtin != nullptr && index >= builtin->traits().first_param_without_gradient) {
    spec.set_lr_mult(0);
    spec.set_decay_mult(0);
  }
  return spec;
}

void CheckSharedShape(const ParamSpec& spec, const Variable& sharer, const Variable& owner) {
  if (sharer.shape() == owner.shape()) return;
  const bool same_count = sharer.count() == owner.count();
  if (same_count && spec.share_mode() == ParamSpec::PERMISSIVE) return;
  throw ConfigError("parameter \"{}\" is {} here, but {} in the layer that it is shared with. {}",
                    spec.name(), sharer.shape(), owner.shape(),
                    same_count ? "Set share_mode: PERMISSIVE to share it all the same."
                               : "Give the two different names.");
}

/// A multiplier that any sharer states holds for all.
void MergeMultiplier(const ParamSpec& spec, std::string_view field, float stated, float& value,
                     std::vector<bool>::reference is_stated) {
  if (is_stated && value != stated) {
    throw ConfigError("shared parameter \"{}\" has {}: {} here, but {} before. Make them agree.",
                      spec.name(), field, stated, value);
  }
  value = stated;
  is_stated = true;
}

void AddLearnable(const ParamSpec& spec, Variable& param, ParamTable& params) {
  params.learnable_ids.push_back(static_cast<int>(params.learnable.size()));
  params.owners.push_back(-1);
  params.learnable.push_back(&param);
  params.lr_mult.push_back(spec.lr_mult());
  params.decay_mult.push_back(spec.decay_mult());
  params.has_lr_mult.push_back(spec.has_lr_mult());
  params.has_decay_mult.push_back(spec.has_decay_mult());
}

void AddSharer(const ParamSpec& spec, Variable& param, int owner, ParamTable& params) {
  CheckSharedShape(spec, param, *params.all[owner]);
  param.data().Share(params.all[owner]->data());
  param.diff().Share(params.all[owner]->diff());

  const int id = params.learnable_ids[owner];
  params.learnable_ids.push_back(id);
  params.owners.push_back(owner);
  if (spec.has_lr_mult()) {
    MergeMultiplier(spec, "lr_mult", spec.lr_mult(), params.lr_mult[id], params.has_lr_mult[id]);
  }
  if (spec.has_decay_mult()) {
    MergeMultiplier(spec, "decay_mult", spec.decay_mult(), params.decay_mult[id],
                    params.has_decay_mult[id]);
  }
}

}  // namespace

void AddLayerParams(LayerBase& layer, ParamTable& params) {
  if (layer.layer_param().param_size() > layer.num_params()) {
    throw ConfigError("has {} param entries, but only {} parameters. Remove the extra entries.",
                      layer.layer_param().param_size(), layer.num_params());
  }
  for (int index = 0; index < layer.num_params(); ++index) {
    const ParamSpec spec = SpecOf(layer, index);
    Variable& param = layer.param(index).variable();
    const int position = static_cast<int>(params.all.size());
    params.all.push_back(&param);
    params.display_names.push_back(spec.name().empty() ? std::to_string(index) : spec.name());

    const int owner = spec.name().empty()
                          ? position
                          : params.by_name.try_emplace(spec.name(), position).first->second;
    if (owner == position) {
      AddLearnable(spec, param, params);
    } else {
      AddSharer(spec, param, owner, params);
    }
  }
}

}  // namespace caffe
