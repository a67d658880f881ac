#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

namespace caffe::io {

/// The classes in a LabelMap's text file. Every function throws FileError, naming that file.
class ClassMap {
 public:
  /// A name with two labels is always refused, and with `refuses_repeats` any that stands twice.
  explicit ClassMap(const std::string& path, bool refuses_repeats = false);

  std::optional<int> Find(const std::string& name) const;
  int LabelOf(const std::string& name) const;
  void RequireLabel(int label) const;

 private:
  std::string path_;
  std::map<std::string, int> by_name_;
  std::set<int> labels_;
};

}  // namespace caffe::io
