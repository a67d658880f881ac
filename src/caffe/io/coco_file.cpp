#include "caffe/io/coco_file.hpp"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "caffe/base/error.hpp"
#include "caffe/io/file_contents.hpp"

namespace caffe::io {
namespace {

namespace pb = google::protobuf;

/// Parses JSON to a message that has only the members that matter. Most of a real file is outlines,
/// which a general tree would take gigabytes to hold.
class CocoParser {
 public:
  CocoParser() : pool_(pb::DescriptorPool::generated_pool()), factory_(&pool_) {
    pb::FileDescriptorProto schema;
    schema.set_name("coco.proto");
    schema.add_dependency(std::string(pb::Value::descriptor()->file()->name()));
    pb::DescriptorProto& entry = *schema.add_message_type();
    entry.set_name("Entry");
    for (const char* name : {"id", "image_id", "category_id", "name", "file_name", "height",
                             "width", "bbox", "iscrowd"}) {
      AddMember(entry, name, ".google.protobuf.Value", false);
    }
    pb::DescriptorProto& file = *schema.add_message_type();
    file.set_name("File");
    AddMember(file, "image", ".Entry", false);
    for (const char* name : {"annotation", "images", "annotations", "categories"}) {
      AddMember(file, name, ".Entry", true);
    }
    factory_.SetDelegateToGeneratedFactory(true);
    file_.reset(factory_.GetPrototype(pool_.BuildFile(schema)->message_type(1))->New());
  }

  /// The result lasts as long as this object.
  const pb::Message& Parse(const std::string& json) {
    pb::util::JsonParseOptions options;
    options.ignore_unknown_fields = true;
    const auto status = pb::util::JsonStringToMessage(json, file_.get(), options);
    if (!status.ok()) throw FileError("is not JSON of COCO's format: {:.300}", status.ToString());
    return *file_;
  }

 private:
  static void AddMember(pb::DescriptorProto& message, const char* name, const char* type,
                        bool is_list) {
    pb::FieldDescriptorProto& field = *message.add_field();
    field.set_name(name);
    field.set_number(message.field_size());
    field.set_type(pb::FieldDescriptorProto::TYPE_MESSAGE);
    field.set_type_name(type);
    field.set_label(is_list ? pb::FieldDescriptorProto::LABEL_REPEATED
                            : pb::FieldDescriptorProto::LABEL_OPTIONAL);
  }

