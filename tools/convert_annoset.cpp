#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <optional>

#include "caffe/base/error.hpp"
#include "caffe/io/annotations.hpp"
#include "caffe/io/list_files.hpp"
#include "converter/image_set.hpp"
#include "run_tool.hpp"

DEFINE_string(anno_type, "", "What the list gives each image: detection or classification.");
DEFINE_string(label_type, "", "The annotations' format: xml, json, yolo or txt.");
DEFINE_string(label_map_file, "", "A LabelMap: the classes' names and labels.");
DEFINE_bool(check_label, false, "Fail if a name stands twice in the label map.");
DEFINE_uint32(min_dim, 0, "Scale each image so that its shorter side is this.");
DEFINE_uint32(max_dim, 0, "Scale it so that its longer side is no more than this.");

namespace caffe::tools {
namespace {

constexpr const char* kAnnoSetUsage =
    R"(Makes a database of images and their objects, for an AnnotatedData layer.

usage: convert_annoset [FLAGS] ROOT_FOLDER/ LIST DATABASE

Each line of LIST is an image and its annotation file, which are both appended to ROOT_FOLDER/:
"images/1.jpg labels/1.xml". Or LIST is COCO's .json file of a whole set.

  -label_type xml|json|yolo|txt     VOC, COCO, YOLO, or lines of label and corners in pixels;
                                    .xml and .json files need no flag
  -label_map_file FILE              the classes: item { name: "cat" label: 1 } ...
  -check_label                      fail if a name stands twice in that file
  -anno_type detection|classification
                                    by default classification, with a list like convert_imageset's,
                                    unless -label_type, -label_map_file or a .json LIST is given
  -min_dim N, -max_dim N            keep the aspect, and scale to this shorter side, or less if
                                    the longer one would exceed that)";

bool IsJsonFile(const std::string& path) { return boost::iends_with(path, ".json"); }

io::AnnotationFormat FormatOf(const std::string& annotation) {
  using enum io::AnnotationFormat;
  const std::string& type = FLAGS_label_type;
  if (type == "xml" || (type.empty() && boost::iends_with(annotation, ".xml"))) return kVoc;
  if (type == "json" || (type.empty() && IsJsonFile(annotation))) return kCoco;
  if (type == "yolo") return kYolo;
  if (type == "txt") return kCorners;
  throw UsageError(
      fmt::format("-label_type must say what {} is: xml, json, yolo or txt", annotation));
}

/// As -min_dim and -max_dim ask; 0 x 0 without them.
io::ImageSize ScaledSize(io::ImageSize original) {
  if (FLAGS_min_dim == 0 && FLAGS_max_dim == 0) return {};
  const double shorter = std::min(original.height, original.width);
  const double longer = std::max(original.height, original.width);
  double scale = FLAGS_min_dim > 0 ? FLAGS_min_dim / shorter : 1;
  if (FLAGS_max_dim > 0) scale = std::min(scale, FLAGS_max_dim / longer);
  const auto scaled = [&](int side) {
    return static_cast<int>(std::clamp<double>(std::round(side * scale), 1, INT32_MAX));
  };
  return {scaled(original.height), scaled(original.width)};
}

class AnnotatedImageSet : public ImageSet {
 public:
  StoredImage Read(const std::string& path) const final {
    const Datum plain = io::ReadImage(path, {io::Colour::kGrey});
    const io::ImageSize original{plain.height(), plain.width()};
    return {ReadAsFlagsSay(path, ScaledSize(original)), original};
  }

 protected:
  static std::string Serialize(AnnotatedDatum record, Datum image, int label) {
    image.set_label(label);
    *record.mutable_datum() = std::move(image);
    return record.SerializeAsString();
  }
};

class ClassifiedImages final : public AnnotatedImageSet {
 public:
  explicit ClassifiedImages(const std::string& list) : images_(io::ReadImageList(list)) {
    const std::string& first = images_[0].path;
    for (const char* extension : {".xml", ".json", ".txt"}) {
      if (!boost::iends_with(first, extension)) continue;
      throw UsageError(fmt::format("{} lists annotation files. Add -anno_type detection", list));
    }
  }

  Index size() const override { return std::ssize(images_); }
  const std::string& NameOf(Index image) const override { return images_[image].path; }
  std::string RecordOf(Index image, StoredImage stored) override {
    return Serialize({}, std::move(stored.datum), images_[image].label);
  }

 private:
  std::vector<io::LabelledPath> images_;
};

class MarkedImages final : public AnnotatedImageSet {
 public:
  MarkedImages(const std::string& root, const std::string& list) : reader_(ClassesFromFlags()) {
    if (IsJsonFile(list)) {
      const std::shared_ptr<const io::CocoFile> set = reader_.OpenCoco(list);
      for (const io::CocoFile::Image& image : set->images())
        images_.push_back({image.file_name, list});
    } else {
      images_ = io::ReadAnnotatedList(list);
      for (io::AnnotatedPath& image : images_) image.annotation.insert(0, root);
    }
  }

  Index size() const override { return std::ssize(images_); }
  const std::string& NameOf(Index image) const override { return images_[image].image; }
  std::string RecordOf(Index image, StoredImage stored) override {
    const auto& [name, annotation] = images_[image];
    return Serialize(reader_.Read(FormatOf(annotation), annotation, name, stored.original),
                     std::move(stored.datum), -1);
  }

 private:
  static std::optional<io::ClassMap> ClassesFromFlags() {
    if (FLAGS_label_map_file.empty()) return std::nullopt;
    return io::ClassMap(FLAGS_label_map_file, FLAGS_check_label);
  }

  io::AnnotationReader reader_;
  std::vector<io::AnnotatedPath> images_;
};

bool IsForDetection(const std::string& list) {
  if (FLAGS_anno_type.empty()) {
    return !FLAGS_label_type.empty() || !FLAGS_label_map_file.empty() || IsJsonFile(list);
  }
  if (FLAGS_anno_type != "detection" && FLAGS_anno_type != "classification") {
    throw UsageError("-anno_type must be detection or classification");
  }
  return FLAGS_anno_type == "detection";
}

void ConvertAnnoSet(const Arguments& arguments) {
  if (arguments.size() != 3) throw UsageError("expected three arguments");
  const std::string& root = arguments[0];
  const std::string& list = arguments[1];
  std::unique_ptr<ImageSet> images;
  if (IsForDetection(list)) {
    images = std::make_unique<MarkedImages>(root, list);
  } else {
    images = std::make_unique<ClassifiedImages>(list);
  }
  WriteImageSet(*images, root, list, arguments[2]);
}

}  // namespace
}  // namespace caffe::tools

int main(int argc, char** argv) {
  namespace tools = caffe::tools;
  const std::string usage = std::string(tools::kAnnoSetUsage) + tools::kImageSetFlags;
  return tools::RunTool(argc, argv, usage.c_str(), tools::ConvertAnnoSet);
}
