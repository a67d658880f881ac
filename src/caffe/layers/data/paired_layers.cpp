#include "caffe/layers/data/paired_layers.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "caffe/io/picture_folder.hpp"
#include "caffe/layers/data/image_files.hpp"
#include "caffe/layers/data/prefetching_layer.hpp"

namespace caffe {
namespace {

/// The settings that move pixels at random; empty if there are none.
std::string RandomGeometryOf(const LayerParameter& layer) {
  const TransformationParameter& all = layer.transform_param();
  TransformationParameter random;
  if (all.mirror()) random.set_mirror(true);
  if (layer.phase() != TRAIN) return random.SerializeAsString();
  if (all.crop_size() > 0 || all.crop_h() > 0) {
    random.set_crop_h(std::max(all.crop_size(), all.crop_h()));
    random.set_crop_w(std::max(all.crop_size(), all.crop_w()));
    random.set_pad(all.pad());
  }
  if (all.max_rotation_angle() > 0) random.set_max_rotation_angle(all.max_rotation_angle());
  *random.mutable_scale_factors() = all.scale_factors();
  if (all.has_random_resize_param()) {
    *random.mutable_random_resize_param() = all.random_resize_param();
    random.mutable_random_resize_param()->clear_resize_param();
  }
  if (all.has_random_aspect_ratio_param()) {
    *random.mutable_random_aspect_ratio_param() = all.random_aspect_ratio_param();
    random.mutable_random_aspect_ratio_param()->clear_resize_param();
  }
  return random.SerializeAsString();
}

/// A layer that may be one of a pair.
struct PairableLayer {
  template <typename Settings>
  PairableLayer(LayerBase& owner, const Settings& given)
      : settings(&owner.layer_param()),
        layer(dynamic_cast<PrefetchingLayer*>(owner.builtin())),
        source(given.source() + '\n' + settings->image_data_param().root_folder()),
        reading(given.SerializeAsString() + settings->transform_param().SerializeAsString()),
        order(given.shuffle(), given.rand_skip()),
        geometry(RandomGeometryOf(*settings)),
        is_independent(given.independent()) {}

  /// The settings in which the two must agree and do not, if there are any.
  std::string_view ConflictWith(const PairableLayer& other) const {
    if (order != other.order) return "shuffle or rand_skip";
    // One source may well be seen in two ways, and a row of numbers has no geometry.
    const bool are_alike =
        layer->picture_size() == other.layer->picture_size() && layer->picture_size().count() > 1;
    const bool are_both_random = !geometry.empty() && !other.geometry.empty();
    if (source != other.source && geometry != other.geometry && (are_alike || are_both_random)) {
      return "how they crop, mirror, resize or rotate at random";
    }
    return {};
  }

  const LayerParameter* settings;
  PrefetchingLayer* layer;
  std::string source;
  std::string reading;
  std::pair<bool, std::uint32_t> order;
  std::string geometry;
  bool is_independent;
};

std::vector<PairableLayer> PairableLayersOf(std::span<LayerBase* const> layers) {
  std::vector<PairableLayer> pairable;
  for (LayerBase* const layer : layers) {
    const LayerParameter& settings = layer->layer_param();
    if (settings.type() == "Data") pairable.emplace_back(*layer, settings.data_param());
    if (settings.type() == "ImageData") pairable.emplace_back(*layer, settings.image_data_param());
  }
  std::erase_if(pairable, [](const PairableLayer& candidate) {
    return candidate.layer == nullptr || candidate.is_independent;
  });
  return pairable;
}

/// Returns whether they are a pair.
bool Follow(const PairableLayer& leader, const PairableLayer& follower) {
  if (follower.layer->batch_size() != leader.layer->batch_size()) return false;
  const std::string_view conflict = follower.ConflictWith(leader);
  if (conflict.empty()) {
    follower.layer->RestoreProgress(leader.layer->SaveProgress());
    return true;
  }
  if (leader.layer->CountSamples() != follower.layer->CountSamples()) return false;
  throw ConfigError(
      R"(layers "{}" and "{}" have equally many samples, but would fall out of step: they differ )"
      "in {}. Set those alike, or use one ImageMaskData layer. If the two are no pair, give one "
      "independent: true.",
      leader.settings->name(), follower.settings->name(), conflict);
}

struct ClassesOfLayer {
  LayerParameter* layer;
  std::vector<std::string> by_label;
  std::vector<std::string> sorted;
};

/// Those with the most classes first.
std::vector<ClassesOfLayer> ClassesOfLayers(NetParameter& definition) {
  std::vector<ClassesOfLayer> all;
  for (LayerParameter& layer : *definition.mutable_layer()) {
    const ImageDataParameter& given = layer.image_data_param();
    if (layer.type() != "ImageData" || given.independent() || !HasFolderSource(given)) continue;
    std::vector<std::string> names(given.class_name().begin(), given.class_name().end());
    if (names.empty()) names = io::ListClassNames(given.source());
    std::ranges::sort(all.emplace_back(ClassesOfLayer{&layer, names, names}).sorted);
  }
  std::ranges::stable_sort(all, std::greater(), [](const ClassesOfLayer& classes) {
    return std::pair(classes.sorted.size(), classes.layer->image_data_param().class_name_size());
  });
  return all;
}

}  // namespace

void KeepPairedLayersInStep(std::span<LayerBase* const> layers) {
  const std::vector<PairableLayer> pairable = PairableLayersOf(layers);
  for (auto follower = pairable.begin(); follower != pairable.end(); ++follower) {
    const auto is_twin = [&](const PairableLayer& other) {
      return other.reading == follower->reading;
    };
    if (std::any_of(pairable.begin(), follower, is_twin)) continue;
    // The nearest comes first, for nets with several pairs.
    for (auto leader = follower; leader != pairable.begin();) {
      if (Follow(*--leader, *follower)) break;
    }
  }
}

void ShareClassNames(NetParameter& definition) {
  const std::vector<ClassesOfLayer> all = ClassesOfLayers(definition);
  for (auto own = all.begin(); own != all.end(); ++own) {
    if (own->layer->image_data_param().class_name_size() > 0) continue;
    const auto other = std::find_if(all.begin(), own, [&](const ClassesOfLayer& classes) {
      return std::ranges::find_first_of(classes.sorted, own->sorted) != classes.sorted.end();
    });
    if (other == own || other->by_label == own->by_label) continue;
    ImageDataParameter& given = *own->layer->mutable_image_data_param();
    if (!std::ranges::includes(other->sorted, own->sorted)) {
      throw ConfigError(
          "{} and {} share only some of their classes, so their labels would differ. Rename the "
          "folders, or give both layers all the classes as class_name.",
          other->layer->image_data_param().source(), given.source());
    }
    for (const std::string& name : other->by_label) given.add_class_name(name);
  }
}

}  // namespace caffe
