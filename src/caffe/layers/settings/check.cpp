#include "caffe/layers/settings/check.hpp"

#include <glog/logging.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/layers/settings/rules.hpp"

namespace caffe {
namespace {

using SettingsMessage = google::protobuf::Message;
using SettingsField = google::protobuf::FieldDescriptor;

/// The types of filler that take a field.
constexpr std::pair<std::string_view, NameList> kFillersOfFields[] = {
    {"value", {"constant"}}, {"min", {"uniform"}},  {"max", {"uniform"}},
    {"mean", {"gaussian"}},  {"std", {"gaussian"}}, {"variance_norm", {"xavier", "msra"}},
};

/// The fields that are set, without `engine`, which never changes a result.
std::vector<const SettingsField*> StatedFields(const SettingsMessage& message) {
  std::vector<const SettingsField*> fields;
  message.GetReflection()->ListFields(message, &fields);
  std::erase_if(fields, [](const SettingsField* field) { return field->name() == "engine"; });
  return fields;
}

bool IsSettingsBlock(const SettingsField& field) {
  return std::string_view(field.name()).ends_with("_param");
}

class LayerSettingsCheck {
 public:
  explicit LayerSettingsCheck(const LayerParameter& layer)
      : layer_(layer), reads_(SettingsReadBy(layer.type())) {}

  void Run() const {
    for (const SettingsField* block : StatedFields(layer_)) {
      if (!IsSettingsBlock(*block)) continue;
      const SettingsMessage& settings = LayerParameter::GetReflection()->GetMessage(layer_, block);
      for (const SettingsField* field : StatedFields(settings)) {
        const std::string path = fmt::format("{}.{}", block->name(), field->name());
        if (!Reads(block->name()) && !Reads(path)) RefuseForeign(path, *field);
        if (!RepeatsDefault(settings, *field)) CheckSettingHasEffect(layer_, path);
      }
    }
    CheckValues(layer_, "");
  }

 private:
  bool Reads(std::string_view name) const { return std::ranges::count(reads_, name) > 0; }

  [[noreturn]] void RefuseForeign(const std::string& path, const SettingsField& field) const {
    std::string remedy = "Remove it";
    for (const std::string_view name : reads_) {
      const SettingsField* own = LayerParameter::descriptor()->FindFieldByName(std::string(name));
      if (own == nullptr || own->message_type()->FindFieldByName(field.name()) == nullptr) continue;
      remedy = fmt::format("It belongs in {}", name);
      break;
    }
    throw ConfigError("{} has no effect on a layer of type {}. {}.", path, layer_.type(), remedy);
  }

  /// Visits the numbers and the fillers at any depth.
  void CheckValues(const SettingsMessage& message, const std::string& prefix) const {
    const google::protobuf::Reflection& values = *message.GetReflection();
    for (const SettingsField* field : StatedFields(message)) {
      if (field->message_type() == BlobProto::descriptor()) continue;
      const std::string path = prefix + std::string(field->name());
      if (field->is_extension()) RefuseForeign(path, *field);
      const bool is_list = field->is_repeated();
      for (int i = 0; i < (is_list ? values.FieldSize(message, field) : 1); ++i) {
        if (field->cpp_type() == SettingsField::CPPTYPE_FLOAT) {
          CheckSettingRange(path, is_list ? values.GetRepeatedFloat(message, field, i)
                                          : values.GetFloat(message, field));
        } else if (field->message_type() != nullptr) {
          CheckPart(message, path,
                    is_list ? values.GetRepeatedMessage(message, field, i)
                            : values.GetMessage(message, field));
        }
      }
    }
  }

  void CheckPart(const SettingsMessage& block, const std::string& path,
                 const SettingsMessage& part) const {
    CheckValues(part, path + ".");
    // In phase TEST, parameters come from a file and their fillers are a leftover of training.
    const bool fills = layer_.phase() == TRAIN || layer_.type() == "DummyData";
    if (!fills || part.GetDescriptor() != FillerParameter::descriptor()) return;
    const auto& filler = static_cast<const FillerParameter&>(part);
    CheckFillerFields(path, filler);
    CheckFillerIsUsed(block, path, filler);
  }

  void CheckFillerFields(const std::string& path, const FillerParameter& filler) const {
    for (const SettingsField* field : StatedFields(filler)) {
      for (const auto& [name, types] : kFillersOfFields) {
        if (name != field->name() || std::ranges::count(types, filler.type()) > 0) continue;
        if (filler.has_type() && RepeatsDefault(filler, *field)) continue;
        const std::string problem =
            fmt::format(R"({}.{} has no effect on a filler of type "{}". It is for type: "{}".)",
                        path, name, filler.type(), types[0]);
        // GoogLeNet and its descendants state one in every layer.
        const bool is_published =
            name == "std" && (filler.type() == "xavier" || filler.type() == "msra");
        if (!is_published) throw ConfigError("{}", problem);
        LOG_FIRST_N(WARNING, 1) << "Layer \"" << layer_.name() << "\": " << problem
                                << " Further such layers are not listed.";
      }
    }
  }

  void CheckFillerIsUsed(const SettingsMessage& block, const std::string& path,
                         const FillerParameter& filler) const {
    if (path.ends_with(".filler") && layer_.bottom_size() == 2) {
      throw ConfigError("{} has no effect: the second bottom takes the parameter's place.", path);
    }
    const SettingsField* bias_term = block.GetDescriptor()->FindFieldByName("bias_term");
    const bool has_bias = bias_term == nullptr || block.GetReflection()->GetBool(block, bias_term);
    const bool is_zero = filler.type() == "constant" && filler.value() == 0;
    if (path.ends_with(".bias_filler") && !has_bias && !is_zero) {
      throw ConfigError("{} has no effect without bias_term: true.", path);
    }
  }

  const LayerParameter& layer_;
  NameList reads_;
};

}  // namespace

bool RepeatsDefault(const SettingsMessage& message, const SettingsField& field) {
  const google::protobuf::Reflection& values = *message.GetReflection();
  if (!field.has_default_value()) return false;
  switch (field.cpp_type()) {
    case SettingsField::CPPTYPE_FLOAT:
      return values.GetFloat(message, &field) == field.default_value_float();
    case SettingsField::CPPTYPE_INT32:
      return values.GetInt32(message, &field) == field.default_value_int32();
    case SettingsField::CPPTYPE_UINT32:
      return values.GetUInt32(message, &field) == field.default_value_uint32();
    case SettingsField::CPPTYPE_BOOL:
      return values.GetBool(message, &field) == field.default_value_bool();
    case SettingsField::CPPTYPE_ENUM:
      return values.GetEnum(message, &field) == field.default_value_enum();
    default:
      return false;
  }
}

void CheckLayerSettings(const LayerParameter& layer) { LayerSettingsCheck(layer).Run(); }

void ConvertToInput(LayerParameter& layer) {
  layer.set_type("Input");
  for (const SettingsField* field : StatedFields(layer)) {
    if (IsSettingsBlock(*field)) LayerParameter::GetReflection()->ClearField(&layer, field);
  }
}

}  // namespace caffe
