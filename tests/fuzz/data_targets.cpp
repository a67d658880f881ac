// The files that hold samples.

#include <algorithm>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/idx_file.hpp"
#include "caffe/io/list_files.hpp"
#include "caffe/io/transformer.hpp"
#include "fuzz/targets.hpp"

namespace caffe::fuzz {
namespace {

constexpr const char* kLineEndings[] = {"\n", "\r\n", "\r", " \n", "\n\n", "\t\r\n \r\n"};
constexpr const char* kListGaps[] = {" ", "\t", "   "};
constexpr const char* kListedPaths[] = {"a.png", "b c/d 7.jpg", "café.png", "#1", "{}%s"};

/// Reads an intact list of images exactly, and returns its text.
std::string CheckedImageList(Choices& choices) {
  std::vector<io::LabelledPath> images(1 + choices.Below(4));
  std::string text = choices.OneIn(4) ? "\xEF\xBB\xBF" : "";
  for (io::LabelledPath& image : images) {
    image = {choices.Among(kListedPaths), choices.Below(2000) - 1000};
    text += image.path + choices.Among(kListGaps) + std::to_string(image.label);
    text += choices.Among(kLineEndings);
  }
  const auto is_same = [](const io::LabelledPath& a, const io::LabelledPath& b) {
    return a.path == b.path && a.label == b.label;
  };
  Require(std::ranges::equal(io::ReadImageList(FileWith(text)), images, is_same),
          "spacing changes nothing");
  return text;
}

std::string IdxHeader(const Shape& shape) {
  std::string header = {0, 0, 8, static_cast<char>(shape.rank())};
  for (const Index extent : shape) header += {0, 0, 0, static_cast<char>(extent)};
  return header;
}

std::string AllIdxValues(std::string_view contents, int rank) {
  io::IdxFile file(FileWith(contents), rank, "items");
  std::string values;
  for (Index item = 0; item < file.shape()[0]; ++item) values += file.NextItem();
  file.Finish();
  Require(std::ssize(values) == file.shape().count(),
          "there are as many values as the header says");
  return values;
}

}  // namespace

void Datums(Choices& choices) {
  Datum datum;
  datum.set_channels(1 + choices.Below(3));
  datum.set_height(1 + choices.Below(6));
  datum.set_width(1 + choices.Below(6));
  const int count = datum.channels() * datum.height() * datum.width();
  if (choices.OneIn(2)) {
    datum.mutable_float_data()->Resize(count, 1);
  } else {
    datum.mutable_data()->resize(count, 1);
  }
  TransformationParameter settings;
  for (int edits = choices.Below(4); edits > 0; --edits) Mutate(choices, settings);
  for (int edits = choices.Below(3); edits > 0; --edits) Mutate(choices, datum);
  std::string record = datum.SerializeAsString();
  if (choices.OneIn(3)) Damage(choices, record);

  Accepts([&] {
    const io::Transformer transformer(settings, choices.OneIn(2) ? TRAIN : TEST);
    const Datum image = io::ParseDatum(record, transformer.colour());
    const Shape shape = transformer.ResultShape(io::ShapeOf(image));
    Require(shape.count() > 0 && shape.count() <= io::ShapeOf(image).count(),
            "a result is a part of its image");
    transformer.Apply(image, RandomKey::FromBits(choices.Below(256)),
                      Context::Host(DataType::kFloat).Allocate(shape, DataType::kFloat));
  });
}

void Lists(Choices& choices) {
  std::string text = choices.OneIn(2) ? "# 0\na.jpg\n3\n9\n9\n2\n1 0.5 0 0 4 4\n0 0 1 2 3 4\n"
                                      : CheckedImageList(choices);
  Damage(choices, text);
  const std::string path = FileWith(text);
  Accepts([&] {
    for (const std::string& name : io::ReadPathList(path)) Require(!name.empty(), "no empty path");
  });
  Accepts([&] {
    Require(io::ReadImageList(path).size() == io::ReadPathList(path).size(), "no line is skipped");
  });
  Accepts([&] {
    const std::vector<io::AnnotatedPath> pairs = io::ReadAnnotatedList(path);
    Require(pairs.size() == io::ReadPathList(path).size(), "no pair is skipped");
    for (const auto& [image, annotation] : pairs) {
      Require(!image.empty() && !annotation.empty(), "a pair has both paths");
    }
  });
  Accepts([&] {
    for (const io::ImageSize& size : io::ReadSizeList(path)) {
      Require(size.height > 0 && size.width > 0, "no empty size");
    }
  });
  Accepts([&] { io::ReadBoxList(path); });
  Accepts([&] {
    for (const io::WindowedImage& image : io::ReadWindowList(path)) {
      for (const io::Window& window : image.windows) {
        Require(window.region.width > 0 && window.region.height > 0, "no empty window");
      }
    }
  });
}

void Idx(Choices& choices) {
  Shape shape;
  for (int axes = 1 + choices.Below(3); axes > 0; --axes) shape.push_back(1 + choices.Below(3));
  const std::string values = choices.Bytes(static_cast<int>(shape.count()));
  std::string contents = IdxHeader(shape) + values;
  Require(AllIdxValues(contents, shape.rank()) == values, "an intact file gives its values");
  const std::string cut = contents.substr(0, choices.Below(std::ssize(contents)));
  Require(!Accepts([&] { AllIdxValues(cut, shape.rank()); }), "a truncated file is refused");
  Damage(choices, contents);
  Accepts([&] { AllIdxValues(contents, shape.rank()); });
}

}  // namespace caffe::fuzz
