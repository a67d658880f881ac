#include "caffe/io/annotations.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <pugixml.hpp>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/list_files.hpp"

namespace caffe::io {
namespace {

struct MarkedObject {
  int label;
  ops::Box<double> box;
  bool is_difficult = false;
};

/// What a file says of one image.
struct Marking {
  /// Of the picture that the boxes are in pixels of. A side of 0 stands for the image's.
  ImageSize size{};
  std::vector<MarkedObject> objects;
};

double XmlNumber(const pugi::xml_node& parent, const char* name) {
  const std::string_view text = parent.child_value(name);
  const char* const end = text.data() + text.size();
  double value = 0;
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end || !(std::abs(value) <= INT32_MAX)) {
    throw FileError(R"(<{}> is "{:.60}", where a number is expected)", name, text);
  }
  return value;
}

MarkedObject VocObjectOf(const pugi::xml_node& object, const ClassMap& classes) {
  const pugi::xml_node box = object.child("bndbox");
  if (box.empty()) throw FileError("has no <bndbox>");
  const std::string_view difficult = object.child_value("difficult");
  const bool is_difficult = difficult == "1" || difficult == "true" || difficult == "True";
  if (!is_difficult && !difficult.empty() && difficult != "0" && difficult != "false" &&
      difficult != "False" && difficult != "Unspecified") {
    throw FileError(R"(<difficult> is "{:.60}", where 0 or 1 is expected)", difficult);
  }
  return {classes.LabelOf(object.child_value("name")),
          {XmlNumber(box, "xmin"), XmlNumber(box, "ymin"), XmlNumber(box, "xmax"),
           XmlNumber(box, "ymax")},
          is_difficult};
}

pugi::xml_node ParseVocRoot(const std::string& xml, pugi::xml_document& document) {
  const pugi::xml_parse_result parsed =
      document.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_trim_pcdata);
  if (parsed.status != pugi::status_ok) {
    const std::string_view before = std::string_view(xml).substr(0, parsed.offset);
    throw FileError("line {}: is not XML: {}", std::ranges::count(before, '\n') + 1,
                    parsed.description());
  }
  const pugi::xml_node root = document.child("annotation");
  if (root.empty()) throw FileError("is not an <annotation>, as VOC's files are");
  return root;
}

Marking ParseVoc(const std::string& xml, const std::optional<ClassMap>& classes) {
  if (!classes) throw FileError("names its classes, so it needs a label map");
  pugi::xml_document document;
  const pugi::xml_node root = ParseVocRoot(xml, document);
  const auto side = [size = root.child("size")](const char* name) {
    return size.child(name).text().empty() ? 0 : static_cast<int>(XmlNumber(size, name));
  };
  Marking marking{.size = {side("height"), side("width")}};
  for (const pugi::xml_node& object : root.children("object")) {
    marking.objects.push_back(WithContext(fmt::format("object {}", marking.objects.size() + 1),
                                          [&] { return VocObjectOf(object, *classes); }));
  }
  return marking;
}

Marking MarkingIn(const CocoFile& file, const std::string& image_path,
                  const std::optional<ClassMap>& classes) {
  const auto label_of = [&](int category) {
    if (!classes) return category;
    const std::string id = std::to_string(category);
    return classes->LabelOf(classes->Find(id) ? id : file.NameOf(category).value_or(id));
  };
  const CocoFile::Image& image = file.Find(image_path);
  Marking marking{.size = image.size};
  for (const CocoFile::Object& object : image.objects) {
    marking.objects.push_back({label_of(object.category), object.box, object.is_crowd});
  }
  return marking;
}

MarkedObject YoloObjectOf(const ListedBox& line, ImageSize size) {
  const auto [x, y, width, height] = line.numbers;
  // Some tools let a box overhang, but none is twice its image's size.
  if (line.label < 0 || std::ranges::max(line.numbers) > 2) {
    throw FileError(
        R"("{} {:g} {:g} {:g} {:g}" is not a class from 0 and four shares of the image, as YOLO's lines are)",
        line.label, x, y, width, height);
  }
  return {line.label + 1,
          {(x - width / 2) * size.width, (y - height / 2) * size.height,
           (x + width / 2) * size.width, (y + height / 2) * size.height}};
}

Marking MarkingIn(std::span<const ListedBox> lines, AnnotationFormat format, ImageSize size) {
  Marking marking;
  for (const ListedBox& line : lines) {
    marking.objects.push_back(format == AnnotationFormat::kYolo
                                  ? YoloObjectOf(line, size)
                                  : MarkedObject{line.label, line.numbers});
  }
  return marking;
}

