#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace caffe {

/// Built programs on disk. An entry holds its whole key and a checksum, so a damaged or foreign
/// file is a miss. Safe between threads and processes; a folder that cannot be written is ignored.
class BinaryCache {
 public:
  /// $CAFFE_CACHE_DIR, else doppio/ in the user's cache folder, with programs/ below it.
  /// Empty if CAFFE_CACHE_DIR is "off".
  static std::string DefaultFolder();

  /// An empty folder name caches nothing.
  explicit BinaryCache(std::string folder) : folder_(std::move(folder)) {}

  bool is_on() const { return !folder_.empty(); }

  /// `key` is everything that the binary depends on: device, driver, options and source.
  std::optional<std::string> Find(std::string_view key) const;
  void Store(std::string_view key, std::string_view binary) const;

 private:
  std::string PathOf(std::string_view key) const;

  std::string folder_;
};

}  // namespace caffe
