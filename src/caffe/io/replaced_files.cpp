#include "caffe/io/replaced_files.hpp"

#include <fcntl.h>
#include <glog/logging.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "caffe/base/error.hpp"

namespace caffe::io {
namespace {

namespace fs = std::filesystem;

/// 0 for anything but a file.
std::uintmax_t BytesInFile(const std::string& path) {
  std::error_code error;
  const std::uintmax_t bytes = fs::file_size(path, error);
  return error ? 0 : bytes;
}

bool WouldLoseBytes(const PendingPath* file) {
  const std::uintmax_t bytes = BytesInFile(file->place());
  if (bytes == 0) return false;
  if (bytes != BytesInFile(file->temporary())) return true;
  std::ifstream earlier(file->place(), std::ios::binary);
  std::ifstream later(file->temporary(), std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return !std::equal(Bytes(earlier), Bytes(), Bytes(later), Bytes());
}

fs::path PlaceOfReplaced(const fs::path& place, int number) {
  return place.parent_path() / fmt::format("replaced_{}", number) / place.filename();
}

bool IsVacant(const fs::path& kept) {
  std::error_code ignored;
  const fs::path folder = kept.parent_path();
  if (!fs::exists(fs::symlink_status(folder, ignored))) return true;
  return fs::is_directory(folder, ignored) && access(folder.c_str(), W_OK | X_OK) == 0 &&
         !fs::exists(fs::symlink_status(kept, ignored));
}

/// No later change reaches the disk before the move.
void MoveDurably(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::create_directory(to.parent_path(), error);
  if (!error) fs::rename(from, to, error);
  if (error) {
    throw FileError("{}: cannot move the earlier file of this name to {}: {}", from.string(),
                    to.parent_path().string(), error.message());
  }
  // The file has moved, so the caller had better go on even if this fails.
  for (const fs::path& folder : {to.parent_path(), from.parent_path()}) {
    const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) continue;
    fsync(descriptor);
    close(descriptor);
  }
}

void KeepReplaced(const std::vector<PendingPath*>& files) {
  int number = 1;
  const auto has_room = [&](const PendingPath* file) {
    return IsVacant(PlaceOfReplaced(file->place(), number));
  };
  while (!std::ranges::all_of(files, has_room)) ++number;
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    if (BytesInFile((*file)->place()) == 0) continue;
    const fs::path kept = PlaceOfReplaced((*file)->place(), number);
    MoveDurably((*file)->place(), kept);
    LOG(INFO) << "The earlier " << kept.filename().string() << " is kept in "
              << kept.parent_path().string();
  }
}

}  // namespace

bool CommitKeepingReplaced(const std::vector<PendingPath*>& files) {
  if (std::ranges::any_of(files, WouldLoseBytes)) KeepReplaced(files);
  const bool are_new = std::ranges::all_of(
      files, [](const PendingPath* file) { return BytesInFile(file->place()) == 0; });
  for (PendingPath* file : files) file->Commit();
  return are_new;
}

}  // namespace caffe::io
