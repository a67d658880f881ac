#include "annotated_folder.hpp"

#include <glog/logging.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <filesystem>
#include <map>
#include <set>

#include "caffe/base/error.hpp"
#include "caffe/io/description.hpp"
#include "caffe/io/picture_folder.hpp"
#include "caffe/io/proto_files.hpp"

namespace caffe::tools {
namespace {

using Path = std::filesystem::path;
/// Annotation files by the stem of the picture that they are for.
using AnnotationIndex = std::map<std::string, std::set<Path>>;

std::vector<Path> VisibleFilesBelow(const Path& root) {
  if (!is_directory(root)) return {root};
  std::vector<Path> files;
  for (std::filesystem::recursive_directory_iterator entry(root); entry != end(entry); ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file()) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files);
  return files;
}

AnnotationIndex IndexAnnotations(const std::vector<Path>& files, std::string_view extension) {
  AnnotationIndex index;
  for (const Path& file : files) {
    if (boost::to_lower_copy(file.extension().string()) != extension) continue;
    if (extension != ".json") {
      index[file.stem()].insert(file);
      continue;
    }
    const io::CocoFile set(file);
    for (const io::CocoFile::Image& image : set.images()) {
      index[Path(image.file_name).stem()].insert(file);
    }
  }
  return index;
}

/// How many of the picture's folders the annotation's path names too, less those that it adds.
int AffinityOf(const Path& picture, const Path& annotation) {
  const Path folder = picture.parent_path();
  int affinity = 0;
  for (const Path& name : annotation.parent_path()) {
    affinity += std::ranges::count(folder, name) > 0 ? 1 : -1;
  }
  return affinity;
}

Path NearestAnnotation(const Path& picture, const std::set<Path>& candidates) {
  const auto affinity = [&](const Path& file) { return AffinityOf(picture, file); };
  Path nearest = std::ranges::max(candidates, {}, affinity);
  for (const Path& other : candidates) {
    if (other == nearest || affinity(other) < affinity(nearest)) continue;
    throw FileError("{}: both {} and {} could be its annotation. Name theirs with -annotations",
                    picture.string(), nearest.string(), other.string());
  }
  return nearest;
}

void RequireOwnAnnotations(const std::vector<io::AnnotatedPath>& pictures) {
  std::map<std::string, std::string> owners;
  for (const auto& [image, annotation] : pictures) {
    const auto [owner, is_first] = owners.emplace(annotation, image);
    if (is_first) continue;
    throw FileError(
        "{}: could be for {} or for {}. Give -data the folder of the pictures alone, and "
        "-annotations that of the annotations",
        annotation, owner->second, image);
  }
}

void AddLabel(const std::string& name, LabelMap& map) {
  const int label = map.item_size();
  LabelMapItem& item = *map.add_item();
  item.set_name(name);
  item.set_label(label);
}

void AddVocLabels(const AnnotatedFolder& set, LabelMap& map) {
  std::set<std::string> names;
  for (const io::AnnotatedPath& picture : set.pictures) {
    for (const std::string& name : io::ReadVocClasses(picture.annotation)) names.insert(name);
  }
  for (const std::string& name : names) AddLabel(name, map);
}

/// Their files have only numbers.
void AddYoloLabels(const AnnotatedFolder& set, LabelMap& map) {
  constexpr int kMostClasses = 10'000;
  for (const io::AnnotatedPath& picture : set.pictures) {
    for (const io::ListedBox& box : io::ReadBoxList(picture.annotation)) {
      if (box.label >= kMostClasses) {
        throw FileError("{}: has the class {}, and the limit is {}", picture.annotation, box.label,
                        kMostClasses - 1);
      }
      while (map.item_size() <= box.label + 1) AddLabel(std::to_string(map.item_size() - 1), map);
    }
  }
}

/// A label is found by the category's id, and shown by its name.
void AddCocoLabels(const AnnotatedFolder& set, LabelMap& map) {
  std::set<std::string> files;
  std::map<int, std::string> names;
  for (const io::AnnotatedPath& picture : set.pictures) {
    if (!files.insert(picture.annotation).second) continue;
    const io::CocoFile file(picture.annotation);
    for (const io::CocoFile::Image& image : file.images()) {
      for (const io::CocoFile::Object& object : image.objects) {
        const int id = object.category;
        const std::string name = file.NameOf(id).value_or(std::to_string(id));
        if (names.emplace(id, name).first->second == name) continue;
        throw FileError(R"({}: category {} is "{:.100}", but in another file "{:.100}")",
                        picture.annotation, id, name, names[id]);
      }
    }
  }
  for (const auto& [id, name] : names) {
    AddLabel(std::to_string(id), map);
    map.mutable_item()->rbegin()->set_display_name(name);
  }
}

}  // namespace

AnnotatedFolder FindAnnotatedPictures(const std::string& folder, const std::string& annotations) {
  using enum io::AnnotationFormat;
  const std::vector<std::string> pictures = io::ListPictures(folder);
  const std::vector<Path> files = VisibleFilesBelow(annotations);
  AnnotatedFolder set;
  for (const auto& [format, extension] :
       {std::pair{kVoc, ".xml"}, {kYolo, ".txt"}, {kCoco, ".json"}}) {
    const AnnotationIndex index = IndexAnnotations(files, extension);
    std::vector<std::string> bare;
    for (const std::string& picture : pictures) {
      const auto found = index.find(Path(picture).stem());
      if (found == index.end()) {
        bare.push_back(picture);
      } else {
        set.pictures.push_back({picture, NearestAnnotation(picture, found->second)});
      }
    }
    if (set.pictures.empty()) continue;
    LOG_IF(WARNING, !bare.empty()) << fmt::format(
        "{} pictures, such as {}, have no annotation and are left out.", bare.size(), bare[0]);
    if (format != kCoco) RequireOwnAnnotations(set.pictures);
    set.format = format;
    const auto names = std::ranges::find(files, Path("classes.txt"), &Path::filename);
    if (format == kYolo && names != files.end()) set.classes_file = *names;
    return set;
  }
  throw FileError(
      "{}: none of its {} pictures has an annotation in {}. A detector needs VOC's .xml, YOLO's "
      ".txt or COCO's .json files",
      folder, pictures.size(), annotations);
}

LabelMap LabelMapOf(const AnnotatedFolder& set, const std::string& names_file) {
  using enum io::AnnotationFormat;
  LabelMap map;
  AddLabel("background", map);
  const std::string& file = names_file.empty() ? set.classes_file : names_file;
  if (file.empty()) {
    if (set.format == kVoc) AddVocLabels(set, map);
    if (set.format == kYolo) AddYoloLabels(set, map);
    if (set.format == kCoco) AddCocoLabels(set, map);
    return map;
  }
  const io::ClassNames classes = io::ReadClassNames(file);
  if (classes.is_label_map) {
    io::ReadTextProto(file, map);
    return map;
  }
  for (const std::string& name : classes.names) {
    // YOLO's numbers count every line.
    if (set.format == kYolo || name != "background") AddLabel(name, map);
  }
  return map;
}

}  // namespace caffe::tools
