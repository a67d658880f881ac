// caffe predict
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <numeric>
#include <span>
#include <sstream>

#include "caffe/base/error.hpp"
#include "caffe/io/file_contents.hpp"
#include "caffe/io/proto_files.hpp"
#include "command.hpp"
#include "image_feeder.hpp"
#include "text_escapes.hpp"

DEFINE_string(labels, "", "The classes' names: a file with one on each line, or a LabelMap.");
DEFINE_uint32(top, 5, "How many classes to print for each image.");
DEFINE_double(threshold, 0.5, "The lowest score of a detection that is printed.");

namespace caffe::tools {
namespace {

using ClassNames = std::map<int, std::string>;

ClassNames ReadClassNames(const std::string& path) {
  ClassNames names;
  const std::string text = io::ReadTextFile(path);
  if (text.find("item {") != std::string::npos || text.find("item{") != std::string::npos) {
    LabelMap map;
    io::ReadTextProto(path, map);
    for (const LabelMapItem& item : map.item()) {
      names[item.label()] = item.has_display_name() ? item.display_name() : item.name();
    }
    return names;
  }
  std::istringstream lines(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
  for (std::string line; std::getline(lines, line);) {
    names.emplace(static_cast<int>(names.size()), line.substr(0, line.find_last_not_of('\r') + 1));
  }
  return names;
}

/// Prints what the first top of a net's last layer says of each image.
class Predictor {
 public:
  Predictor(Net<float>& net, ClassNames names)
      : net_(net),
        feeder_(*net.input_blobs()[0]),
        result_(*net.top_vecs().back()[0]),
        detects_(net.layers().back()->layer_param().type() == "DetectionOutput"),
        names_(std::move(names)) {
    net.Reshape();
    if (!detects_) CheckScores();
  }

  /// Reports an image that cannot be read, and returns whether it could be.
  bool Predict(const std::string& path) {
    Shape image;
    try {
      image = feeder_.Feed(path);
    } catch (const Error& error) {
      std::cerr << "error: " << error.what() << '\n';
      return false;
    }
    net_.Forward();
    const std::span<const float> values(result_.cpu_data(), result_.count());
    detects_ ? PrintDetections(path, image, values) : PrintClasses(path, values);
    std::fflush(stdout);
    return true;
  }

 private:
  void CheckScores() const {
    const Shape shape(result_.shape().begin(), result_.shape().end());
    if (shape.rank() < 2 || shape.count() != shape[1]) {
      throw ConfigError("{}: the last layer gives {}, not one score for each class, or detections",
                        FLAGS_model, shape);
    }
    if (!names_.empty() && std::ssize(names_) != shape[1]) {
      throw ConfigError("{} names {} classes, but the net scores {}", FLAGS_labels, names_.size(),
                        shape[1]);
    }
  }

  std::string Finding(const std::string& path, float score, int label) const {
    const auto name = names_.find(label);
    return fmt::format("{}\t{:.4f}\t{}", AsField(path), score,
                       name == names_.end() ? std::to_string(label) : AsField(name->second));
  }

  void PrintClasses(const std::string& path, std::span<const float> scores) const {
    std::vector<int> labels(scores.size());
    std::iota(labels.begin(), labels.end(), 0);
    std::ranges::stable_sort(labels, [&](int a, int b) { return scores[a] > scores[b]; });
    labels.resize(std::min<size_t>(labels.size(), FLAGS_top));
    for (const int label : labels) fmt::print("{}\n", Finding(path, scores[label], label));
  }

  /// A row has the image's number, a label, a score, and two corners as fractions of the image.
  void PrintDetections(const std::string& path, const Shape& image,
                       std::span<const float> values) const {
    constexpr size_t kRowSize = 7;
    std::vector<std::span<const float>> rows;
    for (; values.size() >= kRowSize; values = values.subspan(kRowSize)) {
      if (values[1] >= 0 && values[2] >= FLAGS_threshold) rows.push_back(values.first(kRowSize));
    }
    std::ranges::stable_sort(rows, [](const auto& a, const auto& b) { return a[2] > b[2]; });
    const auto height = static_cast<float>(image[1]);
    const auto width = static_cast<float>(image[2]);
    for (const auto& row : rows) {
      fmt::print("{}\t{:.0f} {:.0f} {:.0f} {:.0f}\n",
                 Finding(path, row[2], static_cast<int>(row[1])), row[3] * width, row[4] * height,
                 row[5] * width, row[6] * height);
    }
  }

  Net<float>& net_;
  ImageFeeder feeder_;
  const Blob<float>& result_;
  bool detects_;
  ClassNames names_;
};

void PredictImages() {
  const NetParameter model = ReadModel(TEST);
  RequiredFlag("weights", FLAGS_weights);
  if (Operands().empty()) throw ConfigError("no image was given. Add -help for more");
  ClassNames names = FLAGS_labels.empty() ? ClassNames() : ReadClassNames(FLAGS_labels);
  ChooseDevice();
  const std::unique_ptr<Net<float>> net = BuildModel(model);
  if (net->num_inputs() != 1 || net->top_vecs().back().empty()) {
    throw ConfigError("{}: needs one input, of which it has {}, and a result. Use a deploy net",
                      FLAGS_model, net->num_inputs());
  }
  Predictor predictor(*net, std::move(names));
  int failures = 0;
  for (const std::string& path : Operands()) failures += predictor.Predict(path) ? 0 : 1;
  if (failures > 0) throw FileError("{} of {} images were not read", failures, Operands().size());
}

}  // namespace

Command PredictCommand() {
  return {"predict",
          "Prints the best classes, or the detections, for each image.",
          "-model FILE -weights FILE [-mean B,G,R] [-labels FILE] IMAGE...",
          {"model", "weights", "mean", "scale", "rgb", "labels", "top", "threshold", "gpu",
           "engine", "precision", "threads", "level", "stage", "plugin"},
          PredictImages,
          "caffe predict -model deploy.prototxt -weights net.caffemodel -mean 104,117,123 cat.jpg",
          true};
}

}  // namespace caffe::tools
