#include "caffe/io/class_map.hpp"

#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/io/proto_files.hpp"

namespace caffe::io {

ClassMap::ClassMap(const std::string& path, bool refuses_repeats) : path_(path) {
  LabelMap map;
  ReadTextProto(path, map);
  for (const LabelMapItem& item : map.item()) {
    if (!item.has_label()) throw FileError(R"({}: "{:.100}" has no label)", path, item.name());
    labels_.insert(item.label());
    if (!item.has_name()) continue;
    const auto [entry, is_new] = by_name_.emplace(item.name(), item.label());
    if (!is_new && (refuses_repeats || entry->second != item.label())) {
      throw FileError(R"({}: the name "{:.100}" stands twice)", path, item.name());
    }
  }
}

std::optional<int> ClassMap::Find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

int ClassMap::LabelOf(const std::string& name) const {
  if (const std::optional<int> label = Find(name)) return *label;
  std::vector<std::string> names;
  for (const auto& [known, label] : by_name_) names.push_back(known);
  throw FileError(R"(the class "{:.100}" is not in {}.{})", name, path_, DidYouMean(name, names));
}

void ClassMap::RequireLabel(int label) const {
  if (!labels_.contains(label)) throw FileError("the label {} is not in {}", label, path_);
}

}  // namespace caffe::io
