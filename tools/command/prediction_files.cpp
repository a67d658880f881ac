#include "prediction_files.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "caffe/base/error.hpp"
#include "caffe/base/text_escapes.hpp"
#include "caffe/io/drawing.hpp"
#include "caffe/io/image.hpp"

namespace caffe::tools {
namespace {

std::filesystem::path FullPathOf(const std::string& path) {
  return std::filesystem::absolute(path).lexically_normal();
}

std::filesystem::path WithoutLinks(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::weakly_canonical(path, unreadable);
}

/// One byte for each label, in which 255 is a pixel that the net did not see.
Datum ImageOfMask(const Prediction& prediction) {
  constexpr int kUnseenByte = 255;
  Datum image;
  image.set_channels(1);
  image.set_height(prediction.size.height);
  image.set_width(prediction.size.width);
  for (const int label : prediction.mask) {
    if (label >= kUnseenByte) {
      throw FileError("a mask's file has labels up to 254, but the net gives {}", label);
    }
    image.mutable_data()->push_back(static_cast<char>(label < 0 ? kUnseenByte : label));
  }
  return image;
}

}  // namespace

std::string LinesOfPrediction(const std::string& path, const Prediction& prediction,
                              const Predictor& names) {
  std::string lines;
  for (const Finding& found : prediction.findings) {
    lines += fmt::format("{}\t{:.4f}\t{}", AsField(path), found.score,
                         AsField(names.NameOf(found.label)));
    lines += found.box ? fmt::format("\t{:.0f}\n", fmt::join(*found.box, " ")) : "\n";
  }
  return lines;
}

std::string JsonOfPrediction(const std::string& path, const Prediction& prediction,
                             const Predictor& names) {
  if (!prediction.error.empty()) {
    return fmt::format(R"({{"picture": {}, "error": {}}})", JsonString(path),
                       JsonString(prediction.error));
  }
  std::vector<std::string> findings;
  for (const Finding& found : prediction.findings) {
    std::string box;
    if (found.box) {
      std::array<std::string, 4> corners;
      std::ranges::transform(*found.box, corners.begin(), JsonNumber);
      box = fmt::format(R"(, "box": [{}])", fmt::join(corners, ", "));
    }
    findings.push_back(fmt::format(R"({{"name": {}, "score": {}, "label": {}{}}})",
                                   JsonString(names.NameOf(found.label)), JsonNumber(found.score),
                                   found.label, box));
  }
  return fmt::format(R"({{"picture": {}, "height": {}, "width": {}, "findings": [{}]}})",
                     JsonString(path), prediction.size.height, prediction.size.width,
                     fmt::join(findings, ", "));
}

DrawnPictures::DrawnPictures(const std::string& folder, const std::vector<std::string>& pictures)
    : folder_(folder), root_(FullPathOf(pictures.at(0)).parent_path()) {
  for (const std::string& picture : pictures) {
    const std::filesystem::path path = FullPathOf(picture);
    while (std::ranges::mismatch(root_, path).in1 != root_.end()) root_ = root_.parent_path();
    originals_.insert(WithoutLinks(picture));
  }
}

void DrawnPictures::Write(const std::string& path, const Prediction& prediction,
                          const Predictor& names) const {
  std::vector<io::CaptionedBox> boxes;
  for (const Finding& found : prediction.findings) {
    if (!found.box) continue;
    boxes.push_back({*found.box, found.label,
                     fmt::format("{} {:.2f}", AsField(names.NameOf(found.label)), found.score)});
  }
  WritePng(path, ".png", io::DrawMarks(io::ReadImage(path, {}), boxes, prediction.mask));
  if (!prediction.mask.empty()) WritePng(path, ".mask.png", ImageOfMask(prediction));
}

void DrawnPictures::WritePng(const std::string& path, std::string_view suffix,
                             const Datum& image) const {
  std::filesystem::path copy = folder_ / FullPathOf(path).lexically_relative(root_);
  copy += suffix;
  if (originals_.contains(WithoutLinks(copy))) {
    throw FileError("{}: writing it would overwrite one of the pictures. Choose another folder",
                    copy.string());
  }
  std::filesystem::create_directories(copy.parent_path());
  io::WriteImage(copy, image);
}

}  // namespace caffe::tools
