#include "caffe/io/picture_folder.hpp"

#include <glog/logging.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include "caffe/base/error.hpp"
#include "caffe/core/random.hpp"

namespace caffe::io {
namespace {

using FolderEntry = std::filesystem::directory_entry;

bool IsAmong(const std::string& name, std::initializer_list<std::string_view> lower_case_names) {
  return std::ranges::count(lower_case_names, boost::to_lower_copy(name)) > 0;
}

/// Also what archivers, file servers and operating systems leave among people's files.
bool IsHiddenName(const std::string& name) {
  return name.starts_with('.') || IsAmong(name, {"__macosx", "__pycache__", "@eadir", "lost+found",
                                                 "$recycle.bin", "system volume information"});
}

bool IsFolderEntry(const FolderEntry& entry) {
  std::error_code broken_link;
  return entry.is_directory(broken_link);
}

std::vector<FolderEntry> VisibleEntriesOf(const std::filesystem::path& folder) {
  std::vector<FolderEntry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!IsHiddenName(entry->path().filename())) entries.push_back(*entry);
  }
  if (error) throw FileError("{}: cannot list it: {}", folder.string(), error.message());
  return entries;
}

class PictureWalk {
 public:
  void Enter(const std::filesystem::path& folder) {
    const std::vector<FolderEntry> entries = VisibleEntriesOf(folder);
    const auto is_this = [&](const std::filesystem::path& outer) {
      std::error_code gone;
      return std::filesystem::equivalent(outer, folder, gone);
    };
    if (std::ranges::any_of(outer_folders_, is_this)) return;  // A link has led back.
    outer_folders_.push_back(folder);
    for (const FolderEntry& entry : entries) {
      if (IsFolderEntry(entry)) {
        Enter(entry.path());
      } else if (IsImageName(entry.path().native())) {
        pictures.push_back(entry.path());
      } else if (IsAmong(entry.path().extension(),
                         {".gif", ".heic", ".heif", ".avif", ".jxl", ".jp2", ".exr", ".dng"})) {
        of_other_types.push_back(entry.path());
      }
    }
    outer_folders_.pop_back();
  }

  std::vector<std::string> pictures;
  std::vector<std::string> of_other_types;

 private:
  std::vector<std::filesystem::path> outer_folders_;
};

/// "train" may well be a class, but not if it has classes of its own and lies beside "val".
void RefuseSplitFolders(const std::filesystem::path& folder, std::span<const std::string> names) {
  const auto training = std::ranges::find_if(names, [](const std::string& name) {
    return IsAmong(name, {"train", "training"});
  });
  const bool has_other_split = std::ranges::any_of(names, [](const std::string& name) {
    return IsAmong(name, {"val", "valid", "validation", "test", "testing"});
  });
  if (training == names.end() || !has_other_split || ListClassNames(folder / *training).empty()) {
    return;
  }
  throw FileError("{}: holds sets of classes, and not the classes themselves. Give {}.",
                  folder.string(), (folder / *training).string());
}

/// A path within `folder`, without its extension.
std::string StemWithin(const std::string& folder, const std::string& path) {
  const size_t first = path.find_first_not_of('/', folder.size());
  return path.substr(first, path.rfind('.') - first);
}

/// A random number that follows from a file's own name: FNV-1a, and then mixed.
std::uint32_t LotOfFile(std::string_view path) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : path.substr(path.rfind('/') + 1)) {
    hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  }
  return RandomKey::FromBits(hash).Word(0);
}

}  // namespace

std::vector<std::string> ListPictures(const std::string& folder) {
  PictureWalk walk;
  walk.Enter(folder);
  LOG_IF(WARNING, !walk.of_other_types.empty()) << fmt::format(
      "Leaving out {} pictures of other types, such as {}. Convert "
      "them to JPEG or PNG.",
      walk.of_other_types.size(), std::ranges::min(walk.of_other_types));
  std::ranges::sort(walk.pictures);
  return std::move(walk.pictures);
}

