#include "headers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <set>

#include "caffe/base/error.hpp"

namespace caffe::tools {
namespace {

std::string NamespaceOf(const SchemaAdditions& additions) {
  return boost::replace_all_copy(additions.file.package(), ".", "::");
}

/// The struct that leads an accessor to its extension.
std::string TagOf(const AddedField& field) { return field.scope + "_" + field.name; }

std::string AccessorOf(const AddedField& field) { return boost::to_lower_copy(field.name); }

std::string WithReplacedNamesAside(const std::string& header, const SchemaAdditions& additions) {
  std::set<std::string> accessors;
  for (const AddedField& field : additions.fields) {
    if (!field.replaces_a_field) continue;
    for (const char* verb : {"", "has_", "mutable_", "clear_"}) {
      accessors.insert(verb + AccessorOf(field));
    }
  }
  // A nested type's name is its message's, an underscore and its own.
  const auto is_replaced = [&](const std::string& word) {
    return accessors.contains(word) ||
           std::ranges::count(additions.replaced_messages, word.substr(0, word.find('_'))) > 0;
  };
  const auto is_in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string renamed;
  for (auto end = header.begin(); end != header.end();) {
    const auto start = std::find_if(end, header.end(), is_in_word);
    renamed.append(end, start);
    end = std::find_if_not(start, header.end(), is_in_word);
    const std::string word(start, end);
    renamed.append(is_replaced(word) ? "BuiltIn_" : "").append(word);
  }
  return renamed;
}

void InsertAtPoint(std::string& header, const std::string& point, const std::string& line) {
  const size_t position = header.find("// @@protoc_insertion_point(" + point + ")");
  if (position == std::string::npos) throw FileError("caffe.pb.h has no place marked {}", point);
  header.insert(position, line + "\n");
}

}  // namespace

std::string AmendedSchemaHeader(const std::string& header, const SchemaAdditions& additions) {
  std::string amended = WithReplacedNamesAside(header, additions);
  InsertAtPoint(amended, "includes", R"(#include "caffe/util/plugin_settings.hpp")");
  for (const AddedField& field : additions.fields) {
    InsertAtPoint(amended, "includes",
                  fmt::format("namespace caffe {{ namespace {} {{ struct {}; }} }}",
                              additions.file.package().substr(std::size("caffe")), TagOf(field)));
    InsertAtPoint(
        amended, "class_scope:caffe." + field.message,
        fmt::format("CAFFE_{}_SETTING(::{}::{}, {})", field.is_repeated ? "REPEATED" : "SINGULAR",
                    NamespaceOf(additions), TagOf(field), AccessorOf(field)));
  }
  for (const auto& [message, name, value] : additions.defaults) {
    InsertAtPoint(
        amended, fmt::format("field_get:caffe.{}.{}", message, name),
        fmt::format("if (!has_{0}()) {{ static const decltype({0}()) forks = {1}; return forks; }}",
                    boost::to_lower_copy(name), value));
  }
  return amended;
}

std::string PluginSchemaHeader(const SchemaAdditions& additions) {
  std::string header = fmt::format(
      "#pragma once\n#include \"../../{}\"\nnamespace caffe {{ using namespace {}; }}\n",
      boost::replace_last_copy(additions.file.name(), ".proto", ".pb.h"), NamespaceOf(additions));
  for (const AddedField& field : additions.fields) {
    header += fmt::format(R"(struct {0}::{1} {{
  static const char* Name() {{ return "{2}.{3}.{4}"; }}
  static decltype({3}::{4})& Id() {{ return {3}::{4}; }}
}};
)",
                          NamespaceOf(additions), TagOf(field), additions.file.package(),
                          field.scope, field.name);
  }
  return header;
}

}  // namespace caffe::tools
