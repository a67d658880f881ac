#include "caffe/onnx/draft.hpp"

#include <algorithm>
#include <utility>

#include "caffe/base/integers.hpp"
#include "caffe/layer_factory.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/settings/check.hpp"
#include "caffe/layers/tensor/element_types.hpp"
#include "caffe/onnx/extent_rules.hpp"

namespace caffe::onnx {
namespace {

/// Leaves out of each block of settings what only repeats its default.
void DropDefaults(LayerParameter& layer) {
  std::vector<const google::protobuf::FieldDescriptor*> blocks;
  LayerParameter::GetReflection()->ListFields(layer, &blocks);
  for (const auto* block : blocks) {
    if (block->message_type() == nullptr || block->is_repeated()) continue;
    auto& settings = *LayerParameter::GetReflection()->MutableMessage(&layer, block);
    std::vector<const google::protobuf::FieldDescriptor*> fields;
    settings.GetReflection()->ListFields(settings, &fields);
    for (const auto* field : fields) {
      if (RepeatsDefault(settings, *field)) settings.GetReflection()->ClearField(&settings, field);
    }
    if (settings.ByteSizeLong() == 0) LayerParameter::GetReflection()->ClearField(&layer, block);
  }
}

std::vector<Blob<float>*> ExamplesOf(const Operands& operands) {
  std::vector<Blob<float>*> examples;
  for (const DraftBlob* operand : operands) examples.push_back(operand->blob.get());
  return examples;
}

bool OnlyRearranges(const DraftLayer& layer) {
  constexpr std::string_view kTypes[] = {"Expand",  "Flatten", "Permute",
                                         "Reshape", "Squeeze", "Unsqueeze"};
  return std::ranges::count(kTypes, layer.settings.type()) > 0 &&
         layer.tops[0]->count() == layer.bottoms[0]->count();
}

}  // namespace

std::vector<Index> DraftBlob::integers() const {
  std::vector<Index> integers;
  for (const double value : values()) integers.push_back(ToInt64(value));
  return integers;
}

const DraftLayer* DraftBlob::MadeBy(std::string_view type) const {
  return maker != nullptr && maker->settings.type() == type ? maker : nullptr;
}

Operand Draft::Input(const std::string& name, ElementType type, const Shape& example,
                     Extents extents) {
  DraftBlob& input = *Add("Input", {}, [&](LayerParameter& layer) {
    layer.mutable_input_param()->add_shape()->mutable_dim()->Add(example.begin(), example.end());
    layer.mutable_input_param()->set_type(ToSchema(type));
  });
  input.name = name;
  input.extents = std::move(extents);
  return &input;
}

Operand Draft::Constant(std::shared_ptr<Blob<float>> values) {
  const Shape shape = values->variable().shape();
  return &blobs_.emplace_back(DraftBlob{.draft = this,
                                        .blob = std::move(values),
                                        .extents = FixedExtents(shape),
                                        .is_constant = true});
}

Operand Draft::Constant(const Shape& shape, const std::vector<double>& values, ElementType type) {
  const auto blob = std::make_shared<Blob<float>>();
  blob->variable().Declare(type, true);
  blob->variable().Reshape(shape);
  if (type == ElementType::kReal) {
    std::ranges::copy(values, blob->variable().data().WriteHost().host<float>().begin());
  } else {
    blob->variable().data().WriteExact(values);
  }
  return Constant(blob);
}

Operand Draft::Integers(const std::vector<Index>& values) {
  return Constant({std::ssize(values)}, {values.begin(), values.end()}, ElementType::kInt64);
}

Operand Draft::Restated(Operand constant, const Shape& shape) {
  const auto blob = std::make_shared<Blob<float>>();
  blob->variable().Declare(constant->type(), true);
  blob->variable().Reshape(shape);
  blob->variable().data().Share(constant->example().data());
  DraftBlob* const restated = Constant(blob);
  restated->is_weight = constant->is_weight;
  restated->name = constant->name;
  restated->scales = constant->scales;
  return restated;
}

Operands Draft::Add(const std::string& type, const Operands& bottoms, const Configure& configure,
                    int tops, const Operands& params) {
  DraftLayer layer{.bottoms = bottoms};
  if (configure) configure(layer.settings);
  layer.settings.set_type(type);
  if (!layer.settings.has_name()) layer.settings.set_name(scope_);
  DropDefaults(layer.settings);
  for (int i = 0; i < tops; ++i) {
    layer.tops.push_back(&blobs_.emplace_back(DraftBlob{this, std::make_shared<Blob<float>>()}));
  }

  LayerParameter wired = layer.settings;
  wired.set_phase(TEST);
  for (size_t i = 0; i < bottoms.size(); ++i) wired.add_bottom("");
  for (int i = 0; i < tops; ++i) wired.add_top("");
  CheckLayerSettings(wired);
  const auto trial = LayerRegistry<float>::CreateLayer(wired);
  if (trial->builtin() == nullptr) throw ConfigError("a plug-in has replaced the layer {}", type);
  trial->SetUp(ExamplesOf(bottoms), ExamplesOf(layer.tops));
  if (trial->num_params() != std::ssize(params)) {
    throw ConfigError("there are {} weights, where {} are needed", params.size(),
                      trial->num_params());
  }
  for (int i = 0; i < trial->num_params(); ++i) {
    const Shape& shape = trial->param(i).variable().shape();
    if (params[i]->count() != shape.count()) {
      throw ConfigError("weights of shape {} are given, where {} are needed", params[i]->shape(),
                        shape);
    }
    layer.params.push_back(params[i]->shape() == shape ? params[i] : Restated(params[i], shape));
  }

  DraftLayer& added = layers_.emplace_back(std::move(layer));
  for (DraftBlob* top : added.tops) top->maker = &added;
  InferExtents(added, trial->builtin()->traits());
  SettleConstants(added);
  return added.tops;
}

void Draft::SettleConstants(DraftLayer& layer) {
  constexpr Index kFewValues = 64;
  const bool are_constant = std::ranges::all_of(layer.bottoms, &DraftBlob::is_constant);
  const bool has_weight = std::ranges::any_of(layer.bottoms, &DraftBlob::is_weight);
  Index given = 0;
  for (const DraftBlob* bottom : layer.bottoms) given += bottom->count();
  for (DraftBlob* top : layer.tops) {
    if (top->contents && AreFixed(*top->contents)) {
      top->is_constant = true;
      top->maker = nullptr;
    } else if (are_constant && top->example().is_folded()) {
      top->is_constant = true;
      top->is_weight = has_weight && top->is_real();
      // What is computed from weights must follow them in training.
      const bool is_stated = top->is_weight
                                 ? OnlyRearranges(layer) && layer.bottoms[0]->maker == nullptr
                                 : top->count() <= std::max(given, kFewValues);
      if (is_stated) top->maker = nullptr;
      if (is_stated && top->is_weight) top->name = layer.bottoms[0]->name;
    }
  }
}

}  // namespace caffe::onnx
