#include "additions.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>

namespace caffe::tools {
namespace {

using google::protobuf::DescriptorProto;
using google::protobuf::FieldDescriptorProto;
using google::protobuf::FileDescriptorProto;

/// Null if there is none.
template <typename Item>
const Item* Named(const google::protobuf::RepeatedPtrField<Item>& items, const std::string& name) {
  const auto found = std::find_if(items.begin(), items.end(),
                                  [&](const Item& item) { return item.name() == name; });
  return found == items.end() ? nullptr : &*found;
}

bool IsList(const FieldDescriptorProto& field) {
  return field.label() == FieldDescriptorProto::LABEL_REPEATED;
}

bool HaveOneType(const FieldDescriptorProto& a, const FieldDescriptorProto& b) {
  return IsList(a) == IsList(b) && a.type() == b.type() && a.type_name() == b.type_name();
}

/// Whether code and prototxt that were written for `theirs` mean the same with `ours`.
bool Covers(const DescriptorProto& ours, const DescriptorProto& theirs) {
  const auto has_field = [&](const FieldDescriptorProto& field) {
    const FieldDescriptorProto* own = Named(ours.field(), field.name());
    return own != nullptr && HaveOneType(*own, field) &&
           own->default_value() == field.default_value();
  };
  const auto has_enum = [&](const google::protobuf::EnumDescriptorProto& type) {
    const auto* own = Named(ours.enum_type(), type.name());
    return own != nullptr &&
           std::all_of(type.value().begin(), type.value().end(),
                       [&](auto& value) { return Named(own->value(), value.name()) != nullptr; });
  };
  return std::all_of(theirs.field().begin(), theirs.field().end(), has_field) &&
         std::all_of(theirs.enum_type().begin(), theirs.enum_type().end(), has_enum);
}

class AdditionFinder {
 public:
  AdditionFinder(const FileDescriptorProto& base, const FileDescriptorProto& fork,
                 const std::string& plugin)
      : base_(base), fork_(fork) {
    found_.file.set_name("plugin_" + plugin + ".proto");
    found_.file.set_package("caffe.plugin_" + plugin);
    found_.file.add_dependency(base.name());
    found_.file.add_public_dependency(0);  // Otherwise protoc warns that extending is no use of it.
  }

  SchemaAdditions Find() && {
    for (const auto& type : fork_.enum_type()) {
      if (Named(base_.enum_type(), type.name()) == nullptr) *found_.file.add_enum_type() = type;
    }
    for (const DescriptorProto& theirs : fork_.message_type()) {
      const DescriptorProto* ours = Named(base_.message_type(), theirs.name());
      const bool replaces = ours != nullptr && ours->extension_range().empty() &&
                            IsLayerBlock(theirs.name()) && !Covers(*ours, theirs);
      if (replaces) found_.replaced_messages.push_back(theirs.name());
      if (replaces || ours == nullptr) *found_.file.add_message_type() = theirs;
    }
    for (const DescriptorProto& theirs : fork_.message_type()) {
      const DescriptorProto* ours = Named(base_.message_type(), theirs.name());
      if (ours != nullptr && !ours->extension_range().empty()) Extend(*ours, theirs);
    }
    return std::move(found_);
  }

 private:
  bool IsLayerBlock(const std::string& type) const {
    const DescriptorProto* layer = Named(fork_.message_type(), "LayerParameter");
    return layer != nullptr &&
           std::any_of(layer->field().begin(), layer->field().end(), [&](const auto& field) {
             return field.type_name() == type && field.name().ends_with("_param");
           });
  }

  /// A type that the fork nests in one of Doppio's messages has no place in a plug-in.
  static bool HasNestedType(const DescriptorProto& message, const FieldDescriptorProto& field) {
    return Named(message.enum_type(), field.type_name()) != nullptr ||
           Named(message.nested_type(), field.type_name()) != nullptr;
  }

  void Extend(const DescriptorProto& ours, const DescriptorProto& theirs) {
    DescriptorProto scope;
    scope.set_name("AddedTo" + ours.name());
    for (const FieldDescriptorProto& field : theirs.field()) {
      const FieldDescriptorProto* own = Named(ours.field(), field.name());
      if (own != nullptr && HaveOneType(*own, field) &&
          own->default_value() != field.default_value()) {
        NoteDefault(ours, field);
      }
      const bool has_forks_type = Named(found_.file.message_type(), field.type_name()) != nullptr;
      if ((own != nullptr && !has_forks_type) || HasNestedType(theirs, field)) continue;
      FieldDescriptorProto& extension = *scope.add_extension() = field;
      extension.set_extendee(".caffe." + ours.name());
      extension.set_number(NumberFor(field.name(), ours.extension_range(0).start()));
      extension.clear_oneof_index();
      if (!IsList(field)) extension.set_label(FieldDescriptorProto::LABEL_OPTIONAL);
      found_.fields.push_back(
          {ours.name(), field.name(), scope.name(), IsList(field), own != nullptr});
    }
    if (!scope.extension().empty()) *found_.file.add_message_type() = std::move(scope);
  }

  void NoteDefault(const DescriptorProto& ours, const FieldDescriptorProto& field) {
    std::string value = field.default_value();
    if (field.has_type_name()) {
      const auto* type = Named(ours.enum_type(), field.type_name());
      if (type == nullptr) type = Named(base_.enum_type(), field.type_name());
      if (type == nullptr || Named(type->value(), value) == nullptr) return;
    } else if (field.type() == FieldDescriptorProto::TYPE_STRING) {
      value = fmt::format("{:?}", value);
    } else if (value.empty()) {
      value = "{}";
    }
    found_.defaults.push_back({ours.name(), field.name(), value});
  }

  /// Forks' numbers clash, so a field gets one from its own name and its plug-in's.
  int NumberFor(const std::string& field, int least) const {
    constexpr unsigned int kNumbers = 500'000'000;
    const std::string key = found_.file.package() + "." + field;
    const auto sum = crc32_z(0, reinterpret_cast<const Bytef*>(key.data()), key.size());
    return least + static_cast<int>(sum % kNumbers);
  }

  const FileDescriptorProto& base_;
  const FileDescriptorProto& fork_;
  SchemaAdditions found_;
};

}  // namespace

SchemaAdditions FindAdditions(const FileDescriptorProto& base, const FileDescriptorProto& fork,
                              const std::string& plugin) {
  return AdditionFinder(base, fork, plugin).Find();
}

}  // namespace caffe::tools