/// The picture that the boxes were drawn on: the image, or the same at another scale.
ops::Box<double> MarkedFrame(ImageSize stated, ImageSize actual) {
  if (stated.height == 0 || stated.width == 0) stated = actual;
  const double height = stated.height;
  const double width = stated.width;
  // Scaling may have rounded each side by a pixel.
  const double slack = height + width + actual.height + actual.width;
  if (height < 0 || width < 0 ||
      std::abs(height * actual.width - width * actual.height) > slack / 2) {
    throw FileError(
        "is for a picture {} wide and {} high, but the image, upright, is {} wide and {} high",
        stated.width, stated.height, actual.width, actual.height);
  }
  return {0, 0, width, height};
}

void CheckMarkedBox(const ops::Box<double>& box, const ops::Box<double>& frame) {
  const bool is_outside = box[0] > frame[2] || box[1] > frame[3] || box[2] < 0 || box[3] < 0;
  const bool is_sound =
      ops::IsSound(box) && std::abs(box[0]) + std::abs(box[1]) + box[2] + box[3] < INT32_MAX;
  if (is_sound && !is_outside) return;
  throw FileError("the box from ({:g}, {:g}) to ({:g}, {:g}) {}", box[0], box[1], box[2], box[3],
                  is_sound ? fmt::format("is outside the picture, which ends at ({:g}, {:g})",
                                         frame[2], frame[3])
                           : "ends before it begins, or is far too large");
}

/// Groups the objects by label, in the order in which the labels first appear.
AnnotatedDatum RecordOf(const Marking& marking, ImageSize size,
                        const std::optional<ClassMap>& classes) {
  const ops::Box<double> frame = MarkedFrame(marking.size, size);
  AnnotatedDatum record;
  record.set_type(AnnotatedDatum::BBOX);
  std::map<int, AnnotationGroup*> groups;
  for (const MarkedObject& object : marking.objects) {
    CheckMarkedBox(object.box, frame);
    if (classes) classes->RequireLabel(object.label);
    if (object.label < 0) throw FileError("the label {} is negative", object.label);
    AnnotationGroup*& group = groups[object.label];
    if (group == nullptr) group = record.add_annotation_group();
    group->set_group_label(object.label);
    Annotation& annotation = *group->add_annotation();
    annotation.set_instance_id(group->annotation_size() - 1);
    const ops::Box<double> shares = ops::BoxWithin(frame, object.box);
    NormalizedBBox& box = *annotation.mutable_bbox();
    box.set_xmin(static_cast<float>(shares[0]));
    box.set_ymin(static_cast<float>(shares[1]));
    box.set_xmax(static_cast<float>(shares[2]));
    box.set_ymax(static_cast<float>(shares[3]));
    box.set_difficult(object.is_difficult);
  }
  return record;
}

}  // namespace

std::vector<std::string> ReadVocClasses(const std::string& path) {
  const std::string xml = ReadFile(path);
  RejectImpostor(path, xml);
  pugi::xml_document document;
  const pugi::xml_node root = WithContext(path, [&] { return ParseVocRoot(xml, document); });
  std::vector<std::string> names;
  for (const pugi::xml_node& object : root.children("object")) {
    names.emplace_back(object.child_value("name"));
    if (names.back().empty()) throw FileError("{}: object {} has no <name>", path, names.size());
  }
  return names;
}

AnnotatedDatum AnnotationReader::Read(AnnotationFormat format, const std::string& path,
                                      const std::string& image_path, ImageSize size) {
  if (format == AnnotationFormat::kVoc) {
    const std::string xml = ReadFile(path);
    RejectImpostor(path, xml);
    return WithContext(path, [&] { return RecordOf(ParseVoc(xml, classes_), size, classes_); });
  }
  if (format == AnnotationFormat::kCoco) {
    const std::shared_ptr<const CocoFile> file = OpenCoco(path);
    return WithContext(fmt::format("{}: for {}", path, image_path), [&] {
      return RecordOf(MarkingIn(*file, image_path, classes_), size, classes_);
    });
  }
  const std::vector<ListedBox> lines = ReadBoxList(path);
  return WithContext(path,
                     [&] { return RecordOf(MarkingIn(lines, format, size), size, classes_); });
}

std::shared_ptr<const CocoFile> AnnotationReader::OpenCoco(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = coco_sets_.find(path); found != coco_sets_.end()) return found->second;
  auto file = std::make_shared<const CocoFile>(path);
  if (file->images().size() > 1) coco_sets_[path] = file;
  return file;
}

}  // namespace caffe::io
