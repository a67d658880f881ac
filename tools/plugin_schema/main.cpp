// The step of caffe_add_plugin that turns a fork's caffe.proto into the sources of its settings.
//
//     caffe_plugin_schema PLUGIN FORK.proto caffe.proto caffe.pb.h FOLDER
//
// It writes plugin_PLUGIN.proto, caffe.pb.h and caffe/proto/caffe.pb.h under FOLDER. It does not
// link the library, so that a plug-in's headers can be made without that.
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include "additions.hpp"
#include "caffe/base/error.hpp"
#include "caffe/io/parse_error.hpp"
#include "headers.hpp"

namespace caffe::tools {
namespace {

namespace pb = google::protobuf;

std::string ContentsOf(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw FileError("{}: cannot be read", path);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Save(const std::filesystem::path& path, const std::string& text) {
  std::filesystem::create_directories(path.parent_path());
  if (!(std::ofstream(path) << text << std::flush)) {
    throw FileError("{}: cannot be written", path.string());
  }
}

pb::FileDescriptorProto ParseSchema(const std::string& path) {
  const std::string text = ContentsOf(path);
  pb::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  io::FirstParseError error;
  pb::io::Tokenizer tokens(&input, &error);
  pb::compiler::Parser parser;
  parser.RecordErrorsTo(&error);
  pb::FileDescriptorProto schema;
  schema.set_name("caffe.proto");
  if (!parser.Parse(&tokens, &schema) || !error.message.empty()) {
    throw FileError("{}:{}: {}", path, error.line + 1, error.message);
  }
  return schema;
}

void WritePluginSchema(const std::string& plugin, const std::string& fork_path,
                       const std::string& base_path, const std::string& header_path,
                       const std::filesystem::path& folder) {
  const pb::FileDescriptorProto base = ParseSchema(base_path);
  const SchemaAdditions additions = FindAdditions(base, ParseSchema(fork_path), plugin);
  pb::DescriptorPool pool;
  pool.BuildFile(base);
  const pb::FileDescriptor* const built = pool.BuildFile(additions.file);
  if (built == nullptr) throw FileError("{}: has the mistakes above", fork_path);
  Save(folder / additions.file.name(), built->DebugString());
  Save(folder / "caffe.pb.h", AmendedSchemaHeader(ContentsOf(header_path), additions));
  Save(folder / "caffe/proto/caffe.pb.h", PluginSchemaHeader(additions));
}

}  // namespace
}  // namespace caffe::tools

int main(int argc, char** argv) {
  try {
    if (argc != 6) throw caffe::Error("takes PLUGIN FORK.proto caffe.proto caffe.pb.h FOLDER");
    caffe::tools::WritePluginSchema(argv[1], argv[2], argv[3], argv[4], argv[5]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "caffe_plugin_schema: " << error.what() << '\n';
    return 1;
  }
}
