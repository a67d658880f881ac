#include "fuzz/choices.hpp"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <tuple>
#include <vector>

namespace caffe::fuzz {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

/// A size that is large but legal would only make the input slow, so only distances get one.
std::string EdgeInteger(Choices& choices, const Field& field) {
  const std::string_view name = field.name();
  const bool is_distance =
      name.starts_with("pad") || name.starts_with("stride") || name.starts_with("dilation");
  if (is_distance && choices.OneIn(2)) return "500000000";
  constexpr const char* kUnsigned[] = {"2147483648", "4294967295"};
  constexpr const char* kSigned[] = {"-1", "-2", "-5", "-2147483648", "2147483647"};
  constexpr const char* kWide[] = {"-1", "-2", "2147483648", "4294967296", "9223372036854775807"};
  if (field.cpp_type() == Field::CPPTYPE_INT32) return choices.Among(kSigned);
  return field.cpp_type() == Field::CPPTYPE_INT64 ? choices.Among(kWide) : choices.Among(kUnsigned);
}

/// As prototxt; empty if there is none.
std::string ValueFor(Choices& choices, const Field& field, std::span<const Word> words) {
  constexpr const char* kReals[] = {"0",     "1",    "0.5",   "2",   "-1",  "0.1", "7",
                                    "1e-30", "1e30", "-1e30", "inf", "nan", "-inf"};
  std::vector<std::string> strings;
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return "{}";
    case Field::CPPTYPE_BOOL:
      return choices.OneIn(2) ? "false" : "true";
    case Field::CPPTYPE_ENUM:
      return std::string{
          field.enum_type()->value(choices.Below(field.enum_type()->value_count()))->name()};
    case Field::CPPTYPE_FLOAT:
    case Field::CPPTYPE_DOUBLE:
      return choices.Among(kReals);
    case Field::CPPTYPE_STRING:
      for (const Word& word : words) {
        if (word.field == field.name()) strings.push_back("'" + std::string(word.value) + "'");
      }
      return strings.empty() ? "" : choices.Among(strings);
    default:
      return choices.OneIn(3) ? EdgeInteger(choices, field) : std::to_string(choices.Below(10));
  }
}

std::vector<pb::Message*> MessagesWithin(pb::Message& message) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const Field*> fields;
  reflection.ListFields(message, &fields);
  std::vector<pb::Message*> parts;
  for (const Field* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) parts.push_back(reflection.MutableMessage(&message, field));
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i) {
      parts.push_back(reflection.MutableRepeatedMessage(&message, field, i));
    }
  }
  return parts;
}

}  // namespace

int Choices::Below(std::ptrdiff_t count) {
  int value = 0;
  for (const unsigned char byte : Bytes(count > 256 ? 2 : 1)) value = value << 8 | byte;
  return static_cast<int>(value % count);
}

std::string Choices::Bytes(int count) {
  std::string taken(bytes_.substr(0, count));
  bytes_.remove_prefix(taken.size());
  taken.resize(count);
  return taken;
}

void Damage(Choices& choices, std::string& bytes) {
  for (int edits = 1 + choices.Below(4); edits > 0; --edits) {
    const int at = choices.Below(std::ssize(bytes) + 1);
    const int length = 1 + choices.Below(8);
    const int kind = choices.Below(6);
    if (kind == 0) bytes.replace(at, 1, choices.Bytes(1));
    if (kind == 1) bytes.replace(at, length, length, '\xFF');
    if (kind == 2) bytes.insert(at, choices.Bytes(length));
    if (kind == 3) bytes.erase(at, length);
    if (kind == 4) bytes.insert(at, bytes.substr(at, length));
    if (kind == 5) bytes.resize(at);
  }
}

void Mutate(Choices& choices, pb::Message& message, std::span<const Word> words) {
  const std::vector<pb::Message*> parts = MessagesWithin(message);
  // The more fields a message has, the fewer of them matter.
  const int fields = message.GetDescriptor()->field_count();
  if (!parts.empty() && !choices.OneIn(2 + fields / 10)) {
    return Mutate(choices, *choices.Among(parts), words);
  }
  if (fields == 0) return;
  const Field& field = *message.GetDescriptor()->field(choices.Below(fields));
  const pb::Reflection& reflection = *message.GetReflection();
  if (choices.OneIn(8)) return reflection.ClearField(&message, &field);
  if (field.is_repeated() && reflection.FieldSize(message, &field) > 0 && choices.OneIn(2)) {
    const int last = reflection.FieldSize(message, &field) - 1;
    reflection.SwapElements(&message, &field, choices.Below(last + 1), last);
    reflection.RemoveLast(&message, &field);
  }
  const std::string value = ValueFor(choices, field, words);
  if (value.empty()) return;
  std::ignore = pb::TextFormat::ParseFieldValueFromString(value, &field, &message);
}

}  // namespace caffe::fuzz
