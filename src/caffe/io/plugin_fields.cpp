#include "caffe/io/plugin_fields.hpp"

#include <mutex>
#include <set>

#include "caffe/base/error.hpp"
#include "caffe/io/prototxt_scanner.hpp"
#include "caffe/util/plugin_settings.hpp"

namespace caffe::io {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

/// Names, as a plug-in declares its fields while it is being loaded, perhaps before protobuf knows
/// of them.
struct DeclaredExtensions {
  static DeclaredExtensions& Instance() {
    static DeclaredExtensions instance;
    return instance;
  }

  std::mutex mutex;
  std::set<std::string> names;
};

/// Null if no plug-in has the field.
const FieldDescriptor* FindPluginField(const std::vector<const FieldDescriptor*>& fields,
                                       const Descriptor* block, std::string_view name) {
  const FieldDescriptor* found = nullptr;
  for (const FieldDescriptor* field : fields) {
    if (field->containing_type() != block || field->name() != name) continue;
    if (found != nullptr) {
      throw ConfigError("two plug-ins have {}, as {} and as {}. Build their layers into one", name,
                        std::string(found->full_name()), std::string(field->full_name()));
    }
    found = field;
  }
  return found;
}

class PlainNamePrinter final : public google::protobuf::TextFormat::FastFieldValuePrinter {
 public:
  using FastFieldValuePrinter::PrintFieldName;
  void PrintFieldName(const google::protobuf::Message& /*message*/,
                      const google::protobuf::Reflection* /*reflection*/,
                      const FieldDescriptor* field,
                      google::protobuf::TextFormat::BaseTextGenerator* generator) const override {
    generator->PrintString(field->name());
  }
};

}  // namespace

std::vector<const FieldDescriptor*> PluginFields() {
  DeclaredExtensions& declared = DeclaredExtensions::Instance();
  const std::lock_guard lock(declared.mutex);
  std::vector<const FieldDescriptor*> fields;
  for (const std::string& name : declared.names) {
    fields.push_back(google::protobuf::DescriptorPool::generated_pool()->FindExtensionByName(name));
  }
  std::erase(fields, nullptr);  // Of a plug-in that another thread is loading.
  return fields;
}

std::string BracketPluginFields(std::string prototxt, const Descriptor& root) {
  const std::vector<const FieldDescriptor*> fields = PluginFields();
  if (fields.empty()) return prototxt;

  std::string spelled;
  size_t copied = 0;
  std::vector<const Descriptor*> open = {&root};  // Null for a block of no known type.
  const Descriptor* next_block = nullptr;
  std::string_view previous;
  PrototxtScanner scanner(prototxt);
  for (std::string_view token; !(token = scanner.Next()).empty(); previous = token) {
    if (token == "{" || token == "<") {
      open.push_back(next_block);
    } else if ((token == "}" || token == ">") && open.size() > 1) {
      next_block = open.back();  // In a list, the next block is of the same type.
      open.pop_back();
    } else if (const FieldDescriptor* field = FindPluginField(fields, open.back(), token)) {
      next_block = field->message_type();
      if (previous == ".") continue;  // It is in brackets already.
      spelled.append(prototxt, copied, scanner.position() - token.size() - copied);
      spelled.append("[").append(field->full_name()).append("]");
      copied = scanner.position();
    } else if (open.back() != nullptr) {
      const FieldDescriptor* own = open.back()->FindFieldByName(std::string(token));
      if (own != nullptr) next_block = own->message_type();
    }
  }
  return spelled.append(prototxt, copied);
}

void PrintPluginFieldsPlainly(google::protobuf::TextFormat::Printer& printer) {
  for (const FieldDescriptor* field : PluginFields()) {
    printer.RegisterFieldValuePrinter(field, new PlainNamePrinter());
  }
}

}  // namespace caffe::io

bool caffe::internal::DeclarePluginSetting(const char* extension) {
  io::DeclaredExtensions& declared = io::DeclaredExtensions::Instance();
  const std::lock_guard lock(declared.mutex);
  return declared.names.insert(extension).second;
}