  pb::DescriptorPool pool_;
  pb::DynamicMessageFactory factory_;
  std::unique_ptr<pb::Message> file_;
};

const pb::FieldDescriptor* MemberNamed(const pb::Message& object, const char* name) {
  return object.GetDescriptor()->FindFieldByName(name);
}

const pb::Value& JsonValue(const pb::Message& entry, const char* name) {
  return static_cast<const pb::Value&>(
      entry.GetReflection()->GetMessage(entry, MemberNamed(entry, name)));
}

bool IsAbsent(const pb::Value& value) {
  return value.kind_case() == pb::Value::KIND_NOT_SET || value.has_null_value();
}

void ForEachEntry(const pb::Message& file, const char* list, const auto& visit) {
  const pb::FieldDescriptor* field = MemberNamed(file, list);
  for (int i = 0; i < file.GetReflection()->FieldSize(file, field); ++i) {
    WithContext(fmt::format("{}[{}]", list, i),
                [&] { visit(file.GetReflection()->GetRepeatedMessage(file, field, i)); });
  }
}

int WholeMember(const pb::Message& entry, const char* name) {
  const pb::Value& value = JsonValue(entry, name);
  const double number = value.number_value();
  if (!value.has_number_value() || number < 0 || number > INT32_MAX ||
      number != std::floor(number)) {
    throw FileError("{} is missing, or is not a whole number from 0", name);
  }
  return static_cast<int>(number);
}

/// Sets number their images, or name them.
std::string ImageId(const pb::Message& entry, const char* name) {
  const pb::Value& value = JsonValue(entry, name);
  if (value.has_string_value()) return value.string_value();
  if (!value.has_number_value()) throw FileError("{} is missing", name);
  return fmt::format("{}", value.number_value());
}

CocoFile::Image CocoImageOf(const pb::Message& entry) {
  const auto side = [&](const char* name) {
    return IsAbsent(JsonValue(entry, name)) ? 0 : WholeMember(entry, name);
  };
  std::string file_name = JsonValue(entry, "file_name").string_value();
  std::ranges::replace(file_name, '\\', '/');
  return {file_name, {side("height"), side("width")}, {}};
}

CocoFile::Object CocoObjectOf(const pb::Message& entry) {
  const auto& list = JsonValue(entry, "bbox").list_value().values();
  const auto is_number = [](const pb::Value& value) { return value.has_number_value(); };
  if (list.size() != 4 || !std::all_of(list.begin(), list.end(), is_number)) {
    throw FileError("bbox is missing, or is not four numbers");
  }
  const double x = list[0].number_value();
  const double y = list[1].number_value();
  const pb::Value& crowd = JsonValue(entry, "iscrowd");
  const bool is_crowd = IsAbsent(crowd) || crowd.has_bool_value()
                            ? crowd.bool_value()
                            : WholeMember(entry, "iscrowd") != 0;
  return {WholeMember(entry, "category_id"),
          {x, y, x + list[2].number_value(), y + list[3].number_value()},
          is_crowd};
}

}  // namespace

CocoFile::CocoFile(const std::string& path) {
  const std::string json = ReadTextFile(path);
  WithContext(path, [&] { Read(json); });
}

void CocoFile::Read(const std::string& json) {
  CocoParser parser;
  const pb::Message& file = parser.Parse(json);
  ForEachEntry(file, "categories", [&](const pb::Message& entry) {
    categories_[WholeMember(entry, "id")] = JsonValue(entry, "name").string_value();
  });
  is_whole_set_ = !file.GetReflection()->HasField(file, MemberNamed(file, "image"));
  if (!is_whole_set_) {
    images_ = {CocoImageOf(file.GetReflection()->GetMessage(file, MemberNamed(file, "image")))};
    for (const char* list : {"annotation", "annotations"}) {
      ForEachEntry(file, list, [&](const pb::Message& entry) {
        images_[0].objects.push_back(CocoObjectOf(entry));
      });
    }
    return;
  }
  std::map<std::string, size_t> by_id;
  ForEachEntry(file, "images", [&](const pb::Message& entry) {
    const std::string& name = images_.emplace_back(CocoImageOf(entry)).file_name;
    if (name.empty()) throw FileError("file_name is missing");
    if (!by_id.emplace(ImageId(entry, "id"), images_.size() - 1).second ||
        !by_file_name_.emplace(name, images_.size() - 1).second) {
      throw FileError("has the id or the file_name of an earlier image");
    }
  });
  if (images_.empty())
    throw FileError(R"(has neither "images" nor an "image", as COCO's format has)");
  ForEachEntry(file, "annotations", [&](const pb::Message& entry) {
    const std::string id = ImageId(entry, "image_id");
    const auto image = by_id.find(id);
    if (image == by_id.end()) throw FileError("image_id is {:.100}, which no image has", id);
    images_[image->second].objects.push_back(CocoObjectOf(entry));
  });
}

const CocoFile::Image& CocoFile::Find(const std::string& path) const {
  if (!is_whole_set_) return images_[0];
  size_t start = 0;
  do {
    const auto found = by_file_name_.find(path.substr(start));
    if (found != by_file_name_.end()) return images_[found->second];
    start = path.find('/', start) + 1;
  } while (start > 0);
  throw FileError("no image has a file_name that {} ends with", path);
}

std::optional<std::string> CocoFile::NameOf(int category) const {
  const auto found = categories_.find(category);
  return found == categories_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace caffe::io
