#include "caffe/io/proto_files.hpp"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/text_format.h>

#include <vector>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/parse_error.hpp"
#include "caffe/io/plugin_fields.hpp"
#include "caffe/io/pooling_lists.hpp"
#include "caffe/io/unknown_layers.hpp"
#include "caffe/io/upgrade.hpp"
#include "caffe/io/wire_format.hpp"

namespace caffe::io {
namespace {

namespace pb = google::protobuf;

/// The parser's words.
constexpr std::string_view kNoSuchField = "has no field named";

std::vector<std::string> QuotedParts(const std::string& text) {
  std::vector<std::string> parts;
  for (size_t open = text.find('"'); open != std::string::npos;) {
    const size_t close = text.find('"', open + 1);
    if (close == std::string::npos) break;
    parts.push_back(text.substr(open + 1, close - open - 1));
    open = text.find('"', close + 1);
  }
  return parts;
}

std::string AdviceOnField(const pb::Descriptor& type, const std::string& name) {
  const pb::Descriptor* net = NetParameter::descriptor();
  const pb::Descriptor* solver = SolverParameter::descriptor();
  if (&type == net && solver->FindFieldByName(name) != nullptr) {
    return " This looks like a solver, where a net is expected.";
  }
  if (&type == solver && net->FindFieldByName(name) != nullptr) {
    return " This looks like a net, where a solver is expected.";
  }
  std::vector<std::string> known;
  known.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) known.emplace_back(type.field(i)->name());
  // A fork's `*_param` is often as near to one of ours as a typing mistake is.
  const bool is_slip = !DidYouMean(name, known).empty() && !name.ends_with("_param");
  return (is_slip ? "" : " It may belong to a fork of Caffe.") + SuggestNearest(name, known);
}

/// The parser does not say which message the field is in, so all fields of that name take part.
std::string AdviceOnEnum(const pb::FileDescriptor& schema, const std::string& field_name,
                         const std::string& value) {
  std::vector<std::string> known;
  for (int i = 0; i < schema.message_type_count(); ++i) {
    const pb::FieldDescriptor* field = schema.message_type(i)->FindFieldByName(field_name);
    const pb::EnumDescriptor* values = field != nullptr ? field->enum_type() : nullptr;
    for (int j = 0; values != nullptr && j < values->value_count(); ++j) {
      if (values->value(j)->name() != value) known.emplace_back(values->value(j)->name());
    }
  }
  return DidYouMean(value, known);
}

std::string AdviceOn(const std::string& error, const pb::FileDescriptor& schema) {
  const std::vector<std::string> quoted = QuotedParts(error);
  if (quoted.size() == 2 && error.find(kNoSuchField) != std::string::npos) {
    const pb::Descriptor* type = schema.pool()->FindMessageTypeByName(quoted[0]);
    return type != nullptr ? AdviceOnField(*type, quoted[1]) : "";
  }
  if (quoted.size() == 2 && error.starts_with("Unknown enumeration value")) {
    return AdviceOnEnum(schema, quoted[1], quoted[0]);
  }
  if (error.ends_with("got: ")) return "the end of the file. Is a closing brace missing?";
  if (error.starts_with("Interpreting non ascii")) {
    return " Is it a no-break space or a curly quote, pasted from a web page? Type it again.";
  }
  if (error.starts_with("Expected string")) return ". Put it in quotes.";
  if (error.starts_with("Expected integer or identifier")) return ". Write it without quotes.";
  return "";
}

}  // namespace

void ReadTextProto(const std::string& path, pb::Message& message) {
  FirstParseError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxTextNesting);
  std::string text = SpellPoolingLists(ReadTextFile(path));
  text = WithContext(
      path, [&] { return BracketPluginFields(std::move(text), *message.GetDescriptor()); });
  const bool has_layers = message.GetDescriptor() == NetParameter::descriptor() ||
                          message.GetDescriptor() == SolverParameter::descriptor();
  if (parser.ParseFromString(text, &message)) {
    if (has_layers) NoteUnknownLayers(path, text);
    return;
  }
  // A fork's layer comes with fields of its own, which are not what is wrong with it.
  if (has_layers && error.message.find(kNoSuchField) != std::string::npos) {
    RejectUnknownLayerAt(path, text, error.line, error.column);
  }
  const std::string line = error.line >= 0 ? fmt::format(":{}", error.line + 1) : "";
  throw FileError("{}{}: {:.400}{}", path, line, error.message,
                  AdviceOn(error.message, *message.GetDescriptor()->file()));
}

void ReadBinaryProto(const std::string& path, pb::Message& message) {
  if (!message.ParseFromString(ReadMessageFile(path))) {
    throw FileError("{}: is damaged, or is not a {}", path, std::string(message.GetTypeName()));
  }
}

std::string CompactText(const pb::Message& message) {
  pb::TextFormat::Printer printer;
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  if (!printer.PrintToString(message, &text)) throw FileError("a message has no form as text");
  return text;
}

void WriteTextProto(const pb::Message& message, const std::string& path) {
  std::string text;
  pb::TextFormat::Printer printer;
  PrintPluginFieldsPlainly(printer);
  if (!printer.PrintToString(message, &text)) {
    throw FileError("{}: cannot write the message as text", path);
  }
  WriteFile(path, text);
}

void WriteBinaryProto(const pb::Message& message, const std::string& path) {
  if (const size_t size = message.ByteSizeLong(); size > kMaxFileBytes) {
    throw FileError("{}: would take {} bytes, and the format's limit is 2 GiB. Use HDF5 instead.",
                    path, size);
  }
  WriteFile(path, message.SerializePartialAsString());
}

NetParameter ReadNet(const std::string& path) {
  NetParameter net;
  ReadTextProto(path, net);
  WithContext(path, [&] { UpgradeNet(net); });
  if (net.layer().empty()) throw FileError("{}: holds no layers", path);
  return net;
}

SolverParameter ReadSolver(const std::string& path) {
  SolverParameter solver;
  ReadTextProto(path, solver);
  WithContext(path, [&] { UpgradeSolver(solver); });
  return solver;
}

}  // namespace caffe::io
