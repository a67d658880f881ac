#include "caffe/runtime/binary_cache.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "caffe/base/atomic_file.hpp"
#include "caffe/base/error.hpp"

namespace caffe {
namespace {

/// What comes before the binary in its file. Its length depends on the key alone.
std::string EntryHeader(std::string_view key, std::string_view binary) {
  const auto checksum = crc32_z(0, reinterpret_cast<const Bytef*>(binary.data()), binary.size());
  return fmt::format("doppio program 1 {:08x} {}\n{}", checksum, key.size(), key);
}

}  // namespace

std::string BinaryCache::DefaultFolder() {
  const char* choice = std::getenv("CAFFE_CACHE_DIR");
  if (choice != nullptr && std::string_view(choice) == "off") return "";
  for (const auto& [variable, below] : {std::pair{"CAFFE_CACHE_DIR", "/programs"},
                                        {"XDG_CACHE_HOME", "/doppio/programs"},
                                        {"HOME", "/.cache/doppio/programs"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return std::string(folder) + below;
  }
  return "";
}

std::string BinaryCache::PathOf(std::string_view key) const {
  return fmt::format("{}/{:016x}.bin", folder_, std::hash<std::string_view>{}(key));
}

std::optional<std::string> BinaryCache::Find(std::string_view key) const {
  if (!is_on()) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(PathOf(key), std::ios::binary).rdbuf();
  const std::string_view entry = contents.view();
  const size_t header_size = EntryHeader(key, "").size();
  if (entry.size() <= header_size) return std::nullopt;
  const std::string_view binary = entry.substr(header_size);
  if (!entry.starts_with(EntryHeader(key, binary))) return std::nullopt;
  return std::string(binary);
}

void BinaryCache::Store(std::string_view key, std::string_view binary) const {
  if (!is_on()) return;
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  try {
    WriteFile(PathOf(key), EntryHeader(key, binary).append(binary));
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the next run compiles it again.
  }
}

}  // namespace caffe