std::vector<std::string> ListClassNames(const std::string& folder) {
  std::vector<std::string> names;
  for (const FolderEntry& entry : VisibleEntriesOf(folder)) {
    if (IsFolderEntry(entry)) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

ClassFolders ListClasses(const std::string& folder, std::vector<std::string> names) {
  const std::vector<std::string> present = ListClassNames(folder);
  if (present.empty()) {
    throw FileError("{}: has no subfolders. Put the pictures of each class in one.", folder);
  }
  RefuseSplitFolders(folder, present);
  ClassFolders classes{std::move(names)};
  if (classes.names.empty()) classes.names = present;
  std::map<std::string, int> labels;
  for (const std::string& name : classes.names) {
    if (!labels.emplace(name, static_cast<int>(labels.size())).second) {
      throw ConfigError(R"(class_name has "{}" twice)", name);
    }
  }
  for (const std::string& name : present) {
    const std::string path = std::filesystem::path(folder) / name;
    const auto label = labels.find(name);
    if (label == labels.end()) {
      throw FileError("{}: is none of the {} classes that class_name gives", path, labels.size());
    }
    std::vector<std::string> pictures = ListPictures(path);
    if (pictures.empty()) {
      throw FileError("{}: is a class without pictures. Add some, or remove the folder.", path);
    }
    for (std::string& picture : pictures) {
      classes.pictures.push_back({std::move(picture), label->second});
    }
  }
  return classes;
}

std::vector<AnnotatedPath> ListPicturesWithMasks(const std::string& pictures,
                                                 const std::string& masks) {
  std::multimap<std::string, std::string> masks_by_stem;
  for (const std::string& mask : ListPictures(masks)) {
    masks_by_stem.emplace(StemWithin(masks, mask), mask);
  }
  std::vector<AnnotatedPath> pairs;
  for (const std::string& picture : ListPictures(pictures)) {
    const std::string stem = StemWithin(pictures, picture);
    if (const size_t found = masks_by_stem.count(stem); found != 1) {
      throw FileError("{}: needs one mask, such as {}.png, and has {}", picture,
                      (std::filesystem::path(masks) / stem).string(), found);
    }
    pairs.push_back({picture, masks_by_stem.find(stem)->second});
  }
  if (pairs.empty()) throw FileError("{}: has no pictures", pictures);
  return pairs;
}

std::vector<Index> IndicesOfShare(Phase phase, float validation_share,
                                  std::span<const LabelledPath> pictures) {
  if (!(validation_share >= 0 && validation_share < 1)) {
    throw ConfigError("validation_share is {:g}, but must be at least 0 and below 1",
                      validation_share);
  }
  std::map<int, std::set<std::pair<std::uint32_t, std::string_view>>> lots_of_classes;
  if (validation_share > 0) {
    for (const auto& [path, label] : pictures)
      lots_of_classes[label].emplace(LotOfFile(path), path);
  }
  std::set<std::string_view> held_back;
  for (const auto& [label, lots] : lots_of_classes) {
    const Index share = std::lround(validation_share * static_cast<double>(lots.size()));
    const Index count = std::min(std::max<Index>(share, 1), std::ssize(lots) - 1);
    std::for_each_n(lots.begin(), count, [&](const auto& lot) { held_back.insert(lot.second); });
  }
  const bool takes_held_back = phase == TEST && validation_share > 0;
  std::vector<Index> indices;
  for (Index i = 0; i < std::ssize(pictures); ++i) {
    if (held_back.contains(pictures[i].path) == takes_held_back) indices.push_back(i);
  }
  if (indices.empty()) {
    throw ConfigError("validation_share leaves nothing for phase {}: each class needs two pictures",
                      Phase_Name(phase));
  }
  return indices;
}

std::vector<LabelledPath> ShareOf(Phase phase, float validation_share,
                                  std::vector<LabelledPath> pictures) {
  std::vector<LabelledPath> share;
  for (const Index i : IndicesOfShare(phase, validation_share, pictures)) {
    share.push_back(std::move(pictures[i]));
  }
  return share;
}

}  // namespace caffe::io
